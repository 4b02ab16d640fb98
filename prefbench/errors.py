"""The failures that prefbench explains to its user. Each message names a cause and a remedy."""

import importlib
from types import ModuleType

# How torch, the C++ runtime and the loader of shared libraries each say it.
_NO_MEMORY = ("allocate memory", "std::bad_alloc", "failed to map segment")


class PrefbenchError(Exception):
    """Work was rightly asked for, and failed."""

    exit_code = 1


class InputError(PrefbenchError, ValueError):
    """A wrong call or bad input."""

    exit_code = 2


class UnavailableError(InputError):
    """The data is not here: it is not fetched, or a threshold leaves too little of it."""


class UnsupportedError(InputError):
    """The data cannot support this model or this question."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}, from the '{extra}' extra. "
            f'In the prefbench checkout, run: pip install ".[{extra}]"'
        ) from error


def explain(error: BaseException) -> str:
    """One message for any failure, foreseen or not."""
    if isinstance(error, PrefbenchError):
        return str(error)
    if isinstance(error, MemoryError) or any(text in str(error) for text in _NO_MEMORY):
        return "Out of memory. Use fewer --jobs, fewer items (--min-ratings) or a larger machine."
    cause = f"{type(error).__name__}: {error}".rstrip(".: ")
    return f"{cause}. Run again with --debug for a traceback."

"""The failures that prefbench explains to its user. Each message names a cause and a remedy.

A message names an option with `option`, at the time it is made. Nothing rewrites it afterwards.
"""

import errno
import importlib
import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

# The keywords that are not simply the flag's name, less any "-column", with underscores.
_KEYWORDS = {"better": "direction", "from": "origin", "lambda": "lambdas"}
# Torch's CPU allocator and the loader of shared libraries have no type of error for this.
_NO_MEMORY = ("allocate memory", "std::bad_alloc", "failed to map segment")
# Not a context variable, since the readers' threads make messages too.
_flags = False


@contextmanager
def naming_flags(flags: bool = True) -> Iterator[None]:
    """Within this, the caller is the command line."""
    global _flags
    before = _flags
    _flags = flags
    try:
        yield
    finally:
        _flags = before


def names_flags() -> bool:
    return _flags


def option(flag: str, value: str | float | None = None) -> str:
    """An option as the caller types it: `--min-ratings 5`, or from Python `min_ratings=5`.

    The caller is not known on import, so this has no place in a constant.
    """
    if _flags:
        return as_flag(flag, value)
    name = flag.removeprefix("--")
    keyword = _KEYWORDS.get(name, name.removesuffix("-column").replace("-", "_"))
    if value is None:
        return f"`{keyword}`"
    return f"{keyword}={json.dumps(value, ensure_ascii=False, default=str)}"


def as_flag(flag: str, value: str | float | None = None) -> str:
    """An option in a note that is stored with data or a model, and so outlives its caller."""
    return flag if value is None else f"{flag} {shlex.quote(str(value))}"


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
    if _is_out_of_memory(error):
        return (
            f"Out of memory. Use fewer {option('--jobs')}, fewer items ({option('--min-ratings')}) "
            "or a larger machine."
        )
    cause = f"{type(error).__name__}: {error}".rstrip(".: ")
    return f"{cause}. Run again with --debug for a traceback."


def _is_out_of_memory(error: BaseException) -> bool:
    on_gpu = getattr(sys.modules.get("torch"), "OutOfMemoryError", MemoryError)
    if isinstance(error, (MemoryError, on_gpu)):
        return True
    if isinstance(error, OSError) and error.errno:
        return error.errno == errno.ENOMEM
    untyped = type(error) in (RuntimeError, ImportError, OSError)
    return untyped and any(text in str(error) for text in _NO_MEMORY)

"""One task, and how its outcome and its notes come back from wherever it ran."""

import logging
import sys
import threading
import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from typing import Any

from threadpoolctl import threadpool_limits

from prefbench.errors import InputError, PrefbenchError, explain, naming_flags, option

log = logging.getLogger("prefbench")

# Thread counts are set per process, so a Dask worker's threads take turns.
_ONE_AT_A_TIME = threading.Lock()

# Each note's logging level and text.
Notes = list[tuple[int, str]]
Finished = Generator[tuple[int, Any, Notes], None, None]


@dataclass(frozen=True)
class Task:
    """A module-level function, and arguments that can be sent to another process."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Failure:
    reason: str
    # One of the classes in `prefbench.errors`.
    kind: type[PrefbenchError] = PrefbenchError


def killed() -> Failure:
    return Failure(
        "Its worker was killed each time, most likely for lack of memory. "
        f"Try fewer {option('--jobs')}."
    )


class Shared:
    """A large argument of many tasks.

    Workers on this machine call `load` themselves. For a cluster, which may share no disk with
    us, it is loaded here and each worker receives it once.
    """

    def load(self) -> Any:
        raise NotImplementedError


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        loaded = [value.load() if isinstance(value, Shared) else value for value in arguments]
        with threadpool_limits(1):
            return function(*loaded)
    except Exception as error:
        if not isinstance(error, InputError):
            log.debug("%s", traceback.format_exc().rstrip())
        return Failure(
            explain(error), type(error) if isinstance(error, PrefbenchError) else PrefbenchError
        )


def attempt_in_worker(
    flags: bool, function: Callable[..., Any], *arguments: Any
) -> tuple[Any, Notes]:
    """The outcome, and what was logged on the way: nobody reads a worker's own log.

    `flags` is whether the caller, in another process, is the command line.
    """
    if failures := [value for value in arguments if isinstance(value, Failure)]:
        return failures[0], []
    kept = BufferingHandler(sys.maxsize)
    with _ONE_AT_A_TIME, naming_flags(flags):
        log.handlers, log.propagate = [kept], False
        log.setLevel(logging.DEBUG)
        outcome = attempt(function, *arguments)
    return outcome, [(record.levelno, record.getMessage()) for record in kept.buffer]

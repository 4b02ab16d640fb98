"""Run independent tasks in this process, in worker processes, or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from prefbench.errors import InputError, PrefbenchError, explain, import_extra

log = logging.getLogger("prefbench")

_TRIES = 3
# Each worker holds its own copy of the training data.
_MOST_DEFAULT_JOBS = 8
# Thread counts are set per process, so a Dask worker's threads take turns.
_ONE_AT_A_TIME = threading.Lock()
_KILLED = "Its worker was killed each time, most likely for lack of memory. Try fewer --jobs."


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


class Shared:
    """A large argument of many tasks.

    Workers on this machine call `load` themselves. For a cluster, which may share no disk with
    us, it is loaded here and each worker receives it once.
    """

    def load(self) -> Any:
        raise NotImplementedError


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_tasks(
    tasks: Sequence[Task], *, jobs: int | None = 1, scheduler: str | None = None
) -> Iterator[tuple[int, Any]]:
    """Yield each task's index, with its return value or a `Failure`, as it finishes."""
    workers = min(jobs or min(core_count(), _MOST_DEFAULT_JOBS), len(tasks))
    if scheduler and tasks:
        return _on_cluster(tasks, scheduler)
    if workers > 1:
        return _in_processes(tasks, workers)
    return ((index, _attempt(task.function, *task.arguments)) for index, task in enumerate(tasks))


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        loaded = [value.load() if isinstance(value, Shared) else value for value in arguments]
        with threadpool_limits(1):
            return function(*loaded)
    except Exception as error:
        log.debug("A task failed.", exc_info=True)
        return Failure(
            explain(error), type(error) if isinstance(error, PrefbenchError) else PrefbenchError
        )


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it was killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _in_processes(tasks: Sequence[Task], workers: int) -> Iterator[tuple[int, Any]]:
    # Each worker is a pool of its own, so that one's death interrupts no other.
    def new_worker() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_parent)

    others = set(multiprocessing.active_children())
    waiting = deque((index, 1) for index in range(len(tasks)))
    idle = [new_worker() for _ in range(workers)]
    running: dict[Future[Any], tuple[ProcessPoolExecutor, int, int]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                worker, (index, tries) = idle.pop(), waiting.popleft()
                future: Future[Any] = Future()
                try:
                    future = worker.submit(_attempt, tasks[index].function, *tasks[index].arguments)
                except BrokenProcessPool as error:
                    future.set_exception(error)
                running[future] = worker, index, tries
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, index, tries = running.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                idle.append(new_worker() if died else worker)
                if died and tries < _TRIES:
                    waiting.append((index, tries + 1))
                else:
                    yield index, Failure(_KILLED) if died else future.result()
    finally:
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        for worker in [*idle, *(entry[0] for entry in running.values())]:
            worker.shutdown(cancel_futures=True)


def _on_cluster(tasks: Sequence[Task], address: str) -> Iterator[tuple[int, Any]]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {address}: {error}. Use tcp://HOST:PORT.") from error
    except OSError as error:
        raise PrefbenchError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
        ) from error
    with client:
        if not client.nthreads():
            log.info("Waiting for a worker. Start one with `dask worker %s`.", address)
        sent: dict[Shared, Any] = {}
        indices = {}
        for index, task in enumerate(tasks):
            for value in task.arguments:
                if isinstance(value, Shared) and value not in sent:
                    # As a task's result, not scattered: the scheduler can then restore it
                    # when the only worker that held it dies.
                    sent[value] = client.submit(_attempt_loaded, _attempt(value.load), pure=False)
            arguments = [sent[v] if isinstance(v, Shared) else v for v in task.arguments]
            indices[client.submit(_attempt_alone, task.function, *arguments, pure=False)] = index
        for future in distributed.as_completed(indices, loop=client.loop):
            try:
                yield indices[future], future.result()
            except distributed.KilledWorker:
                yield indices[future], Failure(_KILLED)
            except Exception as error:
                yield indices[future], Failure(f"The cluster lost this task: {error!r}")


def _attempt_loaded(value: Any) -> Any:
    return value


def _attempt_alone(function: Callable[..., Any], *arguments: Any) -> Any:
    failures = [value for value in arguments if isinstance(value, Failure)]
    with _ONE_AT_A_TIME:
        return failures[0] if failures else _attempt(function, *arguments)

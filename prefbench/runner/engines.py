"""Run independent tasks in this process, in worker processes, or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import wait
from typing import Any

from prefbench.errors import names_flags
from prefbench.runner.attempts import (
    Failure,
    Finished,
    Shared,
    Task,
    attempt,
    attempt_in_worker,
    killed,
)
from prefbench.runner.cluster import on_cluster

__all__ = ["Failure", "Shared", "Task", "core_count", "run_tasks"]

log = logging.getLogger("prefbench")

_TRIES = 3
# Each worker holds its own copy of the training data.
_MOST_DEFAULT_JOBS = 8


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
        return _replaying_notes(on_cluster(tasks, scheduler))
    if workers > 1:
        return _replaying_notes(_in_processes(tasks, workers))
    return ((index, attempt(task.function, *task.arguments)) for index, task in enumerate(tasks))


def _replaying_notes(finished: Finished) -> Iterator[tuple[int, Any]]:
    said: set[tuple[int, str]] = set()
    with closing(finished):
        for index, outcome, notes in finished:
            for level, text in notes:
                if (level, text) not in said:
                    said.add((level, text))
                    log.log(level, "%s", text)
            yield index, outcome


def _serve(pipe: Any, flags: bool) -> None:
    """Work until the parent ends, even if it was killed outright. Ctrl-C is the parent's."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            task = pipe.recv()
            pipe.send(attempt_in_worker(flags, task.function, *task.arguments))


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Ctrl-C waits, both here and in a process started here, which would print a traceback."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    # Starting the tracker, as the first process would, lifts the block.
    resource_tracker.ensure_running()
    # A child inherits the block. Our other threads do not have it, hence the handler.
    caught = []
    handler = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        signal.signal(signal.SIGINT, handler)
        if caught:
            signal.raise_signal(signal.SIGINT)


def _in_processes(tasks: Sequence[Task], workers: int) -> Finished:
    # Not a library's pool. When one worker is killed, loky 3.7 fails the others' tasks too. When
    # the parent is killed, its workers and pebble 5.2's compute on, and semaphores are leaked.
    spawn, processes = multiprocessing.get_context("spawn"), []

    def new_worker() -> Any:
        ours, theirs = spawn.Pipe()
        with _interrupts_deferred(), theirs:
            process = spawn.Process(target=_serve, args=(theirs, names_flags()))
            process.start()
            processes.append(process)
        return ours

    waiting = deque((index, 1) for index in range(len(tasks)))
    idle: list[Any] = []
    running: dict[Any, tuple[int, int]] = {}
    try:
        # All start before any is sent a task, since sending a large one waits for its reader.
        idle += [new_worker() for _ in range(workers)]
        while waiting or running:
            while waiting and len(running) < workers:
                pipe = idle.pop() if idle else new_worker()
                running[pipe] = waiting.popleft()
                # A dead worker shows when its answer is read.
                with suppress(OSError):
                    pipe.send(tasks[running[pipe][0]])
            ready: list[Any] = wait(running)
            for pipe in ready:
                index, tries = running.pop(pipe)
                try:
                    outcome, notes = pipe.recv()
                    idle.append(pipe)
                except (EOFError, OSError):
                    if tries < _TRIES:
                        waiting.append((index, tries + 1))
                        continue
                    outcome, notes = killed(), []
                yield index, outcome, notes
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()

"""Run tasks on a Dask cluster."""

import logging
import queue
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from prefbench.errors import InputError, PrefbenchError, import_extra, names_flags, option
from prefbench.models.code import package_digest
from prefbench.runner.attempts import (
    Failure,
    Finished,
    Notes,
    Shared,
    Task,
    attempt,
    attempt_in_worker,
    killed,
)

log = logging.getLogger("prefbench")

_LOST = "The cluster lost this task: {}. Check the scheduler and its workers, then run again."
_OTHER_CODE = "{} has other prefbench code than this machine. Install the same, and restart it."
# A nanny or a batch system has this long to replace the last worker.
GRACE_SECONDS = 30
_LOOK_SECONDS = 1.0


def on_cluster(tasks: Sequence[Task], address: str) -> Finished:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except ValueError as error:
        raise InputError(
            f"{option('--scheduler', address)}: {error}. Use tcp://HOST:PORT."
        ) from error
    except OSError as error:
        raise PrefbenchError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
        ) from error
    # Dask logs a traceback when it loses the scheduler, which the tasks' failures already explain.
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL), client:
        if not client.nthreads():
            log.info("Waiting for a worker. Start one with `dask worker %s`.", address)
        _require_our_code(client)
        sent: dict[Shared, Any] = {}
        indices = {}
        for index, task in enumerate(tasks):
            for value in task.arguments:
                if isinstance(value, Shared) and value not in sent:
                    # As a task's result, not scattered: the scheduler can then restore it
                    # when the only worker that held it dies.
                    loaded = attempt(value.load)
                    with warnings.catch_warnings():
                        warnings.filterwarnings("ignore", "Sending large graph")
                        sent[value] = client.submit(_held, loaded, pure=False)
            arguments = [sent[v] if isinstance(v, Shared) else v for v in task.arguments]
            call = _attempt_on_cluster, code_digest(), names_flags(), task.function, *arguments
            future = client.submit(*call, pure=False)
            indices[future] = index
        for future in _as_completed(client, list(indices)):
            try:
                outcome, notes = future.result()
            except distributed.KilledWorker:
                outcome, notes = killed(), []
            except Exception as error:
                outcome, notes = Failure(_LOST.format(repr(error))), []
            yield indices[future], outcome, notes


def _as_completed(client: Any, futures: list[Any]) -> Iterator[Any]:
    """Dask's own waits for ever, in silence, once every worker has gone."""
    done: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(done.put)
    left, had_workers, alone_since = len(futures), bool(client.nthreads()), None
    while left:
        try:
            yield done.get(timeout=_LOOK_SECONDS)
            left, had_workers = left - 1, True
            continue
        except queue.Empty:
            pass
        try:
            has_workers = client.status != "running" or bool(client.nthreads())
        except Exception:  # With the scheduler gone, the futures are about to say so.
            continue
        if has_workers:
            had_workers, alone_since = True, None
        elif had_workers and alone_since is None:
            log.warning("The cluster has no worker left. Waiting %s s for one.", GRACE_SECONDS)
            alone_since = time.monotonic()
        elif alone_since is not None and time.monotonic() - alone_since > GRACE_SECONDS:
            raise PrefbenchError(
                f"Every worker of the cluster has gone, with {left:,} of {len(futures):,} tasks "
                "unfinished. Check the scheduler, start one with `dask worker`, and run again."
            )


def code_digest() -> str:
    """Of all of prefbench's code, since any of it may run in a task."""
    return package_digest(leaving_out=())


def _require_our_code(client: Any) -> None:
    # A nested function travels as code, and so runs on a worker with any prefbench, or none.
    def their_digest() -> str | None:
        try:
            from prefbench.runner import cluster

            return cluster.code_digest()
        except (ImportError, AttributeError):
            return None

    for worker, digest in client.run(their_digest, on_error="ignore").items():
        if digest != code_digest():
            raise PrefbenchError(_OTHER_CODE.format(f"The worker at {worker}"))


def _attempt_on_cluster(digest: str, *call: Any) -> tuple[Any, Notes]:
    """A worker may have joined since all were checked."""
    if digest != code_digest():
        return Failure(_OTHER_CODE.format("A worker")), []
    return attempt_in_worker(*call)


def _held(value: Any) -> Any:
    return value

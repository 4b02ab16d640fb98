"""Carry out a grid's runs: reuse what is stored, compute the rest, and store each as it ends."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prefbench import progress
from prefbench.data.sources import cache
from prefbench.disk import require_writable
from prefbench.errors import (
    InputError,
    PrefbenchError,
    UnavailableError,
    UnsupportedError,
    explain,
    names_flags,
)
from prefbench.runner import store
from prefbench.runner.engines import Failure, Task, run_tasks
from prefbench.runner.results import RunRecord, Status, TrainedModel
from prefbench.runner.rows import Row
from prefbench.runner.run import Run

if TYPE_CHECKING:
    from prefbench.runner.scoring import RunAnswers

log = logging.getLogger("prefbench")


@dataclass(frozen=True)
class Engine:
    jobs: int | None = 1
    scheduler: str | None = None


@dataclass(frozen=True)
class Outcome:
    record: RunRecord
    from_store: bool = False
    # Each query with its answer, where they were asked for.
    answers: "RunAnswers | None" = None


def score_runs(
    runs: Sequence[Run], engine: Engine, *, features_optional: bool = False, answers: bool = False
) -> dict[str, Outcome]:
    """Every run's outcome, by key. `features_optional` lets a row go without its embedder.

    Answers to single queries are not stored, so asking for them computes every run.
    """
    distinct, outcomes = {run.key: run for run in runs}, dict[str, Outcome]()
    for key in () if answers else distinct:
        stored = store.read_result(store.result_path(key))
        if stored and stored.pop("flags", names_flags()) == names_flags():
            outcomes[key] = Outcome(stored, from_store=True)
    if outcomes:
        share = (
            "All" if len(outcomes) == len(distinct) else f"{len(outcomes):,} of {len(distinct):,}"
        )
        log.info("%s results came from the store, where this code and data made them.", share)
    if missing := [run for key, run in distinct.items() if key not in outcomes]:
        require_writable(store.results_folder())

    def extra(run: Run) -> tuple[Any, ...]:
        return None if engine.scheduler else store.model_path(run.family.name, run.fit_key), answers

    for run, done, lasting in _carry_out(missing, "score", extra, engine, features_optional):
        record: RunRecord
        if isinstance(done, Failure):
            done = {"status": _status(done), "reason": done.reason}, None
        record, answered = done
        record |= {"data": run.row.name, "model": run.family.label, "seed": run.seed}
        if record["status"] == "unavailable" and lasting:
            lasting = _is_still_fetched(run.row)
        if lasting and record["status"] != "failed" and not run.family.given_class:
            kept = record.copy()
            if "reason" in kept:
                kept["flags"] = names_flags()
            store.write_result(run.key, kept)
        outcomes[run.key] = Outcome(record, answers=answered)
    return outcomes


def _status(failure: Failure) -> Status:
    """Why a run has no number. A wrong call or bad input ends the whole grid instead."""
    if issubclass(failure.kind, UnavailableError):
        return "unavailable"
    if issubclass(failure.kind, UnsupportedError):
        return "unsupported"
    if issubclass(failure.kind, InputError):
        raise InputError(failure.reason)
    return "failed"


def _is_still_fetched(row: Row) -> bool:
    """Data that was cleared during the run will have results again once it is fetched."""
    try:
        return not row.data.dataset or bool(cache.describe(row.data.dataset.source))
    except UnavailableError:
        return False


def train_runs(runs: Sequence[Run], jobs: int | None, copy: Path | None) -> list[TrainedModel]:
    def extra(run: Run) -> tuple[Any, ...]:
        return store.model_path(run.family.name, run.fit_key), run.origin(), copy

    require_writable(store.models_folder())
    trained: dict[Run, TrainedModel] = {}
    for run, done, _ in _carry_out(runs, "train", extra, Engine(jobs), False):
        if isinstance(done, Failure):
            done = {"model": run.family.label, "status": _status(done), "reason": done.reason}
        trained[run] = done
    return [trained[run] for run in runs]


def _carry_out(
    runs: Sequence[Run],
    work: str,
    extra: Callable[[Run], tuple[Any, ...]],
    engine: Engine,
    features_optional: bool,
) -> Iterator[tuple[Run, Any, bool]]:
    """Each run, its outcome, and whether that outcome follows from the run's key alone."""
    for family in dict.fromkeys(run.family for run in runs if run.family.typed):
        family.options()
    needing = {run.row: run.plan.device for run in runs if run.needs_features}
    obstacles = {row: _obstacle(row, device, features_optional) for row, device in needing.items()}
    here, anywhere = list[Run](), list[Run]()
    for run in runs:
        if run.needs_features and (obstacle := obstacles[run.row]):
            yield run, obstacle, False
        else:
            (here if run.family.given_class else anywhere).append(run)

    def task(run: Run) -> Task:
        features = run.row.shared_features(run.plan.device) if run.needs_features else None
        inputs = (run.row.shared_data, features, run.family, run.protocol)
        return Task(_work, (work, *inputs, *extra(run)))

    if not here + anywhere:
        return
    with progress.task("Runs", len(here + anywhere)) as advance:
        for ready, on in ((here, Engine()), (anywhere, engine)):
            tasks = list(map(task, ready))
            for index, outcome in run_tasks(tasks, jobs=on.jobs, scheduler=on.scheduler):
                advance(1)
                yield ready[index], outcome, True


def _obstacle(row: Row, device: str, features_optional: bool) -> Failure | None:
    """Embed a row's texts here, once, before workers each need them. Say what prevents that."""
    if row.features.identity["kind"] != "llm":
        return None
    try:
        row.shared_data.load()
    except UnavailableError:
        return None
    try:
        row.shared_features(device).load()
    except PrefbenchError as error:
        if not features_optional:
            raise
        return Failure(explain(error), UnavailableError)
    return None


def _work(work: str, *arguments: Any) -> Any:
    # Imported only where the work is done, since torch takes a second to load.
    from prefbench.runner.fitting import train_run
    from prefbench.runner.scoring import score_run

    return train_run(*arguments) if work == "train" else score_run(*arguments)

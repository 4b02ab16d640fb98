"""`prefbench.train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from prefbench import disk
from prefbench.api.benchmark import DataChoice, FitOptions, grid
from prefbench.data import datasets
from prefbench.errors import InputError, PrefbenchError, UnsupportedError
from prefbench.runner.grid import train_runs
from prefbench.runner.results import Evaluated, TrainedModel, Training


def train(
    data: DataChoice,
    *,
    seed: int = 0,
    out: str | Path | None = None,
    jobs: int | None = 1,
    **options: Unpack[FitOptions],
) -> Training:
    """Fit and store models: what `prefbench train --format json` prints. `out` gets a copy."""
    asked = grid(data, seeds=[seed], **options)
    if len(asked.rows) != 1:
        raise InputError(f"Train on one data set at a time, not on the table {data}.")
    if out is not None:
        if len(asked.models) != 1:
            raise InputError("--out needs exactly one --model.")
        disk.require_replaceable(Path(out), disk.MODEL)
    row = asked.rows[0].find()
    notes = [text for text in row.shared_data.load().notes if text not in datasets.CAVEATS]
    runs = asked.training_runs(row)
    models = train_runs(runs, jobs, None if out is None else Path(out))
    require_any(models)
    return {
        "data": row.name,
        "features": row.features.name if any(run.uses_features for run in runs) else "onehot",
        "official": row.data.official,
        "min_ratings": asked.rows[0].min_ratings,
        "options": asked.options(),
        "caveats": list(row.data.caveats),
        "notes": notes,
        "models": models,
    }


def require_any(outcomes: Sequence[TrainedModel | Evaluated]) -> None:
    """When no model at all has a result, the reason is the answer."""
    if all(outcome["status"] != "ok" for outcome in outcomes):
        failed = [outcome for outcome in outcomes if outcome["status"] == "failed"]
        raise (PrefbenchError if failed else UnsupportedError)((failed or outcomes)[0]["reason"])

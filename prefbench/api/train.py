"""`prefbench.train`."""

from pathlib import Path
from typing import Unpack

from prefbench import disk
from prefbench.api.benchmark import DataChoice, FitOptions, grid
from prefbench.api.outcomes import failure_of, require_any, what_was_read
from prefbench.data import datasets
from prefbench.errors import InputError, option
from prefbench.render.result import as_result
from prefbench.render.stored import training_sheet
from prefbench.runner.grid import train_runs
from prefbench.runner.results import Training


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
            raise InputError(f"{option('--out')} needs exactly one {option('--model')}.")
        disk.require_replaceable(Path(out), disk.MODEL)
    row = asked.rows[0].find()
    notes = [text for text in row.shared_data.load().notes if text not in datasets.CAVEATS]
    runs = asked.training_runs(row)
    models = train_runs(runs, jobs, None if out is None else Path(out))
    require_any(models)
    trained: Training = {
        "data": row.name,
        "features": row.features.name if any(run.uses_features for run in runs) else "onehot",
        "official": row.data.official,
        "min_ratings": asked.rows[0].min_ratings,
        "options": asked.options(),
        "caveats": list(row.data.caveats),
        "notes": notes,
        "models": models,
    }
    said = what_was_read([trained])
    if out is not None and models[0].get("holds_ratings"):
        path = models[0]["path"]
        said += (f"{path} holds people's ratings. Share it only as you would them.",)
    return as_result(trained, training_sheet, notes=said, failure=failure_of(models))

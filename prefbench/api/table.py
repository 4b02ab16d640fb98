"""`prefbench.table`, and the same runs as frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from prefbench import disk
from prefbench.api.benchmark import DataChoice, GridOptions, grid
from prefbench.api.outcomes import cells_of, failure_of, what_was_read
from prefbench.errors import InputError
from prefbench.render.accuracy import table_sheets
from prefbench.render.accuracy_csv import long_sheet
from prefbench.render.result import as_result
from prefbench.runner import store
from prefbench.runner.grid import Engine, Outcome
from prefbench.runner.results import ScoreTable
from prefbench.runner.tables import ScoredRow, as_table, score_grid

if TYPE_CHECKING:
    import pandas as pd


def table(
    *data: DataChoice | int,
    answers: str | Path | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **options: Unpack[GridOptions],
) -> ScoreTable:
    """Compare models on held-out people: what `prefbench table --format json` prints.

    Each of `data` is a row, unless it is a table's number or a YAML grid. `answers` is a Parquet
    file to write each query to, with every model's answer.
    """
    asked = grid(*data, **options)
    if answers is not None:
        disk.require_replaceable(Path(answers), disk.PARQUET)
    scored = score_grid(asked, Engine(jobs, scheduler), answers=answers is not None)
    if answers is not None:
        write_answers(Path(answers), scored)
    made = as_table(asked, scored)
    notes = what_was_read(made["rows"])
    failure = failure_of(cells_of(made["rows"]))
    return as_result(made, table_sheets, csv_view=long_sheet, notes=notes, failure=failure)


def runs(
    *data: DataChoice | int,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **options: Unpack[GridOptions],
) -> "pd.DataFrame":
    """A table's scores as a tidy frame, with a row for each data set, model and seed.

    With no arguments it lists every stored result, whichever version made it.
    """
    from prefbench.runner import frames

    if data or options:
        return frames.runs_frame(score_grid(grid(*data, **options), Engine(jobs, scheduler)))
    records = map(store.read_result, store.results_folder().glob("*.json"))
    return frames.stored_frame(Outcome(record, from_store=True) for record in records if record)


def answers(
    *data: DataChoice | int,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **options: Unpack[GridOptions],
) -> "pd.DataFrame":
    """Each test query with every model's answer. The options are those of `table`.

    There is a row for each item that a query shows. `outcome` is 1 for the one that was best, and
    each model's column is the chance that it gave to that row.
    """
    from prefbench.runner.frames import answers_frame

    return answers_frame(score_grid(grid(*data, **options), Engine(jobs, scheduler), answers=True))


def write_answers(path: Path, scored: Sequence[ScoredRow]) -> None:
    import pyarrow

    from prefbench.runner.frames import answers_frame

    try:
        columns = pyarrow.Table.from_pandas(answers_frame(scored), preserve_index=False)
    except (pyarrow.ArrowInvalid, pyarrow.ArrowTypeError) as error:
        raise InputError(
            f"Parquet needs the labels of users and items to be alike: {error}"
        ) from error
    disk.write_parquet(path, columns)

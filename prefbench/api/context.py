"""`prefbench.study_context`."""

import logging
import re
from pathlib import Path
from typing import Literal, Unpack

from prefbench import disk
from prefbench.analysis.context import CONTEXTS, context_curves
from prefbench.api.benchmark import DataChoice, GridOptions, grid
from prefbench.api.outcomes import cells_of, failure_of, what_was_read
from prefbench.errors import InputError
from prefbench.render.accuracy_csv import long_context_sheet
from prefbench.render.curves import context_figure, context_study_sheets
from prefbench.render.figures import save_figure
from prefbench.render.result import as_result
from prefbench.render.sheet import as_csv
from prefbench.runner.grid import Engine
from prefbench.runner.results import ContextStudy

_TABLE = disk.csv_table("data", "features", "context", "model")

log = logging.getLogger("prefbench")


def study_context(
    *data: DataChoice,
    out: str | Path | None = None,
    figure_format: Literal["png", "svg", "pdf"] = "png",
    jobs: int | None = 1,
    scheduler: str | None = None,
    **options: Unpack[GridOptions],
) -> ContextStudy:
    """Accuracy against the number of known preferences, on the same users and queries.

    `context` lists the numbers to try. The folder `out` gets the table, and a figure for each row.
    """
    usual: GridOptions = {"seeds": 3, "queries": 50_000, "context": CONTEXTS}
    asked = grid(*data or ["jester"], **usual | options)
    if asked.number:
        raise InputError("Name the data sets to study, not one of the paper's tables.")
    names = [re.sub(r"[^\w-]+", "-", Path(row.name).stem) for row in asked.all_rows()]
    names = [f"{k}-{name}" for k, name in enumerate(names, 1)] if len(names) > 1 else names
    figures = [Path(out or "") / f"context-{name}.{figure_format}" for name in names]
    if out is not None:
        disk.require_replaceable(Path(out) / "context.csv", _TABLE)
        for path in figures:
            disk.require_replaceable(path, disk.FIGURE)
    curves = context_curves(asked, Engine(jobs, scheduler))
    study = ContextStudy(options=asked.options(curves), rows=curves)
    if out is not None:
        text = as_csv(long_context_sheet(study)) + "\n"
        disk.write_output(Path(out) / "context.csv", _TABLE, text)
        for curve, path in zip(curves, figures, strict=True):
            save_figure(context_figure(curve), path)
        log.info("Wrote the table and its figures to %s.", out)
    return as_result(
        study,
        context_study_sheets,
        csv_view=long_context_sheet,
        notes=what_was_read(curves),
        failure=failure_of(cells_of(curve["points"][0] for curve in curves)),
    )

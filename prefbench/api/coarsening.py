"""`prefbench.study_coarsening`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from prefbench import disk, progress
from prefbench.aggregation.coarsening import Coarsening
from prefbench.papers.coarsening import simulate
from prefbench.papers.coarsening_design import SAMPLE_SIZES, Design, Findings, choose_blocks
from prefbench.papers.coarsening_limit import find_limits
from prefbench.render.coarsening_tables import error_sheets, limit_sheets, table_rows, whole_sheets
from prefbench.render.figures import save_figure
from prefbench.render.result import Result
from prefbench.render.sheet import as_csv, counted

_TABLE = disk.csv_table("model", "phi", "theta", "k", "setting")
log = logging.getLogger("prefbench")


class CoarseningStudy(Result):
    findings: Findings
    files: list[Path]


def study_coarsening(
    *,
    generator: Literal["plackett-luce", "mallows"] | None = None,
    items: Sequence[int] = (),
    theta: Sequence[Sequence[float]] = (),
    phi: Sequence[float] = (),
    lambdas: Sequence[str] = (),
    methods: Sequence[str] = (),
    sizes: Sequence[int] | None = None,
    runs: int = 500,
    seed: int = 0,
    limit: bool = False,
    out: str | Path | None = None,
    figure_format: Literal["png", "svg", "pdf"] = "png",
    jobs: int | None = 1,
    scheduler: str | None = None,
) -> CoarseningStudy:
    """Which aggregation methods find the true order when only some positions are reported?

    Each sequence replaces that part of the paper's grid; `lambdas` are written as "1-2",
    "1-2=0.9,4-5=0.1" or "full". `limit` finds the exact infinite-sample limits in place of a
    simulation. Tables and figures go to the folder `out`. A setting that fails is named in
    `findings.failures`, and the others are kept.
    """
    design = Design(
        choose_blocks(generator, items, theta, phi),
        [Coarsening.parse(text) for text in lambdas],
        methods,
        SAMPLE_SIZES if sizes is None else list(sizes),
        runs,
        seed,
    )
    folder, names = Path(out or ""), ["limits"] if limit else ["errors", "summary"]
    tables = [folder / f"coarsening-{name}.csv" for name in names]
    if out:
        for path in tables:
            disk.require_replaceable(path, _TABLE)
        for model in () if limit else {block.fields()["model"] for block in design.blocks}:
            for path in folder.glob(f"coarsening-{model}-*.{figure_format}"):
                disk.require_replaceable(path, disk.FIGURE)
    findings = (find_limits if limit else simulate)(design, jobs=jobs, scheduler=scheduler)
    files = []
    if out:
        for path, means in zip(tables, (False, True), strict=False):
            for sheet in whole_sheets(findings, means=means):
                disk.write_output(path, _TABLE, as_csv(sheet) + "\n")
                files.append(path)
        files += [] if limit else _save_figures(findings, folder, figure_format)
        log.info("Wrote %s to %s.", counted(len(files), "file"), folder)
    parts = {
        "runs": runs,
        "seed": seed,
        "rows": table_rows(findings),
        "summary": table_rows(findings, means=True),
        "files": list(map(str, files)),
        "failures": findings.failures,
    }
    failure = "\n".join(["These settings failed:", *findings.failures]) if findings.failures else ""
    view = limit_sheets if limit else error_sheets
    return CoarseningStudy(
        parts, view, csv_view=whole_sheets, findings=findings, failure=failure, files=files
    )


def _save_figures(findings: Findings, folder: Path, ending: str) -> list[Path]:
    from prefbench.render.coarsening_figures import figures

    paths = []
    with progress.task("Drawing"):
        for name, figure in figures(findings):
            paths.append(folder / f"coarsening-{name}.{ending}")
            save_figure(figure, paths[-1])
    return paths

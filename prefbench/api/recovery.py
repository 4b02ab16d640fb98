"""`prefbench.study_recovery`."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from prefbench import disk
from prefbench.errors import InputError, option
from prefbench.papers.recovery import ANSWERS, ITEMS, Recovery, recover
from prefbench.render.figures import save_figure
from prefbench.render.recovery import FIGURES, recovery_sheets
from prefbench.render.result import Result
from prefbench.render.sheet import as_csv

_ERRORS = disk.csv_table("method", "items", "answers per triple")
# In the order of `recovery_sheets`.
_TABLES = {
    "covariances": disk.csv_table("truth", "learned from", "start"),
    "twins": disk.csv_table('"corr(A, B)"', "P(A > B)"),
    "answers": _ERRORS,
    "items": _ERRORS,
}
log = logging.getLogger("prefbench")


class RecoveryStudy(Result):
    findings: Recovery
    runs: int
    seed: int
    files: list[Path]


def study_recovery(
    *,
    starts: int = 2,
    runs: int = 10,
    answers: Sequence[int] = (),
    items: Sequence[int] = (),
    seed: int = 0,
    out: str | Path | None = None,
    figure_format: Literal["png", "svg", "pdf"] = "png",
    jobs: int | None = 1,
    scheduler: str | None = None,
) -> RecoveryStudy:
    """Can pairs or triples recover a known covariance, and from how many answers?

    Each truth is fitted from `starts` random starts. The error curves take `runs` surveys at each
    number of `answers` per triple and of `items`. Tables and figures go to the folder `out`.
    """
    if min(starts, runs) < 1 or min(items, default=3) < 3 or min(answers, default=30) < 30:
        raise InputError(
            f"The least that works is {option('--starts', 1)} {option('--runs', 1)} "
            f"{option('--items', 3)} {option('--answers', 30)}."
        )
    folder = Path(out or "")
    tables = {name: folder / f"recovery-{name}.csv" for name in _TABLES if out}
    figures = {name: folder / f"recovery-{name}.{figure_format}" for name in FIGURES if out}
    for name, path in (tables | figures).items():
        disk.require_replaceable(path, _TABLES.get(name, disk.FIGURE))
    found = recover(
        starts, runs, seed, answers or ANSWERS, items or ITEMS, jobs=jobs, scheduler=scheduler
    )
    files = [*tables.values(), *figures.values()]
    for (name, path), sheet in zip(tables.items(), recovery_sheets(found), strict=False):
        disk.write_output(path, _TABLES[name], as_csv(sheet) + "\n")
    for name, path in figures.items():
        save_figure(FIGURES[name](found), path)
    if out:
        log.info("Wrote %s files to %s.", len(files), folder)
    parts = asdict(found) | {
        "truths": {name: covariance.tolist() for name, covariance in found.truths.items()},
        "learned": [vars(x) | {"covariance": x.covariance.tolist()} for x in found.learned],
        "slopes": found.slopes,
        "runs": runs,
        "seed": seed,
        "files": list(map(str, files)),
    }
    return RecoveryStudy(parts, recovery_sheets, findings=found, runs=runs, seed=seed, files=files)

"""`prefbench.report`: the verdict and all that lies behind it, as one page."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from prefbench import disk
from prefbench.api.benchmark import DataChoice, GridOptions, grid
from prefbench.api.outcomes import cells_of, failure_of, no_result, what_was_read
from prefbench.render.result import as_result
from prefbench.render.sheet import Sheet
from prefbench.runner.grid import Engine

_PLAIN = (str, int, float, bool, type(None))


class Report(TypedDict):
    path: str


def report(
    *data: DataChoice,
    out: str | Path,
    jobs: int | None = 1,
    scheduler: str | None = None,
    flags: Sequence[str] | None = None,
    **options: Unpack[GridOptions],
) -> Report:
    """Write one self-contained HTML page on `data`. The options are those of `table`.

    With no data it covers sushi and Jester as far as they are fetched, or else synthetic data.
    The page quotes this call, or else the command with these `flags`.
    """
    from prefbench.analysis.report import gather
    from prefbench.render.report import report_page

    path = Path(out)
    disk.require_replaceable(path, disk.REPORT)
    data = data or tuple(_data_at_hand())
    asked = grid(*data, **options)
    table, chapters = gather(asked, Engine(jobs, scheduler))
    cells = cells_of(table["rows"])
    if not chapters:
        raise no_result(cells)

    shown = {chapter.row["data"] for chapter in chapters}
    datasets = [row.find_data().dataset for row in asked.rows if row.name in shown]
    commands = list(dict.fromkeys(f"prefbench fetch {x.source}" for x in datasets if x))
    if flags is None:
        named = [f"{key}={_written(x)}" for key, x in {"out": path.name, **options}.items()]
        commands.append(f"prefbench.report({', '.join([*map(_written, data), *named])})")
    else:
        words = shlex.join([*map(str, data), *flags])
        commands += [
            f"prefbench table {words}",
            f"prefbench report {words} --out {shlex.quote(path.name)}",
        ]
    disk.write_output(path, disk.REPORT, report_page(table, chapters, commands))
    notes = what_was_read(table["rows"])
    return as_result(Report(path=str(out)), _path_sheet, notes=notes, failure=failure_of(cells))


def _path_sheet(written: Report) -> Sheet:
    return Sheet(["report"], [[written["path"]]])


def _written(value: Any) -> str:
    """As it would be typed; but a table or an array is only named, and stays off the page."""
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, (*_PLAIN, Path)):
        return repr(str(value) if isinstance(value, Path) else value)
    return value.__name__ if isinstance(value, type) else f"<{type(value).__name__}>"


def _data_at_hand() -> list[str]:
    from prefbench.data.sources import cache, catalog

    fetched = {source.name for source in cache.fetched()}
    small = {name: catalog.find_dataset(name) for name in ("sushi-a", "sushi-b", "jester")}
    ready = [name for name, dataset in small.items() if dataset and dataset.source in fetched]
    return ready or ["synthetic-0-bin", "synthetic-r-r"]

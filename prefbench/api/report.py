"""`prefbench.report`: the verdict and all that lies behind it, as one page."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from prefbench import disk
from prefbench.api.benchmark import DataChoice, GridOptions, grid
from prefbench.errors import InputError, PrefbenchError
from prefbench.runner.grid import Engine
from prefbench.runner.results import ScoreTable

_PLAIN = (str, int, float, bool, type(None))


class Report(TypedDict):
    path: str


def report(
    *data: DataChoice,
    out: str | Path,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **options: Unpack[GridOptions],
) -> Report:
    """Write one self-contained HTML page on `data`. The options are those of `table`.

    With no data it covers sushi and Jester as far as they are fetched, or else synthetic data.
    """
    write_report(data, Path(out), jobs, scheduler, options)
    return {"path": str(out)}


def write_report(
    data: Sequence[DataChoice],
    out: Path,
    jobs: int | None,
    scheduler: str | None,
    options: Any,
    flags: Sequence[str] | None = None,
) -> ScoreTable:
    """The work of `report`. The page quotes the command with these `flags`, or else Python."""
    from prefbench.analysis.report import gather
    from prefbench.render.report import report_page

    disk.require_replaceable(out, disk.REPORT)
    data = data or _data_at_hand()
    asked = grid(*data, **options)
    table, chapters = gather(asked, Engine(jobs, scheduler))
    if not chapters:
        cells = [cell for row in table["rows"] for cell in row["cells"].values()]
        failed = [cell for cell in cells if cell["status"] == "failed"]
        raise (PrefbenchError if failed else InputError)((failed or cells)[0]["reason"])

    shown = {chapter.row["data"] for chapter in chapters}
    datasets = [row.find_data().dataset for row in asked.rows if row.name in shown]
    commands = list(dict.fromkeys(f"prefbench fetch {x.source}" for x in datasets if x))
    if flags is None:
        named = [f"{key}={_written(x)}" for key, x in {"out": out.name, **options}.items()]
        commands.append(f"prefbench.report({', '.join([*map(_written, data), *named])})")
    else:
        words = shlex.join([*map(str, data), *flags])
        commands += [
            f"prefbench table {words}",
            f"prefbench report {words} --out {shlex.quote(out.name)}",
        ]
    disk.write_output(out, disk.REPORT, report_page(table, chapters, commands))
    return table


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

"""`prefbench.aggregate`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack, cast, overload

import numpy as np

from prefbench import aggregation, disk
from prefbench.aggregation import Aggregate
from prefbench.aggregation.leaderboards import (
    Leaderboard,
    Resample,
    SideBySide,
    leaderboard,
    on_elo_scale,
    side_by_side,
)
from prefbench.aggregation.methods import btl, method_named
from prefbench.api.benchmark import DataChoice, DataOptions, load
from prefbench.data.observations import Observations
from prefbench.errors import InputError, option
from prefbench.render.aggregate import leaderboard_figure, leaderboard_sheet, side_by_side_sheets
from prefbench.render.figures import save_figure
from prefbench.render.result import Result

Counts = np.ndarray | list[Any] | tuple[Any, ...]


class OneOrder(Result, Leaderboard):
    """A leaderboard that also reads as the command's JSON."""


class SeveralOrders(Result, SideBySide):
    """Methods side by side, which also read as the command's JSON."""


@overload
def aggregate(data: Counts, method: str = "btl") -> Aggregate: ...
@overload
def aggregate(
    data: DataChoice,
    method: str = "btl",
    *,
    intervals: bool = True,
    resample: Resample | None = None,
    elo: bool = False,
    out: str | Path | None = None,
    top: int | None = None,
    **options: Unpack[DataOptions],
) -> OneOrder: ...
@overload
def aggregate(
    data: DataChoice, method: list[str] | None, **options: Unpack[DataOptions]
) -> SeveralOrders: ...
def aggregate(
    data: "DataChoice | Counts",
    method: str | Sequence[str] | None = "btl",
    *,
    intervals: bool = True,
    resample: Resample | None = None,
    elo: bool = False,
    out: str | Path | None = None,
    top: int | None = None,
    **options: Unpack[DataOptions],
) -> Aggregate | OneOrder | SeveralOrders:
    """Combine everyone's preferences into one order of the items.

    `data` is anything that `load` takes, and other keywords say how to read it. It may also be
    counts of shape (..., K, K), where `[i, j]` is how often i beat j; those get no intervals.
    A list of methods, or None for all, gives their ranks side by side.

    With btl, scores and ranks get 95% intervals unless `intervals` is false. They `resample`
    people, or else prompts, or else answers. `elo` puts the scores on the Elo scale, and `out`
    names a .png, .svg or .pdf file in which to draw the best `top` items.
    """
    methods = [method] if isinstance(method, str) else list(method or ())
    is_btl = [method_named(name) for name in methods] == [btl] and isinstance(method, str)
    wanted = {"--resample": resample, "--elo": elo, "--out": out}
    if (given := [flag for flag, value in wanted.items() if value]) and not is_btl:
        raise InputError(
            f"{option(given[0])} is for one leaderboard. Use {option('--method', 'btl')}."
        )
    if _are_counts(data):
        if given or options or not isinstance(method, str):
            raise InputError("Counts take one method and no options. For more, pass a table.")
        return aggregation.aggregate(cast(Counts, data), method)
    if out:
        disk.require_replaceable(Path(out), disk.FIGURE)

    observations = load(cast(DataChoice, data), **options)
    name = Path(data).name if isinstance(data, str | Path) else "your data"
    if not isinstance(method, str):
        found = side_by_side(observations, methods)
        view = partial(side_by_side_sheets, name=name, top=top, merge=True)
        csv_view = partial(view, merge=False)
        return SeveralOrders(found.as_json(), view, csv_view=csv_view, **vars(found))
    board = leaderboard(observations, method, intervals=intervals, resample=resample)
    board = on_elo_scale(board) if elo else board
    if out:
        save_figure(leaderboard_figure(board, top), Path(out))
    return OneOrder(board.as_json(), partial(leaderboard_sheet, name=name, top=top), **vars(board))


def _are_counts(data: Any) -> bool:
    if hasattr(data, "columns"):
        return len(data.index) == len(data.columns) and set(data.index) == set(data.columns)
    return not isinstance(data, str | Path | Observations)

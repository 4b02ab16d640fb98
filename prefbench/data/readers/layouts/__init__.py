"""From a table to answers. A layout is taken only on evidence, and the first that fits is read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from prefbench.data.observations import Observations
from prefbench.data.readers.layouts import (
    choices,
    graded,
    grids,
    pairs,
    places,
    rewards,
    sheets,
    side_columns,
    sides,
    wide_choices,
)
from prefbench.data.readers.reading import Reading


@dataclass(frozen=True)
class Layout:
    name: str
    # Whether the table shows this layout. It may add the roles that the evidence gave.
    fits: Callable[[Reading], bool]
    read: Callable[[Reading], Observations]
    # Those of SPECIAL_OPTIONS that it has a use for.
    takes: tuple[str, ...] = ()


SPECIAL_OPTIONS = ("attributes", "none", "codes", "item_columns")
_SHOWN, _SHEET = ("attributes", "none"), ("item_columns",)

LAYOUTS = (
    Layout("rewards", rewards.has_rewards, rewards.read_rewards),
    Layout("pairs", side_columns.has_pairs, pairs.read_pairs),
    Layout("win-matrix", grids.has_win_matrix, grids.read_win_matrix),
    Layout(
        "wide-choices",
        wide_choices.has_wide_choices,
        wide_choices.read_wide_choices,
        (*_SHOWN, "codes"),
    ),
    Layout("best-worst", choices.has_best_worst, choices.read_best_worst, (*_SHOWN, "codes")),
    Layout("choices", choices.has_choices, choices.read_choices, _SHOWN),
    Layout("ratings", graded.has_ratings, graded.read_ratings),
    Layout("ranks", graded.has_ranks, graded.read_ranks, _SHOWN),
    Layout("sides", side_columns.has_sides, sides.read_sides, ("codes",)),
    Layout("pair-columns", grids.has_pair_columns, grids.read_pair_columns, (*_SHEET, "codes")),
    Layout("places", places.has_places, places.read_places, _SHEET),
    Layout("wide-ranks", sheets.has_wide_ranks, partial(sheets.read_sheet, ranks=True), _SHEET),
    Layout(
        "wide-ratings", sheets.has_wide_ratings, partial(sheets.read_sheet, ranks=False), _SHEET
    ),
)

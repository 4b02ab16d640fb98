"""A leaderboard, or several methods' ranks, as sheets, and a leaderboard as a figure."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from prefbench.aggregation.leaderboards import Leaderboard, SideBySide
from prefbench.data.datasets import CAVEATS
from prefbench.errors import option
from prefbench.render.figures import COLOURS, describe, new_figure, short_label
from prefbench.render.sheet import Cell, Heading, Interval, Number, Sheet, counted, sentence

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMED = 3
_MOST_DRAWN = 100


def _data_caveats(notes: Sequence[str]) -> list[str]:
    return [sentence(text) for text in notes if text in CAVEATS]


def _about_intervals(board: Leaderboard) -> list[str]:
    if not board.resampled:
        return []
    assumed = ", taken as independent" if board.resampled == "answers" else ""
    notes = [f"95% intervals come from resampling {board.resampled}{assumed}. A tie is half a win."]
    if board.intervals is not None and np.isnan(board.intervals).any():
        notes.append(f"An item has no interval unless two {board.resampled} compared it.")
    return notes


def _title(name: str, board: Leaderboard) -> str:
    total = round(board.comparisons.sum() / 2)
    return f"{name}: {counted(len(board.labels), 'item')}, {counted(total, 'comparison')}"


def _leader(board: Leaderboard) -> list[str]:
    if board.rank_intervals is None:
        return []
    first, *rivals = (str(board.labels[i]) for i in board.order if board.rank_intervals[i, 0] == 1)
    if not rivals:
        return [f"{first} is clearly first."]
    others = " or ".join(rivals) if len(rivals) <= _MOST_NAMED else f"any of {len(rivals):,} others"
    is_tied = np.count_nonzero(board.ranks == 1) > 1
    return [
        f"{first} {'shares' if is_tied else 'has'} the best score, but {others} could be first."
    ]


def leaderboard_sheet(board: Leaderboard, name: str, top: int | None) -> Sheet:
    met = [
        int(n) if n.is_integer() else Number(n, ",.1f") for n in board.comparisons.round(6).tolist()
    ]
    columns: dict[Any, Sequence[Cell]] = {"item": list(map(str, board.labels))}
    columns |= {"rank": board.ranks.tolist(), "comparisons": met}
    notes, intervals = _about_intervals(board), []
    if board.scores is None:
        notes.append(f"This order's cost is {board.cost:,.12g}. Other orders may cost the same.")
    else:
        form = ".6f" if abs(board.scores).max() > 0.1 else ".9f"
        form = ".0f" if board.scale == "elo" else ".3f" if board.resampled else form
        heading = Heading("Elo", "score") if board.scale == "elo" else "score"
        columns[heading] = [Number(score, form) for score in board.scores.tolist()]
    if board.intervals is not None and board.rank_intervals is not None:
        for ends in board.intervals.tolist():
            intervals.append(Interval() if np.isnan(ends[0]) else Interval(ends[0], ends[1], form))
        columns[Heading("95% interval", "score")] = intervals
        places = board.rank_intervals.tolist()
        columns[Heading("ranks", "rank")] = [Interval(best, worst, "d") for best, worst in places]
    rows = [[column[item] for column in columns.values()] for item in board.order[:top]]
    title = f"{_title(name, board)}, by {board.method}"
    notes += _data_caveats(board.notes)
    return Sheet(list(columns), rows, title, notes, lead=_leader(board))


def leaderboard_figure(board: Leaderboard, top: int | None = None) -> "Figure":
    """Points with their intervals."""
    assert board.scores is not None
    shown = board.order[: min(top or _MOST_DRAWN, _MOST_DRAWN)]
    places, ranks = np.arange(len(shown)), board.ranks
    with new_figure(6.5, 0.9 + 0.17 * len(shown)) as figure:
        axes = figure.subplots()
        if board.intervals is not None:
            axes.hlines(places, *board.intervals[shown].T, color=COLOURS[0], linewidth=1.2)
        axes.plot(board.scores[shown], places, "o", color=COLOURS[0], markersize=3.5)
        axes.set_yticks(places, [f"{short_label(board.labels[i])}  {ranks[i]}" for i in shown])
        name = "Elo rating" if board.scale == "elo" else "Bradley-Terry score (log odds)"
        axes.set(xlabel=name, ylim=(len(shown) - 0.4, -0.6))
        axes.grid(color="0.92")
        notes = _about_intervals(board)
        if len(shown) < len(board.order):
            notes.append(f"These are the best {len(shown):,} of {len(board.order):,} items.")
        describe(figure, notes, stand_ins=_data_caveats(board.notes))
    return figure


def side_by_side_sheets(
    found: SideBySide, name: str, top: int | None, *, merge: bool
) -> list[Sheet]:
    """Each item's rank under each method. With `merge`, methods that agree share a column."""
    names, rank, labels = list(found.methods), found.ranks, list(map(str, found.labels))
    groups: dict[Any, list[int]] = {}
    for index in range(len(names)):
        groups.setdefault(rank[index].tobytes() if merge else index, []).append(index)
    leaders = [group[0] for group in groups.values()]
    header = ["\n".join(names[index] for index in group) for group in groups.values()]
    columns = [_rank_cells(rank[index].tolist(), merge) for index in leaders]

    width = np.ptp(rank, axis=0)
    rows = [
        [labels[i], *(column[i] for column in columns), int(width[i])] for i in found.order[:top]
    ]
    lead, notes = "All methods agree.", []
    if disputed := found.disputed:
        widest = width.argmax()
        lead = (
            f"The methods disagree on {len(disputed):,} of {len(labels):,} items, and most on "
            f"{labels[widest]} (ranks {rank[:, widest].min()} to {rank[:, widest].max()})."
        )
        notes.append(
            "Rows are in order of median rank. Range is an item's worst rank less its best."
        )
    if any(isinstance(cell, str) for row in rows for cell in row[1:]):
        notes.append("= marks tied scores.")
    notes += [
        f"For scores and ranks with intervals, use `{option('--method', 'btl')}`.",
        *_data_caveats(found.notes),
    ]
    header = ["item", *header, Heading("range", "spread")]
    sheets = [Sheet(header, rows, _title(name, found.methods[names[0]]), notes, lead=[lead])]
    if merge and disputed:
        firsts = [names[index] for index in leaders]
        cells = [[names[a], *found.opposed_pairs[a, leaders].tolist()] for a in leaders]
        pairs = len(labels) * (len(labels) - 1) // 2
        sheets.append(Sheet(["", *firsts], cells, f"Pairs in opposite order, of {pairs:,}"))
    return sheets


def _rank_cells(ranks: list[int], mark_ties: bool) -> list[Cell]:
    holders = Counter(ranks)
    return [f"{rank}=" if mark_ties and holders[rank] > 1 else rank for rank in ranks]

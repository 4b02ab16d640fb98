"""A leaderboard as points with their intervals."""

from typing import TYPE_CHECKING

import numpy as np

from prefbench.aggregation.leaderboards import Leaderboard
from prefbench.render.aggregate import about_intervals, data_caveats
from prefbench.render.figures import COLOURS, describe, new_figure, short_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DRAWN = 100


def leaderboard_figure(board: Leaderboard, top: int | None = None) -> "Figure":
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
        notes = about_intervals(board)
        if len(shown) < len(board.order):
            notes.append(f"These are the best {len(shown):,} of {len(board.order):,} items.")
        describe(figure, notes, stand_ins=data_caveats(board.notes))
    return figure

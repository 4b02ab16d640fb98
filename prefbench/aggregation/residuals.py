"""How far each row of an answer is from what Bradley-Terry scores expect of it."""

import numpy as np

from prefbench.aggregation.breaking import pairs_in
from prefbench.data.observations import Observations
from prefbench.numerics.logistic import upset_probability

# Up to this size an answer's pairs are listed. Past it, they would grow as its square.
_LONGEST_LISTED = 24
# With scores that span 12, interpolating between this many errs by under 0.0003 a pair.
_NODES = 128


def surplus_wins(data: Observations, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row: its wins less its expected wins, and the number of its opponents."""
    is_long = (data.sizes > _LONGEST_LISTED) & (data.kind != "choices")
    if not is_long.any():
        return _by_listing(data, scores)
    surplus, met = np.empty((2, len(data.item)))
    for method, chosen in ((_by_listing, ~is_long), (_by_interpolating, is_long)):
        if chosen.any():
            rows = np.repeat(chosen, data.sizes)
            surplus[rows], met[rows] = method(data.select(chosen), scores)
    return surplus, met


def _by_listing(data: Observations, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    surplus, met = np.zeros((2, len(data.item)))
    score = scores[data.item]
    for upper, lower, tied in pairs_in(data):
        error = upset_probability(score[upper] - score[lower], np) - 0.5 * tied
        for rows, sign in ((upper, 1), (lower, -1)):
            np.add.at(surplus, rows, sign * error)
            np.add.at(met, rows, 1.0)
    return surplus, met


def _by_interpolating(data: Observations, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wins follow from mid-ranks, and expected wins from a histogram of the opponents' scores."""
    owner = data.owners()
    bounds = data.tiers
    run = data.row_tiers() - 1
    # Both sides count each row as tied with itself.
    wins = data.offsets[owner + 1] - (bounds[run] + bounds[run + 1]) / 2

    nodes, step = np.linspace(scores.min(), scores.max() + 1e-6, _NODES, retstep=True)
    below, share = np.divmod((scores - nodes[0]) / step, 1)
    cell, share = owner * _NODES + below.astype(np.intp)[data.item], share[data.item]
    cells = len(data) * _NODES
    histogram = np.bincount(cell, 1 - share, cells) + np.bincount(cell + 1, share, cells)
    beaten = (histogram.reshape(-1, _NODES) @ upset_probability(nodes[:, None] - nodes, np)).ravel()
    return wins - (1 - share) * beaten[cell] - share * beaten[cell + 1], data.sizes[owner] - 1.0

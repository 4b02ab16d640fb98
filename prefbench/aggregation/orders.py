"""Orders from scores, and distances between orders. Items lie along the last axis."""

import numpy as np

# Scores or costs this close are equal.
TIE = 1e-9


def order_by_score(scores: np.ndarray) -> np.ndarray:
    """Item indices, best first, for each row. Of tied neighbours the lower index goes first."""
    order = np.argsort(-scores, axis=-1)
    apart = ~tied_neighbours(np.take_along_axis(scores, order, axis=-1))
    rows = np.flatnonzero(~apart.all(axis=-1))
    keys = order[rows]
    keys[:, 1:] += apart[rows].cumsum(axis=-1) * scores.shape[-1]
    order[rows] = np.sort(keys, axis=-1) % scores.shape[-1]
    return order


def tied_neighbours(falling_scores: np.ndarray) -> np.ndarray:
    return falling_scores[..., :-1] - falling_scores[..., 1:] <= TIE


def inversions(places: np.ndarray) -> np.ndarray:
    """The number of pairs that each sequence has the wrong way round: its Kendall distance."""
    places = np.ascontiguousarray(np.moveaxis(places, -1, 0))
    total = np.zeros(places.shape[1:], np.int64)
    for gap in range(1, len(places)):
        total += (places[:-gap] > places[gap:]).sum(axis=0)
    return total

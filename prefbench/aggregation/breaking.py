"""Break observations into pairs, and count them."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from prefbench import progress
from prefbench.aggregation.counts import require_dense
from prefbench.data.observations import Observations, chunks, offsets_of

# A table of observations × items holds this many cells, and so few rows that twice their
# number fits in 16 bits.
_TABLE_CELLS = 1 << 23
_TABLE_ROWS = 1 << 13


def count_pairs(data: Observations) -> np.ndarray:
    """The matrix of how often item i beat item j.

    Every two items of a ranking or of a person's ratings are one comparison, and a tie gives
    each side half a win. Best-worst is a ranking whose middle items are tied. A chosen item
    beats each of the others, which are not compared.
    """
    return count_weighted_pairs(data, uncapped_weights(data))


def count_weighted_pairs(data: Observations, weight: np.ndarray | None) -> np.ndarray:
    size = len(data.items)
    require_dense(size)
    wins = np.zeros((size, size))
    # Listing a pair costs about as much as scanning 50 cells of a table.
    can_scan = data.kind != "choices" and weight is None
    is_long = (data.sizes > size / 25 + 4) & can_scan
    with progress.task("Breaking into pairs", len(data.item)) as advance:
        listing = partial(_add_by_listing, weight=weight)
        for add, chosen in ((listing, ~is_long), (_add_by_scanning, is_long)):
            if chosen.any():
                for rows_done in add(wins, data if chosen.all() else data.select(chosen)):
                    advance(rows_done)
    return wins


def uncapped_weights(data: Observations) -> np.ndarray | None:
    """Each observation's weight as in a fit, though nobody is weighted down. None means 1."""
    return data.weight if data.survey_weight is None else data.weights("uncapped fit")


def comparisons_of(data: Observations, weight: np.ndarray | None) -> np.ndarray:
    """How many comparisons each observation gives, weighted."""
    sizes = data.sizes
    count = (sizes - 1.0) * (1 if data.kind == "choices" else sizes / 2)
    return count if weight is None else count * weight


def pairs_in(data: Observations) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Batches of compared rows: the upper ones, the lower ones, and whether they are tied."""
    for bounds, rows in chunks(data.offsets):
        level, sizes = data.level[rows], np.diff(bounds)
        for upper, lower in _listed(data.kind, bounds, sizes):
            yield upper + rows.start, lower + rows.start, level[upper] == level[lower]


def _listed(
    kind: str, bounds: np.ndarray, sizes: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    if kind == "pairs":
        yield bounds[:-1], bounds[:-1] + 1
        return
    row, end = np.arange(bounds[-1]), np.repeat(bounds[1:], sizes)
    if kind != "choices":
        # Pair each row with the next one, then with the one after that, and so on.
        for gap in range(1, sizes.max()):
            row = row[row + gap < end[row]]
            yield row, row + gap
        return
    first = np.repeat(bounds[:-1], sizes)
    yield first[row > first], row[row > first]


def _add_by_listing(
    wins: np.ndarray, data: Observations, weight: np.ndarray | None
) -> Iterator[int]:
    weight = None if weight is None else np.repeat(weight, data.sizes)
    for upper, lower, tied in pairs_in(data):
        better, worse = data.item[upper].astype(np.intp), data.item[lower].astype(np.intp)
        share = (1 - 0.5 * tied) * (1 if weight is None else weight[upper])
        np.add.at(wins.ravel(), better * len(wins) + worse, share)
        np.add.at(wins.ravel(), worse[tied] * len(wins) + better[tied], share[tied])
    yield len(data.item)


def _add_by_scanning(wins: np.ndarray, data: Observations) -> Iterator[int]:
    """Lay observations out as a table of grades, and compare each column with all the others."""
    size = len(wins)
    at_once = min(_TABLE_ROWS, _TABLE_CELLS // size)
    for first in range(0, len(data), at_once):
        bounds = data.offsets[first : first + at_once + 1]
        rows, sizes = slice(bounds[0], bounds[-1]), np.diff(bounds)
        item, level = data.item[rows], data.level[rows]
        owner = np.repeat(np.arange(len(sizes)), sizes)
        # A grade counts the distinct levels above a row. An absent item has the worst of all.
        drops = offsets_of(level[1:] != level[:-1])
        grade = drops - drops[bounds[:-1] - bounds[0]][owner]
        absent = grade.max() + 1
        table = np.full((len(sizes), size), absent, np.min_scalar_type(absent))
        table[owner, item] = grade
        holders_by_item = owner[np.argsort(item, kind="stable")]
        starts = offsets_of(np.bincount(item, minlength=size))
        for column in np.flatnonzero(np.diff(starts)):
            others = table.take(holders_by_item[starts[column] : starts[column + 1]], axis=0)
            own = others[:, column, None]
            halves = (others < own).view(np.uint8) + (others <= own).view(np.uint8)
            wins[:, column] += 0.5 * halves.sum(axis=0, dtype=np.uint16)
        yield len(item)
    np.fill_diagonal(wins, 0)  # Each row was also tied with itself.

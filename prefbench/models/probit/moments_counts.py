"""How often each triple was put in each order, weighted as the protocol's draw would meet it."""

import math

import numpy as np

from prefbench.data.observations import Observations, chunks
from prefbench.numerics.moments_triples import ORDERS
from prefbench.optim.tuples import count_tuples
from prefbench.seeds import generator

_LONGEST_ENUMERATED = 10
_CHUNK_TRIPLES = 1 << 22
# Long observations cost their rows times n². Past this, a sample of users stands in.
_MOST_WORK = 10**11


def count_orders(data: Observations, seed: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Every rising triple that was answered, the counts of its ORDERS, and the share of data used.

    Ties split evenly. A triple's counts sum to the number of equally weighted answers that would
    be as precise as its own.
    """
    n = len(data.items)
    # Total weight by order, and total squared weight by rising triple.
    ordered, squared = np.zeros((n, n, n)), np.zeros((n, n, n))
    # An observation is drawn in proportion to its size, and then one of its triples.
    weight = 1 / ((data.sizes - 1) * (data.sizes - 2)).clip(min=1)
    weight *= data.weights("fit")
    for size in np.unique(data.sizes[(data.sizes >= 3) & (data.sizes <= _LONGEST_ENUMERATED)]):
        _add_short(data, weight, int(size), ordered, squared)
    long = data.sizes > _LONGEST_ENUMERATED
    chance = min(1, _MOST_WORK / n**2 / max(data.sizes[long].sum(), 1))
    sample = long & (generator(seed, "sample").random(len(data)) < chance)
    if sample.any():
        _add_long(data.select(sample), weight[sample] / chance, ordered, squared)
    share = 1 - np.mean(long & ~sample)
    triples = np.argwhere(squared)
    triples = triples[triples[:, 1] < triples[:, 2]]
    weights = ordered[*np.moveaxis(triples[:, ORDERS], -1, 0)]
    return triples, weights * (weights.sum(1) / squared[*triples.T])[:, None], share


def _add_short(
    data: Observations, weight: np.ndarray, size: int, ordered: np.ndarray, squared: np.ndarray
) -> None:
    members, subsets = np.flatnonzero(data.sizes == size), math.comb(size, 3)
    step = _CHUNK_TRIPLES // subsets
    for batch in np.split(members, range(step, len(members), step)):
        part, each = data.take(batch), weight[batch]
        orders, shares = count_tuples(part, 3, each)
        ordered[*orders] += shares * (subsets * each.sum())
        if np.ptp(each):
            orders, shares = count_tuples(part, 3, each**2)
        np.add.at(squared, tuple(np.sort(orders, axis=0)), shares * (subsets * each @ each))


def _add_long(
    data: Observations, weight_of: np.ndarray, ordered: np.ndarray, squared: np.ndarray
) -> None:
    """All orders around one middle item are a product: what is above it, times what is below."""
    n = len(data.items)
    for bounds, rows in chunks(data.offsets):
        sizes = np.diff(bounds)
        levels = np.full((len(sizes), n), np.nan, np.result_type(data.level, np.float32))
        levels[np.repeat(np.arange(len(sizes)), sizes), data.item[rows]] = data.level[rows]
        weights, weight_of = (
            weight_of[: len(sizes), None].astype(np.float32),
            weight_of[len(sizes) :],
        )
        for middle in range(n):
            raters = ~np.isnan(levels[:, middle])
            level, weight = levels[raters], weights[raters]
            own = level[:, middle, None].copy()
            level[:, middle] = np.nan
            tied = level == own
            half = tied * np.float32(0.5)
            ordered[:, middle] += ((half + (level > own)) * weight).T @ (half + (level < own))
            # Three equal items give each order 1/6, not ½ · ½.
            some = tied.sum(1) > 1
            ordered[:, middle] -= (half[some] * weight[some]).T @ half[some] / 3
            later = ~np.isnan(level[:, middle + 1 :]) * weight
            squared[middle, middle + 1 :, middle + 1 :] += later.T @ later

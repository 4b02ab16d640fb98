"""How much to shrink, worked out from the amount and the design of the training data.

The backend minimises a mean over tuples, so a prior enters divided by the number of independent
tuples that the data is worth. docs/models.md writes the objective out.
"""

import math

import numpy as np

from prefbench.contexts.splits import sample_users
from prefbench.observations import Observations, chunks

_SPREAD_RANGE = (0.25, 4.0)
_SPREAD_SAMPLE_ROWS = 200_000


def _lengths(data: Observations) -> np.ndarray:
    """A choice says no more, however many items lost, than a short order does."""
    return np.minimum(data.sizes, 3) if data.kind == "choices" else data.sizes


def effective_tuples(data: Observations, size: int) -> float:
    """How many independent orders of `size` items would say as much about the means.

    An order of m items holds about m(m − 1)/(m + 1) units of Fisher information.
    """

    def information(m: np.ndarray | int) -> np.ndarray | float:
        return m * (m - 1) / (m + 1)

    counts = np.bincount(_lengths(data), data.weight)[size:]
    return float(counts @ information(np.arange(size, size + len(counts)))) / information(size)


def win_rates(data: Observations) -> np.ndarray:
    """For each row, the share of its observation's other items that it beats; ties count half."""
    rows, owners = np.arange(len(data.item)), data.owners()
    starts_tier = np.ones(len(rows), bool)
    starts_tier[1:] = (data.level[1:] != data.level[:-1]) | (owners[1:] != owners[:-1])
    tier = np.cumsum(starts_tier) - 1
    place = (np.bincount(tier, rows) / np.bincount(tier))[tier] - data.offsets[owners]
    others = data.sizes[owners] - 1
    return 0.5 + (others / 2 - place) / np.maximum(others, 1)


def mean_spread(data: Observations) -> float:
    """The standard deviation of the items' means, in units of one person's deviation from them.

    Two win rates of one item covary by arcsin(τ² / (2 + 2τ²)) / 2π when the spread is τ.
    Only pairs enter a win rate, so every family may use this.
    """
    data = sample_users(data, 0, _SPREAD_SAMPLE_ROWS, _SPREAD_SAMPLE_ROWS)
    lead = win_rates(data) - 0.5
    if data.kind == "choices":
        lead *= np.sqrt(data.sizes - 1)[data.owners()]
    weight = 1.0 if data.weight is None else data.weight[data.owners()].astype(float)
    count, total, squares = (np.bincount(data.item, weight * lead**power) for power in (0, 1, 2))
    repeated = count > 1
    if not repeated.any():
        return 1.0
    covariance = ((total**2 - squares)[repeated] / (count[repeated] - 1)).sum()
    share = 2 * math.sin(2 * math.pi * np.clip(covariance / count[repeated].sum(), 0, 0.083))
    return float(np.clip(math.sqrt(share / (1 - share)), *_SPREAD_RANGE))


def factor_noise(data: Observations, size: int) -> np.ndarray:
    """For each item, how hard sampling noise alone pulls its row of the factor away from 0.

    This is the edge of the noise's spectrum: twice the length of a row of the gradient in Σ when
    items are independent. A ridge of this strength keeps only factors that stand out from it.
    """
    m = np.arange(data.sizes.max() + 1.0)
    drawn = m >= size
    # The variance of one person's score for an entry of Σ, which averages over third items.
    variance = 0.038 + 0.114 / np.maximum(m - size + 1, 1)
    by_length = drawn * (size * (size - 1)) ** 2 * variance / np.maximum(m - 1, 1)
    by_observation = by_length[data.sizes] * (1 if data.weight is None else data.weight)
    rows_drawn = np.bincount(data.sizes, data.weight) @ (m * drawn)
    total, done = np.zeros(len(data.items)), 0
    for bounds, rows in chunks(data.offsets):
        weights = np.repeat(by_observation[done : done + len(bounds) - 1], np.diff(bounds))
        total += np.bincount(data.item[rows], weights, len(total))
        done += len(bounds) - 1
    return 2 * np.sqrt(total) / rows_drawn

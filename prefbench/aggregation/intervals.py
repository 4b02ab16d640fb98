"""95% intervals for Bradley-Terry scores and ranks, by leaving out one person at a time.

The jackknife is taken in closed form, with no refit. docs/aggregation.md has the formulas.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse, special

from prefbench.aggregation.comparing import linked_groups
from prefbench.aggregation.counts import light_repair
from prefbench.aggregation.residuals import surplus_wins
from prefbench.data.observations import Observations

_TAIL = 0.025
_CHUNK_ROWS = 1 << 20
# A sparse product costs about this many times a dense one, for each term.
_SPARSE_COST = 100


def score_intervals(
    data: Observations,
    weight: np.ndarray | None,
    unit: np.ndarray | None,
    wins: np.ndarray,
    scores: np.ndarray,
    repaired: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Each item's (low, high) score and (best, worst) rank. A score with no interval is NaN.

    `unit` codes who made each observation; with None, every answer is independent.
    """
    size, group = len(wins), linked_groups(wins)
    linked = group[:, None] == group
    members, compared = linked.sum(axis=1), wins + wins.T
    margin, pseudo = scores[:, None] - scores, light_repair(size) * repaired
    inverse = _inverse_information(compared + 2 * pseudo * linked, margin, linked)
    weight = np.ones(len(data)) if weight is None else weight.astype(float)
    meat, freedom, units = _jackknife(data, weight, unit, scores, met := compared.sum(axis=1))
    # The comparisons of one person, however many, say nothing of how far others would differ.
    known = (members > 1) & ((units > 1) | (met <= 1))

    normal = -special.ndtri(_TAIL)
    scaled = inverse * (-special.stdtrit(freedom, _TAIL) / normal)[:, None]
    # Few or unanimous answers show no scatter, so independent answers set a floor.
    covariances = (scaled @ meat @ scaled.T, inverse * _untied_share(data, weight))
    half = normal * np.sqrt(np.maximum(*map(np.diagonal, covariances)).clip(min=0))
    ends = np.stack([scores - half, scores + half], axis=1)
    ends[~known] = np.nan

    # An item's rank rests on all its comparisons at once, hence Bonferroni's correction.
    variance = np.maximum(*(c.diagonal()[:, None] + c.diagonal() - 2 * c for c in covariances))
    ahead = margin > -special.ndtri(_TAIL / (size - 1)) * np.sqrt(variance.clip(min=1e-18))
    ahead &= linked & known & known[:, None]
    return ends, np.stack([1 + ahead.sum(axis=0), size - ahead.sum(axis=1)], axis=1)


def _inverse_information(
    compared: np.ndarray, margin: np.ndarray, linked: np.ndarray
) -> np.ndarray:
    """The covariance of scores from independent answers, with each linked group's mean fixed."""
    # The chance of the rarer outcome, from exp, which stays above 0 far into the tail.
    odds = np.exp(-np.abs(margin))
    information = -compared * odds / np.square(1 + odds)
    np.fill_diagonal(information, 0)
    np.fill_diagonal(information, -information.sum(axis=1))
    means, scale = linked / linked.sum(axis=1), information.diagonal().mean()
    return linalg.inv(information + scale * means, overwrite_a=True) - means / scale


def _untied_share(data: Observations, weight: np.ndarray) -> float:
    """A tie scatters less than a toss. Two more untied answers keep the share above 0."""
    if data.kind != "pairs":
        return 1.0
    return 1 - weight[data.is_tie].sum() / (weight.sum() + 2)


def _jackknife(
    data: Observations,
    weight: np.ndarray,
    unit: np.ndarray | None,
    scores: np.ndarray,
    met: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The summed outer products of units' surplus wins; items' degrees of freedom and units."""
    size, survey = len(scores), data.survey_weight
    meat = np.zeros((size, size))
    fourth, units, weight_sum, square_sum = np.zeros((4, size))
    for observations, codes in _whole_units(data, unit):
        part = data.take(observations)
        surplus, opponents = surplus_wins(part, scores)
        each, copies = weight[observations], np.ones(codes[-1] + 1)
        if unit is None:
            # A count then stands for that many answers, each a unit.
            copies = part.counts.astype(float)
            each = each / copies.clip(min=1)
        # One complex entry sums both of a unit's totals for an item.
        values = (surplus + 1j * opponents) * np.repeat(each, part.sizes)
        place = np.repeat(codes, part.sizes), part.item
        totals = sparse.csr_array((values, place), shape=(len(copies), size))
        item, times = totals.indices, np.repeat(copies, np.diff(totals.indptr))
        # What is left of an item's comparisons without the unit is what must absorb its surplus.
        left = 1 - totals.data.imag / met[item].clip(min=1e-300)
        moved = totals.data.real / np.where(left > 1e-9, left, np.inf)
        meat += _gram(sparse.csr_array((moved * np.sqrt(times), item, totals.indptr), totals.shape))
        fourth += np.bincount(item, times * np.square(np.square(moved)), size)
        present = times * (totals.data.imag > 0)
        units += np.bincount(item, present, size)
        if survey is not None:
            # A prompt has the survey weight of the weightiest person who answered it.
            own = np.zeros(len(copies))
            np.maximum.at(own, codes, survey[observations])
            own = np.repeat(own, np.diff(totals.indptr))
            weight_sum += np.bincount(item, present * own, size)
            square_sum += np.bincount(item, present * np.square(own), size)
    # Satterthwaite's degrees of freedom: few, where few units hold most of the variance.
    freedom = 3 * np.square(meat.diagonal()) / fourth.clip(min=1e-300)
    # Kish's effective number of units, to which one of tiny weight adds nearly nothing.
    effective = units if survey is None else np.square(weight_sum) / square_sum.clip(min=1e-300)
    return meat, np.minimum(freedom, effective - 1).clip(min=1), units


def _whole_units(
    data: Observations, unit: np.ndarray | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Runs of observations that split no unit, each with its units coded 0, 1, 2, ... in order."""
    unit = np.arange(len(data)) if unit is None else unit
    # Sorting words that hold a unit and a position is several times faster than an indirect sort.
    words = np.sort(unit.astype(np.int64) << 32 | np.arange(len(unit)))
    order, unit = words & 0xFFFFFFFF, words >> 32
    ends = data.sizes[order].cumsum()
    inside = np.searchsorted(ends, np.arange(_CHUNK_ROWS, ends[-1], _CHUNK_ROWS))
    for first, last in pairwise(np.unique([0, *np.searchsorted(unit, unit[inside]), len(unit)])):
        yield order[first:last], unit[first:last] - unit[first]


def _gram(rows: sparse.csr_array) -> np.ndarray:
    count, size = rows.shape
    if _SPARSE_COST * np.square(np.diff(rows.indptr), dtype=float).sum() < count * size**2:
        return (rows.T @ rows).toarray()
    at_once = max(size, _CHUNK_ROWS // size)
    blocks = (rows[first : first + at_once].toarray() for first in range(0, count, at_once))
    return sum((block.T @ block for block in blocks), np.zeros((size, size)))

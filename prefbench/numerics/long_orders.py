"""Bradley-Terry's likelihood of all the pairs in long orders, in time linear in their length.

A pair adds u[winner] − log(exp u[i] + exp u[j]). The first terms need only each row's number of
wins. The last is smooth, so in Chebyshev polynomials it splits into sums over single rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.sparse import bsr_array, csr_array, diags_array, hstack
from scipy.special import expit

from prefbench.numerics import newton
from prefbench.numerics.logistic import log_win_probability

# The polynomials are right to exp(−this).
_DIGITS = 18
_MOST_DEGREE = 200
# Rows whose polynomials fit in a processor's cache.
_CACHED_ROWS = 1 << 12
# A Hessian from this many pairs has a thousand for each parameter, and so an error near 3%.
_SAMPLED_PAIRS = 1000 * newton.MOST_EXACT


@dataclass(frozen=True, eq=False)
class _EvenLaplacian:
    """Stands in for a Hessian: its own diagonal blocks, as if every item met all others evenly."""

    # (items, parts, parts). Parameters stand part after part.
    degree: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return (len(self.diagonal()),) * 2

    def diagonal(self) -> np.ndarray:
        return np.einsum("iaa->ai", self.degree).ravel()

    @cached_property
    def _to_centre(self) -> np.ndarray:
        by_parameter = self.degree.transpose(1, 2, 0).reshape(self.degree.shape[1], -1)
        return np.linalg.pinv(self.degree.sum(0)) @ by_parameter

    def __matmul__(self, values: Any) -> np.ndarray:
        n, parts, _ = self.degree.shape
        dense = values if isinstance(values, np.ndarray) else values.toarray()
        centred = dense.reshape(parts, n, -1) - (self._to_centre @ dense).reshape(parts, 1, -1)
        return np.einsum("iab,bik->aik", self.degree, centred).reshape(dense.shape)

    def toarray(self) -> np.ndarray:
        return self @ np.eye(self.shape[0])


class _Series:
    """Over a range of utilities: a pair's log-sum, win probability and curvature as polynomials.

    Each is `basis(u).T @ coefficients @ basis(v)`, for utilities u and v.
    """

    def __init__(self, utility: np.ndarray) -> None:
        self.centre = (utility.max() + utility.min()) / 2
        self.reach = max(np.ptp(utility) / 2, 1e-3)
        # The error falls geometrically, at a rate set by the poles at a margin of ±πi.
        self.degree = min(math.ceil(_DIGITS / math.asinh(math.pi / self.reach)), _MOST_DEGREE)
        nodes = chebyshev.chebpts1(self.degree + 1)
        to_series = np.linalg.inv(chebyshev.chebvander(nodes, self.degree))
        nodes = nodes * self.reach
        chance = expit(nodes[:, None] - nodes)
        self.log_sum, self.chance, self.curvature = (
            to_series @ values @ to_series.T
            for values in (np.logaddexp(nodes[:, None], nodes), chance, chance * chance.T)
        )

    def basis(self, utility: np.ndarray) -> np.ndarray:
        return chebyshev.chebvander((utility - self.centre) / self.reach, self.degree).T


@dataclass(frozen=True, eq=False)
class Orders:
    """Orders of two or more of `n` items, best first. Each pair has its order's `weight`."""

    offsets: np.ndarray
    item: np.ndarray
    # Offsets of the runs of tied rows. A tie is half a win.
    tiers: np.ndarray
    weight: np.ndarray
    n: int

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    def wins(self) -> np.ndarray:
        """Each row's number of wins within its order."""
        tied = np.diff(self.tiers)
        return self.offsets[1:].repeat(self.sizes) - (self.tiers[:-1] + (tied + 1) / 2).repeat(tied)

    def table(self, values: np.ndarray) -> csr_array:
        """(orders, items), from a value for each row."""
        return csr_array((values, self.item, self.offsets), (len(self.sizes), self.n))


def order_likelihood(orders: Orders) -> newton.Likelihood:
    """Of one score for each item, so that polynomials are needed only for items, not for rows."""
    holds, weight = orders.table(np.ones(len(orders.item))), orders.weight
    wins = weight @ orders.table(orders.wins())
    shown = weight @ holds

    def likelihood(scores: np.ndarray) -> tuple[float, np.ndarray, _EvenLaplacian]:
        series = _Series(scores)
        basis = np.ascontiguousarray(series.basis(scores).T)
        # For each item, the basis summed over all that it met.
        met = holds.T @ (weight[:, None] * (holds @ basis)) - shown[:, None] * basis
        log_sums, expected, curvature = (
            ((basis @ x) * met).sum(1) for x in (series.log_sum, series.chance, series.curvature)
        )
        value = float(wins @ (scores - series.centre) - log_sums.sum() / 2)
        return value, wins - expected, _EvenLaplacian(curvature.clip(min=0)[:, None, None])

    return likelihood


@dataclass(frozen=True, eq=False)
class _Pairs:
    """Pairs of rows, order after order, and how many of its order's pairs each stands for."""

    offsets: np.ndarray
    first: np.ndarray
    second: np.ndarray
    stands_for: np.ndarray

    @classmethod
    def of(cls, orders: Orders, most: int) -> "_Pairs":
        """With its order bent into a ring, each row meets up to `most`, at stratified distances."""
        strata = np.minimum(orders.sizes // 2, most)
        offsets = np.r_[0, np.cumsum(strata * orders.sizes)]
        order = np.repeat(np.arange(len(strata)), strata * orders.sizes)
        size, start = orders.sizes[order], orders.offsets[order]
        stratum, place = np.divmod(np.arange(len(order)) - offsets[order], size)
        width = (orders.sizes // 2 / strata)[order]
        distance = 1 + ((stratum + np.random.default_rng(0).random(len(order))) * width).astype(int)
        # A pair that lies opposite is met from both its rows.
        stands_for = np.where(2 * distance == size, width / 2, width)
        return cls(offsets, start + place, start + (place + distance) % size, stands_for)


class ShiftedOrders:
    """The likelihood where order o's scores are `traits[o] @ tastes.reshape(parts, n)`.

    Few pairs are summed one by one. Many are summed by polynomials, and sampled for the Hessian.
    """

    def __init__(self, orders: Orders, traits: np.ndarray) -> None:
        self.orders, self.traits = orders, traits
        self._wins = orders.wins()
        self._products = np.einsum("o,oa,ob->oab", orders.weight, traits, traits)
        self._pairs_per_row = math.ceil(_SAMPLED_PAIRS / len(orders.item))
        self._has_all_pairs = self._pairs_per_row >= orders.sizes.max() // 2

    @cached_property
    def _pairs(self) -> _Pairs:
        return _Pairs.of(self.orders, self._pairs_per_row)

    def _utility(self, tastes: np.ndarray) -> np.ndarray:
        orders, utility = self.orders, np.zeros(len(self.orders.item))
        for trait, part in zip(self.traits.T, tastes.reshape(-1, orders.n), strict=True):
            utility += trait.repeat(orders.sizes) * part.take(orders.item)
        return utility

    def _by_pairs(self, utility: np.ndarray) -> tuple[float, np.ndarray]:
        """The weighted total of the pairs' log-sums, and each row's expected wins."""
        pairs, rows = self._pairs, len(utility)
        first, second = utility.take(pairs.first), utility.take(pairs.second)
        log_sums = first - log_win_probability(first - second, np)
        won = pairs.stands_for * np.exp(first - log_sums)
        expected = np.bincount(pairs.first, won, rows)
        expected += np.bincount(pairs.second, pairs.stands_for - won, rows)
        by_order = np.add.reduceat(pairs.stands_for * log_sums, pairs.offsets[:-1])
        return self.orders.weight @ by_order, expected

    def _by_series(self, utility: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The same, and each row's curvature."""
        offsets, sizes, series = self.orders.offsets, self.orders.sizes, _Series(utility)
        expected, curvature = np.empty((2, len(utility)))
        log_sums = np.empty(len(sizes))
        cuts = np.searchsorted(offsets, np.arange(0, len(utility), _CACHED_ROWS))
        for first, last in pairwise(np.unique([*cuts, len(sizes)])):
            rows = slice(offsets[first], offsets[last])
            basis = series.basis(utility[rows])
            sums = np.add.reduceat(basis, offsets[first:last] - offsets[first], 1)
            log_sums[first:last] = np.einsum("ko,ko->o", sums, series.log_sum @ sums)
            for out, coefficients in ((expected, series.chance), (curvature, series.curvature)):
                against = (coefficients @ sums).repeat(sizes[first:last], 1)
                out[rows] = np.einsum("kr,kr->r", basis, against)
        # The sums met each pair twice, and each row with itself.
        log_sums += sizes**2 * series.centre - np.add.reduceat(utility + math.log(2), offsets[:-1])
        return self.orders.weight @ log_sums / 2, expected - 0.5, (curvature - 0.25).clip(min=0)

    def scores(self, tastes: np.ndarray) -> csr_array:
        """(orders, tastes): the gradient of each order's weighted log-likelihood."""
        summed = self._by_pairs if self._has_all_pairs else self._by_series
        slopes = self.orders.table(self._wins - summed(self._utility(tastes))[1])
        return hstack([diags_array(self.orders.weight * z) @ slopes for z in self.traits.T], "csr")

    def __call__(self, tastes: np.ndarray) -> tuple[float, np.ndarray, Any]:
        orders, utility = self.orders, self._utility(tastes)
        if self._has_all_pairs:
            log_sums, expected = self._by_pairs(utility)
        else:
            log_sums, expected, curvature = self._by_series(utility)
        if self._has_all_pairs or len(tastes) <= newton.MOST_EXACT:
            hessian = self._hessian(utility)
        else:
            hessian = _EvenLaplacian(self._blocks(orders.table(curvature)))
        won = orders.weight @ np.add.reduceat(self._wins * utility, orders.offsets[:-1])
        gradient = (orders.weight * self.traits.T) @ orders.table(self._wins - expected)
        return float(won - log_sums), gradient.ravel(), hessian

    def _blocks(self, by_order: csr_array) -> np.ndarray:
        """(columns, parts, parts): each column's sum over the orders, times weight · z zᵀ."""
        sums = by_order.T @ self._products.reshape(len(self.traits), -1)
        return sums.reshape(-1, *self._products.shape[1:])

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair's edge in the graph of items, and each edge's two items."""
        pairs, item, n = self._pairs, self.orders.item.astype(np.int64), self.orders.n
        cell = item[pairs.first] * n + item[pairs.second]
        if n * n <= len(cell):
            return cell, *np.divmod(np.arange(n * n), n)
        cells, edge = np.unique(cell, return_inverse=True)
        return edge, *np.divmod(cells, n)

    def _hessian(self, utility: np.ndarray) -> csr_array:
        """For each two parts, a weighted Laplacian of the graph."""
        pairs, (edge, one, other) = self._pairs, self._edges
        n, parts = self.orders.n, self.traits.shape[1]
        chance = expit(utility.take(pairs.first) - utility.take(pairs.second))
        curvature = pairs.stands_for * chance * (1 - chance)
        by_edge = csr_array((curvature, edge, pairs.offsets), (len(self.traits), len(one)))
        # Here parameters stand item after item, so that each edge is one block.
        starts = np.searchsorted(one, np.arange(n + 1))
        links = bsr_array((self._blocks(by_edge), other, starts), (n * parts,) * 2)
        links += links.T
        degree = (links @ np.tile(np.eye(parts), (n, 1))).reshape(n, parts, parts)
        laplacian = (bsr_array((degree, np.arange(n), np.arange(n + 1))) - links).tocsr()
        by_part = np.arange(n * parts).reshape(n, parts).T.ravel()
        return laplacian[by_part][:, by_part]

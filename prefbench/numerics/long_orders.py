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
from scipy.sparse import csr_array, diags_array
from scipy.special import expit

from prefbench.numerics import newton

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


class ShiftedOrders:
    """The likelihood where order o's scores are `traits[o] @ tastes.reshape(parts, n)`."""

    def __init__(self, orders: Orders, traits: np.ndarray) -> None:
        self.orders, self.traits = orders, traits
        # Each row is also counted as tying with itself, which cancels in the slope.
        self._wins = orders.wins() + 0.5
        self._products = np.einsum("o,oa,ob->oab", orders.weight, traits, traits)

    def _utility(self, tastes: np.ndarray) -> np.ndarray:
        orders, utility = self.orders, np.zeros(len(self.orders.item))
        for trait, part in zip(self.traits.T, tastes.reshape(-1, orders.n), strict=True):
            utility += trait.repeat(orders.sizes) * part.take(orders.item)
        return utility

    def _terms(self, utility: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The log-likelihood, and each row's unweighted slope and curvature in its utility."""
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
        won = np.add.reduceat(self._wins * (utility - series.centre), offsets[:-1])
        value = float(self.orders.weight @ (won - (log_sums - sizes * math.log(2)) / 2))
        return value, self._wins - expected, (curvature - 0.25).clip(min=0)

    def scores(self, tastes: np.ndarray) -> list[csr_array]:
        """For each part, (orders, items): the gradient of each order's weighted log-likelihood."""
        slopes = self.orders.table(self._terms(self._utility(tastes))[1])
        return [diags_array(self.orders.weight * trait) @ slopes for trait in self.traits.T]

    def __call__(self, tastes: np.ndarray) -> tuple[float, np.ndarray, Any]:
        orders, utility = self.orders, self._utility(tastes)
        value, slopes, curvature = self._terms(utility)
        gradient = ((orders.weight * self.traits.T) @ orders.table(slopes)).ravel()
        if len(tastes) <= newton.MOST_EXACT:
            return value, gradient, self._hessian(utility)
        return value, gradient, _EvenLaplacian(self._summed(orders.table(curvature)))

    def _summed(self, by_order: csr_array) -> np.ndarray:
        """(columns, parts, parts): each column's sum over orders, times weight · z zᵀ."""
        sums = by_order.T @ self._products.reshape(len(self.traits), -1)
        return sums.reshape(-1, *self._products.shape[1:])

    def _hessian(self, utility: np.ndarray) -> np.ndarray:
        n, parts = self.orders.n, self.traits.shape[1]
        first, second, stands_for = self._sample
        chance = expit(utility.take(first) - utility.take(second))
        curvature = stands_for.data * chance * (1 - chance)
        by_pair = csr_array((curvature, stands_for.indices, stands_for.indptr), stands_for.shape)
        laplacian = -self._summed(by_pair).reshape(n, n, parts, parts)
        laplacian += laplacian.transpose(1, 0, 2, 3)
        laplacian[np.diag_indices(n)] -= laplacian.sum(1)
        return laplacian.transpose(2, 0, 3, 1).reshape(parts * n, parts * n)

    @cached_property
    def _sample(self) -> tuple[np.ndarray, np.ndarray, csr_array]:
        """Pairs of rows, and by order and pair of items, how many pairs each stands for.

        With its order bent into a ring, each row meets those a few evenly spread distances on.
        Where there are few enough pairs, that is every distance.
        """
        orders = self.orders
        count = np.minimum(orders.sizes // 2, math.ceil(_SAMPLED_PAIRS / len(orders.item)))
        bounds = np.r_[0, np.cumsum(count * orders.sizes)]
        order = np.repeat(np.arange(len(count)), count * orders.sizes)
        size, start = orders.sizes[order], orders.offsets[order]
        stratum, place = np.divmod(np.arange(bounds[-1]) - bounds[order], size)
        width = (orders.sizes // 2 / count)[order]
        within = np.random.default_rng(0).random(len(order))
        distance = 1 + ((stratum + within) * width).astype(int)
        first, second = start + place, start + (place + distance) % size
        # A pair that lies opposite is met from both its rows.
        stands_for = np.where(2 * distance == size, width / 2, width)
        cells = orders.item[first].astype(np.int64) * orders.n + orders.item[second]
        return first, second, csr_array((stands_for, cells, bounds), (len(count), orders.n**2))

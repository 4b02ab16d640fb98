"""The multinomial logit's likelihood (McFadden 1974), for sets of any size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from prefbench.numerics.logistic import pair_terms
from prefbench.numerics.newton import GroupPrior, Likelihood, maximise

# No sum of this many exponentials overflows, and no probability that matters is changed.
_LARGEST_LEAD = 600.0


@dataclass(frozen=True, eq=False)
class Contrasts:
    """A row for each alternative that was passed over: its columns, less those of the one picked.

    Set `s` has the rows `offsets[s]:offsets[s + 1]`. `design` is dense or sparse.
    """

    design: Any
    offsets: np.ndarray
    weight: np.ndarray

    @cached_property
    def owner(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.weight)), np.diff(self.offsets))

    def by_set(self, values: np.ndarray) -> csr_array:
        """The matrix that sums each set's rows, times these values."""
        shape = len(self.weight), len(values)
        return csr_array((values, np.arange(len(values)), self.offsets), shape)

    def chances(self, tastes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's chance of being picked instead, and each set's log-likelihood."""
        odds = np.exp(np.minimum(self.design @ tastes, _LARGEST_LEAD))
        total = np.bincount(self.owner, odds, len(self.weight))
        return odds / (1 + total)[self.owner], -np.log1p(total)

    def scores(self, tastes: np.ndarray) -> Any:
        """(sets, tastes): the gradient of each set's weighted log-likelihood."""
        return self.by_set(-self.chances(tastes)[0] * self.weight[self.owner]) @ self.design

    def __call__(self, tastes: np.ndarray) -> tuple[float, np.ndarray, Any]:
        """The log-likelihood, its gradient, and minus its Hessian."""
        chance, log_likelihood = self.chances(tastes)
        design, residual = self.design, chance * self.weight[self.owner]
        if len(chance) == len(self.weight):
            hessian = design.T @ (diags_array(residual * (1 - chance)) @ design)
        else:
            expected = self.by_set(chance * np.sqrt(self.weight)[self.owner]) @ design
            hessian = design.T @ (diags_array(residual) @ design) - expected.T @ expected
        return float(self.weight @ log_likelihood), -(residual @ design), hessian


def shares_within(utility: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The softmax of each set's rows, along the first axis."""
    starts, sizes = offsets[:-1], np.diff(offsets)
    worth = np.exp(utility - np.maximum.reduceat(utility, starts).repeat(sizes, 0))
    return worth / np.add.reduceat(worth, starts).repeat(sizes, 0)


def pair_likelihood(
    winners: np.ndarray, losers: np.ndarray, weights: np.ndarray | None, n: int
) -> Likelihood:
    """The likelihood of `n` scores. Pairs are counted in a table, unless it would be mostly 0."""
    if n * n > 8 * len(winners):
        rows = np.arange(len(winners) + 1)
        signs, items = np.tile([-1.0, 1.0], len(winners)), np.column_stack([winners, losers])
        design = csr_array((signs, items.ravel(), 2 * rows), (len(winners), n))
        return Contrasts(design, rows, np.ones(len(winners)) if weights is None else weights)
    cells = winners.astype(np.intp)
    cells *= n
    cells += losers
    wins = np.bincount(cells, weights, n * n).reshape(n, n).astype(float, copy=False)
    losses = np.ascontiguousarray(wins.T)

    def likelihood(scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        value, slope, hessian = 0.0, np.empty(n), np.empty((n, n))
        for rows, win, curvatures, slopes in pair_terms(wins, losses, scores):
            slopes.sum(1, out=slope[rows])
            np.negative(curvatures, out=hessian[rows])
            value += float(np.vdot(wins[rows], np.log(win.clip(min=1e-300, out=win), out=win)))
        hessian[np.diag_indices(n)] -= hessian.sum(1)
        return value, slope, hessian

    return likelihood


def fit_pairs(
    winners: np.ndarray, losers: np.ndarray, weights: np.ndarray | None, n: int
) -> tuple[np.ndarray, float]:
    """Scores, and the standard deviation of their prior that the evidence favours."""
    prior = GroupPrior(np.zeros(n, int), np.ones(n))
    peak = maximise(pair_likelihood(winners, losers, weights, n), np.zeros(n), prior)
    return peak.parameters, float(prior.deviations(peak.ridge)[0])

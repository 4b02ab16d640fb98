"""Newton's method for a concave log-likelihood, under normal priors chosen by the evidence.

The evidence is Laplace's approximation to the marginal likelihood. MacKay (1992) finds its peak
where a prior's variance is the sum of its squared weights over the number that the data determines.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.sparse.linalg import LinearOperator, cg

# At a point: the log-likelihood, its gradient, and minus its Hessian, which may be sparse.
Likelihood = Callable[[np.ndarray], tuple[float, np.ndarray, Any]]
_Evaluate = Callable[[np.ndarray], tuple[float, np.ndarray, "Curvature"]]

# Past this many parameters an inverse costs more than the rest of a fit.
MOST_EXACT = 400
# Plain maximum likelihood keeps this ridge, so that a weight with no bound still ends somewhere.
LEAST_RIDGE = 1e-8
_MOST_STEPS, _MOST_EVIDENCE_STEPS, _MOST_DISCOUNTS = 100, 20, 3
# Where the data determines this share of the parameters, the prior hardly matters.
_NEARLY_ALL = 0.8
# The last step is taken on trust once it gains this little: a tenth of a standard error where the
# evidence bounds every weight, and far less where one might run off for ever.
_TOLERANCE, _BOUNDED_TOLERANCE = 1e-7, 0.01
_RIDGE_TOLERANCE = 0.02
# Below this Geary's ratio, the items' prior is widened by this power of the shortfall. Both were
# chosen on simulated chains, bands and random graphs, with trending, independent and equal scores.
_LEAST_GEARY, _WIDENING = 0.5, 0.3


@dataclass(frozen=True)
class GroupPrior:
    """Parameter j has the prior variance `share[j]` times that of its `group`.

    Each variance has a hyperprior worth one weight of size 1, so that none collapses to 0.
    Group 0, the items' scores, stands first.
    """

    group: np.ndarray
    share: np.ndarray
    # For each parameter, how many times the likelihood overstates what the data says of it.
    design_effect: np.ndarray | float = 1.0
    # The share of the determined parameters that does not count; see `_discount`.
    discount: float = 0.0

    def deviations(self, ridge: np.ndarray) -> np.ndarray:
        """Each group's prior standard deviation."""
        variance = self.design_effect / (ridge * self.share)
        return np.sqrt(variance[np.unique(self.group, return_index=True)[1]])

    def ridge(self, weights: np.ndarray, determined: np.ndarray, geary: float) -> np.ndarray:
        """MacKay's update, with a wider prior for scores that are alike where items meet.

        The evidence takes scores to be independent. On a ladder they add up rung by rung, and it
        would rather call every rung noise than pay for a prior as wide as the ladder is long.
        """
        squares = np.bincount(self.group, weights**2 / self.share)
        squares[0] *= max(_LEAST_GEARY / geary, 1) ** _WIDENING
        precision = (np.bincount(self.group, determined) * (1 - self.discount) + 1) / (squares + 1)
        return self.design_effect * precision[self.group] / self.share


@dataclass(frozen=True)
class Peak:
    parameters: np.ndarray
    log_likelihood: float
    # The objective was the log-likelihood less ridge · parameters² / 2.
    ridge: np.ndarray
    curvature: "Curvature"
    steps: int
    converged: bool


class Curvature:
    """Minus the Hessian in the parameters, where the likelihood's point is basis · parameters."""

    def __init__(self, hessian: Any, basis: Any) -> None:
        size = (hessian if basis is None else basis).shape[1]
        self.exact = size <= MOST_EXACT
        if basis is None:
            self.matrix, self.diagonal = hessian, hessian.diagonal()
        elif self.exact:
            self.matrix = basis.T @ (hessian @ basis)
            self.diagonal = self.matrix.diagonal()
        else:
            self.matrix = LinearOperator(
                (size, size), lambda x: basis.T @ (hessian @ (basis @ x)), dtype=float
            )
            self.diagonal = (
                np.einsum("ij,ij->j", basis, hessian @ basis)
                if isinstance(basis, np.ndarray)
                else hessian.diagonal() @ (basis * basis)
            )
        if self.exact and not isinstance(self.matrix, np.ndarray):
            self.matrix = self.matrix.toarray()

    def solve(self, ridge: np.ndarray, slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Newton's step, and each parameter's posterior variance: a rough one, if not `exact`."""
        if self.exact:
            # Rounding can leave a flat direction of huge counts a little below 0.
            root = cho_factor(self.matrix + np.diag(ridge + 1e-13 * self.diagonal))
            return cho_solve(root, slope), lapack.dpotri(root[0])[0].diagonal()
        shape, variance = (len(ridge), len(ridge)), 1 / (self.diagonal + ridge)
        penalised = LinearOperator(shape, lambda x: self.matrix @ x + ridge * x, dtype=float)
        scaled = LinearOperator(shape, lambda x: variance * x, dtype=float)
        return cg(penalised, slope, rtol=1e-3, M=scaled)[0], variance

    def geary_ratio(self, ridge: np.ndarray, scores: np.ndarray) -> float:
        """Geary's C of the first parameters: 1 if independent, and 0 if linked ones are alike."""
        weight = (self.diagonal + ridge)[: len(scores)]
        spread = weight @ np.square(scores - (weight / weight.sum()) @ scores)
        if not spread > 0:
            return 1.0
        padded = np.zeros(len(ridge))
        padded[: len(scores)] = scores
        return float(padded @ (self.matrix @ padded + ridge * padded) / spread)

    def inverse_times(self, ridge: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if self.exact:
            return self.solve(ridge, columns)[0]
        return np.column_stack([self.solve(ridge, column)[0] for column in columns.T])


def maximise(
    likelihood: Likelihood, start: np.ndarray, prior: GroupPrior | np.ndarray, basis: Any = None
) -> Peak:
    """`prior` is a ridge for each parameter, or groups whose ridges the evidence chooses."""

    def at(parameters: np.ndarray) -> tuple[float, np.ndarray, Curvature]:
        value, slope, hessian = likelihood(parameters if basis is None else basis @ parameters)
        return value, slope if basis is None else slope @ basis, Curvature(hessian, basis)

    if not isinstance(prior, GroupPrior):
        return _climb(at, start, prior)
    # From a tight prior the evidence can stay there: along a ladder, scores add up rung by rung.
    width = len(start) if basis is None else 1
    peak = _climb(at, start, 1 / (prior.share * width**2), prior)
    for _ in range(_MOST_DISCOUNTS):
        discount = _discount(at, peak)
        if abs(discount - prior.discount) < 2 * _RIDGE_TOLERANCE:
            break
        prior = replace(prior, discount=discount)
        peak = _climb(at, peak.parameters, peak.ridge, prior)
    return peak


def _discount(at: _Evaluate, peak: Peak, nudge: float = 0.01) -> float:
    """MacKay's rule holds the curvature fixed, but a tighter prior raises it, and loses evidence.

    This is that loss, as a share of the determined parameters. Left out, the prior comes
    out too tight where few answers each say much.
    """
    point, ridge, here = peak.parameters, peak.ridge, peak.curvature
    shrinking, variance = here.solve(ridge, ridge * point)
    determined = (1 - ridge * variance).sum()
    if not 1 < determined < _NEARLY_ALL * len(point):
        return 0.0
    here, there = at(point)[2], at(point - nudge * shrinking)[2]
    if here.exact:
        rise = np.trace(here.solve(ridge, there.matrix - here.matrix)[0])
    else:
        rise = variance @ (there.diagonal - here.diagonal)
    return float(np.clip(rise / nudge / determined, 0, 0.5))


def _climb(
    at: _Evaluate, point: np.ndarray, ridge: np.ndarray, prior: GroupPrior | None = None
) -> Peak:
    """Newton's steps with backtracking. Before each, the evidence moves any `prior`'s ridge."""
    value, slope, curvature = at(point)
    tolerance = _BOUNDED_TOLERANCE if prior else _TOLERANCE
    for steps in range(_MOST_STEPS):
        step, variance = curvature.solve(ridge, slope - ridge * point)
        for _ in range(_MOST_EVIDENCE_STEPS):
            if prior is None:
                break
            geary = curvature.geary_ratio(ridge, (point + step)[prior.group == 0])
            wanted = prior.ridge(point + step, (1 - ridge * variance).clip(min=0), geary)
            if np.abs(np.log(wanted / ridge)).max() < _RIDGE_TOLERANCE:
                break
            ridge = wanted
            step, variance = curvature.solve(ridge, slope - ridge * point)
        gain, rounding = step @ (slope - ridge * point), 1e-13 * abs(value)
        if gain < tolerance + rounding:
            # Along the step the slope falls evenly, to where it balances the ridge.
            value += step @ (slope + ridge * (point + step)) / 2
            return Peak(point + step, value, ridge, curvature, steps, True)
        floor = value - ridge @ point**2 / 2 - rounding
        for length in 0.5 ** np.arange(40):
            trial = point + length * step
            found = at(trial)
            if found[0] - ridge @ trial**2 / 2 >= floor + 0.1 * length * gain:
                break
        else:
            break
        point, (value, slope, curvature) = trial, found
    return Peak(point, value, ridge, curvature, steps, False)

"""The fit of a finite mixture of logits.

Class c has the tastes `(1 + stretch[c]) · pooled + departure[c]`, where `pooled` is the logit's.
Classes that differ only in how noisy they are thus cost one parameter each, however many items.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, hstack, issparse
from scipy.special import softmax

from prefbench.models.estimates import clustered
from prefbench.models.logit.answers import ExplodedAnswers
from prefbench.numerics.multinomial import Contrasts
from prefbench.numerics.newton import LEAST_RIDGE, MOST_EXACT
from prefbench.optim.backend import FullBatch, Parameters, Problem, minimise

# Directions of disagreement by which people are first sorted into classes.
_DIRECTIONS = 6
# The largest lead whose exponential is safe in single precision.
_LARGEST_LEAD = 60


@dataclass(frozen=True)
class Mixture:
    # (tastes + 1, classes): departures, and then stretches.
    moves: np.ndarray
    share: np.ndarray
    # The ridge on each departure.
    ridge: float
    steps: int = 0
    converged: bool = True


class MixtureLikelihood:
    """People's answers, as contrasts whose last column is the utility under `pooled`."""

    def __init__(
        self, answers: ExplodedAnswers, pooled: np.ndarray, dtype: type = np.float32
    ) -> None:
        data, sets = answers.data, answers.sets
        self.pooled, self.size = pooled, answers.coding.size
        present, person = np.unique(data.respondent, return_inverse=True)
        self.weight = data.person_weights(answers.purpose)[present]
        within_person = sets.weight * data.repeats[sets.observation]
        whole = answers.contrasts
        parts = whole.design[:, : self.size], (whole.design @ pooled)[:, None]
        sparse = issparse(whole.design)
        design = hstack([parts[0], csr_array(parts[1])], "csr") if sparse else np.hstack(parts)
        self.person = person[sets.observation]
        self.contrasts = Contrasts(design, whole.offsets, within_person * self.weight[self.person])
        self.origin = np.r_[np.zeros(self.size), 1]
        self.total = float(self.contrasts.weight.sum())

        self._design: Any = design.astype(dtype)
        self._by_set = self.contrasts.by_set(np.ones(design.shape[0], dtype))
        shape = len(self.weight), len(sets)
        self._by_person = csr_array(
            (within_person, (self.person, np.arange(len(sets)))), shape, dtype
        )

    def tastes(self, mixture: Mixture) -> np.ndarray:
        """(tastes and shifts, classes)."""
        tastes = np.outer(self.pooled, 1 + mixture.moves[-1])
        tastes[: self.size] += mixture.moves[:-1]
        return tastes

    def evaluate(self, moves: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each person's log-likelihood and membership, and the total's gradient in the moves."""
        design = self._design
        odds = design @ (moves + self.origin[:, None]).astype(design.dtype)
        np.exp(np.minimum(odds, _LARGEST_LEAD, out=odds), out=odds)
        only_pairs = len(odds) == len(self.person)
        total = (odds if only_pairs else self._by_set @ odds) + 1
        joint = np.log(share)[:, None] - (self._by_person @ np.log(total)).T.astype(float, "C")
        top = joint.max(0)
        membership = np.exp(joint - top)
        likelihood = membership.sum(0)
        membership = (membership / likelihood).T
        # Tiny memberships would be subnormal, and slow, in single precision.
        weight = membership * self.weight[:, None] * (membership > 1e-12)
        by_set = (self._by_person.T @ weight.astype(design.dtype, "C")) / total
        odds *= by_set if only_pairs else self._by_set.T @ by_set
        return top + np.log(likelihood), membership, -(design.T @ odds).astype(float)

    @cached_property
    def _axes(self) -> tuple[Any, np.ndarray]:
        """Axes along which the logit's likelihood separates, or nearly, and its curvatures."""
        hessian = self.contrasts(self.origin)[2]
        if self.size > MOST_EXACT:
            return diags_array(np.ones(self.size + 1)).tocsr(), hessian.diagonal()
        hessian, axes = hessian.toarray() if issparse(hessian) else hessian, np.eye(self.size + 1)
        curvature, axes[:-1, :-1] = np.linalg.eigh(hessian[:-1, :-1])
        return axes, np.r_[curvature.clip(min=0), hessian[-1, -1]]

    def _person_scores(self, point: np.ndarray) -> Any:
        """(people, tastes + 1): the gradient of each one's weighted log-likelihood."""
        sets = np.arange(len(self.person))
        by_person = csr_array((np.ones(len(sets)), (self.person, sets)), self._by_person.shape)
        return by_person @ self.contrasts.scores(point)

    @cached_property
    def _principal_scores(self) -> tuple[Any, np.ndarray]:
        """Each person's score under the logit, and its leading principal components."""
        (axes, curvature), scores = self._axes, self._person_scores(self.origin)
        amount = np.bincount(self.person, self.contrasts.weight, len(self.weight))
        scale = diags_array((amount + np.average(amount, weights=self.weight) / 4) ** -0.5)
        white = (
            scale @ scores @ axes @ diags_array((curvature + curvature.mean() / 4 + 1e-9) ** -0.5)
        )
        directions = np.random.default_rng(0).normal(size=(self.size + 1, _DIRECTIONS + 2))
        for _ in range(8):
            directions = np.linalg.qr(white.T @ (white @ directions))[0]
        return scores, scale @ (white @ directions[:, :_DIRECTIONS])

    def start(self, classes: int, rng: np.random.Generator | None = None) -> Mixture:
        """Sort people into classes, and take one Newton step for each. `rng` varies the sorting."""
        (axes, curvature), (scores, place) = self._axes, self._principal_scores
        if rng is not None:
            place = place @ rng.normal(size=(place.shape[1],) * 2)
        member = np.eye(classes)[_halved(place, self.weight, classes)]
        share = (self.weight @ member + 1) / (self.weight.sum() + classes)
        slope, mixture = axes.T @ (scores.T @ member), Mixture(np.empty(0), share, 1.0)
        slope[-1] = 0
        for _ in range(8):
            moves = axes @ (slope / (np.outer(curvature, share) + mixture.ridge))
            mixture = self.with_evidence(replace(mixture, moves=moves))
        return mixture

    def with_evidence(self, mixture: Mixture) -> Mixture:
        """One of MacKay's steps toward the ridge that the evidence favours."""
        curvature = np.outer(self._axes[1][:-1], mixture.share)
        determined = (curvature / (curvature + mixture.ridge)).sum()
        return replace(mixture, ridge=(determined + 1) / (np.square(mixture.moves[:-1]).sum() + 1))

    def _ridges(self, mixture: Mixture) -> np.ndarray:
        """A stretch has a standard normal prior. It adds nothing to free departures."""
        return np.r_[np.full(self.size, max(mixture.ridge, LEAST_RIDGE)), 1]

    def climb(self, start: Mixture, tolerance: float) -> Mixture:
        """The posterior mode near `start`. Under a prior, the shares are Dirichlet(2)."""
        (axes, curvature), ridge = self._axes, self._ridges(start)[:, None]
        pseudo_count, people = float(start.ridge > 0), self.weight.sum()

        def tensors(moves: np.ndarray, logits: np.ndarray, divisor: float = 1) -> Parameters:
            return {
                "moves": torch.from_numpy(moves / divisor),
                "logits": torch.from_numpy(logits / divisor),
            }

        def objective(parameters: Parameters, _: None) -> tuple[float, Parameters]:
            turned = parameters["moves"].numpy()
            share = softmax(parameters["logits"].numpy()).clip(min=1e-300)
            by_person, membership, slope = self.evaluate(axes @ turned, share)
            log_prior = pseudo_count * np.log(share).sum() - (ridge * turned**2).sum() / 2
            counts = self.weight @ membership + pseudo_count
            in_moves, in_logits = ridge * turned - axes.T @ slope, counts.sum() * share - counts
            value = -(self.weight @ by_person + log_prior) / self.total
            return value, tensors(in_moves, in_logits, self.total)

        rough = np.outer(curvature, start.share) + np.maximum(ridge, 1e-3)
        problem = Problem(
            tensors(axes.T @ start.moves, np.log(start.share)),
            objective,
            tensors(rough, people * start.share, self.total),
        )
        found = minimise(problem, FullBatch(None, tolerance))
        turned, logits = (x.numpy() for x in found.parameters.values())
        share = softmax(logits).clip(min=1e-300)
        return Mixture(axes @ turned, share, start.ridge, found.steps, found.converged)

    def mean_covariance(self, mixture: Mixture) -> np.ndarray:
        """The covariance of the population's mean tastes, clustered by person."""
        share, classes, width = mixture.share, len(mixture.share), self.size + 1
        membership = self.evaluate(mixture.moves, share)[1]
        count = classes * (width + 1)
        hessian, scores = np.zeros((count, count)), np.zeros((len(self.weight), count))
        logits, weight = np.arange(classes * width, count), self.weight[:, None]
        # Louis (1982): the curvature if classes were known, less the variance of those scores.
        for c, point in enumerate(mixture.moves.T + self.origin):
            own = np.arange(c * width, (c + 1) * width)
            within = self.contrasts.weight * membership[self.person, c]
            hessian[np.ix_(own, own)] += replace(self.contrasts, weight=within)(point)[2]
            known = csr_array(self._person_scores(point)).toarray() / np.where(weight, weight, 1)
            known = np.hstack([known, np.tile(np.eye(classes)[c] - share, (len(known), 1))])
            weighted, both = known * weight * membership[:, [c]], np.r_[own, logits]
            hessian[np.ix_(both, both)] -= weighted.T @ known
            scores[:, both] += weighted
        hessian[np.ix_(logits, logits)] += weight.sum() * (np.diag(share) - np.outer(share, share))
        hessian += scores.T @ (scores / np.where(weight, weight, 1))
        prior = np.r_[np.tile(self._ridges(mixture), classes), share].clip(min=1e-3)
        curvature, axes = np.linalg.eigh(hessian + np.diag(prior))

        tastes = self.tastes(mixture)[: self.size]
        by_moves = np.vstack([np.eye(self.size), self.pooled[: self.size]])
        by_share = ((tastes - (tastes @ share)[:, None]) * share).T
        slope = np.vstack([np.kron(share[:, None], by_moves), by_share])
        inverse = axes @ (axes.T @ slope / np.abs(curvature)[:, None])
        shrinkage = (prior[: logits[0]] * mixture.moves.T.ravel()) @ inverse[: logits[0]]
        from_prior = inverse.T @ (inverse * prior[:, None]) + np.outer(shrinkage, shrinkage)
        return clustered(inverse, scores) + from_prior


def _halved(place: np.ndarray, weight: np.ndarray, classes: int) -> np.ndarray:
    """Each point's group: the group that varies most is cut in two across its longest axis."""
    group = np.zeros(len(place), int)
    for new in range(1, classes):
        member = csr_array((weight, group, np.arange(len(group) + 1)), (len(group), new))
        centred = place - (member.T @ place / member.sum(0).clip(min=1e-300)[:, None])[group]
        widest = np.flatnonzero(group == np.argmax(np.square(centred).sum(1) @ member))
        points = centred[widest]
        axis = np.linalg.eigh(points.T @ (points * weight[widest, None]))[1][:, -1]
        group[widest[points @ axis > 0]] = new
    return group

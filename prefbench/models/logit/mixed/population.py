"""Fit the mean and covariance of tastes: Fisher scoring on the penalised marginal likelihood.

Each step makes one pass of expectation propagation over everyone's answers. The mean's ridge
follows MacKay's (1992) evidence update, the covariance's shrinkage follows approximate
leave-one-out validation, and the steps are mixed by Anderson acceleration.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from prefbench.errors import PrefbenchError
from prefbench.models.logit.mixed.blocks import POINTS, ChoiceBlock
from prefbench.models.logit.mixed.covariance import (
    CovariancePenalty,
    CovarianceScoring,
    of_eigenvalues,
)
from prefbench.models.logit.mixed.propagation import PassState, TastePrior
from prefbench.optim.backend import Anderson, Iterated, Stopping, iterate

# Gains are of the last two steps, as sites lag behind a long step and may hide the next slope.
# 0.05 of log-likelihood is a third of a standard error in all, and those steps are still taken.
# A few extreme people's sites may never rest, so after many steps more will do.
_STOPPING = Stopping(tolerance=0.05, most_steps=100, patience=30, acceptable=0.25)
# The start is narrow, so that passes from flat sites can take counts up to this.
_UNTEMPERED = 1000
# Plain maximum likelihood keeps this much of each prior, to settle what no answer can.
_LEAST_PRIOR = 1e-3
# The most that all tastes' variances sum to at the start.
_FIRST_VARIANCE = 8
# The trust region: along any axis, a step multiplies the variance by at most this, or divides it.
_LARGEST_FACTOR = 4
# The tolerance covers this many entries of the covariance. More may each be as far off.
_ENTRIES = 100


@dataclass(frozen=True)
class Respondents:
    """The training people. Each has a code, in `blocks`, and a row of the tensors."""

    blocks: Sequence[ChoiceBlock]
    # (people, 1 + covariates), starting with a column of ones.
    traits: Tensor
    # What multiplies a row's log-likelihood: its survey weight, times the people it stands for.
    weight: Tensor
    # What multiplies its squared score: the squared survey weight, times those people.
    square_weight: Tensor


@dataclass(frozen=True)
class TasteDistribution:
    """Tastes are N(meanᵀ·traits, root·rootᵀ)."""

    # (1 + covariates, tastes)
    mean: Tensor
    root: Tensor
    # See `TastePrior`.
    sign: Tensor | None = None

    def prior(self, traits: Tensor) -> TastePrior:
        return TastePrior((traits @ self.mean).float(), self.root.float(), self.sign)

    def as_lognormal(self, logged: Tensor) -> "TasteDistribution":
        """With about the same moments, but log-normal coefficients where `logged`."""
        sign = logged.double().copysign(self.mean[0])
        deviation = self.root.norm(dim=1)
        size = self.mean[0].abs().maximum(deviation / 4)
        variance = (deviation / size).square().log1p().clamp(max=1)
        scale = torch.where(logged, sign * variance.sqrt() / deviation, 1)
        mean = self.mean * scale
        mean[0] = torch.where(logged, size.log() - variance / 2, mean[0])
        return TasteDistribution(mean, self.root * scale[:, None], sign.float())


@dataclass(frozen=True)
class Hyperparameters:
    # The prior precision of each entry of the flattened mean.
    ridge: Tensor
    # Entries with the same code share the ridge that the evidence favours. None if it is given.
    ridge_group: Tensor | None
    # How many people's worth of belief there is that tastes are independent.
    shrinkage: float
    # Whether validation is still to choose it.
    tuning: bool
    # A multiplier on the prior of the variances.
    strength: float


@dataclass(frozen=True)
class PersonScores:
    """Slopes of each person's log-likelihood, in coordinates where the prior is N(0, I).

    By Fisher's identity, a posterior N(m, C) gives the score m for the mean. The information on
    the mean is I − C, and twice the score for the covariance is mmᵀ − (I − C).
    """

    mean: Tensor
    covariance: Tensor
    information: Tensor


@dataclass(frozen=True)
class PopulationFit:
    """One iterate of the fit, with the pass over the answers that led to it."""

    tastes: TasteDistribution
    hyper: Hyperparameters
    scores: PersonScores
    states: list[PassState]


def starting_point(
    people: Respondents, group: Tensor, penalty: float | None, shrinkage: float | None
) -> tuple[TasteDistribution, Hyperparameters]:
    """`group` has the mean's shape, and is the `ridge_group` unless a `penalty` is given."""
    parts, tastes = group.shape
    # Where a few huge values set an attribute's unit, its usual differences are far below 1.
    some = people.blocks[:: 1 + len(people.blocks) // 8]
    gaps = np.concatenate([block.design.flatten(0, 2).abs().cpu().numpy() for block in some])
    medians = [np.median(x[x > 0]) if x.any() else 1 for x in gaps.T]
    usual = people.traits.new_tensor(medians).clamp(1e-3, 1)
    # Too wide a start is slow to mend, as choices that are all but certain say little of scale.
    deviation = min(1, math.sqrt(_FIRST_VARIANCE / tastes)) / usual
    start = TasteDistribution(usual.new_zeros(parts, tastes), deviation.diag())

    strength = _LEAST_PRIOR if penalty == 0 else 1.0
    ridge = (
        usual.square() if penalty is None else torch.full_like(usual, max(penalty, _LEAST_PRIOR))
    )
    return start, Hyperparameters(
        ridge=ridge.repeat(parts),
        ridge_group=group.flatten() if penalty is None else None,
        shrinkage=2 * tastes * strength if shrinkage is None else max(shrinkage, _LEAST_PRIOR),
        tuning=shrinkage is None and penalty != 0,
        strength=strength,
    )


def fit_population(
    people: Respondents, start: TasteDistribution, hyper: Hyperparameters, seed: int
) -> Iterated[PopulationFit]:
    return iterate(_fisher_scoring(people, start, hyper, seed), _STOPPING)


def _fisher_scoring(
    people: Respondents, tastes: TasteDistribution, hyper: Hyperparameters, seed: int
) -> Iterator[tuple[PopulationFit, float]]:
    """Each iterate, and the log-likelihood that the last two steps promised."""
    size = len(tastes.root)
    prior = tastes.prior(people.traits)
    states = [prior.tempered(block, _UNTEMPERED) for block in people.blocks]
    # The mean moves first, or its error would pass for differences between people.
    scores = _person_scores(people, tastes, states, seed)
    mean_step, ridge, _ = _mean_step(people, tastes, hyper, scores)
    tastes = replace(tastes, mean=tastes.mean + mean_step)
    gain = math.inf
    yield PopulationFit(tastes, hyper, scores, states), gain

    anderson = Anderson()
    while True:
        hyper = replace(hyper, ridge=ridge)
        scores = _person_scores(people, tastes, states, seed)
        penalty = CovariancePenalty(tastes.root, hyper.strength)
        scoring = CovarianceScoring(scores.covariance, scores.information, people.weight, penalty)
        if hyper.tuning and gain < math.inf:
            best = scoring.cross_validated(hyper.shrinkage, people.square_weight)
            # The choice stands once it is within a step of its grid, and the fit is near its peak.
            is_chosen = abs(math.log2(best / hyper.shrinkage)) < 0.3 and gain < size
            # Going half of the way keeps it from swinging between two values.
            shrinkage = math.sqrt(best * hyper.shrinkage)
            hyper = replace(hyper, shrinkage=shrinkage, tuning=not is_chosen)
        mean_step, ridge, mean_gain = _mean_step(people, tastes, hyper, scores)
        covariance_step, covariance_gain = scoring.step(hyper.shrinkage)
        last_gain = gain
        gain = mean_gain + covariance_gain / max(1, size**2 / _ENTRIES)
        tastes = _moved(tastes, mean_step, covariance_step, anderson)
        yield (
            PopulationFit(tastes, hyper, scores, states),
            math.inf if hyper.tuning else gain + last_gain,
        )


def _person_scores(
    people: Respondents, tastes: TasteDistribution, states: list[PassState], seed: int
) -> PersonScores:
    """One pass over everyone's answers. `states` are brought up to date in place."""
    prior = tastes.prior(people.traits)
    identity = torch.eye(len(prior.root)).to(prior.root)
    mean = torch.zeros_like(prior.mean)
    information = mean.new_zeros(len(mean), *identity.shape)
    for k, block in enumerate(people.blocks):
        states[k], posterior = prior.refine(block, states[k], POINTS, seed)
        mean[block.people] = posterior.mean[..., 0].float()
        information[block.people] = identity - (posterior.root @ posterior.root.mT).float()
    if not (mean.isfinite().all() and information.isfinite().all()):
        raise PrefbenchError(
            "mixed-logit diverged. Try more shrinkage, or fewer log-normal tastes."
        )
    return PersonScores(mean, mean[:, :, None] * mean[:, None] - information, information)


def mean_information(people: Respondents, root: Tensor, information: Tensor) -> Tensor:
    """The information on the flattened mean, from each person's own."""
    inverse = torch.linalg.inv(root)
    traits = people.traits
    pairs = (traits[:, :, None] * traits[:, None] * people.weight[:, None, None]).flatten(1)
    parts = (pairs.T.float() @ information.flatten(1)).double().view(-1, *root.shape)
    parts = (inverse.T @ parts @ inverse).view(traits.shape[1], -1, *root.shape)
    return parts.transpose(1, 2).reshape(traits.shape[1] * len(root), -1)


def _mean_step(
    people: Respondents, tastes: TasteDistribution, hyper: Hyperparameters, scores: PersonScores
) -> tuple[Tensor, Tensor, float]:
    """Newton's step, the next ridge, and the log-likelihood that the step promises."""
    mean = tastes.mean.flatten()
    ridge = hyper.ridge
    slope = (people.traits.T * people.weight) @ scores.mean.double()
    slope = (slope @ torch.linalg.inv(tastes.root)).flatten() - ridge * mean
    information = mean_information(people, tastes.root, scores.information)
    covariance = torch.linalg.inv(information + ridge.diag())
    step = covariance @ slope
    if hyper.ridge_group is not None:
        # MacKay's update: a group's effective number of parameters over its sum of squares.
        # Each group has one imagined member of size 1, which keeps a tiny group's prior sane.
        alike = (hyper.ridge_group[:, None] == hyper.ridge_group).double()
        effective = 1 + alike @ (1 - ridge * covariance.diagonal())
        ridge = effective / (1 + alike @ (mean + step).square())
    return step.view_as(tastes.mean), ridge, float(step @ slope) / 2


def _moved(
    tastes: TasteDistribution, mean_step: Tensor, covariance_step: Tensor, anderson: Anderson
) -> TasteDistribution:
    """Steps are mixed in η and in log(I + Δ), where lengths are those of the Fisher metric.

    The root is multiplied by a symmetric matrix, so η turns as little as it can and past steps
    keep their meaning.
    """
    root = tastes.root
    logarithm = of_eigenvalues(lambda x: _trusted(1 + x).log(), covariance_step)
    plain = torch.cat([mean_step @ torch.linalg.inv(root).T, logarithm / math.sqrt(2)])
    mean_step, logarithm = anderson.mixed(plain).split([len(mean_step), len(root)])
    factor = of_eigenvalues(lambda x: _trusted((x * math.sqrt(2)).exp()).sqrt(), logarithm)
    return replace(tastes, mean=tastes.mean + mean_step @ root.T, root=root @ factor)


def _trusted(factors: Tensor) -> Tensor:
    return factors.clamp(1 / _LARGEST_FACTOR, _LARGEST_FACTOR)


def log_likelihoods(people: Respondents, fit: PopulationFit) -> Tensor:
    """Each person's, with their tastes integrated out."""
    prior = fit.tastes.prior(people.traits)
    each = torch.zeros_like(people.weight)
    for k, (block, state) in enumerate(zip(people.blocks, fit.states, strict=True)):
        _, posterior = prior.refine(block, state, POINTS, k)
        each[block.people] = prior.log_likelihoods(block, posterior, k).double()
    return each

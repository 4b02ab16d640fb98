"""Fit a probit to everything that each person said, by the likelihood of their answers together.

The estimate is a posterior mode, under priors that are chosen at a pilot fit with independent
tastes (empirical Bayes). docs/methods/panel-probit.md writes the model and its priors out.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from prefbench.models.probit.panel_answers import WholeAnswers
from prefbench.models.probit.panel_parameters import Parametrisation, Priors
from prefbench.models.probit.shrinkage import CovarianceScore, likeliest_deviation
from prefbench.models.probit.tastes import Tastes
from prefbench.optim.backend import FullBatch, Minibatches, Parameters, Problem, Solution, minimise

# From free parameters to the tastes, and the penalty on them.
Penalised = Callable[[Parameters], tuple[Tastes, Tensor]]


class PanelLikelihood(Protocol):
    # The amount of data, in the unit of the solver's tolerance.
    total: float

    def solver(self, *, rough: bool) -> FullBatch | Minibatches: ...

    def log_likelihoods(self, tastes: Tastes, batch: Any) -> Iterator[Tensor]:
        """Terms that add up to the log-likelihood."""


@dataclass(frozen=True)
class PanelFit:
    tastes: Tastes
    # On the items' features, where there are any.
    weights: dict[str, Tensor]
    solution: Solution
    tuned: dict[str, float] = field(default_factory=dict)


def fit_panel(
    answers: WholeAnswers, space: Parametrisation, rank: int, *, validated: bool
) -> PanelFit:
    """With a rank of 0, tastes are independent, but for a scale of each person's on the means.

    `validated` says that the factor is kept only where it helps validation people.
    """
    priors = space.first_priors()
    start = pilot_fit(answers, space, priors, space.start(), space.usage * answers.total / 2)
    score = CovarianceScore(answers, space.tastes(start, priors)[0], space)
    information = score.information()
    priors, tuned = likeliest_mean_priors(space, priors, start["mean"], information)
    if rank:
        prior = score.factor_prior(validated=validated)
        start["factor"] = score.first_factor(prior, rank)
        priors = replace(priors, factor=prior)
    priors = priors.with_scale_on(start["mean"][:, 0], answers.part_count)
    return replace(finish(answers, space, priors, start, information), tuned=tuned)


def fit_variances(
    answers: WholeAnswers, space: Parametrisation, item_means: np.ndarray
) -> PanelFit:
    """Independent tastes about these means, with a scale of each person's on them."""
    mean = space.nearest(item_means)
    priors = space.first_priors().with_scale_on(mean, math.inf)
    about_the_means = _penalised(space, priors)

    # Means fit their own training answers too well. A stretch, dropped afterwards, takes that up,
    # or it would pass for people's scales.
    def stretched(parameters: Parameters) -> tuple[Tastes, Tensor]:
        tastes, penalty = about_the_means(parameters | {"mean": mean[:, None]})
        stretch = parameters["log_stretch"].exp()
        return replace(tastes, mean=tastes.mean * stretch, factor=tastes.factor * stretch), penalty

    start = space.start() | {"log_stretch": mean.new_zeros(1)}
    del start["mean"]
    curvature = space.curvature(priors, space.usage * answers.total / 2, answers.total)
    curvature["log_stretch"] = curvature["scale"]
    solution = _solve(answers, stretched, start, curvature, rough=False)
    solution = replace(solution, parameters=solution.parameters | {"mean": mean[:, None]})
    return _fit_at(solution, space, priors)


def pilot_fit(
    answers: PanelLikelihood,
    space: Parametrisation,
    priors: Priors,
    start: Parameters,
    information: Tensor,
) -> Parameters:
    """A rough fit. It says nothing of κ, which keeps its start."""
    curvature = space.curvature(priors, information, answers.total)
    solution = _solve(answers, _penalised(space, priors), start, curvature, rough=True)
    return solution.parameters | {"scale": start["scale"]}


def finish(
    answers: PanelLikelihood,
    space: Parametrisation,
    priors: Priors,
    start: Parameters,
    information: Tensor,
) -> PanelFit:
    """The posterior mode. `information`, on each mean, only guides the solver."""
    curvature = space.curvature(priors, information, answers.total)
    solution = _solve(answers, _penalised(space, priors), start, curvature, rough=False)
    return _fit_at(solution, space, priors)


def _penalised(space: Parametrisation, priors: Priors) -> Penalised:
    def penalised(parameters: Parameters) -> tuple[Tastes, Tensor]:
        tastes, loadings = space.tastes(parameters, priors)
        return tastes, priors.penalty(parameters, loadings)

    return penalised


def _solve(
    answers: PanelLikelihood,
    penalised: Penalised,
    start: Parameters,
    curvature: Parameters,
    *,
    rough: bool,
) -> Solution:
    """Minimise the negative log posterior, divided by the amount of data."""
    total = answers.total

    def value(point: Parameters, batch: Any) -> Tensor:
        tastes, penalty = penalised(point)
        return (penalty - sum(answers.log_likelihoods(tastes, batch))) / total

    @torch.enable_grad()
    def value_and_gradient(point: Parameters, batch: Any) -> tuple[Tensor, Parameters]:
        leaves = {name: x.detach().requires_grad_() for name, x in point.items()}
        tastes, penalty = penalised(leaves)
        # Terms are differentiated one by one, so memory does not grow with the data.
        inputs = [x.detach().requires_grad_() for x in vars(tastes).values()]
        log_likelihood = penalty.new_zeros((), dtype=torch.float64)
        for term in answers.log_likelihoods(Tastes(*inputs), batch):
            term.backward()
            log_likelihood += term.detach()
        # The chain rule carries their gradient in the tastes back to the free parameters.
        pairs = zip(vars(tastes).values(), inputs, strict=True)
        tangent = sum((x * leaf.grad).sum() for x, leaf in pairs if leaf.grad is not None)
        slopes = torch.autograd.grad(
            (penalty - tangent) / total, list(leaves.values()), materialize_grads=True
        )
        return (penalty.detach() - log_likelihood) / total, dict(zip(leaves, slopes, strict=True))

    curvature = {name: curvature[name] / total for name in start}
    problem = Problem(start, value_and_gradient, curvature, value)
    return minimise(problem, answers.solver(rough=rough))


def likeliest_mean_priors(
    space: Parametrisation, priors: Priors, estimate: Tensor, information: Tensor
) -> tuple[Priors, dict[str, float]]:
    """Items, attributes and their shifts each get the prior with the most evidence."""
    precision, deviations = priors.mean_precision.clone(), {}
    information = information[:, None].expand_as(estimate)
    items, attributes = slice(space.item_rows), slice(space.item_rows, None)
    means, shifts = slice(1), slice(1, None)
    for name, block in {
        "item_prior_sd": (items, means),
        "attribute_prior_sd": (attributes, means),
        "item_shift_prior_sd": (items, shifts),
        "attribute_shift_prior_sd": (attributes, shifts),
    }.items():
        if estimate[block].numel():
            deviations[name] = likeliest_deviation(
                *(x[block].flatten() for x in (estimate, information, precision))
            )
            precision[block] = deviations[name] ** -2
    return replace(priors, mean_precision=precision), deviations


def _fit_at(solution: Solution, space: Parametrisation, priors: Priors) -> PanelFit:
    parameters = solution.parameters | {"factor": space.pruned(solution.parameters["factor"])}
    tastes, loadings = space.tastes(parameters, priors)
    return PanelFit(tastes, space.feature_weights(parameters["mean"][:, 0], loadings), solution)

"""Fit a probit to everything that each person said, by the likelihood of their answers together.

The estimate is a posterior mode, under priors that are chosen at a pilot fit with independent
tastes (empirical Bayes). docs/methods/panel-probit.md writes the model and its priors out.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from prefbench.models.probit.panel_answers import WholeAnswers
from prefbench.models.probit.panel_parameters import Parametrisation, Priors
from prefbench.models.probit.shrinkage import CovarianceScore, likeliest_deviation
from prefbench.models.probit.tastes import Tastes
from prefbench.optim.backend import FullBatch, Parameters, Problem, Solution, minimise

# The degrees of freedom of the factor's prior, for each of its rows. The best linear shrinkage of
# a clear factor asks for 2, and 4 keeps the objective convex.
_DEGREES_PER_ROW = 3.0
# A factor that must pass validation too can have those of its marginalised normal prior.
_DEGREES_PER_ROW_IF_VALIDATED = 1.0

# From free parameters to the tastes, and the penalty on them.
Penalised = Callable[[Parameters], tuple[Tastes, Tensor]]


@dataclass(frozen=True)
class PanelFit:
    tastes: Tastes
    # On the items' features, where there are any.
    weights: dict[str, Tensor]
    solution: Solution
    tuned: dict[str, float]


def fit_panel(
    answers: WholeAnswers, space: Parametrisation, rank: int, seed: int, *, validated: bool
) -> PanelFit:
    """With a rank of 0, tastes are independent, but for a scale of each person's on the means.

    `validated` says that the factor is kept only where it helps validation people.
    """
    start, priors = space.start(), space.first_priors()
    no_scale = torch.zeros_like(space.usage)
    pilot = _solve(
        answers,
        _penalised(space, priors, no_scale),
        start,
        space.curvature(priors, space.usage * answers.total / 2, answers.total),
        answers.solver(rough=True),
    ).parameters

    score = CovarianceScore(answers.posteriors(space.tastes(pilot, no_scale)[0]), space, seed)
    information = score.information()
    priors, tuned = _likeliest_mean_priors(space, priors, pilot["mean"], information)
    start = pilot | {"scale": start["scale"]}
    if rank:
        threshold, squared_score = score.noise()
        effective_rows = float(threshold.square().sum() ** 2 / (threshold**4).sum())
        degrees = _DEGREES_PER_ROW_IF_VALIDATED if validated else _DEGREES_PER_ROW
        priors = priors.against_noise(threshold, squared_score, degrees * effective_rows)
        start["factor"] = score.first_factor(threshold + squared_score, rank)

    pilot_mean = pilot["mean"][:, 0]
    solution = _solve(
        answers,
        _penalised(space, priors, pilot_mean),
        start,
        space.curvature(priors, information, answers.total),
        answers.solver(rough=False),
    )
    return _finished(space, solution, pilot_mean, tuned)


def fit_variances(
    answers: WholeAnswers, space: Parametrisation, item_means: np.ndarray
) -> PanelFit:
    """Independent tastes about these means, with a scale of each person's on them."""
    mean, priors = space.nearest(item_means), space.first_priors()
    about_the_means = _penalised(space, priors, mean)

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
    solution = _solve(answers, stretched, start, curvature, answers.solver(rough=False))
    solution = replace(solution, parameters=solution.parameters | {"mean": mean[:, None]})
    return _finished(space, solution, mean, {})


def _penalised(space: Parametrisation, priors: Priors, pilot_mean: Tensor) -> Penalised:
    def penalised(parameters: Parameters) -> tuple[Tastes, Tensor]:
        tastes, loadings = space.tastes(parameters, pilot_mean)
        return tastes, priors.penalty(parameters, loadings)

    return penalised


def _solve(
    answers: WholeAnswers,
    penalised: Penalised,
    start: Parameters,
    curvature: Parameters,
    solver: FullBatch,
) -> Solution:
    """Minimise the negative log posterior, divided by the amount of data."""
    total = answers.total

    @torch.enable_grad()
    def value_and_gradient(point: Parameters, batch: None) -> tuple[float, Parameters]:
        leaves = {name: x.detach().requires_grad_() for name, x in point.items()}
        tastes, penalty = penalised(leaves)
        # Terms are differentiated one by one, so memory does not grow with the data.
        inputs = [x.detach().requires_grad_() for x in vars(tastes).values()]
        value = penalty.item()
        for term in answers.log_likelihoods(Tastes(*inputs), batch):
            term.neg().backward()
            value -= term.item()
        # The chain rule carries their gradient in the tastes back to the free parameters.
        slopes = torch.autograd.grad(
            [penalty, *vars(tastes).values()],
            list(leaves.values()),
            [None, *(x.grad for x in inputs)],
            materialize_grads=True,
        )
        return value / total, {name: x / total for name, x in zip(leaves, slopes, strict=True)}

    curvature = {name: curvature[name] / total for name in start}
    return minimise(Problem(start, value_and_gradient, curvature), solver)


def _likeliest_mean_priors(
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


def _finished(
    space: Parametrisation, solution: Solution, pilot_mean: Tensor, tuned: dict[str, float]
) -> PanelFit:
    parameters = solution.parameters | {"factor": space.pruned(solution.parameters["factor"])}
    tastes, loadings = space.tastes(parameters, pilot_mean)
    return PanelFit(
        tastes, space.feature_weights(parameters["mean"][:, 0], loadings), solution, tuned
    )

"""Fit a probit to everything that each person said, by the likelihood of their answers together.

docs/methods/panel-probit.md writes the model and its priors out.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import Observations
from prefbench.models.coding import Coding
from prefbench.models.item_map import ItemMap
from prefbench.models.probit.panel_answers import parts_of, without_ties
from prefbench.models.probit.shrinkage import Scores, likeliest_deviation
from prefbench.models.probit.tastes import (
    Comparisons,
    Tastes,
    batches,
    comparison_counts,
    scale_deviation,
)
from prefbench.models.settings import Settings
from prefbench.numerics.comparisons import Posterior, Sites, log_probability
from prefbench.optim.backend import FullBatch, Parameters, Problem, Solution, minimise

# Prior standard deviations: of an item's log variance, and of the log odds of persistence.
_LOG_VARIANCE_DEVIATION, _PERSISTENCE_DEVIATION = 0.5, 2.0
# And of a coefficient's own standard deviation, where the attribute's is 1.
_ATTRIBUTE_DEVIATION = 2.0
# The ridge on a weak factor is the noise's edge. Past a penalty of _KNEE for each parameter, only
# the share _LASTING of a lone person's pull remains, to keep the noise from 0. The best linear
# shrinkage of a clear factor asks for a knee of 2, and 4 keeps the objective convex. The share was
# set by trial on generated populations with no, weak, dense and strong factors.
_KNEE, _LASTING = 3.0, 0.1
# A factor of features must pass validation too, so it can have the knee of its marginalised prior.
_KNEE_ON_FEATURES = 1.0
# Gains in log-likelihood per pair at which to stop: first roughly, and then for good.
_ROUGH, _FINE = 3e-3, 5e-5
_LEAST_NOISE = 1e-3
_PAIRS_IN = {"choices": 2, "best-worst": 4}
# Sites that are this close change the log-likelihood by its square.
_SETTLED = 0.015


@dataclass(frozen=True)
class PanelFit:
    tastes: Tastes
    # On the items' features, where there are any.
    weights: dict[str, Tensor]
    solution: Solution
    tuned: dict[str, float]


def fit_panel(
    data: Observations,
    coding: Coding,
    settings: Settings,
    rank: int,
    mean: np.ndarray | None = None,
) -> PanelFit:
    """With a rank of 0, tastes are independent, but for a scale of each person's on the means.

    Given the items' `mean`, only the variances about it are fitted.
    """
    panel = _Panel(data, coding, settings)
    parameters, tuned = panel.start(), {}
    if mean is not None:
        parameters["mean"] = panel.map.nearest(mean)[:, None] / panel.unit
        # Means fit their own training answers too well. A stretch, dropped afterwards, takes that
        # up, or it would pass for people's scales.
        parameters["stretch"] = panel.usage.new_zeros(1)
    else:
        parameters = panel.solve(parameters, _ROUGH).parameters
        fitted = list(panel.posteriors(parameters))
        scores = Scores(fitted, panel.expand, panel.reduce, panel.ridge, settings.seed)
        tuned = panel.choose_mean_priors(parameters, scores.information())
        parameters |= {"factor": panel.choose_factors(scores, rank)} if rank else {}
    panel.scaled, parameters["scale"] = parameters["mean"][:, :1], panel.start()["scale"]
    solution = panel.solve(parameters, _FINE)
    tastes, columns = panel.resolve(
        panel.pruned({k: x for k, x in solution.parameters.items() if k != "stretch"})
    )
    weights = panel.feature_weights(mean=solution.parameters["mean"][:, :1], factor=columns)
    if weights:
        weights["mean_weights"] = weights["mean_weights"][:, 0]
    return PanelFit(tastes, weights, solution, tuned)


class _Panel:
    """Free parameters have a row for each item, or axis of the features, then each attribute.

    Their unit gives an average item a variance of 1, its tastes and noise together.
    """

    def __init__(self, data: Observations, coding: Coding, settings: Settings) -> None:
        parts, copies = parts_of(data, settings.seed), without_ties(data, settings.seed)
        weight = (np.ones(len(data)) if data.influence is None else data.influence) / len(copies)
        self.batches = [
            batch
            for copy in copies
            for batch in batches(copy, parts, coding, torch.float32, settings.device, weight)
        ]
        self.sites = [Sites(said.tied) for said in self.batches]
        # What the answers are worth in pairs. However many items lose, a choice is worth about two.
        worth = comparison_counts(data).clip(max=_PAIRS_IN.get(data.kind, len(data.item)))
        self.total = float(worth.sum() if data.influence is None else worth @ data.influence)
        # A step costs far more on large sets, whose last small gains are within EP's own error.
        self.coarseness = (
            max(1.0, float(data.sizes.mean()) / 8) ** 1.5 if data.kind == "choices" else 1.0
        )
        self.map, self.coding = ItemMap(data, settings, torch.float32), coding
        self.rows = len(self.map.prior_share) if coding.constants else 0
        self.unit = self.map.prior_share[: self.rows].sqrt()[:, None]
        each = self.map.usage.new_ones(len(coding.names))
        self.usage = torch.cat([(self.map.row_usage * self.map.prior_share)[: self.rows], each])
        self.information = self.usage * self.total / 2
        # The priors' precisions: of the means, of their shifts, and of a weak factor.
        self.ridge = torch.ones_like(self.usage)
        # What a person's scale multiplies: the means as they were before anyone had a scale.
        self.scaled = 0 * self.usage[:, None]
        self.shift_ridge = 4 * self.ridge
        self.edge, self.lone, self.knee = self.ridge, self.ridge[0], 1.0

    def expand(self, columns: Tensor) -> Tensor:
        if not self.rows:
            return torch.cat(
                [columns.new_zeros((self.coding.item_count, columns.shape[1])), columns]
            )
        return torch.cat([self.map(columns[: self.rows] * self.unit), columns[self.rows :]])

    def reduce(self, tastes: Tensor) -> Tensor:
        """The transpose of `expand`."""
        with torch.enable_grad():
            columns = tastes.new_zeros((len(self.usage), tastes.shape[1]), requires_grad=True)
            return torch.autograd.grad(self.expand(columns), columns, tastes)[0]

    def feature_weights(self, **columns: Tensor) -> dict[str, Tensor]:
        scaled = {name: x[: self.rows] * self.unit for name, x in columns.items()}
        return self.map.weights(**scaled) if self.rows else {}

    def start(self) -> Parameters:
        zeros = self.usage.new_zeros
        # Items that are known by their features or attributes alone all have the same noise.
        own = self.coding.item_count if self.rows and self.map.has_own_rows else 1
        return {
            "mean": zeros((len(self.usage), 1 + len(self.coding.covariate_names))),
            "factor": zeros((len(self.usage), 0)),
            "deviation": zeros(len(self.coding.names)) + 0.3,
            "scale": zeros(1) + 0.3,
            "persistence": zeros(1),
            "log_variance": zeros((2, own)),
        }

    def resolve(self, parameters: Parameters) -> tuple[Tastes, Tensor]:
        """The tastes, and their factor's free rows, whose last column is the person's scale."""
        factor, attributes = parameters["factor"], parameters["deviation"].square() + 1e-12
        variance = 1 + self.usage[: self.rows] @ factor[: self.rows].square().sum(1)
        columns = torch.cat(
            [
                factor * variance.rsqrt(),
                self.scaled * scale_deviation(parameters["scale"]),
            ],
            1,
        )
        whole, lasting = parameters["log_variance"] - parameters["log_variance"].mean(
            1, keepdim=True
        )
        persistence = parameters["persistence"].sigmoid() * bool(self.rows)
        n = self.coding.item_count
        stable = torch.cat(
            [(persistence * (whole + lasting).exp() / variance).expand(n), attributes]
        )
        fresh = ((1 - persistence) * whole.exp() / variance + _LEAST_NOISE).expand(n)
        means = parameters["mean"].shape[1]
        tastes = self.expand(torch.cat([parameters["mean"], columns], 1))
        tastes = tastes * parameters["stretch"].exp() if "stretch" in parameters else tastes
        return Tastes(tastes[:, 0], tastes[:, 1:means], tastes[:, means:], stable, fresh), columns

    def _twice_penalty(self, parameters: Parameters, columns: Tensor) -> Tensor:
        squares, factor = parameters["mean"].square(), columns[:, :-1]
        strengths = (factor.T * (self.edge + (1 - _LASTING) * self.lone)) @ factor / self.knee
        return (
            self.ridge @ (squares[:, 0] + columns[:, -1].square())
            + self.shift_ridge @ squares[:, 1:].sum(1)
            + parameters["log_variance"].square().sum() / _LOG_VARIANCE_DEVIATION**2
            + parameters["persistence"].square().sum() / _PERSISTENCE_DEVIATION**2
            + parameters["deviation"].square().sum() / _ATTRIBUTE_DEVIATION**2
            + parameters["scale"].square().sum()
            + self.knee * (torch.eye(len(strengths)).to(factor) + strengths).logdet()
            + _LASTING * self.lone * parameters["factor"].square().sum()
        )

    def _log_likelihood(self, tastes: Tastes) -> Tensor:
        """Batches are differentiated one by one, so memory does not grow with the data."""
        given = list(vars(tastes).values())
        leaves = [x.detach().requires_grad_() for x in given]
        alone, value = Tastes(*leaves), 0.0
        for said, sites in zip(self.batches, self.sites, strict=True):
            part = said.weight @ log_probability(*said.moments(alone), sites, _SETTLED)
            part.backward()
            value += part.item()
        moved = ((x - x.detach()) * leaf.grad for x, leaf in zip(given, leaves, strict=True))
        return sum(
            (x.sum().double() for x in moved), tastes.mean.new_tensor(value, dtype=torch.float64)
        )

    def solve(self, start: Parameters, tolerance: float) -> Solution:
        def objective(parameters: Parameters, _: None) -> Tensor:
            if "stretch" in parameters:
                parameters = parameters | {"mean": start["mean"]}
            tastes, columns = self.resolve(parameters)
            return (
                self._twice_penalty(parameters, columns) / 2 - self._log_likelihood(tastes)
            ) / self.total

        information = self.information[:, None]
        own = self.map.usage if start["log_variance"].shape[1] > 1 else self.usage.new_ones(1)
        ridges = torch.column_stack(
            [self.ridge, *[self.shift_ridge] * (start["mean"].shape[1] - 1)]
        )
        curvature = {
            "mean": information + ridges,
            "factor": information / 2 + (self.edge + self.lone)[:, None],
            "deviation": self.information[self.rows :] / 2 + 1,
            "scale": self.usage.new_tensor(self.total / 20 + 1),
            "persistence": self.usage.new_tensor(self.total / 100 + 1),
            "log_variance": own * self.total / 30 + _LOG_VARIANCE_DEVIATION**-2,
        }
        curvature["stretch"] = curvature["scale"]
        curvature = {name: curvature[name] / self.total for name in start}
        return minimise(
            Problem.by_autograd(start, objective, curvature),
            FullBatch(None, tolerance * self.coarseness),
        )

    def posteriors(self, parameters: Parameters) -> Iterator[tuple[Comparisons, Posterior]]:
        tastes = self.resolve(parameters)[0]
        for said, sites in zip(self.batches, self.sites, strict=True):
            yield said, sites.settle(*said.moments(tastes), _SETTLED)

    def choose_mean_priors(self, parameters: Parameters, information: Tensor) -> dict[str, float]:
        """Items, attributes and their shifts each get the prior with the most evidence."""
        self.information, mean, chosen = information, parameters["mean"], {}
        ridges = {
            "": (self.ridge.clone(), mean[:, :1]),
            "shift_": (self.shift_ridge.clone(), mean[:, 1:]),
        }
        for prefix, (ridge, estimates) in ridges.items():
            for name, rows in (("item", slice(self.rows)), ("attribute", slice(self.rows, None))):
                if (some := estimates[rows]).numel():
                    beside = (x[rows, None].expand_as(some).flatten() for x in (information, ridge))
                    deviation = chosen[f"{name}_{prefix}prior_sd"] = likeliest_deviation(
                        some.flatten(), *beside
                    )
                    ridge[rows] = deviation**-2
        self.ridge, self.shift_ridge = (ridge for ridge, _ in ridges.values())
        return chosen

    def pruned(self, parameters: Parameters) -> Parameters:
        """The factor on its principal axes, without those that the prior has all but removed."""
        factor = parameters["factor"]
        variance, axes = torch.linalg.eigh((factor.T * self.usage) @ factor)
        return parameters | {"factor": factor @ axes[:, variance > _LEAST_NOISE].flip(1)}

    def choose_factors(self, scores: Scores, rank: int) -> Tensor:
        """Set the factor's prior, and start it along the axes where it would grow."""
        edge, lone = scores.noise()
        self.edge, self.lone = edge.clamp(min=1e-3 * float(edge.max()) + 1e-6), lone
        rows = float(self.edge.square().sum() ** 2 / (self.edge**4).sum())
        is_validated = not (
            self.map.has_own_rows or self.coding.names or self.coding.covariate_names
        )
        self.knee = rows * (_KNEE_ON_FEATURES if is_validated else _KNEE)
        axes, strength = scores.strongest(self.edge + self.lone, rank)
        # An axis below the edge may yet rise above it, once stronger ones are explained.
        axes, strength = axes[:, strength > 0.3], strength[strength > 0.3]
        variance = 0.01 + 0.3 * (1 - 1 / strength.clamp(min=1))
        return axes * (variance / (self.usage @ axes.square()).clamp(min=1e-20)).sqrt()

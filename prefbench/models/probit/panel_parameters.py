"""The panel probit's free parameters, the tastes that they stand for, and their priors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from prefbench.models.coding import Coding
from prefbench.models.item_map import ItemMap
from prefbench.models.probit.tastes import Tastes, scale_deviation
from prefbench.optim.backend import Parameters

# Prior standard deviations: of an item's log variance, and of the log odds of persistence.
_LOG_VARIANCE_DEVIATION, _PERSISTENCE_DEVIATION = 0.5, 2.0
# And of a coefficient's own standard deviation, where the attribute's is 1.
_ATTRIBUTE_DEVIATION = 2.0
_LEAST_VARIANCE = 1e-3


@dataclass(frozen=True)
class FactorPrior:
    """A matrix-t prior: a weak factor meets the precision Λ, and a clear one is hardly shrunk.

    Twice the penalty is k·log det(I + Fᵀ·Λ·F / k), for k degrees of freedom. A ridge on F in units
    of the items' own deviation keeps that from 0. Both are diagonal, by free row.
    """

    precision: Tensor
    ridge: Tensor
    degrees_of_freedom: float

    def twice_penalty(self, factor: Tensor, in_own_units: Tensor) -> Tensor:
        k = self.degrees_of_freedom
        return k * _log_det(factor, self.precision / k) + self.ridge @ in_own_units.square().sum(1)


@dataclass(frozen=True)
class SaturatingFactorPrior(FactorPrior):
    """The same for a weak factor, but bounded where one person's answers tell their factor.

    The likelihood levels off there, so a penalty that kept growing would shrink a clear factor
    most. With H one person's information, and F in units of the items' own deviation throughout,
    the first term is k·log det(I + Fᵀ·(H + Λ / k)·F) − k·log det(I + Fᵀ·H·F).
    """

    person_information: Tensor

    def twice_penalty(self, _factor: Tensor, in_own_units: Tensor) -> Tensor:
        k, information = self.degrees_of_freedom, self.person_information
        wider = _log_det(in_own_units, information + self.precision / k)
        narrower = _log_det(in_own_units, information)
        return k * (wider - narrower) + self.ridge @ in_own_units.square().sum(1)


def _log_det(factor: Tensor, diagonal: Tensor) -> Tensor:
    """log det(I + Fᵀ·diag·F)."""
    return (torch.eye(factor.shape[1]).to(factor) + (factor.T * diagonal) @ factor).logdet()


@dataclass(frozen=True)
class Priors:
    """Those that are chosen from the data. The others are fixed."""

    # (rows, 1 + covariates): of normal priors on the means and their shifts.
    mean_precision: Tensor
    # What a person's scale multiplies, and the precision that this adds to κ's prior.
    pilot_mean: Tensor
    scale_precision: float = 0.0
    factor: FactorPrior | None = None

    def with_scale_on(self, pilot_mean: Tensor, people: float) -> Self:
        """The means' prior also covers κ·m, which gives κ a precision of c.

        That prior leaves each person a mean score of c / people along m, which would pass for a
        scale of their own. So the precision also takes in those scores' squares.
        """
        c = float(self.mean_precision[:, 0] @ pilot_mean.square())
        return replace(self, pilot_mean=pilot_mean, scale_precision=c + c**2 / people)

    def penalty(self, parameters: Parameters, loadings: Tensor) -> Tensor:
        """The negative log density."""
        twice = (
            (self.mean_precision * parameters["mean"].square()).sum()
            + self.scale_precision * scale_deviation(parameters["scale"]).square().sum()
            + parameters["log_variance"].square().sum() / _LOG_VARIANCE_DEVIATION**2
            + parameters["persistence"].square().sum() / _PERSISTENCE_DEVIATION**2
            + parameters["deviation"].square().sum() / _ATTRIBUTE_DEVIATION**2
            + parameters["scale"].square().sum()
        )
        if self.factor is not None:
            twice = twice + self.factor.twice_penalty(loadings[:, :-1], parameters["factor"])
        return twice / 2


class Parametrisation:
    """Free parameters have a row for each item, or axis of the features, then each attribute.

    Their unit gives an average item a variance of 1, its tastes and noise together.
    """

    def __init__(self, item_map: ItemMap, coding: Coding) -> None:
        self.map = item_map
        self.coding = coding
        self.item_rows = len(item_map.prior_share) if coding.constants else 0
        share = item_map.prior_share[: self.item_rows]
        self.unit = share.sqrt()[:, None]
        # What each row's square adds to the variance of an average shown utility.
        self.usage = torch.cat(
            [item_map.row_usage[: self.item_rows] * share, share.new_ones(len(coding.names))]
        )

    def expand(self, columns: Tensor) -> Tensor:
        """From free rows to a row for each item and attribute."""
        if self.item_rows:
            items = self.map(columns[: self.item_rows] * self.unit)
        else:
            items = columns.new_zeros((self.coding.item_count, columns.shape[1]))
        return torch.cat([items, columns[self.item_rows :]])

    def reduce(self, tastes: Tensor) -> Tensor:
        """The transpose of `expand`."""
        with torch.enable_grad():
            columns = tastes.new_zeros((len(self.usage), tastes.shape[1]), requires_grad=True)
            return torch.autograd.grad((self.expand(columns) * tastes).sum(), columns)[0]

    def nearest(self, item_means: np.ndarray) -> Tensor:
        """The free rows that come closest to these means, where there are no attributes."""
        return self.map.nearest(item_means) / self.unit[:, 0]

    def precision_by_row(self, by_item: np.ndarray) -> Tensor:
        return self.map.ridge(self.map.tensor(by_item)) * self.map.prior_share

    def feature_weights(self, mean: Tensor, loadings: Tensor) -> dict[str, Tensor]:
        if not self.item_rows:
            return {}
        return self.map.weights(
            mean=mean[: self.item_rows] * self.unit[:, 0],
            factor=loadings[: self.item_rows] * self.unit,
        )

    def start(self) -> Parameters:
        """Independent tastes with a mean of 0."""
        zeros = self.usage.new_zeros
        # Items that are known by their features or attributes alone all have the same noise.
        variances = self.coding.item_count if self.item_rows and self.map.has_own_rows else 1
        return {
            "mean": zeros((len(self.usage), self.coding.parts)),
            "factor": zeros((len(self.usage), 0)),
            "deviation": zeros(len(self.coding.names)) + 0.3,
            "scale": zeros(1) + 0.3,
            "persistence": zeros(1),
            "log_variance": zeros((2, variances)),
        }

    def first_priors(self, mean_deviation: float = 1) -> Priors:
        """A shift has a standard deviation of ½, and nobody has a scale of their own."""
        precision = self.usage.new_full((len(self.usage), self.coding.parts), 4)
        precision[:, 0] = mean_deviation**-2
        return Priors(precision, torch.zeros_like(self.usage))

    def tastes(self, parameters: Parameters, priors: Priors) -> tuple[Tastes, Tensor]:
        """The tastes, and their factor's free rows: F, and then κ times the pilot's means."""
        factor, n = parameters["factor"], self.coding.item_count
        variance = 1 + self.usage[: self.item_rows] @ factor[: self.item_rows].square().sum(1)
        loadings = torch.column_stack(
            [factor * variance.rsqrt(), priors.pilot_mean * scale_deviation(parameters["scale"])]
        )
        logs = parameters["log_variance"]
        log_variance, log_persistence = logs - logs.mean(1, keepdim=True)
        persistence = parameters["persistence"].sigmoid() if self.item_rows else 0
        stable = persistence * (log_variance + log_persistence).exp() / variance
        stable = torch.cat([stable.expand(n), parameters["deviation"].square() + 1e-12])
        fresh = (1 - persistence) * log_variance.exp() / variance + _LEAST_VARIANCE
        columns = self.expand(torch.cat([parameters["mean"], loadings], 1))
        mean, shift, factor = columns.tensor_split([1, self.coding.parts], 1)
        return Tastes(mean[:, 0], shift, factor, stable, fresh.expand(n)), loadings

    def curvature(self, priors: Priors, information: Tensor, total: float) -> Parameters:
        """Rough second derivatives, given each mean's information and `total` pairs of data.

        They guide the solver and move no optimum.
        """
        has_own_variances = self.item_rows and self.map.has_own_rows
        usage = self.map.usage if has_own_variances else self.usage.new_ones(1)
        shrinkage = 0 if priors.factor is None else priors.factor.precision + priors.factor.ridge
        return {
            "mean": information[:, None] + priors.mean_precision,
            "factor": (information / 2 + shrinkage)[:, None],
            "deviation": information[self.item_rows :] / 2 + 1,
            "scale": self.usage.new_tensor(total / 20 + 1),
            "persistence": self.usage.new_tensor(total / 100 + 1),
            "log_variance": usage * total / 30 + _LOG_VARIANCE_DEVIATION**-2,
        }

    def pruned(self, factor: Tensor) -> Tensor:
        """The factor on its principal axes, without those that the prior has all but removed."""
        variance, axes = torch.linalg.eigh((factor.T * self.usage) @ factor)
        return factor @ axes[:, variance > _LEAST_VARIANCE].flip(1)

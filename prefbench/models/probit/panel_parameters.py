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
# This share of one person's squared score is a plain ridge on the factor, which keeps the noise
# from 0. It was set by trial on generated populations with no, weak, dense and strong factors.
_RIDGE_SHARE = 0.1
_LEAST_VARIANCE = 1e-3


@dataclass(frozen=True)
class Priors:
    """Normal priors on the means and their shifts, and a matrix-t prior on the factor F.

    Twice the latter's penalty is k·log det(I + Fᵀ·Λ·F / k), plus a small ridge on F. So a weak
    factor meets the precision Λ, and a clear one is hardly shrunk.
    """

    # (rows, 1 + covariates).
    mean_precision: Tensor
    # Λ's diagonal, and k.
    factor_precision: Tensor
    degrees_of_freedom: float = 1.0
    factor_ridge: float = 0.0

    def against_noise(self, threshold: Tensor, squared_score: float, degrees: float) -> Self:
        """With a prior under which a factor is 0 unless its eigenvalue stands out from the noise.

        That reaches `threshold`, by row, and one person's `squared_score` further.
        """
        ridge = _RIDGE_SHARE * squared_score
        return replace(
            self,
            factor_precision=threshold + squared_score - ridge,
            degrees_of_freedom=degrees,
            factor_ridge=ridge,
        )

    def penalty(self, parameters: Parameters, loadings: Tensor) -> Tensor:
        """The negative log density. The means' prior also covers the last loadings, κ·m."""
        factor, k = loadings[:, :-1], self.degrees_of_freedom
        strengths = (factor.T * self.factor_precision) @ factor / k
        return (
            (self.mean_precision * parameters["mean"].square()).sum()
            + self.mean_precision[:, 0] @ loadings[:, -1].square()
            + parameters["log_variance"].square().sum() / _LOG_VARIANCE_DEVIATION**2
            + parameters["persistence"].square().sum() / _PERSISTENCE_DEVIATION**2
            + parameters["deviation"].square().sum() / _ATTRIBUTE_DEVIATION**2
            + parameters["scale"].square().sum()
            + k * (torch.eye(len(strengths)).to(factor) + strengths).logdet()
            + self.factor_ridge * parameters["factor"].square().sum()
        ) / 2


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
            return torch.autograd.grad(self.expand(columns), columns, tastes)[0]

    def nearest(self, item_means: np.ndarray) -> Tensor:
        """The free rows that come closest to these means, where there are no attributes."""
        return self.map.nearest(item_means) / self.unit[:, 0]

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

    def first_priors(self) -> Priors:
        """Standard deviations of 1 for a mean and ½ for a shift, until the data has had a say."""
        precision = self.usage.new_full((len(self.usage), self.coding.parts), 4)
        precision[:, 0] = 1
        return Priors(precision, torch.ones_like(self.usage))

    def tastes(self, parameters: Parameters, pilot_mean: Tensor) -> tuple[Tastes, Tensor]:
        """The tastes, and their factor's free rows: F, and then κ times `pilot_mean`."""
        factor, n = parameters["factor"], self.coding.item_count
        variance = 1 + self.usage[: self.item_rows] @ factor[: self.item_rows].square().sum(1)
        loadings = torch.column_stack(
            [factor * variance.rsqrt(), pilot_mean * scale_deviation(parameters["scale"])]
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
        return {
            "mean": information[:, None] + priors.mean_precision,
            "factor": (information / 2 + priors.factor_precision + priors.factor_ridge)[:, None],
            "deviation": information[self.item_rows :] / 2 + 1,
            "scale": self.usage.new_tensor(total / 20 + 1),
            "persistence": self.usage.new_tensor(total / 100 + 1),
            "log_variance": usage * total / 30 + _LOG_VARIANCE_DEVIATION**-2,
        }

    def pruned(self, factor: Tensor) -> Tensor:
        """The factor on its principal axes, without those that the prior has all but removed."""
        variance, axes = torch.linalg.eigh((factor.T * self.usage) @ factor)
        return factor @ axes[:, variance > _LEAST_VARIANCE].flip(1)

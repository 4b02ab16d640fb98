"""A probit's free parameters, and the penalty that shrinks it toward μ = 0 and Σ = I."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from prefbench.data.observations import Observations
from prefbench.errors import UnsupportedError, option
from prefbench.models import priors
from prefbench.models.evidence import precision_for
from prefbench.models.item_map import ItemMap
from prefbench.models.settings import Settings
from prefbench.optim.backend import FullBatch, Minibatches, Parameters, Problem, normal_start
from prefbench.seeds import derive_seed

# The mean log-likelihood of a batch, from all parameters and each item's mean, factor and diagonal.
Likelihood = Callable[[Parameters, Tensor, Tensor, Tensor, Any], Tensor]

_FULL_RANK_UP_TO = 32
_MOST_CHOLESKY_ITEMS = 5000
# A weak prior, which puts 19 in 20 items' own variances within a factor of e of the typical one.
_LOG_VARIANCE_DEVIATION = 0.5
# A factor this many times the noise's threshold is shrunk half as much as a weak one. Set by trial.
_CLEAR = 3
# Rough second derivatives, as shares of a mean's. They guide the solver and move no optimum.
_FACTOR_CURVATURE, _VARIANCE_CURVATURE = 0.2, 0.1


class ProbitParameters:
    """`shrinkage` is the ridge on a weak factor, as a multiple of the noise's threshold.

    `unanchored` starts far from Σ = I and shrinks nothing.
    """

    def __init__(
        self,
        data: Observations,
        settings: Settings,
        evidence: FullBatch | Minibatches,
        shape: priors.DrawShape,
        shrinkage: float,
        *,
        unanchored: bool = False,
    ) -> None:
        self.unanchored = unanchored
        self.settings, self.map = settings, ItemMap(data, settings, precision_for(evidence))
        usage, worth = self.map.usage, priors.effective_draws(data, shape)
        self._guess, deviation = priors.rough_means(data)
        if self.map.basis is not None and data.items.responses:
            # Each response is seen too rarely to tell its own mean.
            parts = (self.map.basis, self.map.prior_share[: self.map.basis.shape[1]])
            basis, share = (part.double().cpu().numpy() for part in parts)
            deviation = priors.deviation_on_features(data, basis, share)
        self.mean_ridge = 1 / (self.map.prior_share * deviation**2 * worth)
        self.variance_ridge = 1 / (_LOG_VARIANCE_DEVIATION**2 * worth)

        information = self._information = priors.covariance_information(data, shape)
        noise = self.map.tensor(priors.factor_noise(data, shape)).square()
        if isinstance(evidence, Minibatches):
            # The stream's own sampling adds to the data's noise.
            noise += (
                4 * information * usage / (evidence.batch_size * evidence.steps * evidence.worth)
            )
        threshold = shrinkage * noise.sqrt()
        self.factor_ridge = self.map.ridge(threshold)
        self._least_eigenvalue = usage @ threshold / (usage @ usage) / information
        # Those of the factor's matrix-t prior, which shrinks a clear factor less than a weak one.
        self._degrees_of_freedom = _CLEAR * self._least_eigenvalue.square() * information
        outlier = shrinkage * priors.largest_squared_score(data, shape)
        self.outlier_ridge = self.map.ridge(torch.full_like(usage, outlier))

    def start(self, rank: int) -> Parameters:
        """Close to Σ = I. A few items get a factor of full rank, whatever `rank` is."""
        n, rows, seed = len(self.map.usage), len(self.mean_ridge), self.settings.seed
        mean = self.map.nearest(self._guess * (self.settings.recipe == "tuned"))
        if self.settings.recipe == "paper" and self.map.basis is None:
            if n > _MOST_CHOLESKY_ITEMS:
                raise UnsupportedError(
                    f"The paper's full Cholesky factor is too large at {n:,} items. Use "
                    f"{option('--recipe', 'tuned')}."
                )
            return {"mean": mean, "cholesky": torch.eye(n).to(mean)}
        rank = rows if rows <= max(rank, _FULL_RANK_UP_TO) else rank
        factor = normal_start(derive_seed(seed, "start"), rows, rank).to(mean)
        share = self.map.prior_share * (self.map.row_usage > 0) / rank
        factor *= (3.0 if self.unanchored else 0.3) * share.sqrt()[:, None]
        # Items that are known by their features alone all have the same noise.
        log_diagonal = mean.new_zeros(n if self.map.has_own_rows else 1)
        return {"mean": mean, "factor": factor, "log_diagonal": log_diagonal}

    def start_near(self, mean: Tensor, covariance: Tensor, rank: int) -> Parameters:
        """About where the penalty would leave a noisy, centred estimate of Σ."""
        n, total = len(mean), covariance.diagonal().clamp(min=0.1)
        # Most directions hold only the items' own noise.
        correlation = covariance * (total[:, None] * total).rsqrt()
        own = total * torch.linalg.eigvalsh(correlation).median().clamp(0.05, 1)
        shared = covariance - own.diag() + (own[:, None] + own - own.mean()) / n
        # On this scale every entry is about as noisy, and the penalty acts on eigenvalues alone.
        scale = (self.map.usage + 0.01 / n).sqrt()
        values, vectors = torch.linalg.eigh(shared * scale[:, None] * scale)
        least, values = self._least_eigenvalue, values[-rank:].clamp(min=0)
        shrunk_by = _CLEAR * least**2 / ((_CLEAR - 1) * least + values)
        # A column of zeros could never grow.
        values = (values - shrunk_by).maximum(0.1 * least)
        # The ridge is stronger, for their data, on rare items' rows.
        rarity = (self.factor_ridge + self.outlier_ridge) / (
            scale.square() * self._information * least
        )
        kept = (values + shrunk_by) / (values + shrunk_by * rarity[:, None])
        factor = vectors[:, -rank:] * values.sqrt() * kept / scale[:, None]
        log_diagonal = (total - factor.square().sum(1)).maximum(0.1 * total).log()
        doubt = self.variance_ridge / (self.variance_ridge + _VARIANCE_CURVATURE * self.map.usage)
        log_diagonal = log_diagonal.lerp(self.map.usage @ log_diagonal, doubt)
        return {"mean": mean, "factor": factor, "log_diagonal": log_diagonal}

    def resolve(self, parameters: Parameters) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Mean, factor and diagonal per item, and the mean variance that they were divided by."""
        mean = self.map(parameters["mean"])
        if "cholesky" in parameters:
            return (
                mean,
                parameters["cholesky"].tril(),
                torch.full_like(mean, 1e-6),
                mean.new_ones(()),
            )
        factor = self.map(parameters["factor"])
        diagonal = parameters["log_diagonal"].exp().expand_as(mean)
        # The likelihood ignores scale; left free, the penalty would shrink only that.
        variance = self.map.usage @ (factor.square().sum(1) + diagonal)
        return mean, factor * variance.rsqrt(), diagonal / variance, variance

    def _twice_penalty(self, parameters: Parameters, diagonal: Tensor, variance: Tensor) -> Tensor:
        factor, log_diagonal = parameters["factor"], parameters["log_diagonal"]
        strengths = (factor.T * self.factor_ridge) @ factor / (variance * self._degrees_of_freedom)
        identity = torch.eye(len(strengths), device=factor.device)
        # Fitting single people drives the noise to 0, so the ridge against that grows as it falls.
        outlier = self.outlier_ridge @ factor.square().sum(1)
        outlier = outlier * (1 - (self.map.usage @ diagonal).log())
        return (
            self.mean_ridge @ parameters["mean"].square()
            + self.variance_ridge * (log_diagonal - log_diagonal.mean()).square().sum()
            + self._degrees_of_freedom * (identity + strengths).logdet()
            + outlier / variance
        )

    def problem(self, start: Parameters, likelihood: Likelihood) -> Problem:
        penalised = self.settings.recipe == "tuned" and not self.unanchored

        def objective(parameters: Parameters, batch: Any) -> Tensor:
            mean, factor, diagonal, variance = self.resolve(parameters)
            value = -likelihood(parameters, mean, factor, diagonal, batch)
            if penalised:
                return value.add(self._twice_penalty(parameters, diagonal, variance), alpha=0.5)
            return value

        usage, own = self.map.row_usage, self.map.usage if self.map.has_own_rows else 1
        curvature = {
            "mean": usage + self.mean_ridge,
            "factor": (_FACTOR_CURVATURE * usage + self.factor_ridge + self.outlier_ridge)[:, None],
            "log_diagonal": torch.as_tensor(_VARIANCE_CURVATURE * own + self.variance_ridge),
        }
        return Problem.by_autograd(start, objective, curvature)

    def arrays(self, parameters: Parameters) -> dict[str, Tensor]:
        mean, factor, diagonal, variance = self.resolve(parameters)
        arrays = {"mean": mean, "factor": factor, "diagonal": diagonal}
        if self.map.basis is not None:
            scaled = parameters["factor"] * variance.rsqrt()
            arrays |= self.map.weights(mean=parameters["mean"], factor=scaled)
        return arrays

"""Probits fitted by maximum likelihood, from pairs or from triples."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor

from prefbench.contexts.seeds import derive_seed
from prefbench.errors import UnsupportedError
from prefbench.models import priors
from prefbench.models.backend import Parameters, Problem, minimise, normal_start
from prefbench.models.evidence import Tuples, precision_for, tuple_evidence
from prefbench.models.item_map import ItemMap
from prefbench.models.probit import Probit
from prefbench.models.registry import ONLY_PAIRS
from prefbench.models.settings import Settings
from prefbench.models.tuning import tune_persistence
from prefbench.numerics.normal import log_cdf, log_cdf2
from prefbench.numerics.utilities import Utilities, look_up
from prefbench.observations import Observations

_FULL_RANK_UP_TO = 32
_RANK = 16
_MOST_FULL_RANK = 5000
_MOST_DISTINCT = 30_000
_LOG_VARIANCE_SPREAD = 0.5
# The ridge on the factor, in multiples of the noise's edge. Pairs barely speak of Σ, and would
# bend it to mend any misfit of the means, so they must speak far louder to be heard.
_SHRINKAGE = {2: 8.0, 3: 1.0}


def log_likelihood(utilities: Utilities, items: Tensor, *, winner_only: bool = False) -> Tensor:
    """log P(each pair's or triple's order), or only that its first item is the best."""
    if winner_only and len(items) == 3:
        # The same form as an order, with the winner in the middle and one difference turned.
        items = items[[1, 0, 2]]
    means = look_up(utilities.mean, items).unbind()
    variances = utilities.difference_variances(items).unbind()
    upper_scale = variances[0].rsqrt()
    upper = (means[0] - means[1]) * upper_scale
    if len(items) == 2:
        return log_cdf(upper)
    lower_scale = variances[1].rsqrt()
    lower = (means[1] - means[2]) * lower_scale
    rho = (variances[2] - variances[0] - variances[1]) * (upper_scale * lower_scale / 2)
    most = 1 - 8 * torch.finfo(rho.dtype).eps
    rho = rho.clamp(-most, most)
    return log_cdf2(-upper, lower, -rho) if winner_only else log_cdf2(upper, lower, rho)


class ProbitParameters:
    """A probit's free parameters, and the penalty that shrinks it toward μ = 0 and Σ = I."""

    def __init__(
        self, data: Observations, settings: Settings, dtype: torch.dtype, shape: priors.DrawShape
    ) -> None:
        self.settings, self.map = settings, ItemMap(data, settings, dtype)
        self.penalised = settings.recipe == "tuned" and not settings.unanchored
        worth = priors.effective_draws(data, shape)
        spread = settings.mean_spread or priors.mean_spread(data)
        self.mean_ridge = 1 / (self.map.prior_share * spread**2 * worth)
        self.variance_ridge = 1 / (_LOG_VARIANCE_SPREAD**2 * worth)
        noise = priors.factor_noise(data, shape)
        self.factor_ridge = self.map.ridge(self.map.tensor(noise.clip(min=noise.max() * 1e-3)))
        lone = torch.full_like(self.map.usage, priors.lone_person_pull(data, shape))
        self.lone_ridge = self.map.ridge(lone)

    def start(self, most_rank: int = _RANK) -> Parameters:
        n, rows, seed = len(self.map.usage), len(self.mean_ridge), self.settings.seed
        rank = most_rank if rows > _FULL_RANK_UP_TO else rows
        mean = torch.zeros_like(self.mean_ridge)
        # With features alone, items cannot be told apart by their noise.
        log_diagonal = mean.new_zeros(n if self.map.has_own_rows else 1)
        if self.settings.recipe == "paper" and self.map.basis is None:
            if n > _MOST_FULL_RANK:
                raise UnsupportedError(
                    f"The paper's full Cholesky factor is too large at {n:,} items. "
                    "Use --recipe tuned."
                )
            return {"mean": mean, "cholesky": torch.eye(n).to(mean)}
        size = 3.0 if self.settings.unanchored else 0.3
        factor = normal_start(derive_seed(seed, "start"), rows, rank).to(mean)
        factor *= size * (self.map.prior_share * (self.map.row_usage > 0) / rank).sqrt()[:, None]
        return {"mean": mean, "factor": factor, "log_diagonal": log_diagonal}

    def resolve(self, parameters: Parameters) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Mean, factor and diagonal per item, and the mean variance that they were divided by."""
        mean = self.map(parameters["mean"])
        if "cholesky" in parameters:
            return mean, parameters["cholesky"].tril(), torch.full_like(mean, 1e-6), mean.new_ones(())
        factor = self.map(parameters["factor"])
        diagonal = parameters["log_diagonal"].exp().expand_as(mean)
        # The likelihood ignores scale; left free, the penalty would shrink only that.
        variance = self.map.usage @ (factor.square().sum(1) + diagonal)
        return mean, factor * variance.rsqrt(), diagonal / variance, variance

    def problem(
        self,
        start: Parameters,
        shrinkage: float,
        likelihood: Callable[[Parameters, Tensor, Tensor, Tensor, Any], Tensor],
    ) -> Problem:
        """`shrinkage` is the factor's ridge, as a multiple of the noise's edge."""

        def objective(parameters: Parameters, batch: Any) -> Tensor:
            mean, factor, diagonal, variance = self.resolve(parameters)
            value = -likelihood(parameters, mean, factor, diagonal, batch)
            if not self.penalised:
                return value
            log_diagonal = parameters["log_diagonal"]
            # Fitting single people drives the noise to 0, so that ridge is relative to the noise.
            ridge = self.factor_ridge + self.lone_ridge * (1 - (self.map.usage @ diagonal).log())
            twice_penalty = (
                self.mean_ridge @ parameters["mean"].square()
                + ridge @ parameters["factor"].square().sum(1) * (shrinkage / variance)
                + (log_diagonal - log_diagonal.mean()).square().sum() * self.variance_ridge
            )
            return value.add(twice_penalty, alpha=0.5)

        usage = self.map.row_usage
        curvature = {"mean": usage + self.mean_ridge}
        if "factor" in start:
            curvature["factor"] = (0.2 * usage + shrinkage * (self.factor_ridge + self.lone_ridge))[:, None]
            own = self.map.usage if self.map.has_own_rows else 1
            curvature["log_diagonal"] = torch.as_tensor(0.1 * own + self.variance_ridge)
        return Problem(start, objective, curvature)

    def arrays(self, parameters: Parameters) -> dict[str, Tensor]:
        mean, factor, diagonal, variance = self.resolve(parameters)
        arrays = {"mean": mean, "factor": factor, "diagonal": diagonal}
        if self.map.basis is not None:
            scaled = parameters["factor"] * variance.rsqrt()
            arrays |= self.map.weights(mean=parameters["mean"], factor=scaled)
        return arrays


class _TupleProbit(Probit):
    @classmethod
    def _fit_tuples(
        cls, sources: dict[int, Observations], settings: Settings, *, winner_only: bool = False
    ) -> Self:
        size = max(sources)
        data, evidence = sources[size], tuple_evidence(sources, settings, _MOST_DISTINCT, _RANK + 2 if size == 3 else 8)
        free = ProbitParameters(data, settings, precision_for(evidence), priors.DrawShape(size, size))

        def likelihood(
            _: Parameters, mean: Tensor, factor: Tensor, diagonal: Tensor, batch: list[Tuples]
        ) -> Tensor:
            utilities = Utilities(mean, factor, diagonal, batch[0].items.numel())
            parts = [t.mean(log_likelihood(utilities, t.items, winner_only=winner_only)) for t in batch]
            return sum(parts[1:], parts[0])

        solution = minimise(free.problem(free.start(), _SHRINKAGE[size], likelihood), evidence)
        model = cls(**free.arrays(solution.parameters)).solved_by(solution)
        tune_persistence(model, data, settings)
        return model


class PairwiseProbit(_TupleProbit):
    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        return cls._fit_tuples({2: data}, settings)


class BestOfThreeProbit(_TupleProbit):
    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        if data.sizes.max() < 3:
            raise UnsupportedError(ONLY_PAIRS)
        if data.kind != "choices":
            winner_only = settings.observe == "winner"
            sources = {3: data, 2: data} if winner_only else {3: data}
            return cls._fit_tuples(sources, settings, winner_only=winner_only)
        pairs = {2: data.select(data.sizes == 2)} if (data.sizes == 2).any() else {}
        model = cls._fit_tuples({3: data, **pairs}, settings, winner_only=True)
        if data.sizes.max() > 3:
            model.record.caveats.append(
                "larger shown sets were cut to the winner and two losers, an approximation"
            )
        return model

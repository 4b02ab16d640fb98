"""Probits fitted by maximum likelihood, from pairs or from triples."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import ORDERED_KINDS, Items, Observations
from prefbench.errors import UnsupportedError
from prefbench.models.evidence import Tuples, polishing, tuple_evidence
from prefbench.models.priors import DrawShape
from prefbench.models.probit.model import Probit
from prefbench.models.probit.parameters import Likelihood, ProbitParameters
from prefbench.models.registry import ONLY_PAIRS
from prefbench.models.settings import Settings
from prefbench.models.tuning import tune_persistence
from prefbench.numerics.normal import log_cdf, log_cdf2
from prefbench.numerics.utilities import Utilities, look_up
from prefbench.optim import control
from prefbench.optim.backend import FullBatch, Minibatches, Parameters, Solution, minimise

# The ranks were set by trial; the penalty empties the columns that are not needed.
_RANK = 12
# Less noise lets weaker factors be found, such as one that links a film to its sequel.
_CONTROLLED_RANK = 40
# Pairs leave the factor near 0, so few of an item's parameters are really free.
_PAIRWISE_PARAMETERS = 8
# Past this many distinct tuples, a stream takes over from their counts. Set by trial.
_MOST_DISTINCT = 30_000
# The ridge on the factor, in multiples of the noise's threshold. Triples get just that. Pairs
# would bend Σ to mend any misfit of the means, and 8 is where, by trial, they stop doing so.
# docs/methods/tuple-probits.md has what other multiples give.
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


def _as_choices(data: Observations) -> Observations:
    """Each best-worst answer as two choices. Item n + i stands for item i turned upside down.

    Under a probit, the worst item is the best once every utility changes its sign.
    """
    n, twice = len(data.items), data.take(np.tile(np.arange(len(data)), 2))
    upside_down = (data.offsets[:-1] + data.offsets[1:] - 1)[data.owners()]
    upside_down -= np.arange(len(data.item))
    item = np.concatenate([data.item, data.item[upside_down].astype(np.int32) + n])
    level = np.zeros(len(item), np.int8)
    level[twice.offsets[:-1]] = 1
    # A pair keeps its own levels, since it may be a tie.
    level = np.where(np.repeat(twice.sizes == 2, twice.sizes), twice.level, level)
    return replace(twice, kind="choices", items=Items([*range(2 * n)]), item=item, level=level)


def _sources(data: Observations, size: int, winner_only: bool) -> dict[int, Observations]:
    """The data from which the tuples of each size are drawn."""
    if not winner_only:
        return {size: data}
    # Winners of triples identify Σ only together with pairs. A larger choice holds no true pair.
    pairs = data if data.kind in ORDERED_KINDS else data.select(data.sizes == 2)
    return {3: data, 2: pairs} if len(pairs) else {3: data}


def _likelihood(*, winner_only: bool, mirrored: bool) -> Likelihood:
    def likelihood(
        _: Parameters, mean: Tensor, factor: Tensor, diagonal: Tensor, batch: list[Tuples]
    ) -> Tensor:
        if mirrored:
            mean, factor, diagonal = torch.cat([mean, -mean]), factor.tile(2, 1), diagonal.tile(2)
        utilities = Utilities(mean, factor, diagonal, batch[0].items.numel())
        total = mean.new_zeros(())
        for tuples in batch:
            total += tuples.mean(log_likelihood(utilities, tuples.items, winner_only=winner_only))
            if tuples.control:
                total += tuples.control.correction(mean, utilities.variance_table, tuples.items)
        return total

    return likelihood


def _solve(
    free: ProbitParameters, likelihood: Likelihood, evidence: FullBatch | Minibatches, rank: int
) -> Solution:
    """Where a stream has counted tables, they give a start that a few steps usually finish."""
    start = free.start(rank)
    may_guess = free.map.basis is None and not free.unanchored
    if may_guess and isinstance(evidence, Minibatches) and (tables := evidence.draw(1)[0].control):
        mean, covariance = tables.rough_moments(start["mean"])
        start = free.start_near(mean, covariance, start["factor"].shape[1])
        solution = minimise(free.problem(start, likelihood), polishing(evidence))
        if solution.converged:
            return solution
        start = solution.parameters
    return minimise(free.problem(start, likelihood), evidence)


class _TupleProbit(Probit):
    uses_features: ClassVar = True

    @classmethod
    def _fit_tuples(
        cls, answers: Observations, settings: Settings, size: int, *, winner_only: bool = False
    ) -> Self:
        data, unanchored = answers, settings.options.unanchored
        if data.kind == "best-worst" and data.sizes.max() <= 3:
            data = replace(data, kind="rankings")
        ordered, mirrored = data.kind in ORDERED_KINDS, data.kind == "best-worst"
        winner_only = size == 3 and (winner_only or not ordered)
        controlled = size == 3 and not winner_only and control.is_worthwhile(data)
        rank = _CONTROLLED_RANK if controlled else _RANK
        evidence = tuple_evidence(
            _sources(_as_choices(data) if mirrored else data, size, winner_only),
            settings,
            _MOST_DISTINCT,
            per_item=rank + 2 if size == 3 else _PAIRWISE_PARAMETERS,
            controlled=controlled,
        )
        shape = DrawShape(size, size)
        free = ProbitParameters(
            data, settings, evidence, shape, _SHRINKAGE[size], unanchored=unanchored
        )
        likelihood = _likelihood(winner_only=winner_only, mirrored=mirrored)
        solution = _solve(free, likelihood, evidence, rank)
        model = cls(**free.arrays(solution.parameters)).solved_by(solution)
        tune_persistence(model, answers, settings)
        if not ordered and data.sizes.max() > size:
            model.record.caveats.append(
                f"larger shown sets were cut to {'pairs' if size == 2 else 'triples'} that hold "
                "the picked item, an approximation"
            )
        return model


class PairwiseProbit(_TupleProbit):
    """A correlated probit fitted to single pairs, which cannot identify its correlations."""

    @dataclass(frozen=True)
    class Options:
        # Start far from Σ = I and shrink nothing, to show what the data alone pins down.
        unanchored: bool = False

    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        return cls._fit_tuples(data, settings, 2)


class BestOfThreeProbit(_TupleProbit):
    """A correlated probit fitted to single triples: the paper's model."""

    correlated: ClassVar = True

    @dataclass(frozen=True)
    class Options(PairwiseProbit.Options):
        # What it sees of a triple: its whole order, or its winner and the winners of pairs.
        observe: Literal["order", "winner"] = "order"

    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        if data.sizes.max() < 3:
            raise UnsupportedError(ONLY_PAIRS)
        winner_only = settings.options.observe == "winner"
        return cls._fit_tuples(data, settings, 3, winner_only=winner_only)

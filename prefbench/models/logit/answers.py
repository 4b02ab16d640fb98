"""The logit's two likelihoods of people's answers: of each whole answer, and of orders' pairs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array

from prefbench.data.observations import ORDERED_KINDS, Observations, Purpose
from prefbench.models import priors
from prefbench.models.choice_sets import ChoiceSets
from prefbench.models.coding import Coding
from prefbench.numerics.logistic import upset_probability
from prefbench.numerics.long_orders import Orders, ShiftedOrders
from prefbench.numerics.multinomial import Contrasts, pair_likelihood
from prefbench.numerics.newton import LEAST_RIDGE, GroupPrior, Likelihood, Peak, maximise
from prefbench.optim.draws import draw_weights

# An order of m items holds m²/2 rows as a run of choices. This many take a few gigabytes.
_MOST_EXPLODED_ROWS = 20_000_000


def is_short(data: Observations) -> bool:
    rows = np.square(data.sizes, dtype=float).sum() / 2
    return data.kind not in ORDERED_KINDS or rows <= _MOST_EXPLODED_ROWS


def purpose_of(penalty: float | None) -> Purpose:
    """Plain maximum likelihood caps no one."""
    return "likelihood" if penalty == 0 else "fit"


@dataclass(frozen=True, eq=False)
class ExplodedAnswers:
    """Each answer as a run of choices."""

    data: Observations
    coding: Coding
    purpose: Purpose = "fit"

    @cached_property
    def _weight(self) -> np.ndarray | None:
        return None if self.data.influence is None else self.data.weights(self.purpose)

    @cached_property
    def sets(self) -> ChoiceSets:
        return ChoiceSets.of(self.data)

    @cached_property
    def contrasts(self) -> Contrasts:
        """Without the observations' weights."""
        return self.sets.contrasts(self.coding.taste_design(self.data))

    @cached_property
    def _is_plain_pairs(self) -> bool:
        data, coding = self.data, self.coding
        if coding.names or coding.covariate_names:
            return False
        return data.kind == "pairs" and len(data.item) == 2 * len(data)

    @cached_property
    def _tied(self) -> np.ndarray:
        return np.flatnonzero(self.data.level[::2] == self.data.level[1::2])

    def _pairs(self, weight: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, Any, Any]:
        """Winners, losers, weights and observations, with a tie as half a win for each side."""
        data, tied = self.data, self._tied
        first, second = data.item[::2], data.item[1::2]
        if not len(tied):
            return first, second, weight, slice(None)
        weight = np.ones(len(data)) if weight is None else weight.copy()
        weight[tied] /= 2
        both = np.r_[np.arange(len(data)), tied]
        return np.r_[first, second[tied]], np.r_[second, first[tied]], weight[both], both

    def _weighted_contrasts(self, weight: np.ndarray | None) -> Contrasts:
        if weight is None:
            return self.contrasts
        return replace(self.contrasts, weight=self.sets.weight * weight[self.sets.observation])

    def weighted(self, weight: np.ndarray | None) -> Likelihood:
        """The likelihood under any weights by observation."""
        if self._is_plain_pairs:
            return pair_likelihood(*self._pairs(weight)[:3], self.coding.item_count)
        return self._weighted_contrasts(weight)

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.weighted(self._weight)

    def scores(self, tastes: np.ndarray) -> Any:
        """(units, tastes): the gradient of each one's log-likelihood. It may be sparse."""
        if not self._is_plain_pairs:
            by_set = self._weighted_contrasts(self._weight).scores(tastes)
            return by_unit(self.data, self.sets.observation) @ by_set
        winners, losers, weight, observation = self._pairs(self._weight)
        residual = upset_probability(tastes[winners] - tastes[losers], np)
        if weight is not None:
            residual *= weight
        unit = _units(self.data)[observation]
        shape = unit.max() + 1, len(tastes)
        won, lost = (coo_array((residual, (unit, x)), shape).toarray() for x in (winners, losers))
        return won - lost


class OrderPairs:
    """The composite likelihood of all the pairs in each order, with each person's score."""

    purpose: Purpose = "fit"

    def __init__(self, data: Observations, coding: Coding) -> None:
        self.data = data if data.sizes.min() > 1 else data.select(data.sizes > 1)
        self.coding = coding
        traits = np.column_stack([np.ones(data.person_count), coding.covariates(data)])
        self.likelihood = ShiftedOrders(weighted_orders(self.data), traits[self.data.respondent])

    def scores(self, tastes: np.ndarray) -> csr_array:
        return by_unit(self.data, np.arange(len(self.data))) @ self.likelihood.scores(tastes)


def weighted_orders(data: Observations) -> Orders:
    """Every pair is weighted as queries meet it, and together they are worth the orders."""
    worth = priors.effective_draws(data, priors.DrawShape(2, 2))
    drawn, sizes = draw_weights(data, 2), data.sizes.clip(min=2)
    weight = worth * drawn / drawn.sum() / (sizes * (sizes - 1) / 2)
    return Orders(data.offsets, data.item, data.tiers, weight, len(data.items))


def _units(data: Observations) -> np.ndarray:
    """Each observation's `unit`, numbered from 0 without gaps."""
    is_present = np.bincount(unit := data.unit) > 0
    return unit if is_present.all() else (np.cumsum(is_present) - 1)[unit]


def by_unit(data: Observations, observation: np.ndarray) -> csr_array:
    """The matrix that sums scores, each from one of these observations, by independent unit.

    The scores of c strangers who answered alike stay one row, of their summed squares.
    """
    counts, rows = data.stranger_counts, np.arange(len(observation))
    scale = np.ones(len(observation)) if counts is None else counts[observation] ** -0.5
    return csr_array((scale, (_units(data)[observation], rows)))


def posterior_mode(
    answers: ExplodedAnswers | OrderPairs, prior: GroupPrior | None = None, basis: Any = None
) -> Peak:
    """The logit's, under the priors that the evidence favours."""
    prior, parts = prior or prior_for(answers.coding), answers.coding.parts
    count = len(prior.share)
    peak = maximise(answers.likelihood, np.zeros(count), prior, basis)
    if parts == 1:
        return peak
    # A person's own tastes look like an effect of their traits, and repeat in every answer.
    is_shift = np.arange(count) >= count // parts
    scores = answers.scores(peak.parameters if basis is None else basis @ peak.parameters)
    scores = scores if basis is None else scores @ basis
    effect = (scores * scores).sum(0)[is_shift].sum() / peak.curvature.diagonal[is_shift].sum()
    if effect <= 1:
        return peak
    prior = replace(prior, design_effect=np.where(is_shift, effect, 1))
    return maximise(answers.likelihood, peak.parameters, prior, basis)


def prior_for(coding: Coding, share: np.ndarray | None = None) -> GroupPrior:
    """One prior for all constants, one for all shifts, and one for each attribute.

    A strong attribute is then not shrunk toward many weak ones. `share` is the constants'.
    """
    share = np.ones(coding.constant_count) if share is None else share
    k, covariates = len(coding.names), len(coding.covariate_names)
    group = np.r_[np.zeros(len(share), int), 1 + np.arange(k)]
    share = np.r_[share, np.ones(k)]
    # To begin with, all covariates together move a taste by half its size.
    shifts = np.tile(share / (4 * max(covariates, 1)), covariates)
    return GroupPrior(np.r_[group, np.full(len(shifts), k + 1)], np.r_[share, shifts])


def fixed_ridge(coding: Coding, penalty: float, count: int, *, pinned: bool = True) -> np.ndarray:
    ridge = np.full(count, max(penalty, LEAST_RIDGE))
    if pinned and coding.constants and not penalty:
        # Only differences between constants count, so holding one at 0 costs nothing.
        ridge[coding.base : coding.parts * coding.size : coding.size] = 1
    return ridge

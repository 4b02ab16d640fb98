"""The multinomial logit, or Bradley-Terry model: everyone alike, and no use for a context."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from scipy.sparse import block_diag, csr_array, eye_array, hstack

from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.errors import InputError
from prefbench.models import priors
from prefbench.models.coding import Coding
from prefbench.models.estimates import CodedModel
from prefbench.models.evidence import tuple_evidence
from prefbench.models.item_map import ItemMap
from prefbench.models.logit import streamed
from prefbench.models.logit.answers import (
    ExplodedAnswers,
    OrderPairs,
    fixed_ridge,
    is_short,
    posterior_mode,
    prior_for,
    purpose_of,
    weighted_orders,
)
from prefbench.models.logit.standard_errors import estimates_at
from prefbench.models.posterior import Posterior
from prefbench.models.settings import Recipe, Settings
from prefbench.numerics.belief import Belief
from prefbench.numerics.long_orders import order_likelihood
from prefbench.numerics.multinomial import pair_likelihood, shares_within
from prefbench.numerics.newton import MOST_EXACT, Likelihood, maximise
from prefbench.optim.backend import FullBatch, Minibatches

GUMBEL_VARIANCE = math.pi**2 / 6
_MOST_DISTINCT_PAIRS = 1 << 21
# The baseline gets the samples of a larger model: their noise then costs under 1e-4 of log-loss.
_PARAMETER_WORTH = 3
# A rating in an exact fit costs about as much as this many sampled pairs.
_SAMPLES_PER_RATING = 3


@dataclass(frozen=True)
class LogitOptions:
    # The ridge on standardised weights. The evidence chooses it by default. With 0 the fit is
    # plain maximum likelihood, and no person's influence is capped.
    penalty: float | None = None
    # Whether items get constants. By default they do, unless they are unnamed alternatives.
    constants: bool | None = None
    # The item whose constant is 0. By default it is the one most often chosen.
    base: str | None = None
    # Whether standard errors allow for one person's answers being alike.
    clustered: bool = True

    def __post_init__(self) -> None:
        require_penalty(self.penalty)


def require_penalty(penalty: float | None) -> None:
    if penalty is not None and not 0 <= penalty < math.inf:
        raise InputError(f"penalty must be 0 or more, not {penalty}.")


class LogitPosterior(Posterior):
    """Only their covariates set people apart."""

    model: "Logit"

    def choice(self, shown: Observations) -> np.ndarray:
        return shares_within(self.model.utility(shown), shown.offsets)

    def beliefs(self) -> Iterator[Belief]:
        coding = self.model.coding
        tastes, noise = coding.centred(self.model.tastes.T), gumbel_noise(coding)
        for covariates in coding.covariates(self.given):
            yield Belief.of(tastes @ np.r_[1, covariates], np.zeros((coding.size, 0)), noise)


def gumbel_noise(coding: Coding) -> np.ndarray:
    """The variance that each taste gains on every occasion."""
    return GUMBEL_VARIANCE * (np.arange(coding.size) < coding.constant_count)


class Logit(CodedModel):
    """`mean` holds the items' constants. With attributes or covariates, `tastes` holds a row of
    standardised tastes for the average person, and a row of shifts for each covariate."""

    axes: ClassVar = {"mean": "n"}
    uses_features: ClassVar = True
    uses_attributes: ClassVar = True
    personal: ClassVar = False
    gumbel: ClassVar = True
    Options: ClassVar[type] = LogitOptions
    Posterior: ClassVar[type[Posterior]] = LogitPosterior

    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        options = settings.options if isinstance(settings.options, LogitOptions) else LogitOptions()
        coding = Coding.of(data, options.constants, options.base)
        answers: ExplodedAnswers | OrderPairs | None = None
        if learns_whole_answers(data, coding, settings.recipe, options.penalty):
            answers = ExplodedAnswers(data, coding, purpose_of(options.penalty))
            likelihood = answers.likelihood
        elif coding.covariate_names or _lists_constants(data, settings):
            answers = OrderPairs(data, coding)
            likelihood = answers.likelihood
        else:
            pairs = tuple_evidence({2: data}, settings, _MOST_DISTINCT_PAIRS, _PARAMETER_WORTH)
            if isinstance(pairs, Minibatches) and _is_streamed(data, pairs):
                arrays, solution = streamed.fit_scores(data, settings, pairs, options.penalty)
                return cls(**arrays).solved_by(solution).coded_by(coding)
            likelihood = _pairs_in_orders(data, pairs)

        item_map = None
        if settings.features is not None and coding.constants:
            item_map = ItemMap(data, replace(settings, device="cpu"), torch.float64)
        basis = _basis(coding, item_map)
        prior = prior_for(coding, None if item_map is None else item_map.prior_share.numpy())
        if options.penalty is not None:
            ridge = fixed_ridge(coding, options.penalty, len(prior.share), pinned=basis is None)
            peak = maximise(likelihood, np.zeros(len(ridge)), ridge, basis)
        elif answers is None:
            peak = maximise(likelihood, np.zeros(len(prior.share)), prior, basis)
        else:
            peak = posterior_mode(answers, prior, basis)
        tastes = peak.parameters if basis is None else basis @ peak.parameters
        model = cls.of_tastes(coding, tastes)
        if item_map is not None:
            weights = item_map.weights(mean=torch.from_numpy(peak.parameters))
            model.arrays["mean_weights"] = weights["mean_weights"].numpy()
        if options.penalty is None and coding.constants:
            model.record.tuned["prior_sd"] = float(prior.deviations(peak.ridge)[0])
        model.record.converged, model.record.steps = peak.converged, peak.steps
        if answers is None or settings.only_scored:
            return model
        found = estimates_at(peak, answers, basis, clustered=options.clustered)
        return model.estimated(**found) if found else model

    @classmethod
    def of_tastes(cls, coding: Coding, tastes: np.ndarray) -> Self:
        n = coding.item_count
        model = cls(mean=tastes[:n] if coding.constants else np.zeros(n))
        if coding.names or coding.covariate_names:
            model.arrays["tastes"] = tastes.reshape(-1, coding.size)
        return model.coded_by(coding)

    @property
    def tastes(self) -> np.ndarray:
        return self.arrays.get("tastes", self.arrays["mean"][None])

    def check(self) -> None:
        super().check()
        shape = self.coding.parts, self.coding.size
        if self.tastes.shape != shape or not np.isfinite(self.tastes).all():
            raise ValueError("its tastes do not match its attributes")

    @property
    def mean(self) -> np.ndarray:
        """The items' constants for the average person, summing to 0."""
        if not self.coding.constants:
            return self.arrays["mean"]
        return self.coding.centred(self.tastes[0])[: self.coding.item_count]

    def utility(self, shown: Observations) -> np.ndarray:
        return self.coding.utilities(shown, self.tastes.ravel())


def learns_whole_answers(
    data: Observations, coding: Coding, recipe: Recipe, penalty: float | None
) -> bool:
    """Or else the pairs in them, which predict orders better, at a cost linear in their length."""
    if coding.names:
        return True
    if data.kind not in ORDERED_KINDS:
        return recipe != "paper" or bool(coding.covariate_names)
    is_wanted = data.items.responses or (bool(data.separate) and penalty == 0)
    return is_wanted and recipe != "paper" and is_short(data)


def _lists_constants(data: Observations, settings: Settings) -> bool:
    """Whether standard errors are wanted, for which people's pairs must be kept apart."""
    if settings.only_scored or settings.recipe == "paper" or settings.features is not None:
        return False
    return bool(data.separate) and len(data.items) <= MOST_EXACT


def _is_streamed(data: Observations, stream: Minibatches) -> bool:
    return (
        stream.published or _SAMPLES_PER_RATING * len(data.item) > stream.batch_size * stream.steps
    )


def _pairs_in_orders(data: Observations, pairs: FullBatch | Minibatches) -> Likelihood:
    """Every pair, weighted as queries meet them, and together worth what the orders are."""
    if isinstance(pairs, Minibatches):
        return order_likelihood(weighted_orders(data))
    (counted,) = pairs.batch
    winners, losers = counted.items.cpu().numpy()
    worth = priors.effective_draws(data, priors.DrawShape(2, 2))
    return pair_likelihood(winners, losers, counted.share.cpu().numpy() * worth, len(data.items))


def _basis(coding: Coding, item_map: ItemMap | None) -> Any:
    """The map from parameters to tastes and shifts, where constants come from item features."""
    if item_map is None or item_map.basis is None:
        return None
    basis = item_map.basis.numpy()
    if item_map.has_own_rows:
        basis = hstack([csr_array(basis), eye_array(coding.item_count)], "csr")
    if not (coding.names or coding.covariate_names):
        return basis
    blocks = [csr_array(basis), eye_array(len(coding.names))]
    return block_diag(blocks * coding.parts, "csr")

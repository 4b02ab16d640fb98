"""The mixed logit as a family: its options, its limits, its fit and its predictions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.errors import InputError, UnsupportedError, option
from prefbench.evaluation.questions import Questions
from prefbench.models.choice_sets import ChoiceSets
from prefbench.models.coding import Coding
from prefbench.models.estimates import CodedModel
from prefbench.models.logit.mixed.blocks import answer_blocks, blocks_of, rival_odds
from prefbench.models.logit.mixed.estimates import coefficient_moments, estimates
from prefbench.models.logit.mixed.population import (
    Respondents,
    fit_population,
    log_likelihoods,
    starting_point,
)
from prefbench.models.logit.mixed.propagation import NODES, TastePrior, normal_points
from prefbench.models.logit.multinomial import GUMBEL_VARIANCE, require_penalty
from prefbench.models.settings import Settings
from prefbench.numerics.belief import Belief

MOST_TASTES = 100
# Numbers in the design, and in people's covariances. Either is about 2 GB of memory at the peak.
MOST_NUMBERS = 100_000_000
# About a minute of fitting.
MOST_WORK = 2_000_000_000
# Points for a predicted probability, which is then within about 0.003.
_POINTS = 1024
# Numbers in the posteriors that are held at once while predicting.
_BATCH_NUMBERS = 1 << 22


@dataclass(frozen=True)
class MixedOptions:
    # Attributes whose coefficient has one sign for everyone, such as price. The data gives it.
    lognormal: tuple[str, ...] = ()
    # People's worth of belief that tastes are independent. Validation chooses it by default.
    shrinkage: float | None = None
    # The ridge on standardised means. The evidence chooses it by default. With 0 the fit is
    # plain maximum likelihood, for the covariance too.
    penalty: float | None = None
    # Whether items get constants. By default they do, unless they are unnamed alternatives.
    constants: bool | None = None
    # The item whose constant is 0. By default it is the one most often chosen.
    base: str | None = None

    def __post_init__(self) -> None:
        require_penalty(self.penalty)
        if self.shrinkage is not None and not 0 <= self.shrinkage < math.inf:
            raise InputError(f"shrinkage must be 0 or more, not {self.shrinkage}.")


class MixedLogit(CodedModel):
    """Standardised tastes are N(`taste_mean`ᵀ·(1, covariates), `taste_root`·`taste_root`ᵀ).

    Where `taste_sign` is ±1, the coefficient is ±exp(taste).
    """

    axes: ClassVar = {"taste_mean": "qk", "taste_root": "kk", "taste_sign": "k"}
    uses_attributes: ClassVar = True
    gumbel: ClassVar = True
    Options: ClassVar = MixedOptions

    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        options: MixedOptions = settings.options or MixedOptions()
        # Too much is refused before the coding, which is itself work.
        has_constants = data.items.named and options.constants is not False
        _require_support(data, len(data.items) if has_constants else 0)
        coding = Coding.of(data, options.constants, options.base)
        _require_support(data, coding.size)
        tensor = partial(torch.as_tensor, device=settings.device)
        logged = _logged(coding, options.lognormal)
        people, present = _respondents(data, coding, settings.device)
        group = tensor(_ridge_groups(coding, logged))
        start, hyper = starting_point(people, group, options.penalty, options.shrinkage)
        solved = fit_population(people, start, hyper, settings.seed)
        if logged.any():
            # The normal fit gives each log-normal coefficient its sign.
            start = solved.state.tastes.as_lognormal(tensor(logged))
            solved = fit_population(people, start, solved.state.hyper, settings.seed)
        fit = solved.state
        sign = np.zeros(coding.size) if fit.tastes.sign is None else fit.tastes.sign.double()
        model = cls(taste_mean=fit.tastes.mean, taste_root=fit.tastes.root, taste_sign=sign)
        model.record.converged, model.record.steps = solved.converged, solved.steps
        if hyper.tuning:
            model.record.tuned["shrinkage"] = round(fit.hyper.shrinkage, 1)
        if settings.only_scored:
            return model.coded_by(coding)
        deviations = [f"sd({name})" for name in coding.names]
        each = log_likelihoods(people, fit).cpu().numpy()
        return model.coded_by(coding).estimated(
            [*coding.coefficient_names(data.items.labels), *deviations],
            *estimates(coding, people, fit),
            data.person_weights("likelihood")[present] @ each,
            unbounded=[f"sd({name})" for name in coding.separating],
            clusters=round(_heads(data)[present].sum()),
        )

    def check(self) -> None:
        super().check()
        shape = 1 + len(self.coding.covariate_names), self.coding.size
        if self.arrays["taste_mean"].shape != shape:
            raise ValueError("its tastes do not match its attributes")

    def task_probabilities(self, tasks: Questions) -> np.ndarray:
        shown, chances = tasks.shown, np.ones(len(tasks.shown.item))
        assert shown.person is not None
        points = normal_points(self.coding.size, _POINTS).to(self.device)
        for first, prior, roots in self._posteriors(tasks.given, shown):
            asked = np.flatnonzero(_among(shown.person, first, len(roots)) & (shown.sizes > 1))
            part, rows = shown.take(asked), shown.rows_of(asked)
            sets = ChoiceSets.offered(part)
            person = shown.person[asked] - first
            for block in blocks_of(
                part,
                sets,
                person,
                self.coding,
                self.coding.design(part).astype(np.float32),
                self.device,
                _POINTS,
            ):
                tastes = roots[block.people] @ points + prior.mean[block.people, :, None]
                odds, total = rival_odds(block.utility(prior.coefficients(tastes)))
                own = total.reciprocal_().mT
                shares = torch.cat([own.sum(2), (odds @ own)[..., 0]], 2) / _POINTS
                real = block.rows >= 0
                chances[rows[block.rows[real]]] = shares.cpu().numpy()[real]
        return chances

    def beliefs(self, given: Observations) -> Iterator[Belief]:
        coding = self.coding
        noise = GUMBEL_VARIANCE * (np.arange(coding.size) < coding.constant_count)
        for _, prior, roots in self._posteriors(given, given):
            means, covariances = (x.double().cpu().numpy() for x in (prior.mean, roots @ roots.mT))
            means, covariances = coefficient_moments(means, covariances, self.arrays["taste_sign"])
            values, vectors = np.linalg.eigh(covariances)
            factors = vectors * np.sqrt(values.clip(min=0))[:, None]
            for mean, factor in zip(means, factors, strict=True):
                yield Belief.of(coding.in_units(mean), coding.in_units(factor), noise)

    def _posteriors(
        self, given: Observations, of: Observations
    ) -> Iterator[tuple[int, TastePrior, Tensor]]:
        """For runs of people: the first's code, their means (in a `TastePrior`) and their roots."""
        coding, arrays = self.coding, self.arrays
        means = _traits(coding, of) @ arrays["taste_mean"]
        root, sign = (self._tensor(arrays[name]) for name in ("taste_root", "taste_sign"))
        count = max(1, _BATCH_NUMBERS // coding.size**2)
        person = np.zeros(len(given), int) if given.person is None else given.person
        for first in range(0, len(means), count):
            prior = TastePrior(
                self._tensor(means[first:][:count]), root, sign if sign.any() else None
            )
            roots, own = root.repeat(len(prior.mean), 1, 1), _among(person, first, count)
            for block in answer_blocks(given.select(own), person[own] - first, coding, self.device):
                posterior = prior.posterior(block)
                roots[block.people] = root @ posterior.root.float()
                prior.mean[block.people] += posterior.mean[..., 0].float() @ root.T
            yield first, prior, roots

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)


def _among(person: np.ndarray, first: int, count: int) -> np.ndarray:
    return (first <= person) & (person < first + count)


def _traits(coding: Coding, data: Observations) -> np.ndarray:
    covariates = coding.covariates(data)
    return np.column_stack([np.ones(len(covariates)), covariates])


def _require_support(data: Observations, tastes: int) -> None:
    if data.is_anonymous and data.kind == "pairs" and not data.attributes:
        raise UnsupportedError(
            "mixed-logit learns how people differ, which anonymous pairs cannot show. "
            f"Name the column of people with {option('--user-column')}."
        )
    rivals = data.sizes.clip(min=1) - 1.0
    sets = rivals if data.kind in ORDERED_KINDS else 1
    people = np.count_nonzero(data.by_person.sizes)
    for amount, limit, what in (
        (tastes, MOST_TASTES, "items and attributes"),
        (4 * people * tastes**2, MOST_NUMBERS, "numbers in people's covariances"),
        ((sets * rivals).sum() * tastes, MOST_NUMBERS, "numbers in the design"),
        ((sets * rivals**3).sum(), MOST_WORK, "units of work (each choice's rivals, cubed)"),
    ):
        if amount > limit:
            raise UnsupportedError(
                f"mixed-logit takes at most {limit:,} {what}, and here are {amount:,.0f}. "
                "Use probit-ranking, whose covariance has a low rank."
            )


def _logged(coding: Coding, lognormal: tuple[str, ...]) -> np.ndarray:
    """Which tastes are to be log-normal."""
    numbers = [column.name for column in coding.columns if column.level is None]
    logged = np.zeros(coding.size, bool)
    for name in lognormal:
        if name not in numbers:
            raise InputError(
                f"lognormal={name} is not a numeric attribute of the model. "
                f"It has {', '.join(numbers) or 'none'}."
            )
        logged[coding.constant_count + coding.names.index(name)] = True
    if logged.sum() > max(NODES):
        raise InputError(f"lognormal takes at most {max(NODES)} attributes.")
    return logged


def _ridge_groups(coding: Coding, logged: np.ndarray) -> np.ndarray:
    """Constants, attributes and logarithms each have a ridge, and so do their shifts."""
    kind = np.select([logged, np.arange(coding.size) >= coding.constant_count], [2, 1], 0)
    return np.array([kind, *[kind + 3] * len(coding.covariate_columns)])


def _heads(data: Observations) -> np.ndarray:
    """How many people each `respondent` stands for: 1, unless a count is anonymous."""
    heads = np.zeros(len(data.by_person))
    heads[data.respondent] = data.counts / data.repeats
    return heads


def _respondents(data: Observations, coding: Coding, device: str) -> tuple[Respondents, np.ndarray]:
    """Those who answered, and their codes in `data`."""
    # A person is one draw of tastes however much they answer, so none needs a cap.
    weight = data.person_weights("fit", capped=False)
    present, person = np.unique(data.respondent, return_inverse=True)
    blocks = list(answer_blocks(data, person, coding, device))
    if not blocks:
        raise UnsupportedError("No training user preferred one item to another.")
    traits = np.ones((len(present), 1)) if data.person is None else _traits(coding, data)[present]
    weight = weight[present]
    square_weight = weight**2 / _heads(data)[present]
    tensor = partial(torch.as_tensor, device=device)
    return Respondents(blocks, tensor(traits), tensor(weight), tensor(square_weight)), present

"""The mixed logit as a family: its options, its limits and its fit."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
import torch

from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.errors import InputError, UnsupportedError, option
from prefbench.models.coding import Coding
from prefbench.models.estimates import CodedModel
from prefbench.models.logit.mixed.blocks import answer_blocks
from prefbench.models.logit.mixed.estimates import estimates
from prefbench.models.logit.mixed.population import (
    Respondents,
    fit_population,
    log_likelihoods,
    starting_point,
)
from prefbench.models.logit.mixed.posterior import MixedPosterior
from prefbench.models.logit.mixed.propagation import NODES
from prefbench.models.logit.multinomial import require_penalty
from prefbench.models.settings import Settings

MOST_TASTES = 100
# Numbers in the design, and in people's covariances. Either is about 2 GB of memory at the peak.
MOST_NUMBERS = 100_000_000
# About a minute of fitting.
MOST_WORK = 2_000_000_000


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
    Posterior: ClassVar = MixedPosterior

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
    weight = data.person_weights("uncapped fit")
    present, person = np.unique(data.respondent, return_inverse=True)
    blocks = list(answer_blocks(data, person, coding, device))
    if not blocks:
        raise UnsupportedError("No training user preferred one item to another.")
    traits = np.ones((len(present), coding.parts))
    if coding.covariate_columns:
        traits[:, 1:] = coding.covariates(data)[present]
    weight = weight[present]
    square_weight = weight**2 / _heads(data)[present]
    tensor = partial(torch.as_tensor, device=device)
    return Respondents(blocks, tensor(traits), tensor(weight), tensor(square_weight)), present

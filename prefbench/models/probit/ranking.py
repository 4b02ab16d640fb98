"""The probits that learn from everything each person said: with shared factors, and without."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch

from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.data.shuffles import sample_users, strict_orders
from prefbench.errors import InputError, UnsupportedError
from prefbench.models.base import IGNORES_COVARIATES
from prefbench.models.coding import Coding
from prefbench.models.item_map import ItemMap
from prefbench.models.logit.multinomial import Logit
from prefbench.models.priors import LOGIT_SCALE
from prefbench.models.probit.long_orders import FEWEST_TO_TUNE_ON, Fitted, fit_long_orders
from prefbench.models.probit.model import Probit
from prefbench.models.probit.panel import PanelFit, fit_panel, fit_variances
from prefbench.models.probit.panel_answers import WholeAnswers
from prefbench.models.probit.panel_parameters import Parametrisation
from prefbench.models.probit.standard_errors import add_coefficients
from prefbench.models.registry import ONLY_PAIRS
from prefbench.models.settings import Settings
from prefbench.models.tuning import clearly_best, set_aside, validation_set
from prefbench.seeds import generator

# An answer's likelihood costs the cube of its items. Longer orders are drawn from, in pieces.
_LONGEST_ORDER, _LARGEST_SET = 24, 256
# Past this many rows, drawing from orders is quicker than passing over them all.
_MOST_ORDER_ROWS = 100_000
# With more items than this, it also does better, once there are people to validate its rank on.
_FEW_ITEMS = 32
# Past this many, more people change a fit by less than its tolerance.
_MOST_ROWS = 2_000_000


class _PanelProbit(Probit):
    uses_features: ClassVar = True
    uses_attributes: ClassVar = True

    @classmethod
    def _fit(cls, data: Observations, settings: Settings, rank: int) -> Self:
        has_several = (
            data.separate and data.person is not None and np.bincount(data.person).max() > 1
        )
        if data.sizes.max() < 3 and not has_several and not data.attributes:
            raise UnsupportedError(ONLY_PAIRS)
        is_long = data.sizes.max() > _LONGEST_ORDER or len(data.item) > _MOST_ORDER_ROWS
        is_long |= len(data.items) > _FEW_ITEMS and len(data) >= FEWEST_TO_TUNE_ON
        if is_long and not data.separate and not data.items.responses:
            model = fit_long_orders(cls, data, settings, rank)
            if data.people is not None and data.people.covariates:
                model.record.caveats.append(IGNORES_COVARIATES)
            return model
        if data.kind not in ORDERED_KINDS and data.sizes.max() > _LARGEST_SET:
            raise UnsupportedError(
                f"A probit takes shown sets of up to {_LARGEST_SET} items. Use a logit family."
            )
        coding = Coding.of(data, settings.options.constants)
        sample = sample_users(data, settings.seed, _MOST_ROWS, _MOST_ROWS)
        answers = _single_answers(sample, settings.seed)
        # Embeddings give a factor so many weights that a few people's shared quirks can pass for
        # one. Unless it helps, the model keeps the logit's mean, so that it cannot do much worse.
        is_validated = settings.features is not None and not (
            coding.names or coding.covariate_names or settings.new_items
        )
        if is_validated and not (rank and _factors_help(answers, coding, settings, rank)):
            mean = _logit(answers, settings).mean / LOGIT_SCALE
            fit = fit_variances(*_problem(answers, coding, settings), mean)
        else:
            problem = _problem(answers, coding, settings)
            fit = fit_panel(*problem, rank, settings.seed, validated=is_validated)
        model = _model(cls, fit, data, coding, settings)
        if len(sample) < len(data):
            model.record.caveats.append("a random sample of the training users stands in for all")
        if coding.names and settings.features is None and not settings.only_scored:
            add_coefficients(model, answers)
        return model


def _problem(
    data: Observations, coding: Coding, settings: Settings
) -> tuple[WholeAnswers, Parametrisation]:
    space = Parametrisation(ItemMap(data, settings, torch.float32), coding)
    return WholeAnswers(data, coding, settings), space


def _model(
    family: type[Fitted], fit: PanelFit, data: Observations, coding: Coding, settings: Settings
) -> Fitted:
    model = family(**_arrays(fit, coding)).solved_by(fit.solution).coded_by(coding)
    if fit.weights and settings.features is not None:
        model.arrays["feature_centre"] = settings.features.mean(0)
    model.items, model.device = list(data.items.labels), settings.device
    model.record.tuned |= fit.tuned | {"rank": model.arrays["factor"].shape[1] - 1}
    return model


def _logit(data: Observations, settings: Settings) -> Logit:
    return Logit.fit(data, replace(settings, recipe="tuned", options=None, only_scored=True))


def _factors_help(data: Observations, coding: Coding, settings: Settings, rank: int) -> bool:
    """Whether validation people clearly gain by them, over the logit."""
    fitting, validation = set_aside(data, settings.seed)
    test_set = validation_set(validation, settings.seed, 8, 10_000)
    if test_set is None or not len(fitting):
        return False
    fit = fit_panel(*_problem(fitting, coding, settings), rank, settings.seed, validated=True)
    models = [_logit(fitting, settings), _model(Probit, fit, fitting, coding, settings)]
    models[0].items = models[1].items
    return clearly_best(test_set, models) == 1


def _single_answers(data: Observations, seed: int) -> Observations:
    """Counted pairs as so many answers; and orders with their ties shuffled, as in a query."""
    if data.kind in ORDERED_KINDS:
        return strict_orders(data, seed, 2 * _LONGEST_ORDER)
    return data.one_by_one(generator(seed, "copies"), 1000)


def _arrays(fit: PanelFit, coding: Coding) -> dict[str, np.ndarray]:
    mean, shift, factor, stable, fresh = (
        x.double().cpu().numpy() for x in vars(fit.tastes).values()
    )
    n, noise = coding.item_count, fresh.mean() if coding.names else 1
    mean, shift, factor = (x / np.sqrt(noise) for x in (mean, shift, factor))
    diagonal = stable[:n] + fresh
    arrays = {"mean": mean[:n], "factor": factor[:n], "diagonal": diagonal / noise}
    arrays["persistence"] = stable[:n] / diagonal
    arrays |= {name: x.cpu().numpy() / np.sqrt(noise) for name, x in fit.weights.items()}
    if coding.names:
        arrays |= {"attribute_mean": mean[n:], "attribute_factor": factor[n:]}
        arrays["attribute_variance"] = stable[n:] / noise
    return arrays | ({"shift": shift} if shift.size else {})


class RankingProbit(_PanelProbit):
    correlated: ClassVar = True

    @dataclass(frozen=True)
    class Options:
        # The most directions of shared taste. Those that the data does not support vanish.
        rank: int = 24
        # Whether items have tastes of their own, beside attributes; by default, if they have names.
        constants: bool | None = None

    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        if settings.options.rank < 1:
            raise InputError("rank must be 1 or more. With none, this is probit-independent.")
        return cls._fit(data, settings, settings.options.rank)


class IndependentProbit(_PanelProbit):
    """The control for correlation. Its one factor is its mean: a scale of each person's own."""

    @dataclass(frozen=True)
    class Options:
        constants: bool | None = None

    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        return cls._fit(data, settings, 0)

"""The probits that learn from everything each person said: with shared factors, and without."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self, TypeVar

import numpy as np
import torch

from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.data.shuffles import sample_users, strict_orders
from prefbench.errors import InputError, UnsupportedError
from prefbench.models.coding import Coding
from prefbench.models.item_map import ItemMap
from prefbench.models.logit.multinomial import Logit
from prefbench.models.priors import LOGIT_SCALE
from prefbench.models.probit.model import Probit
from prefbench.models.probit.orders import fit_orders
from prefbench.models.probit.panel import PanelFit, fit_panel, fit_variances
from prefbench.models.probit.panel_answers import MOST_COPIES, WholeAnswers
from prefbench.models.probit.panel_parameters import Parametrisation
from prefbench.models.probit.standard_errors import add_coefficients
from prefbench.models.registry import ONLY_PAIRS
from prefbench.models.settings import Settings
from prefbench.models.tuning import clearly_best, set_aside, validation_set

# An answer's likelihood costs the cube of its items, so one of a person's several orders is cut.
_LONGEST_ORDER, _LARGEST_SET = 48, 256
# Past this many, more people change a fit by less than its tolerance.
_MOST_ROWS = 2_000_000

Fitted = TypeVar("Fitted", bound=Probit)


class _PanelProbit(Probit):
    uses_features: ClassVar = True
    uses_attributes: ClassVar = True

    @classmethod
    def _fit(cls, data: Observations, settings: Settings, rank: int) -> Self:
        if data.sizes.max() < 3 and not ((data.separate and data.has_repeats) or data.attributes):
            raise UnsupportedError(ONLY_PAIRS)
        if data.kind not in ORDERED_KINDS and data.sizes.max() > _LARGEST_SET:
            raise UnsupportedError(
                f"A probit takes shown sets of up to {_LARGEST_SET} items. Use a logit family."
            )
        coding = Coding.of(data, settings.options.constants)
        if not data.separate and not data.items.responses:
            return _model(cls, fit_orders(data, coding, settings, rank), data, coding, settings)

        most_rows = _MOST_ROWS / data.repeats.clip(max=MOST_COPIES).mean()
        sample = sample_users(data, settings.seed, int(most_rows), _MOST_ROWS)
        if data.kind in ORDERED_KINDS:
            sample = strict_orders(sample, settings.seed, _LONGEST_ORDER)
        model = _model(cls, _fit_answers(sample, coding, settings, rank), data, coding, settings)
        if len(sample) < len(data):
            model.record.caveats.append("a random sample of the training users stands in for all")
        if coding.names and settings.features is None and not settings.only_scored:
            add_coefficients(model, sample, settings)
        return model


def _fit_answers(data: Observations, coding: Coding, settings: Settings, rank: int) -> PanelFit:
    """Embeddings give a factor so many weights that a few people's shared quirks can pass for one.

    Unless it helps, the model keeps the logit's mean reward, so that it cannot do much worse.
    """
    is_validated = settings.features is not None and not (
        coding.names or coding.covariate_names or settings.new_items
    )
    if is_validated and not (rank and _factors_help(data, coding, settings, rank)):
        mean = _logit(data, settings).mean / LOGIT_SCALE
        return fit_variances(*_problem(data, coding, settings), mean)
    return fit_panel(*_problem(data, coding, settings), rank, validated=is_validated)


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
    fit = fit_panel(*_problem(fitting, coding, settings), rank, validated=True)
    models = [_logit(fitting, settings), _model(Probit, fit, fitting, coding, settings)]
    models[0].items = models[1].items
    return clearly_best(test_set, models) == 1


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

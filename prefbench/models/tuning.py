"""Choices made on a slice of the training users. Test users never reach this module."""

from collections.abc import Sequence

import numpy as np

from prefbench.data.observations import Observations
from prefbench.evaluation.draws import draw_test_set, eligible_weights, fitting_context
from prefbench.evaluation.questions import TestSet
from prefbench.evaluation.scores import log_loss_gain, mark, score
from prefbench.evaluation.splits import split_users, user_count
from prefbench.models.base import Model
from prefbench.models.settings import Settings
from prefbench.seeds import derive_seed


def validation_set(data: Observations, seed: int, context: int, count: int) -> TestSet | None:
    """Queries to tune on, or None if nobody in `data` can be asked one."""
    if not len(data) or data.sizes.max() < 2:
        return None
    context = fitting_context(data, context)
    # A small slice has only so much to tell.
    count = min(
        count, 100 * int(np.count_nonzero(eligible_weights(data, context))) + len(data.item)
    )
    return draw_test_set(data, context, count, derive_seed(seed, "validation"))


def set_aside(data: Observations, seed: int) -> tuple[Observations, Observations]:
    """The users to fit on while tuning, and the slice to judge by."""
    share = 0.1 if user_count(data) >= 2000 else 0.2
    return split_users(data, derive_seed(seed, "validation"), share)


def loss_on(test_set: TestSet, model: Model) -> float:
    return mark(model.answer(test_set.questions), test_set).mean("log_loss")


def clearly_best(test_set: TestSet, models: Sequence[Model]) -> int:
    """The place of the best model among those that clearly beat the first, or else 0."""
    scores = [score(mark(model.answer(test_set.questions), test_set)) for model in models]
    clear = [k for k, s in enumerate(scores) if log_loss_gain(s, scores[0]).interval()[0] > 0]
    return min(clear, key=lambda k: scores[k].log_loss, default=0)


def tune_persistence(model: Model, data: Observations, settings: Settings) -> None:
    """Where a context is a person's other observations, choose how much of them carries over."""
    if not data.separate or not fitting_context(data, 1):
        return
    test_set = validation_set(data, settings.seed, 4, 3000)
    assert test_set is not None

    def loss_at(persistence: float) -> float:
        model.arrays["persistence"] = np.array(persistence)
        return loss_on(test_set, model)

    best = min((0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99), key=loss_at)
    model.arrays["persistence"] = np.array(best)
    model.record.tuned["persistence"] = best

"""A probit's tastes after more comparisons than could be conditioned on as one Gaussian vector."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from prefbench import limits
from prefbench.data.observations import Items, Observations
from prefbench.models.coding import Coding
from prefbench.models.probit.tastes import Comparisons, Tastes, batches
from prefbench.numerics.comparisons import Independent, settle_shared
from prefbench.optim.draws import as_tensor

# An answer costs the cube of its comparisons. It is read as grades if it makes more than two for
# each row, within these bounds. Against Gibbs sampling, grades are the closer from 60 star ratings.
_MOST_COMPARISONS = 256, 1024
# More levels are merged into so many. Finer grades would lose less of the order, but a threshold
# also spreads the items as one more item would.
_MOST_GRADES = 16
# A threshold's prior variance, as a multiple of the utilities' mean square: as good as flat.
_THRESHOLD_VARIANCE = 9


def tastes_after(
    tastes: Tastes, coding: Coding, answers: Observations, tolerance: float
) -> tuple[Tastes, float]:
    """One person's tastes, and the log-likelihood of their answers.

    Answers are independent given the factors, and the tastes that several of them involve. The own
    taste for an item that only one involves is part of that answer's noise, and is found last.
    """
    n, size = len(tastes.fresh), len(tastes.mean)
    answers = _graded(answers)
    tastes = _with_thresholds(tastes, len(answers.items) - n)
    is_shared = (
        np.bincount(answers.item, answers.counts.repeat(answers.sizes), len(tastes.mean)) > 1
    )
    is_shared[len(answers.items) :] = True
    shared = as_tensor(is_shared, tastes.mean.device) & (tastes.stable > 0)
    limits.require_within(
        int(shared.sum()),
        limits.REVISITED_ITEMS,
        "Items that one person judged twice",
        "Give fewer.",
    )
    which = shared.nonzero()[:, 0]
    own = tastes.mean.new_zeros((len(shared), len(which)))
    own[which, torch.arange(len(which))] = tastes.stable[which].sqrt()
    factor, local = torch.cat([tastes.factor, own], 1), tastes.stable * ~shared

    dtype, device = factor.dtype, str(factor.device)
    said = list(batches(answers, np.arange(len(answers)), coding, dtype, device, answers.counts))
    independent = []
    for batch in said:
        mean, noise = batch.moments(replace(tastes, factor=factor[:, :0], stable=local))
        independent.append(Independent(mean, batch.of(factor), noise, batch.tied, batch.weight))
    found = settle_shared(independent, tolerance)

    mean, loadings, stable = tastes.mean + factor @ found.mean, factor.clone(), local.clone()
    for batch, answer, given in zip(said, independent, found.given_mean, strict=True):
        precision = given.root.mT @ given.root
        mean += local * batch.transposed(given.score[..., None], len(local))[:, 0]
        loadings -= local[:, None] * batch.transposed(precision @ answer.loading, len(local))
        stable -= local.square() * _information_by_item(batch, precision, len(local))
    kept = np.r_[:n, len(local) - size + n : len(local)]
    factor, stable = loadings[kept] @ found.root, stable[kept].clamp(min=0)
    after = Tastes(mean[kept], tastes.shift[kept], factor, stable, tastes.fresh[:n])
    return after, float(found.log_probability)


def _information_by_item(batch: Comparisons, precision: Tensor, size: int) -> Tensor:
    """The diagonal of Aᵀ·precision·A, where A takes the items' tastes to the comparisons."""
    (winner, loser), total = batch.item, precision.new_zeros(size)
    for side, sign in ((winner, 1), (loser, -1)):
        enters = (side[..., None] == winner[:, None]).char()
        enters -= (side[..., None] == loser[:, None]).char()
        total.index_add_(0, side.flatten(), (precision * enters).sum(2).flatten(), alpha=sign)
    return total


def _graded(answers: Observations) -> Observations:
    """Each row of a very long answer as lying between two thresholds, as in an ordinal probit.

    Thresholds are further items. Without them, two tiers of 100 would make 10,000 comparisons.
    """
    is_long = answers.comparison_counts > np.clip(2 * answers.sizes, *_MOST_COMPARISONS)
    graded, count = answers.select(~is_long), len(answers.items)
    for observation in np.flatnonzero(is_long)[:, None]:
        answer = answers.take(observation)
        tiers = np.diff(answer.tiers)
        bands = answer.tiers[:-1]
        if len(tiers) > _MOST_GRADES:
            bands = bands * _MOST_GRADES // len(answer.item)
        grade = np.unique(bands, return_inverse=True)[1].repeat(tiers)
        item = np.column_stack([count + grade - 1, answer.item, count + grade])
        is_there = np.column_stack([grade > 0, grade >= 0, grade < grade[-1]])
        row, place = np.nonzero(is_there)
        # Thresholds all take the first row's attributes, which only shifts them alike.
        between = answer.take_rows(np.where(place == 1, row, 0), is_there.sum(1))
        graded = graded.joined(replace(between, item=item[is_there], level=-place))
        count += grade[-1]
    return replace(graded, items=Items(list(range(count))))


def _with_thresholds(tastes: Tastes, count: int) -> Tastes:
    """They follow the items, and have no noise."""
    n = len(tastes.fresh)
    variance = tastes.factor[:n].square().sum(1) + tastes.stable[:n] + tastes.fresh
    wide = _THRESHOLD_VARIANCE * float((variance + tastes.mean[:n].square()).mean())

    def widened(values: Tensor, fill: float = 0) -> Tensor:
        return torch.cat(
            [values[:n], values.new_full((count, *values.shape[1:]), fill), values[n:]]
        )

    mean, shift, factor, fresh = map(
        widened, (tastes.mean, tastes.shift, tastes.factor, tastes.fresh)
    )
    return Tastes(mean, shift, factor, widened(tastes.stable, wide), fresh)

"""From one person's answers to their utilities. See docs/methods/neural.md.

The network starts from the logit's utilities. Which items the person chose to rate gives a first
guess at their taste vector; Newton steps fit it to their answers; and a hidden layer corrects it.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, silu

from prefbench.numerics.utilities import look_up
from prefbench.optim.backend import Parameters

RANK, HIDDEN = 24, 64
# A pair, a triple, a choice or a best and worst has this many levels at most, and was asked.
_MOST_ASKED_LEVELS = 3
# The mean of this many items' audiences is trusted by half. Later layers can rescale it.
_HALF_TRUSTED = 6
# What one pair tells, and what an order of a dozen items does.
_SMALL_AMOUNT, _LARGE_AMOUNT = 0.5, 8
_NEWTON_STEPS = 2


@dataclass(frozen=True)
class Rows:
    """Shown items in any shape, most often (people, answers, size). Padding has the level NaN."""

    item: Tensor
    level: Tensor
    # The logit's utility, and the attributes along one more axis.
    base: Tensor
    design: Tensor

    def at(self, index: Tensor) -> "Rows":
        """From a flat list of rows, these ones. A negative index is padding."""
        item, level, base, design = (look_up(x, index.clamp(min=0)) for x in vars(self).values())
        return Rows(item, level.masked_fill(index < 0, torch.nan), base, design)

    def comparisons(self) -> tuple[Tensor, Tensor]:
        """For each two rows of an answer: whether their levels are known, and the first's score."""
        gap = self.level[..., None] - self.level[..., None, :]
        apart = ~torch.eye(gap.shape[-1], dtype=torch.bool, device=gap.device)
        return ~gap.isnan() & apart, gap.nan_to_num().sign() / 2 + 0.5


@dataclass(frozen=True)
class PersonReading:
    """What the network made of each person's answers."""

    taste: Tensor
    # The Cholesky factor of the taste vector's precision.
    root: Tensor
    # What multiplies the logit's utilities, and what multiplies the personal part.
    common_scale: Tensor
    personal_scale: Tensor
    # For each item that a person has judged, under its sorted key: their own liking for it.
    key: Tensor
    liking: Tensor
    liking_variance: Tensor

    def of(self, place: int, item_count: int) -> tuple[np.ndarray, ...]:
        """The fields of the person in this place, with item codes for keys."""
        taste, root, common, personal, *own = (x.cpu().numpy() for x in vars(self).values())
        theirs = slice(*np.searchsorted(own[0], [place * item_count, (place + 1) * item_count]))
        key, liking, variance = (x[theirs] for x in own)
        shared = taste[place], root[place], common[place], personal[place]
        return *shared, key % item_count, liking, variance


def directions(weights: Parameters, rows: Rows) -> Tensor:
    """How each row's utility moves with the taste vector."""
    of_item = look_up(weights["item_factor"], rows.item)
    return of_item + rows.design @ weights["attribute_factor"] if rows.design.shape[-1] else of_item


def read(weights: Parameters, given: Rows, chose: Tensor) -> PersonReading:
    """`chose` says which people picked their items themselves."""
    audience = _audience(weights, given, chose)
    guess = audience @ weights["audience_taste"]
    fit, amount = _fitted(weights, given, guess)
    inputs = torch.cat([audience, fit.taste - guess, 3 * amount / (amount + _LARGE_AMOUNT)], 1)
    out = silu(inputs @ weights["hidden"] + weights["hidden_bias"]) @ weights["output"]
    # Someone who has said nothing gets the logit's utilities.
    out = out * (amount / (amount + _SMALL_AMOUNT))
    common, personal = out[:, :2].tanh().exp().T
    return replace(fit, taste=fit.taste + out[:, 2:], common_scale=common, personal_scale=personal)


def _fitted(weights: Parameters, given: Rows, guess: Tensor) -> tuple[PersonReading, Tensor]:
    """Newton steps on a logit of all pairs within answers; and how much each person has told."""
    sizes = (~given.level.isnan()).sum(2)[..., None, None]
    known, won = given.comparisons()
    # The pairs of one answer overlap, and together tell about as much as its rows do.
    weight = (known & ((won != 0.5) | (sizes == 2))) * (3 / (sizes + 1))
    key, slot = _keys(weights, given, _each(given)).unique(return_inverse=True)
    toward, base = directions(weights, given), given.base * weights["log_stretch"].exp()
    flat = toward.flatten(1, 2)

    def by_item(values: Tensor) -> Tensor:
        return values.new_zeros(len(key)).index_add(0, slot.flatten(), values.flatten())

    def surprise(taste: Tensor, liking: Tensor) -> Tensor:
        utility = base + (toward * taste[:, None, None]).sum(3) + look_up(liking, slot)
        return (weight * (won - (utility[..., None] - utility[..., None, :]).sigmoid())).sum(3)

    # A logistic's curvature is ¼ at most, so no step overshoots.
    degree = weight.sum(3) / 4
    # The last step starts near the peak, where the curvature's own gradient would add nothing.
    with torch.no_grad():
        laplacian = (degree[..., None] * toward - weight / 4 @ toward).flatten(1, 2)
        root = torch.linalg.cholesky_ex(flat.mT @ laplacian + torch.eye(flat.shape[2]).to(flat)).L
    own_precision, seen = (-weights["log_own_variance"]).exp(), by_item(degree)
    taste, liking = guess, torch.zeros_like(seen)
    for _ in range(_NEWTON_STEPS):
        gradient = (flat * surprise(taste, liking).flatten(1)[..., None]).sum(1) - (taste - guess)
        taste = taste + torch.cholesky_solve(gradient[..., None], root)[..., 0]
        gradient = by_item(surprise(taste, liking)) - liking * own_precision
        liking = liking + gradient / (own_precision + 2 * seen)
    ones = torch.ones_like(taste[:, 0])
    fit = PersonReading(taste, root, ones, ones, key, liking, 1 / (own_precision + seen))
    return fit, degree.sum((1, 2))[:, None]


def utilities(
    weights: Parameters, reading: PersonReading, shown: Rows, person: Tensor | None = None
) -> Tensor:
    """Of the rows shown to each person, or of a flat list of rows and the person of each."""
    person = _each(shown) if person is None else person
    key = _keys(weights, shown, person)
    slot = torch.searchsorted(reading.key, key).clamp(max=len(reading.key) - 1)
    own = look_up(reading.liking, slot) * (reading.key[slot] == key)
    shared = (directions(weights, shown) * look_up(reading.taste, person)).sum(-1)
    common = shown.base * look_up(reading.common_scale, person)
    return common + (shared + own) * look_up(reading.personal_scale, person)


def _each(rows: Rows) -> Tensor:
    return torch.arange(len(rows.item), device=rows.item.device)[:, None, None]


def _keys(weights: Parameters, rows: Rows, person: Tensor) -> Tensor:
    return person * len(weights["item_factor"]) + rows.item


def _audience(weights: Parameters, given: Rows, chose: Tensor) -> Tensor:
    """The mean audience of the items that each person picked, drawn toward 0 where they are few."""
    table = weights["audience"]
    if not table.shape[1]:
        return table.new_zeros((len(chose), 0))
    equals = (given.level[..., None] == given.level[..., None, :]).sum(3)
    levels = ((equals > 0) / equals.clamp(min=1)).sum(2).round()
    counted = ((equals > 0) & (chose[:, None] & (levels > _MOST_ASKED_LEVELS))[..., None]).flatten(
        1
    )
    share = (counted / (counted.sum(1, keepdim=True) + _HALF_TRUSTED)).to(table)
    return embedding_bag(given.item.flatten(1), table, mode="sum", per_sample_weights=share)

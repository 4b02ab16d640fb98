"""Divide data into training and test parts, keeping each person whole."""

import math
from dataclasses import replace

import numpy as np

from prefbench.contexts.seeds import generator
from prefbench.errors import UnsupportedError
from prefbench.observations import (
    ORDERED_KINDS,
    Observations,
    chunks,
    offsets_of,
    order_within,
    sort_best_first,
)

CROSS_VALIDATE_BELOW = 1000
FEWEST_USERS = 5
GROUP_SIZE = 5


def user_count(data: Observations) -> int:
    """The number of things that a split keeps whole: people, else prompts, else observations."""
    if (counts := data.stranger_counts) is not None:
        return int(counts.sum())
    return int(np.count_nonzero(np.bincount(data.unit)))


def fold_count(data: Observations, holdout: float) -> int:
    """1, or the number of folds where a single test share would be too few users to score on."""
    users = user_count(data)
    if users < FEWEST_USERS:
        raise UnsupportedError(
            f"Scoring holds users out, and {users} are too few for that: it takes {FEWEST_USERS}. "
            "`prefbench train DATA --holdout 0` fits on everyone."
        )
    return math.ceil(1 / holdout - 1e-9) if users < CROSS_VALIDATE_BELOW else 1


def split_users(
    data: Observations, seed: int, holdout: float, fold: int = 0
) -> tuple[Observations, Observations]:
    """Training and test data. The folds of one seed hold out each user exactly once."""
    rng = generator(seed, "users")
    if (counts := data.stranger_counts) is not None:
        left = counts.astype(np.int64)
        for done in range(fold + 1):
            held = rng.binomial(left, min(1, holdout / (1 - done * holdout)))
            left = left - held
        return _recounted(data, counts - held), _recounted(data, held)
    present = np.flatnonzero(np.bincount(data.unit))
    first, last = (math.ceil(len(present) * holdout * f - 1e-9) for f in (fold, fold + 1))
    test = np.isin(data.unit, rng.permutation(present)[first:last], kind="table")
    return data.select(~test), data.select(test)


def _recounted(data: Observations, counts: np.ndarray) -> Observations:
    return replace(data, weight=counts).select(counts > 0)


def held_out_items(count: int, seed: int, holdout: float) -> np.ndarray:
    """A mask of the items that nobody is to have rated."""
    return generator(seed, "items").permutation(count) < max(2, round(count * holdout))


def sample_users(data: Observations, seed: int, most_rows: int, most_users: int) -> Observations:
    """The data itself if it is within both limits, or else a random share of its users that is."""
    share = min(most_rows / len(data.item), most_users / len(data))
    if share >= 1:
        return data
    unit = data.unit
    chance = generator(seed, "sample").random(unit.max() + 1, np.float32)[unit]
    return data.select(chance <= max(share, chance.min()))


def _shuffled(data: Observations, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Items and levels, in random order within each observation."""
    item, level = np.empty_like(data.item), np.empty_like(data.level)
    for bounds, rows in chunks(data.offsets):
        order = order_within(bounds, rng.integers(1 << 20, size=bounds[-1], dtype=np.uint32))
        item[rows], level[rows] = data.item[rows].take(order), data.level[rows].take(order)
    return item, level


def break_ties(data: Observations, seed: int) -> Observations:
    """The same observations, with tied rows in random order."""
    item, level = _shuffled(data, generator(seed, "ties"))
    sort_best_first(data.offsets, item, level)
    return replace(data, item=item, level=level)


def cut_into_groups(data: Observations, seed: int) -> Observations:
    """Cut each observation at random into anonymous groups of five, and one of what is left."""
    if data.kind not in ORDERED_KINDS:
        raise UnsupportedError(
            f"Only ratings and rankings can be cut into groups, not {data.kind}."
        )
    item, level = _shuffled(data, generator(seed, "groups"))
    groups = -(-data.sizes // GROUP_SIZE)
    sizes = np.full(groups.sum(), GROUP_SIZE, np.int8)
    ragged = data.sizes % GROUP_SIZE > 0
    sizes[np.cumsum(groups)[ragged] - 1] = data.sizes[ragged] % GROUP_SIZE
    offsets = offsets_of(sizes)
    sort_best_first(offsets, item, level)
    return Observations(data.kind, data.items, offsets, item, level, notes=data.notes)

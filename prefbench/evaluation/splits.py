"""Divide data into training and test parts, keeping each person whole."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prefbench.data.observations import Observations
from prefbench.errors import UnsupportedError
from prefbench.seeds import generator

HOLDOUT = 0.1
FOLDS = 5
# With fewer users than this, one held-out share is too few to score on.
CROSS_VALIDATE_BELOW = 1000
FEWEST_USERS = 5


@dataclass(frozen=True)
class Folds:
    """What one seed is scored on: some of the `count` folds into which users were shuffled."""

    # The seed of that shuffle, and of its folds' queries and fits.
    seed: int
    holdout: float = HOLDOUT
    numbers: tuple[int, ...] = (0,)
    count: int = 1


def deal_folds(seeds: Sequence[int], holdout: float | None, users: int | None) -> list[Folds]:
    """Each seed's folds. With no count of `users`, each seed makes a split of its own.

    Seeds share one cross-validation where users are few, and also where that is free: five folds
    cost what five seeds do, and test everyone. A `holdout` sets the size of a fold.
    """
    is_small = users is not None and users < CROSS_VALIDATE_BELOW
    is_free = users is not None and holdout is None and len(seeds) >= FOLDS
    if not (is_small or is_free):
        return [Folds(seed, HOLDOUT if holdout is None else holdout) for seed in seeds]
    holdout = 1 / FOLDS if holdout is None else holdout
    count = math.floor(1 / holdout + 1e-9)
    return [
        Folds(
            seeds[place - place % count],
            holdout,
            tuple(range(place % count, count, len(seeds))),
            count,
        )
        for place in range(len(seeds))
    ]


def user_count(data: Observations) -> int:
    """The number of things that a split keeps whole: people, else prompts, else observations."""
    if (counts := data.stranger_counts) is not None:
        return int(counts.sum())
    return int(np.count_nonzero(np.bincount(data.unit)))


def require_users(data: Observations) -> None:
    if (users := user_count(data)) < FEWEST_USERS:
        raise UnsupportedError(
            f"Scoring holds users out, and {users} are too few for that: it takes {FEWEST_USERS}. "
            "`prefbench train DATA --holdout 0` fits on everyone."
        )


def split_users(
    data: Observations, seed: int, holdout: float, fold: int = 0
) -> tuple[Observations, Observations]:
    """Training and test data. No user is held out in two folds of one seed."""
    if (counts := data.stranger_counts) is not None:
        left, rng = counts.astype(np.int64), generator(seed, "users")
        for done in range(fold + 1):
            held = rng.binomial(left, min(1, round(holdout / (1 - done * holdout), 12)))
            left = left - held
        return _recounted(data, counts - held), _recounted(data, held)
    test = held_out_answers(data, seed, holdout, fold)
    return data.select(~test), data.select(test)


def held_out_answers(data: Observations, seed: int, holdout: float, fold: int = 0) -> np.ndarray:
    """A mask of the test users' observations, where no count stands for several people."""
    return _in_fold(data.unit, generator(seed, "users"), holdout, fold)


def _in_fold(codes: np.ndarray, rng: np.random.Generator, holdout: float, fold: int) -> np.ndarray:
    present = np.flatnonzero(np.bincount(codes))
    first, last = (math.ceil(len(present) * holdout * f - 1e-9) for f in (fold, fold + 1))
    return np.isin(codes, rng.permutation(present)[first:last], kind="table")


def _recounted(data: Observations, counts: np.ndarray) -> Observations:
    return replace(data, weight=counts).select(counts > 0)


def held_out_items(count: int, seed: int, holdout: float, fold: int = 0) -> np.ndarray:
    """A mask of the items that nobody is to have rated. A query takes two of them."""
    size = max(2, round(count * holdout))
    return (generator(seed, "items").permutation(count) - fold * size) % count < size


def held_out_prompts(prompts: np.ndarray, seed: int, holdout: float, fold: int = 0) -> np.ndarray:
    """A mask, by code, of the prompts on which no answer is to be learned from."""
    held = np.zeros(prompts.max() + 1, bool)
    held[prompts] = _in_fold(prompts, generator(seed, "prompts"), holdout, fold)
    return held

"""What is seen of a ranking: the items at two positions, or every pair.

After Ahmadi Fahandar, Hüllermeier and Couso (2017).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Self

import numpy as np

from prefbench.aggregation.generators import Generator, order_probabilities
from prefbench.errors import InputError

# Up to this many items, counts are drawn from exact probabilities, at a cost independent of N.
MOST_ENUMERATED = 7
_SAMPLED_CELLS = 1 << 20
_EXAMPLE = "Write two positions (1-2), a mixture (1-2=0.9,4-5=0.1) or 'full'."


@dataclass(frozen=True)
class Coarsening:
    """The chance λ of revealing positions u < v, counted from 1. With none, every pair is shown."""

    chances: tuple[tuple[int, int, float], ...] = ()

    def __post_init__(self) -> None:
        for u, v, chance in self.chances:
            if not 1 <= u < v:
                raise InputError(f"λ names positions {u}-{v}. They count from 1, the better first.")
            if not 0 <= chance <= 1:
                raise InputError(f"λ for positions {u}-{v} is {chance}. It must lie in 0 to 1.")
        if len({(u, v) for u, v, _ in self.chances}) < len(self.chances):
            raise InputError(f"λ {self} names two positions twice. Give each pair once.")
        total = sum(chance for *_, chance in self.chances)
        if self.chances and abs(total - 1) > 1e-6:
            raise InputError(f"λ {self} sums to {total:.7g}. Its chances must sum to 1.")

    @classmethod
    def parse(cls, text: str) -> Self:
        if text.strip() == "full":
            return cls()
        chances = []
        try:
            for term in text.split(","):
                positions, given, chance = term.partition("=")
                u, v = map(int, positions.split("-"))
                chances.append((u, v, float(chance) if given else 1.0))
        except ValueError as error:
            raise InputError(f"Cannot read the λ {text!r}. {_EXAMPLE}") from error
        return cls(tuple(sorted(chances)))

    def __str__(self) -> str:
        terms = (f"{u}-{v}" + (f"={p!r}" if p != 1 else "") for u, v, p in self.chances)
        return ",".join(terms) or "full"

    def matrix(self, size: int) -> np.ndarray:
        """λ by positions counted from 0. In expectation, full breaking is a uniform λ."""
        chances = np.zeros((size, size)) if self.chances else np.triu(np.ones((size, size)), 1)
        for u, v, chance in self.chances:
            if v > size:
                raise InputError(f"λ names position {v}, but K is {size}. Change λ or K.")
            chances[u - 1, v - 1] = chance
        return chances / chances.sum()


FULL_BREAKING = Coarsening()


def position_pairs(size: int) -> list[Coarsening]:
    """Every degenerate λ."""
    return [Coarsening(((u, v, 1.0),)) for u, v in combinations(range(1, size + 1), 2)]


def observation_probabilities(generator: Generator, coarsening: Coarsening) -> np.ndarray:
    """The exact chance q[..., i, j] that one observation is "i beats j".

    In both generators the next item depends only on the set placed so far, so the sum over K!
    rankings is a walk over 2^K sets. `held[S, u, i]` is the chance that S fills the top
    positions with i at position u, for the u that λ uses.
    """
    size = generator.size
    chances = coarsening.matrix(size)
    uppers = np.flatnonzero(chances.any(axis=1))
    members = np.bitwise_count(np.arange(1 << size))
    runs = generator.next_item(np.ones((1, size), bool)).shape[:-2]
    count = math.prod(runs)

    layer, reached = np.zeros(1, np.intp), np.ones((1, count))
    held = np.zeros((1, len(uppers), size, count))
    q = np.zeros((count, size, size))
    for position in range(np.flatnonzero(chances.any(axis=0))[-1] + 1):
        remaining = (layer[:, None] >> np.arange(size)) & 1 == 0
        following = np.moveaxis(generator.next_item(remaining).reshape(count, -1, size), 0, -1)
        if chances[:, position].any():
            q += np.einsum("suir,u,sjr->rij", held, chances[uppers, position], following)
        next_layer = np.flatnonzero(members == position + 1)
        next_reached = np.zeros((len(next_layer), count))
        next_held = np.zeros((len(next_layer), *held.shape[1:]))
        for item in range(size):
            source = np.flatnonzero(remaining[:, item])
            target = np.searchsorted(next_layer, layer[source] | (1 << item))
            chance = following[source, item]
            next_reached[target] += reached[source] * chance
            next_held[target] += held[source] * chance[:, None, None]
            for slot in np.flatnonzero(uppers == position):
                next_held[target, slot, item] += reached[source] * chance
        layer, reached, held = next_layer, next_reached, next_held
    return q.reshape(*runs, size, size)


def draw_counts(
    generator: Generator,
    coarsening: Coarsening,
    sample_sizes: Sequence[int],
    runs: int,
    random: np.random.Generator,
) -> np.ndarray:
    """Counts of shape (sample sizes, runs, K, K). Each run's samples grow by accumulation."""
    size = generator.size
    added = np.diff(sample_sizes, prepend=0)
    shape = (len(added), runs)
    if size <= MOST_ENUMERATED and coarsening.chances:
        q = observation_probabilities(generator, coarsening)
        # The last cell takes whatever rounding leaves over, so it must not be on the diagonal.
        cells = q.reshape(*q.shape[:-2], -1)[..., :-1]
        counts = np.zeros((*shape, size * size))
        counts[..., :-1] = random.multinomial(added[:, None], cells, shape)
    elif size <= MOST_ENUMERATED and math.factorial(size) < added.mean():
        orders = np.array(list(permutations(range(size))))
        place = orders.argsort()
        pairs = (place[:, :, None] < place[:, None]).reshape(len(orders), -1).astype(float)
        counts = np.empty((*shape, size * size))
        at_once = _SAMPLED_CELLS // (len(orders) * size)
        for first in range(0, runs, at_once):
            some = slice(first, first + at_once)
            chances = order_probabilities(generator.for_runs(some), orders)
            counts[:, some] = (
                random.multinomial(added[:, None], chances, counts[:, some].shape[:2]) @ pairs
            )
    else:
        counts = np.stack([_sample(generator, coarsening, int(n), runs, random) for n in added])
    return counts.reshape(*shape, size, size).cumsum(axis=0)


def _sample(
    generator: Generator, coarsening: Coarsening, count: int, runs: int, random: np.random.Generator
) -> np.ndarray:
    """The counts, (runs, K, K), that `count` sampled rankings give in each run."""
    size = generator.size
    counts = np.zeros((runs, size, size))
    chances = coarsening.matrix(size).ravel()
    at_once = max(1, _SAMPLED_CELLS // (runs * size))
    for done in range(0, count, at_once):
        keys = generator.sample(random, runs, min(at_once, count - done))
        if coarsening.chances:
            positions = np.divmod(random.choice(size * size, keys.shape[1:], p=chances), size)
            winner, loser = np.take_along_axis(keys.argsort(axis=0), np.stack(positions), axis=0)
            np.add.at(counts, (np.arange(runs)[:, None], winner, loser), 1.0)
        else:
            for item in range(size):
                counts[:, item] += (keys[item] < keys).sum(axis=-1).T
    return counts

"""The set of items whose best member is, on average, best."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

_MOST_EXHAUSTIVE_CELLS = 10**9
_MOST_PREFIXES = 20_000
_BLOCK_CELLS = 1 << 17
# A swap must gain more than rounding.
_LEAST_GAIN = 1e-6


@dataclass(frozen=True)
class Crowd:
    """Utilities (items, people), each person's weight, and how a person's best of two is formed."""

    utility: np.ndarray
    weight: np.ndarray
    best_of: np.ufunc

    def best(self, menu: list[int]) -> np.ndarray:
        return self.best_of.reduce(self.utility[menu], initial=-np.inf)

    def welfare(self, menu: list[int]) -> float:
        return float(self.best(menu) @ self.weight)

    def with_each(self, menu: list[int], start: int = 0) -> np.ndarray:
        """The menu's welfare with each item from `start` on added; −∞ for those that it has."""
        best, step = self.best(menu), max(1, _BLOCK_CELLS // len(self.weight))
        blocks = (self.utility[at : at + step] for at in range(start, len(self.utility), step))
        welfare = np.concatenate([self.best_of(block, best) @ self.weight for block in blocks])
        welfare[[item - start for item in menu if item >= start]] = -np.inf
        return welfare


def is_cheap(crowd: Crowd, size: int) -> bool:
    """Whether every menu of this size can be tried."""
    n, people = crowd.utility.shape
    prefixes = math.comb(n - 1, size - 1)
    cells = (math.comb(n, size) + prefixes * size) * people
    # Under Gumbel noise each person costs a logarithm.
    cost = 1 if crowd.best_of is np.maximum else 50
    return prefixes <= _MOST_PREFIXES and cells * cost <= _MOST_EXHAUSTIVE_CELLS


def exhaustive(crowd: Crowd, size: int) -> list[int]:
    def completed(prefix: tuple[int, ...]) -> tuple[float, list[int]]:
        start = prefix[-1] + 1 if prefix else 0
        welfare = crowd.with_each(list(prefix), start)
        return welfare.max(), [*prefix, start + int(welfare.argmax())]

    prefixes = combinations(range(len(crowd.utility) - 1), size - 1)
    return max(map(completed, prefixes), key=lambda found: found[0])[1]


def greedy(crowd: Crowd, size: int) -> list[int]:
    menu: list[int] = []
    for _ in range(size):
        menu.append(int(crowd.with_each(menu).argmax()))
    return menu


def swapped(crowd: Crowd, menu: list[int]) -> list[int]:
    """Exchange one item at a time, until no exchange helps."""
    unchanged = 0
    while unchanged < len(menu):
        leaving, *rest = menu
        welfare = crowd.with_each(rest)
        gains = welfare.max() > welfare[leaving] + _LEAST_GAIN
        menu = [*rest, int(welfare.argmax()) if gains else leaving]
        unchanged = 1 if gains else unchanged + 1
    return menu


def runners_up(crowd: Crowd, menu: list[int], each: int) -> np.ndarray:
    """The menu, and the `each` best replacements for each of its items."""
    rests = ([other for other in menu if other != item] for item in menu)
    best = [np.argsort(-crowd.with_each(rest), kind="stable")[: each + 1] for rest in rests]
    return np.unique(np.concatenate([menu, *best]))

"""Distributions over rankings. Items and positions count from 0, and position 0 is best."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from prefbench.errors import InputError


class PlackettLuce:
    """Positions are filled from the top, in proportion to θ among the items that remain.

    `theta` has shape (K,), or (runs, K) for a distribution of its own in each run.
    """

    def __init__(self, theta: ArrayLike) -> None:
        theta = np.asarray(theta, float)
        if theta.ndim not in (1, 2) or theta.shape[-1] < 2:
            raise InputError("θ needs one number for each of at least two items.")
        if not ((theta >= 1e-100) & (theta <= 1e100)).all():
            raise InputError("Every θ must be a positive number, from 1e-100 to 1e100.")
        self.theta = theta
        self.size = theta.shape[-1]

    def for_runs(self, runs: slice) -> "PlackettLuce":
        return self if self.theta.ndim == 1 else PlackettLuce(self.theta[runs])

    def true_order(self) -> np.ndarray:
        if (np.diff(np.sort(self.theta)) == 0).any():
            raise InputError("Equal θ leave no true order to score against. Make them all differ.")
        return np.argsort(-self.theta)

    def next_item(self, remaining: np.ndarray) -> np.ndarray:
        """For each row of the mask `remaining`, each item's chance of being placed next."""
        return _shares(self.theta[..., None, :] * remaining)

    def sample(self, random: np.random.Generator, runs: int, count: int) -> np.ndarray:
        """Keys of shape (K, runs, count), by which `count` rankings a run sort, lowest first."""
        # The order of log θ + Gumbel noise, without the logarithms.
        waits = random.standard_exponential((self.size, runs, count))
        return waits / np.atleast_2d(self.theta).T[..., None]


@dataclass(frozen=True)
class Mallows:
    """P(ranking) ∝ exp(−φ·d), where d counts the pairs inverted from the order 0, 1, 2, ..."""

    size: int
    phi: float

    def __post_init__(self) -> None:
        if self.size < 2:
            raise InputError(f"K is {self.size}, but a ranking needs at least two items.")
        if not 0 <= self.phi < np.inf:
            raise InputError(f"φ is {self.phi}. It must be finite and not negative.")

    def for_runs(self, runs: slice) -> "Mallows":
        return self

    def true_order(self) -> np.ndarray:
        if self.phi == 0:
            raise InputError("φ = 0 makes all rankings equally likely, so none is true. Raise φ.")
        return np.arange(self.size)

    def next_item(self, remaining: np.ndarray) -> np.ndarray:
        passed_over = remaining.cumsum(axis=-1) - remaining
        return _shares(np.exp(-self.phi) ** passed_over * remaining)

    def sample(self, random: np.random.Generator, runs: int, count: int) -> np.ndarray:
        """Positions of shape (K, runs, count): each item in turn jumps ahead of earlier ones."""
        position = np.zeros((self.size, runs, count), np.int16)
        for item in range(1, self.size):
            chances = _shares(np.exp(-self.phi) ** np.arange(item + 1))
            position[item] = item - random.choice(item + 1, (runs, count), p=chances)
            position[:item] += position[:item] >= position[item]
        return position


Generator = PlackettLuce | Mallows


def order_probabilities(generator: Generator, orders: np.ndarray) -> np.ndarray:
    """The probability of each row of `orders`, which lists all items, best first."""
    remaining, rows = np.ones(orders.shape, bool), np.arange(len(orders))
    probability = np.ones(len(orders))
    for placed in orders.T:
        probability = probability * generator.next_item(remaining)[..., rows, placed]
        remaining[rows, placed] = False
    return probability


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True)

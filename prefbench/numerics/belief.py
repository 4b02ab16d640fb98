"""What a model believes of one person's tastes, as a normal distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

# Up to this many items, draws follow the covariance's principal axes.
_MOST_ROTATED = 256


@dataclass(frozen=True, eq=False)
class Belief:
    """Tastes are the items' utilities, then the coefficients of any attributes.

    Their covariance is factor·factorᵀ + diag(diagonal) − learned·learnedᵀ, and is never formed.
    """

    mean: np.ndarray
    factor: np.ndarray
    diagonal: np.ndarray
    learned: np.ndarray
    # The variance that each taste gains afresh on every occasion.
    noise: np.ndarray

    @classmethod
    def of(cls, mean: np.ndarray, factor: np.ndarray, noise: np.ndarray) -> "Belief":
        return cls(mean, factor, np.zeros(len(mean)), np.zeros((len(mean), 0)), noise)

    @classmethod
    def of_mean(cls, mean: np.ndarray) -> "Belief":
        unknown = np.full(len(mean), np.nan)
        return cls.of(mean, unknown[:, None], unknown)

    @property
    def variance(self) -> np.ndarray:
        spare = np.square(self.factor).sum(1) + self.diagonal - np.square(self.learned).sum(1)
        return spare.clip(min=0)


def of_mixture(parts: Sequence[Belief], weights: np.ndarray) -> Belief:
    """A mixture's moments, taking the likeliest part's own covariance for that of every part."""
    means, likeliest = np.array([part.mean for part in parts]), parts[int(weights.argmax())]
    mean = weights @ means
    between = (means - mean).T * np.sqrt(weights)
    return replace(likeliest, mean=mean, factor=np.hstack([likeliest.factor, between]))


def centred(belief: Belief, items: int) -> Belief:
    """Of the items alone. Utilities have no origin, so they are measured from the average one."""
    shared = (x[:items] for x in (belief.mean, belief.factor, belief.learned))
    mean, factor, learned = (x - x.mean(0) for x in shared)
    return Belief(mean, factor, belief.diagonal[:items], learned, belief.noise[:items])


def centred_covariance(factor: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """J(factor·factorᵀ + diag(diagonal))J, where J centres and `factor` is centred already."""
    own = np.diag(diagonal) - (diagonal[:, None] + diagonal - diagonal.mean()) / len(diagonal)
    return factor @ factor.T + own


def normal_draws(belief: Belief, items: np.ndarray, count: int, seed: int) -> np.ndarray:
    """(items, draws): Sobol points, each with its mirror image; or one, if nothing varies."""
    mean = belief.mean[items, None].astype(np.float32)
    factor, diagonal, learned = belief.factor[items], belief.diagonal[items], belief.learned[items]
    if not (factor.any() or diagonal.any()):
        return mean
    if len(items) <= _MOST_ROTATED or learned.any():
        # The strongest directions get the first, most even, coordinates.
        covariance = factor @ factor.T + np.diag(diagonal) - learned @ learned.T
        values, vectors = np.linalg.eigh(covariance)
        root = (vectors * np.sqrt(values.clip(min=0)))[:, ::-1]
        moved = root.astype(np.float32) @ _normal_points(len(items), count // 2, seed)
    else:
        points = _normal_points(sum(factor.shape), count // 2, seed)
        shared, own = np.split(points, [factor.shape[1]])
        moved = factor.astype(np.float32) @ shared + np.float32(np.sqrt(diagonal[:, None])) * own
    return np.hstack([moved, -moved]) + mean


def _normal_points(dimensions: int, count: int, seed: int) -> np.ndarray:
    points = torch.quasirandom.SobolEngine(dimensions, scramble=True, seed=seed).draw(count)
    return torch.special.ndtri(points.clamp_(1e-7, 1 - 1e-7)).numpy().T

"""Which triples to ask, and what the six orders of one triple say about a probit.

After Cherapanamjeri, Daskalakis, Farina and Mohammadpour, Section 4.1 and Lemma C.1. Three items
lie at the corners of a triangle whose sides are the standard deviations of their differences.
"""

from itertools import permutations

import numpy as np
import torch
from scipy.special import ndtri

from prefbench.numerics.normal import log_cdf2

# The orders of a triple, best first, as places in it: the columns of every table of frequencies.
ORDERS = np.array(list(permutations(range(3))))
# Side c of the triangle joins these two places, and lies opposite place c.
SIDES = np.array([[1, 2], [0, 2], [0, 1]])
# Whether, in each order, each side's first item beats its second.
FIRST_WINS = np.less(*np.argsort(ORDERS)[:, SIDES].transpose(2, 0, 1)).astype(float)

_NARROWEST = 1e-7
_MOST_STEPS = 60


def design_triples(n: int) -> np.ndarray:
    """At most n(n − 2) rising triples: each item, with each edge of a binary tree on the others."""
    item, child = np.arange(n)[:, None], np.arange(1, n - 1)
    # Each tree starts just after its own item, so that all items are asked about equally often.
    edge = [(item + 1 + node) % n for node in (child, (child - 1) // 2)]
    triples = np.stack(np.broadcast_arrays(item, *edge), axis=-1).reshape(-1, 3)
    return np.unique(np.sort(triples), axis=0)


def difference_variances(covariance: np.ndarray) -> np.ndarray:
    """Var(X_i − X_j) for all i and j."""
    variance = covariance.diagonal()
    return (variance[:, None] + variance - 2 * covariance).clip(min=0)


def order_probabilities(
    mean: np.ndarray, covariance: np.ndarray, triples: np.ndarray
) -> np.ndarray:
    """A probit's chance of each of the ORDERS of each triple."""
    i, j, k = np.moveaxis(np.asarray(triples)[:, ORDERS], -1, 0)
    variance = difference_variances(covariance)
    upper, lower = np.sqrt(variance[i, j]), np.sqrt(variance[j, k])
    rho = (variance[i, k] - variance[i, j] - variance[j, k]) / (2 * upper * lower)
    return _cdf2((mean[i] - mean[j]) / upper, (mean[j] - mean[k]) / lower, rho)


def triangle_sides(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each side's log variance, up to a constant per triple, and roughly its sampling variance.

    `counts` is (triples, 6), all positive.
    """
    total = counts.sum(1, keepdims=True)
    shares, place = counts / total, np.argsort(ORDERS)
    # At each corner: it is best, it is worst, or it lies between the others one way or the other.
    best, worst = shares @ (place == 0), shares @ (place == 2)
    between, reverse = (shares @ ((place == 1) & (way == FIRST_WINS)) for way in (1, 0))
    above, below = ndtri(worst + between), ndtri(best + between)
    angle = _solve_angles(above.ravel(), below.ravel(), between.ravel()).reshape(above.shape)
    information = total * (1 / best + 1 / worst + 1 / between + 1 / reverse)
    noise = 1 / (information * _slope(above, below, angle) ** 2)
    # Sampled angles miss a sum of π. The law of sines then gives the sides.
    sine = np.sin(angle * (np.pi / angle.sum(1, keepdims=True)))
    return 2 * np.log(sine), 4 * noise / sine**2


def _cdf2(a: np.ndarray, b: np.ndarray, rho: np.ndarray) -> np.ndarray:
    parts = (torch.as_tensor(x.ravel()) for x in (a, b, rho.clip(-1 + 1e-15, 1 - 1e-15)))
    return log_cdf2(*parts).exp().numpy().reshape(a.shape)


def _slope(a: np.ndarray, b: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """The derivative of Φ₂(a, b; −cos(angle)) in the angle."""
    exponent = (a * a + b * b + 2 * a * b * np.cos(angle)) / (2 * np.sin(angle) ** 2)
    return np.exp(-exponent.clip(max=100)) / (2 * np.pi)


def _solve_angles(a: np.ndarray, b: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Solve Φ₂(a, b; −cos(angle)) = share by Newton's method, halving a bracket where it strays."""
    angle = np.full(len(a), np.pi / 3)
    low, high = np.full(len(a), _NARROWEST), np.full(len(a), np.pi - _NARROWEST)
    at = np.arange(len(a))
    for _ in range(_MOST_STEPS):
        now = angle[at]
        excess = _cdf2(a[at], b[at], -np.cos(now)) - share[at]
        low[at], high[at] = np.where(excess < 0, (now, high[at]), (low[at], now))
        newton = now - excess / _slope(a[at], b[at], now)
        inside = (low[at] <= newton) & (newton <= high[at])
        angle[at] = np.where(inside, newton, (low[at] + high[at]) / 2)
        # A Newton step this small leaves an error of about its square.
        at = at[np.abs(angle[at] - now) > np.where(inside, 1e-6, 1e-12) * np.sin(now)]
        if not len(at):
            break
    return angle

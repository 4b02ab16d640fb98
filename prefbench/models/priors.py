"""How much to shrink, worked out from the amount and the design of the training data.

The backend minimises a mean over tuples, so a prior enters divided by the number of independent
tuples that the data is worth. docs/methods/tuple-probits.md writes the objective out.
"""

import math
from dataclasses import dataclass

import numpy as np

from prefbench.data.observations import ORDERED_KINDS, Observations, chunks
from prefbench.data.shuffles import sample_users
from prefbench.numerics.multinomial import fit_pairs, pair_likelihood
from prefbench.numerics.newton import GroupPrior, maximise
from prefbench.optim.draws import Sampler
from prefbench.optim.tuples import count_tuples, tuple_total

# Logit scores per unit of probit mean that give nearly the same pair probabilities.
LOGIT_SCALE = 1.65 / math.sqrt(2)
# An order keeps a share of the information on each mean, and this power of that share on each
# entry of Σ. For a triple they are ½ and 3 / 2π², and both tend to 1 in a long order.
_COVARIANCE_POWER = math.log(3 / (2 * math.pi**2), 0.5)
# However many items are shown, picking one or two says about as much as ordering a few.
_AS_GOOD_AS_AN_ORDER_OF = {"choices": 3, "best-worst": 4}
# Laplace's evidence reads low where items are seldom compared: 0.4 for a true 1, at two each.
_LEAST_DEVIATION = 0.25
# Enough for a start within about 0.15 of each mean, in a bounded time.
_PAIRS_PER_ITEM, _PAIRS_RANGE = 64, (1 << 14, 1 << 19)


@dataclass(frozen=True)
class DrawShape:
    """What one training draw holds: up to `size` items of one observation."""

    size: int
    # Shorter observations are never drawn.
    least: int
    # Whether an observation is drawn in proportion to its size, or all count alike.
    by_size: bool = True

    def rate(self, sizes: np.ndarray) -> np.ndarray:
        return sizes if self.by_size else np.ones_like(sizes)


def _sizes(data: Observations, shape: DrawShape) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each size of observation, how many that can be drawn have it, and a draw's size."""
    counts = np.bincount(data.sizes, data.influence)
    counts[: shape.least] = 0
    sizes = np.maximum(np.arange(len(counts)), 2.0)
    return sizes, counts, np.minimum(sizes, shape.size)


def _efficiency(data: Observations, sizes: np.ndarray) -> np.ndarray:
    """The share of a utility's Fisher information on its mean that an order of this size keeps."""
    ordered = np.minimum(sizes, _AS_GOOD_AS_AN_ORDER_OF.get(data.kind, np.inf))
    return (ordered - 1) / (ordered + 1) * ordered / sizes


def mean_information(data: Observations, shape: DrawShape) -> float:
    """One draw's Fisher information on the means of its items, summed over them."""
    sizes, counts, drawn = _sizes(data, shape)
    return float(np.average(drawn * _efficiency(data, drawn), weights=counts * shape.rate(sizes)))


def effective_draws(data: Observations, shape: DrawShape) -> float:
    """How many independent draws would say as much about the means as the data does."""
    sizes, counts, _ = _sizes(data, shape)
    return float(counts @ (sizes * _efficiency(data, sizes))) / mean_information(data, shape)


def item_shares(data: Observations) -> np.ndarray:
    """Each item's share of the rows, as a fit weighs them."""
    if data.influence is None:
        return data.item_counts / len(data.item)
    totals = _by_item(data, data.influence)
    return totals / totals.sum()


def _by_item(data: Observations, values: np.ndarray) -> np.ndarray:
    """For each item, the sum of these values over the observations that hold it."""
    totals, done = np.zeros(len(data.items)), 0
    for bounds, rows in chunks(data.offsets):
        weights = np.repeat(values[done : done + len(bounds) - 1], np.diff(bounds))
        totals += np.bincount(data.item[rows], weights, len(totals))
        done += len(bounds) - 1
    return totals


def rough_means(data: Observations) -> tuple[np.ndarray, float]:
    """A first guess at the items' means, and the standard deviation τ that the evidence gives them.

    The unit is one person's deviation from a mean. Only pairs enter, so every family may use this.
    """
    n = len(data.items)
    if data.item_counts.max() < 2 and data.weight is None:
        # Items that were each seen once say nothing of how much items differ.
        return np.zeros(n), 1.0
    scores, deviation = fit_pairs(*_pair_counts(data), n)
    return scores / LOGIT_SCALE, max(deviation / LOGIT_SCALE, _LEAST_DEVIATION)


def deviation_on_features(data: Observations, basis: np.ndarray, share: np.ndarray) -> float:
    """τ for means that are basis · weights, where weight j has `share[j]` of the variance."""
    prior, start = GroupPrior(np.zeros(len(share), int), share), np.zeros(len(share))
    peak = maximise(pair_likelihood(*_pair_counts(data), len(data.items)), start, prior, basis)
    return float(prior.deviations(peak.ridge)[0]) / LOGIT_SCALE


def _pair_counts(data: Observations) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Winners, losers, and how many independent comparisons each such pair is worth."""
    n = len(data.items)
    wanted = int(np.clip(_PAIRS_PER_ITEM * n, *_PAIRS_RANGE))
    sample = sample_users(data, 0, 4 * wanted, 4 * wanted)
    data = sample if sample.sizes.max() >= 2 else data
    worth = effective_draws(data, DrawShape(2, 2))
    if data.kind not in ORDERED_KINDS or tuple_total(data, 2) <= 4 * wanted:
        (winners, losers), shares = count_tuples(data, 2)
        return winners, losers, shares * worth
    drawn = Sampler(data, 2, seed=0).orders(wanted, 2).numpy()
    keys, counts = np.unique(drawn[0] * n + drawn[1], return_counts=True)
    # The sample's own noise adds to the data's.
    return keys // n, keys % n, counts * worth / (worth + wanted)


def covariance_information(data: Observations, shape: DrawShape) -> float:
    """One draw's Fisher information on the entries of Σ between its items, summed over them."""
    sizes, counts, drawn = _sizes(data, shape)
    information = drawn * (drawn - 1) * _efficiency(data, drawn) ** _COVARIANCE_POWER
    return float(np.average(information, weights=counts * shape.rate(sizes)))


def largest_squared_score(data: Observations, shape: DrawShape) -> float:
    """The slope of the log-likelihood toward a factor that is one person's alone.

    This adds to `factor_noise`, and outweighs it where people are few and items many.
    """
    sizes, counts, _ = _sizes(data, shape)
    noise = np.average(_efficiency(data, sizes) ** (-_COVARIANCE_POWER / 2), weights=counts * sizes)
    # The largest person's is about twice the typical one's.
    return float(2 * covariance_information(data, shape) * noise / (counts @ sizes))


def factor_noise(data: Observations, shape: DrawShape) -> np.ndarray:
    """For each item, the slope that sampling noise alone gives its row of the factor.

    This is the noise's largest eigenvalue (Wigner): twice the length of a row of the gradient in Σ
    when items are independent. A ridge at this threshold keeps only factors that stand out.
    """
    sizes, counts, drawn = _sizes(data, shape)
    in_draw, in_all = (_efficiency(data, m) ** _COVARIANCE_POWER for m in (drawn, sizes))
    rate = shape.rate(sizes)
    by_size = (rate / sizes * drawn * (drawn - 1) * in_draw) ** 2 / in_all / (sizes - 1)
    by_observation = (by_size * (counts > 0))[data.sizes]
    by_observation *= data.weights("fit")
    return 2 * np.sqrt(_by_item(data, by_observation)) / (counts @ rate)

"""Intervals for a probit's means, standard deviations and correlations.

A fitted model is shrunk, so no interval centred on it covers the truth. These come from a second
estimate with no prior: the composite likelihood of people's triples, with sandwich errors.
"""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import torch
from scipy.sparse import csr_array

from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.errors import UnsupportedError
from prefbench.evaluation.scores import LEVEL, student_quantile
from prefbench.numerics.moments_triples import ORDERS
from prefbench.numerics.normal import log_cdf2
from prefbench.seeds import generator

MOST_ITEMS = 40
# Coverage is measured from this many people, and up to this share of ties; likes alone have more.
FEWEST_PEOPLE, MOST_TIED = 40, 0.4
_TRIPLES, _GROUPS, _STEPS = 1_000_000, 2000, 60
_TOLERANCE = 1e-3
_UNSETTLED = "Without shrinkage, these answers leave the covariance unsettled."
# The sides of a triple, and how each compares in an answer: its pattern is one of 27.
_SIDES = np.array([[0, 1], [1, 2], [0, 2]])
_PATTERNS = np.array(list(product((-1, 0, 1), repeat=3)))
_ORDER_SIGNS = np.sign(np.diff(ORDERS.argsort(1)[:, _SIDES])[..., 0])
# (patterns, orders): whether an order agrees with a pattern, whose ties allow either side.
_ALLOWED = (_PATTERNS[:, None] * _ORDER_SIGNS >= 0).all(2).astype(float)
# (patterns, patterns): each answer as equal parts of the strict answers that it allows.
_SHUFFLED = (_ALLOWED / _ALLOWED.sum(1, keepdims=True).clip(min=1)) @ (
    _ORDER_SIGNS[:, None] == _PATTERNS
).all(2)


@dataclass(frozen=True)
class Intervals:
    """Rows of (low, high): for each item, and for each pair that was asked about."""

    mean: np.ndarray
    sd: np.ndarray
    correlation: np.ndarray


def require_boundable(items: int) -> None:
    if not 3 <= items <= MOST_ITEMS:
        raise UnsupportedError(f"They are computed for models of 3 to {MOST_ITEMS} items.")


def probit_intervals(
    data: Observations, mean: np.ndarray, covariance: np.ndarray, pairs: np.ndarray
) -> Intervals:
    """Intervals that hold the truth and the fitted, normalised `mean` and `covariance`.

    `pairs` may have been picked as extreme, so their intervals hold for all pairs at once.
    """
    n = len(mean)
    require_boundable(n)
    if data.kind not in ORDERED_KINDS or data.attributes:
        raise UnsupportedError("They are computed from ratings or rankings, with no attributes.")
    triples = _Triples(data)
    first, second = np.triu_indices(n, 1)
    variances = covariance[first, first] + covariance[second, second]
    fitted = np.concatenate([mean, np.log((variances - 2 * covariance[first, second]).clip(1e-9))])

    def targets(parameters: torch.Tensor) -> torch.Tensor:
        return _normalised(parameters, n, torch.as_tensor(pairs))

    tails = (1 - LEVEL) / 2 / np.array([1, len(first)])
    quantiles = [student_quantile(1 - tail, triples.fewest_people - 1) for tail in tails]
    quantile = np.repeat(quantiles, [2 * n, len(pairs)])
    centres, half_widths = [], []
    for tie_rule in [_SHUFFLED, np.eye(len(_PATTERNS))][: 1 + triples.has_ties]:
        parameters, errors = triples.solve(fitted, tie_rule)
        slopes = torch.autograd.functional.jacobian(targets, torch.tensor(parameters)).numpy()
        centres.append(targets(torch.tensor(parameters)).numpy())
        half_widths.append(quantile * np.linalg.norm(errors @ slopes.T, axis=0))
    # Shuffling ties understates gaps, and leaving them unordered overstates them. On generated star
    # ratings, the truth lay between the two, or beyond by about their typical distance at most.
    distances = np.split(centres[0] - centres[-1], [n, 2 * n])
    widened = half_widths + np.concatenate(
        [np.full(len(x), (x @ x / max(len(x), 1)) ** 0.5) for x in distances]
    )
    ends = [
        _moved(x, sign * by, 2 * n)
        for x, by in zip(centres, widened, strict=True)
        for sign in (-1, 1)
    ]
    ends.append(targets(torch.tensor(fitted)).numpy())
    if not np.isfinite(ends).all():
        raise UnsupportedError(_UNSETTLED)
    means, logs, correlations = np.split(
        np.column_stack([np.min(ends, 0), np.max(ends, 0)]), [n, 2 * n]
    )
    return Intervals(means, np.exp(logs), correlations)


def _moved(values: np.ndarray, by: np.ndarray, first_correlation: int) -> np.ndarray:
    """Correlations move on Fisher's scale, where their errors are nearer to normal."""
    moved, correlation = values + by, values[first_correlation:].clip(-0.999, 0.999)
    fisher = np.arctanh(correlation) + by[first_correlation:] / (1 - correlation**2)
    return np.concatenate([moved[:first_correlation], np.tanh(fisher)])


def _normalised(parameters: torch.Tensor, n: int, pairs: torch.Tensor) -> torch.Tensor:
    """Means, log standard deviations, and the pairs' correlations."""
    upper = parameters.new_zeros(n, n).index_put(
        tuple(torch.triu_indices(n, n, 1)), parameters[n:].exp()
    )
    centring = torch.eye(n, dtype=parameters.dtype) - 1 / n
    covariance = -0.5 * centring @ (upper + upper.T) @ centring
    sd, scale = covariance.diagonal().sqrt(), covariance.diagonal().mean().sqrt()
    correlation = covariance[pairs[:, 0], pairs[:, 1]] / sd[pairs].prod(1)
    return torch.cat([centring @ parameters[:n] / scale, (sd / scale).log(), correlation])


class _Triples:
    """How each group of people answered each triple.

    The parameters are the n means, then the log of the variance of each pair's difference.
    """

    def __init__(self, data: Observations) -> None:
        n, rng = len(data.items), generator(0, "intervals")
        owner, rows = _draw_triples(data, rng)
        rows = np.take_along_axis(rows, data.item[rows].argsort(1), 1)
        item, level = data.item[rows].astype(np.int64), data.level[rows].astype(float)
        pattern = (1 - np.sign(np.diff(level[:, _SIDES])[..., 0])).astype(int) @ [9, 3, 1]
        keys, triple = np.unique(item @ [n * n, n, 1], return_inverse=True)
        items = np.column_stack(np.unravel_index(keys, (n, n, n)))
        place = np.zeros((n, n), int)
        place[np.triu_indices(n, 1)] = np.arange(n * (n - 1) // 2)
        sides = place[items[:, _SIDES[:, 0]], items[:, _SIDES[:, 1]]]
        self.columns, self.size = np.column_stack([items, n + sides]), n * (n + 1) // 2

        group = rng.permutation(int(data.unit.max()) + 1)[data.unit[owner]] % _GROUPS
        met = np.zeros((_GROUPS, self.size - n), bool)
        met[group[:, None], sides[triple]] = True
        self.fewest_people = int(met.sum(0).min())
        if self.fewest_people < FEWEST_PEOPLE:
            raise UnsupportedError(
                f"They need {FEWEST_PEOPLE} people for each pair of items, who each ordered "
                "that pair and a third item."
            )
        weight = np.ones(len(owner)) if data.influence is None else data.influence[owner]
        shape = _GROUPS, len(keys) * len(_PATTERNS)
        self.answers = csr_array((weight, (group, triple * len(_PATTERNS) + pattern)), shape=shape)
        tied = (_PATTERNS == 0).mean(1)[pattern].mean()
        if tied > MOST_TIED:
            raise UnsupportedError(f"{tied:.0%} of pairs are tied, which hides the covariance.")
        self.has_ties = bool(tied)

    def solve(self, start: np.ndarray, tie_rule: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest parameters, by scoring, and each group's part in their error."""
        counts = self.answers.sum(0).reshape(-1, len(_PATTERNS)) @ tie_rule
        parameters, (logs, scores) = start, self._patterns(start)
        for _ in range(_STEPS):
            information = np.zeros((self.size, self.size))
            blocks = (scores * counts[..., None]).swapaxes(1, 2) @ scores
            np.add.at(information, (self.columns[:, :, None], self.columns[:, None]), blocks)
            # Location and scale change no order, so the matrix is singular in those directions.
            inverse = np.linalg.pinv(information, rtol=1e-10, hermitian=True)
            step = inverse @ (counts.ravel() @ self._over_all(scores))
            if np.abs(step).max() < _TOLERANCE:
                return parameters, (self.answers @ self._over_all(tie_rule @ scores)) @ inverse
            step /= max(1, np.abs(step).max())
            for length in 0.5 ** np.arange(8):
                tried = self._patterns(parameters + length * step)
                if np.vdot(counts, tried[0] - logs) > 0:
                    break
            else:
                break
            parameters, (logs, scores) = parameters + length * step, tried
        raise UnsupportedError(_UNSETTLED)

    def _patterns(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each triple's log chance of each pattern, and its slopes in the triple's parameters."""
        count = len(self.columns)
        own = torch.tensor(parameters[self.columns]).expand(6, count, 6).clone().requires_grad_()
        order = np.arange(6)
        best, middle, worst = (own[order, :, ORDERS[:, k]] for k in range(3))
        # The side that joins two places of an order is the one opposite to the third.
        opposite = 3 + np.array([1, 2, 0])[ORDERS]
        low, whole, high = (own[order, :, opposite[:, k]].exp() for k in range(3))
        rho = ((whole - high - low) / (2 * (high * low).sqrt())).clamp(-0.9999, 0.9999)
        limits = (best - middle) / high.sqrt(), (middle - worst) / low.sqrt()
        logs = log_cdf2(*(x.flatten() for x in (*limits, rho))).view(6, count)
        slopes = torch.autograd.grad(logs.sum(), own)[0].numpy().swapaxes(0, 1)
        parts = _ALLOWED * logs.detach().exp().numpy().T[:, None]
        chance = parts.sum(2).clip(min=1e-300)
        return np.log(chance), parts / chance[..., None] @ slopes

    def _over_all(self, scores: np.ndarray) -> csr_array:
        """Slopes in a triple's own six parameters, as rows over all of them."""
        columns = np.broadcast_to(self.columns[:, None], scores.shape).ravel()
        bounds = np.arange(0, scores.size + 1, 6)
        return csr_array((scores.ravel(), columns, bounds), shape=(len(bounds) - 1, self.size))


def _draw_triples(data: Observations, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The observation and the rows of every triple, or of a sample where there are very many."""
    long = rng.permutation(np.flatnonzero(data.sizes >= 3))[:_TRIPLES]
    owners, rows = [np.zeros(0, int)], [np.zeros((0, 3), int)]
    for size in np.unique(data.sizes[long]):
        alike, places = long[data.sizes[long] == size], np.array([*combinations(range(size), 3)])
        each = min(len(places), _TRIPLES // len(long))
        # Each takes a stretch of one shuffled ring of all the triples.
        picks = (rng.integers(len(places), size=(len(alike), 1)) + np.arange(each)) % len(places)
        owners.append(np.repeat(alike, each))
        rows.append(data.offsets[owners[-1], None] + rng.permutation(places)[picks.ravel()])
    return np.concatenate(owners), np.concatenate(rows)

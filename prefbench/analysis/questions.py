"""The pair or triple whose answer will teach most about one person's tastes.

A question's gain is the expected fall in the summed variance of the utilities of interest, less
their average. Under a normal belief of covariance C that is trace(C·J·C · I), where J centres those
utilities and I is the answer's Fisher information about the means. See docs/methods/questions.md.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from scipy.special import ndtr

from prefbench.errors import InputError, UnsupportedError, option
from prefbench.numerics.belief import Belief
from prefbench.numerics.moments_triples import ORDERS
from prefbench.numerics.normal import log_cdf2

# Every pair of this many items is tried. The best items of larger sets are found by exchange.
_SHORTLIST = 128
# How many of the best pairs are improved by exchange, or grown into triples.
_STARTS = 4
_EXCHANGES, _TRIPLES = 2, 96
# Where tastes are independent, a question can only teach about its own items.
_TIE_BREAKING_SHARE = 0.05

Codes = Sequence[int] | np.ndarray


def choose_question(
    belief: Belief,
    size: int = 2,
    among: Codes | None = None,
    about: Codes | None = None,
    answered: Iterable[Codes] = (),
) -> list[int]:
    """The `size` items of `among` whose order will teach most about `about`.

    With no `about`, or all items, that is the other items: those that the person has not judged.
    `answered` holds the items of each earlier answer. Two items that have met in one are put
    together again only when no others are left.
    """
    require_size(size)
    among = np.arange(len(belief.mean)) if among is None else np.unique(np.asarray(among, int))
    if len(among) < size:
        raise InputError(
            f"A question of {size} takes {size} different items in {option('--among')}."
        )
    meetings = _Meetings(answered, len(belief.mean))
    gains = gains_for(belief, about, meetings.named)
    pool = among if len(among) <= _SHORTLIST else _shortlist(gains, meetings, among)
    pairs = _best_pairs(gains, meetings, pool, pool)
    return sorted((pairs[0] if size == 2 else _best_triple(gains, meetings, pairs, pool)).tolist())


def gains_for(belief: Belief, about: Codes | None, judged: Codes) -> "Gains":
    """Of a whole catalogue, the items to learn about are the unjudged ones, while they are most."""
    is_new = np.ones(len(belief.mean), bool)
    is_new[np.asarray(judged, int)] = False
    if (
        about is None or np.bincount(np.asarray(about, int), minlength=len(is_new)).all()
    ) and is_new.mean() > 0.5:
        return Gains(belief, np.flatnonzero(is_new), _TIE_BREAKING_SHARE)
    return Gains(belief, about)


def require_size(size: int) -> None:
    if size not in (2, 3):
        raise InputError(
            f"A question has 2 or 3 items, not {size}. Use {option('--size', 2)} or "
            f"{option('--size', 3)}."
        )


class Gains:
    """What each question is expected to teach. No n × n matrix is formed.

    `own_share` scales what an answer reveals of its own items alone, through the diagonal.
    """

    def __init__(self, belief: Belief, about: Codes | None = None, own_share: float = 1) -> None:
        self._belief, wanted = belief, np.zeros(len(belief.mean))
        wanted[slice(None) if about is None else np.asarray(about, int)] = 1
        if not wanted.any():
            raise InputError(f"Name at least one item in {option('--about')}.")
        # C = rows·diag(sign)·rowsᵀ + diag(diagonal).
        self._rows = rows = np.hstack([belief.factor, belief.learned])
        self._sign = sign = np.repeat(
            [1.0, -1.0], [belief.factor.shape[1], belief.learned.shape[1]]
        )
        self._variance = _dots(belief.factor, belief.factor) + belief.diagonal
        self._variance -= _dots(belief.learned, belief.learned)
        if not self._variance.max() > 0:
            raise UnsupportedError(
                "This model learns nothing from a person's answers, so no question is better than "
                "another. Use a personal model, such as probit-ranking."
            )
        # Utilities have no origin, so a single item is measured against the average of all.
        origin = wanted / wanted.sum() if wanted.sum() > 1 else np.full_like(wanted, 1 / len(rows))
        centred = rows - origin @ rows
        centred[wanted == 0] = 0
        # C·J·C = rows·diag(sign)·rightᵀ + its transpose + diag(own²) − centring·centringᵀ.
        self._own, gram = own_share * belief.diagonal * wanted, centred.T @ centred
        centred *= self._own[:, None]
        self._right = rows @ (gram * sign[:, None] / 2)
        self._right += centred
        self._centring = self._own / np.sqrt(wanted.sum()) * (wanted.sum() > 1)
        # Its diagonal: ‖J·C·e‖² for each item's unit vector e.
        self._squared_norm = 2 * np.einsum("ij,ij,j->i", rows, self._right, sign)
        self._squared_norm += self._own**2 - self._centring**2

    def alone(self, items: np.ndarray) -> np.ndarray:
        """The gain from seeing each item's utility itself, once."""
        variance = self._variance[items] + self._belief.noise[items]
        return self._squared_norm[items] / (variance + 1e-12)

    def _differences(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each d, a first less a second: its mean, its variance when asked, and ‖J·C·d‖²."""
        rows, right = self._rows[first] * self._sign, self._right[first] * self._sign
        total, mean = self._variance + self._belief.noise, self._belief.mean
        # Copying the rows of a whole catalogue would take longer than multiplying them.
        part = slice(None) if 2 * len(second) > len(mean) else second
        products = np.vstack([rows, right]) @ self._rows[part].T
        products[len(first) :] += rows @ self._right[part].T
        covariance, shared = np.split(products if part is second else products[:, second], 2)
        variance = total[first, None] + total[second] - 2 * covariance
        shared -= np.outer(self._centring[first], self._centring[second])
        squared_norm = self._squared_norm[first, None] + self._squared_norm[second] - 2 * shared
        gap = mean[first, None] - mean[second]
        return gap, variance.clip(min=1e-9 * total.max()), squared_norm

    def of_pairs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The gain of each first item against each second one, where they differ."""
        gap, variance, squared_norm = self._differences(first, second)
        z_squared = np.minimum(gap * gap / variance, 400)
        tail = ndtr(-np.sqrt(z_squared))
        return squared_norm / variance * np.exp(-z_squared) / (2 * np.pi * tail * (1 - tail))

    def of_triples(self, triples: np.ndarray) -> np.ndarray:
        """The gain from the whole order of each row of three different items."""
        items, place = np.unique(triples, return_inverse=True)
        best, middle, worst = place.reshape(-1, 3)[:, ORDERS].reshape(-1, 3).T
        steps = np.stack([best, middle, best]), np.stack([middle, worst, worst])
        gap, variance, squared_norm = (table[steps] for table in self._differences(items, items))
        deviation = np.sqrt(variance[:2])
        rho = ((variance[2] - variance[0] - variance[1]) / (2 * deviation.prod(0))).clip(
            -0.999, 0.999
        )
        with torch.enable_grad():
            scores = torch.tensor((gap[:2] / deviation).clip(-8, 8)).float().requires_grad_()
            log_chance = log_cdf2(scores[0], scores[1], torch.tensor(rho).float())
            upper, lower = torch.autograd.grad(log_chance.sum(), scores)[0].numpy() / deviation
        squared_move = upper**2 * squared_norm[0] + lower**2 * squared_norm[1]
        squared_move += upper * lower * (squared_norm[2] - squared_norm[0] - squared_norm[1])
        return (log_chance.detach().exp().numpy() * squared_move).reshape(-1, len(ORDERS)).sum(1)


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", left, right)


class _Meetings:
    """How often two items have been in one answer. An item is never to meet itself."""

    def __init__(self, answered: Iterable[Codes], count: int) -> None:
        answers = [np.asarray(answer, int) for answer in answered]
        self.named = named = np.unique(np.concatenate([np.empty(0, int), *answers]))
        # The last row and column stand for every item that was not named.
        self._place = np.full(count, -1)
        self._place[named] = range(len(named))
        self._counts = np.zeros((len(named) + 1,) * 2)
        for answer in answers:
            self._counts[np.ix_(self._place[answer], self._place[answer])] += 1

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        counts = self._counts[self._place[first], self._place[second]]
        return np.where(first == second, np.inf, counts)


def _freshest(gain: np.ndarray, met: np.ndarray) -> np.ndarray:
    return np.where(met == met.min(), gain, -np.inf)


def _best_pairs(
    gains: Gains, meetings: _Meetings, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """A few different pairs of a first item and its best partner, best first."""
    gain = _freshest(gains.of_pairs(first, second), meetings(first[:, None], second))
    order = np.argsort(-gain.max(1), kind="stable")[: 2 * _STARTS]
    order = order[gain[order].max(1) > -np.inf]
    pairs = np.sort(np.column_stack([first[order], second[gain[order].argmax(1)]]))
    return np.array(list(dict.fromkeys(map(tuple, pairs)))[:_STARTS])


def _shortlist(gains: Gains, meetings: _Meetings, among: np.ndarray) -> np.ndarray:
    """The items that teach most alone, and the best partners that the whole set has for them."""
    pool = among[np.argpartition(-gains.alone(among), _SHORTLIST)[:_SHORTLIST]]
    pairs = _best_pairs(gains, meetings, pool, pool)
    for _ in range(_EXCHANGES):
        pairs = _best_pairs(gains, meetings, np.unique(pairs[:2]), among)
        pool = np.union1d(pool, pairs)
    return pool


def _best_triple(
    gains: Gains, meetings: _Meetings, pairs: np.ndarray, pool: np.ndarray
) -> np.ndarray:
    """The best of these pairs with any third item."""
    triples = np.column_stack([np.repeat(pairs, len(pool), 0), np.tile(pool, len(pairs))])
    met = meetings(triples, np.roll(triples, 1, 1)).sum(1)
    # Items that make poor pairs make a poor triple.
    promise = gains.of_pairs(pairs.ravel(), pool).reshape(len(pairs), 2, -1).sum(1).ravel()
    order = np.argsort(-_freshest(promise, met), kind="stable")[:_TRIPLES]
    triples = triples[order[met[order] == met.min()]]
    return triples[gains.of_triples(triples).argmax()]

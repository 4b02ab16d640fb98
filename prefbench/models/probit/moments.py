"""The paper's estimator as a model family, and as a function of triple frequencies."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Self

import numpy as np

from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.errors import InputError, UnsupportedError, option
from prefbench.models.probit.model import Probit
from prefbench.models.probit.moments_counts import count_orders
from prefbench.models.registry import ONLY_PAIRS
from prefbench.models.settings import Settings
from prefbench.numerics import moments
from prefbench.numerics.moments_triples import ORDERS, design_triples
from prefbench.seeds import generator

FEWEST_ANSWERS = 5
# Where there are more triples than this many for each pair, each pair keeps its best answered.
_TRIPLES_PER_PAIR = 12
_ONE_SIDED = 0.01
_NAMED = 3
_INSTEAD = "or use probit-best-of-three"


class MomentsProbit(Probit):
    correlated: ClassVar = True

    # Pairs get as far as `fit`, which says what to collect instead.
    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        if data.sizes.max() < 3:
            raise UnsupportedError(ONLY_PAIRS)
        if data.kind not in ORDERED_KINDS:
            raise UnsupportedError(
                "probit-moments needs whole orders of three items, and these answers leave the "
                "items that were not picked unordered. Use probit-best-of-three."
            )
        n = len(data.items)
        _require_few_items(n)
        triples, counts, share = count_orders(data, settings.seed)
        kept = _best_answered(n, triples, counts.sum(1), settings.seed)
        model = cls.from_counts(data.items.labels, triples[kept], counts[kept], FEWEST_ANSWERS)
        if share < 1:
            model.record.caveats.append(f"triples were counted on {share:.0%} of the users")
        return model

    @classmethod
    def from_counts(
        cls, items: Sequence[Any], triples: np.ndarray, counts: np.ndarray, fewest: int = 0
    ) -> Self:
        """From the counts of the ORDERS of rising triples, each with `fewest` answers or more."""
        enough = counts.sum(1) > fewest * (1 - 1e-4)
        triples, counts = triples[enough], counts[enough]
        _require_linked(items, triples, f"{fewest} or more answers" if fewest else "answers")
        caveats = _check_both_sides(items, triples, counts)
        # An order that nobody gave counts as half of one answer.
        least = 0.5 if fewest else min(1, counts[counts > 0].min()) / 2
        if (smoothed := (counts < least).any(1).mean()) > 0.25:
            caveats.append(
                f"{smoothed:.0%} of the triples have an order that nobody gave, so the covariance "
                "leans on smoothing"
            )
        mean, covariance = moments.estimate(len(items), triples, counts, least)
        # The weakest direction's variance is each item's own noise, which a person may draw anew
        # when asked again. Without it, two answers that disagree would be impossible.
        values, vectors = np.linalg.eigh(covariance)
        own = max(values[1], 0)
        factor = vectors * np.sqrt((values - own).clip(min=0))
        model = cls(mean, factor=factor, diagonal=np.full(len(items), own))
        model.items, model.record.family, model.record.caveats = [*items], "probit-moments", caveats
        return model


def estimate_from_triples(frequencies: Mapping[tuple[Any, Any, Any], float]) -> MomentsProbit:
    """The paper's estimator, from the probability or the count of each order of some triples.

    `frequencies[a, b, c]` is for a > b > c, and an order that is left out has 0. The triples must
    link all pairs of items, as those of `prefbench design` do. The model's `items` are the sorted
    labels, and its `mean` and `covariance` are normalised. Exact probabilities give them exactly.
    """
    for order, value in frequencies.items():
        if not (isinstance(order, tuple) and len(order) == len(set(order)) == 3):
            raise InputError(f"{order!r} is not an order of three different items.")
        if not 0 <= value < np.inf:
            raise InputError(f"{order!r} has {value}. Give a probability or a count.")
    if not frequencies:
        raise InputError("There are no frequencies. Give one for each order of each triple.")
    items = list(dict.fromkeys(label for order in frequencies for label in order))
    with suppress(TypeError):
        items = sorted(items)
    _require_few_items(len(items))
    code = {label: number for number, label in enumerate(items)}
    orders = np.array([[code[label] for label in order] for order in frequencies])
    triples, row = np.unique(np.sort(orders), axis=0, return_inverse=True)
    column = (orders.argsort().argsort()[:, None] == ORDERS).all(2).argmax(1)
    counts = np.zeros((len(triples), len(ORDERS)))
    counts[row.ravel(), column] = list(frequencies.values())
    return MomentsProbit.from_counts(items, triples, counts)


def triples_to_ask(items: Sequence[Any]) -> np.ndarray:
    """The design's triples, as codes. They depend on the labels, and not on their order."""
    by_name = np.array(sorted(range(len(items)), key=lambda code: str(items[code])))
    return np.sort(by_name[design_triples(len(items))])


def _require_few_items(n: int) -> None:
    if n > moments.MOST_ITEMS:
        raise UnsupportedError(
            f"probit-moments takes up to {moments.MOST_ITEMS} items, and there are {n:,}. Keep "
            f"fewer with {option('--min-ratings')}, {_INSTEAD}."
        )


def _best_answered(n: int, triples: np.ndarray, answers: np.ndarray, seed: int) -> np.ndarray:
    if len(triples) <= _TRIPLES_PER_PAIR * n * (n - 1) // 2:
        return np.arange(len(triples))
    # Equally answered triples are taken at random, or a few items would be in all of them.
    jitter = 1 + 1e-4 * generator(seed, "triples").random(len(triples))
    best_first = np.argsort(-answers * jitter)
    pairs = moments.pair_codes(n, triples[best_first]).ravel()
    by_pair = np.argsort(pairs.astype(np.uint16), kind="stable")
    place = np.arange(len(pairs)) - np.searchsorted(pairs[by_pair], pairs[by_pair])
    return np.unique(best_first[by_pair[place < _TRIPLES_PER_PAIR] // 3])


def _require_linked(items: Sequence[Any], triples: np.ndarray, answers: str) -> None:
    group = moments.linked_pairs(len(items), triples)
    if group.any():
        asked = triples_to_ask(items)
        lacking = asked[np.ptp(group[moments.pair_codes(len(items), asked)], axis=1) > 0]
        raise UnsupportedError(
            f"probit-moments lacks {answers} on {_named(items, lacking, 'triple')}. "
            f"Collect them (`prefbench design` writes the survey), {_INSTEAD}."
        )


def _check_both_sides(items: Sequence[Any], triples: np.ndarray, counts: np.ndarray) -> list[str]:
    """Refuse pairs that only ever went one way, and return a caveat on those that nearly did."""
    wins = moments.pair_wins(len(items), triples, counts)
    upsets, pairs = wins.min(0) / wins.sum(0), np.transpose(np.triu_indices(len(items), 1))
    if (unanimous := upsets < 1e-12).any():
        raise UnsupportedError(
            f"Too one-sided for probit-moments: the same item won every time in "
            f"{_named(items, pairs[unanimous], 'pair')}. Collect more answers, {_INSTEAD}."
        )
    rare = pairs[upsets < _ONE_SIDED]
    doubt = f"one item won over {1 - _ONE_SIDED:.0%} of the time, which blurs the estimate, in "
    return [doubt + _named(items, rare, "pair")] if len(rare) else []


def _named(items: Sequence[Any], groups: np.ndarray, noun: str) -> str:
    names = ", ".join(str(tuple(items[code] for code in codes)) for codes in groups[:_NAMED])
    rest = f" and {len(groups) - _NAMED:,} more" if len(groups) > _NAMED else ""
    return f"the {noun}{'s' * (len(groups) > 1)} {names}{rest}"

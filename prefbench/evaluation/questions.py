"""What every model is asked: given what people said, which row of each shown set is the best?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prefbench.data.observations import Columns, Items, Observations, People

# Repeats are too rare to look for where each question is one of this many possible ones.
_RAREST_REPEAT = 10_000


@dataclass(frozen=True, eq=False)
class Questions:
    """Sets to choose from. They hold no trace of their outcomes, and a set's id is its place.

    `shown.person` says who is choosing, and `given` holds what those people said, if anything. Both
    use the codes of the same `people`. Unless `given.separate`, a person's answers and the sets
    that they are shown are all parts of one order.
    """

    given: Observations
    shown: Observations

    def __len__(self) -> int:
        return len(self.shown)

    @classmethod
    def of_orders(
        cls, items: Items, orders: np.ndarray, sets: np.ndarray, covariates: Columns | None = None
    ) -> "Questions":
        """One person for each row: they gave that order, best first, and are shown that set."""
        person, people = np.arange(len(sets)), People(range(len(sets)), covariates or {})
        told = slice(None if orders.shape[1] else 0)
        given = Observations.from_orders(
            items, orders[told], person=person[told], people=people, separate=False
        )
        return cls(given, shown_sets(items, sets, person, people))

    @cached_property
    def distinct(self) -> tuple["Questions", np.ndarray | slice, np.ndarray | slice]:
        """Each different question once; and where each of our sets, and rows, is among those."""
        given, shown, everything = self.given, self.shown, slice(None)
        is_plain = not (shown.attributes or shown.covariates or given.attributes)
        has_own_order = given.is_one_order_each and np.array_equal(
            given.respondent, shown.respondent
        )
        if not (is_plain and shown.width and (has_own_order or not len(given))):
            return self, everything, everything
        orders = given.item.reshape(len(shown), given.width)
        columns = [*orders.T, *shown.item.reshape(-1, shown.width).T]
        if len(shown.items) ** len(columns) > _RAREST_REPEAT * len(self):
            return self, everything, everything
        keys = np.ravel_multi_index(columns, (len(shown.items),) * len(columns))
        keys, place = np.unique(keys, return_inverse=True)
        example = np.empty(len(keys), np.int64)
        example[place] = np.arange(len(self))
        sets = shown.item.reshape(-1, shown.width)
        few = Questions.of_orders(shown.items, orders[example], sets[example])
        few = replace(few, given=replace(few.given, separate=given.separate, asked=given.asked))
        return few, place, few.shown.rows_of(place)


def shown_sets(items: Items, sets: np.ndarray, person: np.ndarray, people: People) -> Observations:
    """Equally large sets of items, one a row, as they are shown to these people."""
    offsets, level = np.arange(len(sets) + 1) * sets.shape[1], np.zeros(sets.size, np.int8)
    return Observations("choices", items, offsets, sets.ravel(), level, person, people=people)


def unanswered(data: Observations) -> tuple[Observations, np.ndarray]:
    """The same sets with no trace of the answers, and the row of `data` that each row was."""
    rows = np.lexsort((data.item, data.owners()))
    return replace(data.take_rows(rows, data.sizes), level=np.zeros_like(data.level)), rows


@dataclass(frozen=True)
class Forecast:
    # Each shown row's chance of being the best of its set.
    probability: np.ndarray
    # From a model that counts people: whether it found nobody to count, for each set.
    unmatched: np.ndarray | None = None


Forecaster = Callable[[Questions], Forecast]


@dataclass(frozen=True, eq=False)
class TestSet:
    """Questions, and apart from them what happened."""

    __test__ = False

    questions: Questions
    # For each shown row: 1 if it was the best, ½ for both sides of a tie, and else 0.
    outcome: np.ndarray
    # For each question: whose it is, so that intervals can resample people, and its weight.
    user: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(
        cls, given: Observations, answered: Observations, user: np.ndarray, weight: np.ndarray
    ) -> "TestSet":
        """With the answers taken out of the sets that were `answered`."""
        best_tier = answered.tiers.searchsorted(answered.offsets[:-1])
        tied = np.diff(answered.tiers)[best_tier].repeat(answered.sizes)
        place = np.arange(len(answered.item)) - answered.offsets[:-1].repeat(answered.sizes)
        shown, rows = unanswered(answered)
        return cls(Questions(given, shown), ((place < tied) / tied)[rows], user, weight)

"""What a fitted model expects of people who have given a few answers."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from prefbench import limits
from prefbench.analysis.questions import choose_question
from prefbench.data.observations import Items, Observations, People, offsets_of
from prefbench.errors import InputError, UnsupportedError, option
from prefbench.evaluation.questions import shown_sets
from prefbench.models.base import Model
from prefbench.models.stated import StatedPosterior
from prefbench.models.users_answers import Table, in_model_codes, read_answers
from prefbench.numerics.belief import Belief

if TYPE_CHECKING:
    import pandas as pd

# Labels, best first. A set or a list in place of a label holds items on one level.
Answer: TypeAlias = Sequence[Any]

_MOST_OFFERED = 500
# All pairs of this many items cost about what a few single ones do, so a second pair brings all.
_MOST_TABULATED = 32


class Person:
    """One person, known by their answers, which may repeat or conflict.

    `given` is a table in any layout, or a list of answers: `["a", "b", "c"]` is an order,
    `["a", {"b", "c"}]` a choice of a from the three, and `[{"a", "b"}]` a tie. With `asked`, the
    items were put to the person, so that which ones they judged says nothing of them.
    """

    def __init__(
        self, model: Model, given: "Sequence[Answer] | Table" = (), *, asked: bool = False
    ) -> None:
        self.model = model
        self._was_asked = False
        if isinstance(given, str | Path | Observations) or hasattr(given, "columns"):
            answers = in_model_codes(model, read_answers(model, given))
        else:
            answers = _coded(model, given)
        who = np.unique(answers.respondent)
        if len(who) > 1:
            raise InputError(
                f"These are {len(who):,} users' answers. Give one's, or use {option('--people')}."
            )
        covariates = {name: values[who] for name, values in answers.covariates.items() if len(who)}
        self._people = People([0], covariates)
        self.answers = replace(
            answers, person=0 * answers.respondent, people=self._people, asked=asked
        )

    @cached_property
    def _posterior(self) -> StatedPosterior:
        return StatedPosterior(self.model, self.answers)

    def with_answer(self, answer: Answer) -> "Person":
        """The same person, after one more answer."""
        old, new = self.answers, _coded(self.model, [answer])
        if old.attributes:
            raise UnsupportedError("These answers have attributes. Give them all as one table.")
        return Person(self.model, old.joined(new), asked=old.asked)

    @cached_property
    def belief(self) -> Belief:
        return next(self._posterior.beliefs())

    def utilities(self) -> "pd.DataFrame":
        """By item, and by attribute: the `mean` and `sd` of this person's lasting taste."""
        import pandas as pd

        columns = {"mean": self.belief.mean, "sd": np.sqrt(self.belief.variance)}
        return pd.DataFrame(columns, pd.Index(self.model.taste_names, name="item"))

    def probability(self, first: Any, second: Any) -> float:
        """P(first beats second)."""
        one, other = self.model.labels.distinct_codes([first, second], "pair")
        if self._was_asked and len(self.model.items) <= _MOST_TABULATED:
            return float(self._every_pair[one, other])
        self._was_asked = True
        return float(self._chances(np.array([[one, other]]))[0, 0])

    @cached_property
    def _every_pair(self) -> np.ndarray:
        count = len(self.model.items)
        first, second = np.triu_indices(count, 1)
        table = np.empty((count, count))
        table[first, second], table[second, first] = self._chances(
            np.column_stack([first, second])
        ).T
        return table

    def shares(self, offered: Sequence[Any]) -> list[float]:
        """The chance of choosing each item when only these are offered."""
        if not len(offered):
            raise InputError("Offer at least one item.")
        limits.require_within(len(offered), _MOST_OFFERED, "Offered items", "Offer fewer.")
        codes = self.model.labels.distinct_codes(offered, "offered set")
        return self._chances(np.array([codes]))[0].tolist()

    def _chances(self, sets: np.ndarray) -> np.ndarray:
        shown = shown_sets(self.answers.items, sets, np.zeros(len(sets), np.int64), self._people)
        return self._posterior.choice(shown).reshape(sets.shape)

    def top(self, count: int) -> tuple[list[Any], list[float]]:
        """The best items that were not given, with their expected utilities."""
        utilities = self.belief.mean[: self._item_count()]
        order = np.argsort(-utilities, kind="stable")
        best = order[~np.isin(order, self.answers.item)][:count]
        return [self.model.items[code] for code in best], utilities[best].tolist()

    def next_question(
        self,
        size: int = 2,
        among: Collection[Any] | None = None,
        about: Collection[Any] | None = None,
    ) -> list[Any]:
        """The `size` items from `among` whose order would teach most of the items in `about`."""
        every = np.arange(self._item_count())
        offered, wanted = (
            every if x is None else self.model.labels.codes(list(x)) for x in (among, about)
        )
        if not self.model.abilities().distributions:
            raise UnsupportedError(
                f"{self.model.record.family} cannot tell how sure it is. Use a probit."
            )
        answered = (
            np.split(self.answers.item, self.answers.offsets[1:-1]) if len(self.answers) else []
        )
        codes = choose_question(self.belief, size, offered, wanted, answered=answered)
        return [self.model.items[code] for code in codes]

    def _item_count(self) -> int:
        if not self.model.has_item_utilities:
            raise UnsupportedError(
                "This model knows products only by their attributes. Use `prefbench shares`."
            )
        return len(self.model.items)


def _coded(model: Model, given: Sequence[Answer]) -> Observations:
    sizes, item, level = [], [], []
    for answer in given:
        if isinstance(answer, str) or not isinstance(answer, Collection):
            raise InputError(
                f'An answer is a list of items, best first, such as ["a", "b"]; not {answer!r}.'
            )
        tiers = [_tier(model, entry) for entry in ([answer] if isinstance(answer, set) else answer)]
        codes = [code for tier in tiers for code in tier]
        model.labels.require_distinct(np.array([codes]), "given order")
        if not model.record.separate:
            limits.require_within(len(codes), limits.CONTEXT_ITEMS, "Given items", "Give fewer.")
        if codes:
            sizes.append(len(codes))
        item += codes
        level += [-place for place, tier in enumerate(tiers) for _ in tier]
    offsets, person = offsets_of(np.array(sizes, np.int64)), np.zeros(len(sizes), np.int64)
    rows = np.array([item, level], np.int64)
    return Observations("rankings", Items(model.items), offsets, rows[0], rows[1], person)


def _tier(model: Model, entry: Any) -> list[int]:
    is_label = isinstance(entry, tuple) and model.labels.find(entry, -1) >= 0
    several = isinstance(entry, set | frozenset | list | tuple) and not is_label
    return sorted(map(model.labels.code, entry if several else [entry]))


def utilities_of_everyone(model: Model, answers: Observations) -> "pd.DataFrame":
    """A row of `user`, `item`, `mean` and `sd` for each person and each of their tastes."""
    import pandas as pd

    if answers.person is None:
        raise InputError(
            f"These answers name no users. Say which column does, with {option('--user-column')}."
        )
    answers, names = in_model_codes(model, answers), model.taste_names
    assert answers.people is not None
    cells = len(answers.people) * len(names)
    limits.require_within(cells, limits.QUERIES, "Users times items", "Split the file.")
    beliefs = StatedPosterior(model, answers).beliefs()
    found = np.array([(belief.mean, belief.variance) for belief in beliefs])
    index = pd.MultiIndex.from_product([list(answers.people.labels), names], names=["user", "item"])
    columns = {"mean": found[:, 0].ravel(), "sd": np.sqrt(found[:, 1]).ravel()}
    return pd.DataFrame(columns, index).reset_index()

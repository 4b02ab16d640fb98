"""The adapter from the methods that docs/extending.md offers a family, to a posterior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from prefbench.data.observations import Items, Observations, People, ranges
from prefbench.errors import PrefbenchError, UnsupportedError
from prefbench.evaluation.questions import Questions, shown_sets
from prefbench.models.posterior import Abilities, Posterior
from prefbench.numerics.belief import Belief
from prefbench.optim.draws import NO_ITEM

if TYPE_CHECKING:
    from prefbench.models.base import Model

METHODS = ("probabilities", "task_probabilities", "beliefs", "utilities", "choice_shares")


@dataclass(frozen=True)
class Queries:
    """Questions as padded arrays."""

    # (queries, statements, items): what each person said, best first, padded with NO_ITEM.
    given: np.ndarray
    # (queries, 2): the answer is the probability that the first beats the second.
    pairs: np.ndarray
    # False when the statements and the pair are separate observations, which may conflict.
    one_occasion: bool = True

    def __len__(self) -> int:
        return len(self.pairs)

    def take(self, index: np.ndarray | slice) -> Self:
        return replace(self, given=self.given[index], pairs=self.pairs[index])

    def slots(self) -> np.ndarray:
        """(slots, queries): all the given items, then the pair."""
        given = self.given.reshape(len(self), self.given.shape[1] * self.given.shape[2])
        return np.concatenate([given, self.pairs], axis=1).T.astype(np.int64, order="C")

    def comparisons(self) -> tuple[list[int], list[int]]:
        """The slots of the winner and the loser of each comparison that the statements make."""
        _, statements, size = self.given.shape
        losers = [s * size + place for s in range(statements) for place in range(1, size)]
        return [slot - 1 for slot in losers], losers

    def as_questions(self, items: Items) -> Questions:
        count, statements, size = self.given.shape
        people, person = People(range(count)), np.arange(count)
        padded = Observations.from_orders(
            items,
            self.given.reshape(count * statements, size),
            person=person.repeat(statements),
            people=people,
            separate=not self.one_occasion,
        )
        given = padded.keep_rows(padded.item != NO_ITEM)
        return Questions(given, shown_sets(items, self.pairs, person, people))


class PlugInPosterior(Posterior):
    model: "Model"

    @classmethod
    def abilities(cls, family: "type[Model]") -> Abilities:
        return Abilities(
            distributions=family.writes("beliefs"),
            noise=family.writes("task_probabilities"),
            certainty=family.writes("probabilities"),
        )

    @cached_property
    def _answers(self) -> Observations:
        return self.given.one_by_one(np.random.default_rng(0))

    @cached_property
    def _contexts(self) -> Queries:
        """Each person's, with no pair. An answer with equal levels becomes its comparisons."""
        given = self._answers
        if not given.is_strict:
            winners, losers, tied = given.comparisons()
            rows = np.column_stack([winners, losers])[~tied]
            given = given.take_rows(rows.ravel(), np.full(len(rows), 2))
        count, by_person = given.person_count, given.by_person
        shape = count, by_person.sizes.max(initial=1), given.sizes.max(initial=0)
        said = np.full(shape, NO_ITEM)
        statement = given.respondent.repeat(given.sizes), by_person.places().repeat(given.sizes)
        said[*statement, ranges(np.zeros_like(given.sizes), given.sizes)] = given.item
        return Queries(said, np.empty((count, 0), np.int64), not given.separate)

    def choice(self, shown: Observations) -> np.ndarray:
        model = self.model
        fits_queries = not (self.given.separate or (model.uses_attributes and shown.covariates))
        by_query = model.writes("probabilities" if shown.width == 2 else "choice_shares")
        if model.writes("task_probabilities") and not (fits_queries and by_query):
            return model.task_probabilities(Questions(self._answers, shown))
        chances = np.ones(len(shown.item))
        for alike, rows in shown.by_size():
            contexts, sets = self._contexts.take(shown.respondent[alike]), shown.item[rows.T]
            if len(rows) == 2:
                first = self._first_wins(replace(contexts, pairs=sets.astype(np.int64)))
                chances[rows] = first, 1 - first
            elif len(rows) > 2:
                chances[rows.T] = list(self._shares(contexts, sets.astype(np.int64)))
        return chances

    def _first_wins(self, queries: Queries) -> np.ndarray:
        if not self.model.writes("probabilities"):
            raise NotImplementedError("A family writes `probabilities` or `task_probabilities`.")
        first = np.asarray(self.model.probabilities(queries), dtype=np.float64)
        if first.shape != (len(queries),) or not (np.abs(first - 0.5) <= 0.5 + 1e-6).all():
            family = self.model.record.family
            raise PrefbenchError(f"{family} did not give one probability per query.")
        return first

    def _shares(self, contexts: Queries, sets: np.ndarray) -> Iterator[np.ndarray]:
        if not self.model.writes("choice_shares"):
            raise UnsupportedError(
                f"{self.model.record.family} only answers pairs, and not choices among more "
                "items. Use a probit or a logit."
            )
        for k, items in enumerate(sets):
            yield self.model.choice_shares(contexts.take(slice(k, k + 1)), items)

    def beliefs(self) -> Iterator[Belief]:
        model = self.model
        if model.writes("beliefs"):
            yield from model.beliefs(self._answers)
        elif model.writes("utilities"):
            for person in range(self.given.person_count):
                yield Belief.of_mean(
                    model.utilities(self._contexts.take(slice(person, person + 1)))
                )
        else:
            family = model.record.family
            raise UnsupportedError(f"{family} has no utilities. Use a probit or a logit.")

"""Put users' own answers to a model, by the same calls that scored it.

A model that learned from separate occasions takes every answer as noisy. One that learned from one
order per person takes them as parts of that order, unless they contradict each other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from prefbench import limits
from prefbench.data.observations import Observations, People, offsets_of
from prefbench.data.shuffles import strict_orders
from prefbench.evaluation.queries import Queries, one_context
from prefbench.evaluation.tasks import Tasks
from prefbench.models.base import Model
from prefbench.models.estimates import CodedModel
from prefbench.numerics.belief import Belief
from prefbench.optim.backend import repeatable


@dataclass(frozen=True)
class PartialOrder:
    """What one person's answers say for certain, if they are parts of one order."""

    items: np.ndarray
    beats: np.ndarray
    # False if some answers went in a circle. Those are left out.
    consistent: bool

    @classmethod
    def of(cls, answers: Observations) -> "PartialOrder":
        winners, losers, tied = answers.comparisons()
        items, codes = np.unique(answers.item, return_inverse=True)
        limits.require_within(len(items), limits.CONTEXT_ITEMS, "Given items", "Give fewer.")
        said = np.zeros((len(items), len(items)), bool)
        said[codes[winners[~tied]], codes[losers[~tied]]] = True
        beats = _closure(said)
        if not beats.diagonal().any():
            return cls(items, beats, True)
        return cls(items, _closure(said & ~beats.T), False)

    def chains(self) -> list[list[int]]:
        """The same preferences as orders, with nothing said twice, which would count twice."""
        orders: list[list[int]] = []
        steps = np.argwhere(self.beats & ~(self.beats @ self.beats))
        for step in sorted(steps, key=lambda step: self.beats[:, step[0]].sum()):
            winner, loser = self.items[step].tolist()
            if order := next((order for order in orders if order[-1] == winner), None):
                order.append(loser)
            else:
                orders.append([winner, loser])
        return orders

    def beaten(self, offered: np.ndarray) -> np.ndarray:
        """Which of these items is known to lose to another of them."""
        is_named = offered[:, None] == self.items
        return is_named @ self.beats[is_named.any(0)].any(0)


def _closure(beats: np.ndarray) -> np.ndarray:
    beats = beats.copy()
    for middle in range(len(beats)):
        beats |= beats[:, middle, None] & beats[middle]
    return beats


def _each_person(data: Observations) -> Iterator[tuple[int, np.ndarray]]:
    order, bounds = np.argsort(data.unit, kind="stable"), offsets_of(np.bincount(data.unit))
    for person in np.flatnonzero(np.diff(bounds)).tolist():
        yield person, order[bounds[person] : bounds[person + 1]]


def _as_context(model: Model, given: Observations) -> Observations:
    """Ratings become an order as they do in a query: a sample of them, with ties shuffled."""
    is_long = not model.record.separate and given.sizes.max(initial=0) > limits.CONTEXT_ITEMS
    if given.kind == "ratings" or (is_long and given.kind == "rankings"):
        given = strict_orders(given, 0, limits.CONTEXT_ITEMS)
    return replace(given, separate=True)


def _orders(model: Model, given: Observations) -> dict[int, PartialOrder]:
    """The people whose answers the model takes as exact."""
    if model.record.separate:
        return {}
    orders = {person: PartialOrder.of(given.take(own)) for person, own in _each_person(given)}
    takes_noise = model.writes("task_probabilities")
    return {person: x for person, x in orders.items() if x.consistent or not takes_noise}


def probabilities(model: Model, tasks: Tasks) -> np.ndarray:
    """Each shown row's chance of being the best of its set."""
    given, shown = _as_context(model, tasks.given), tasks.shown
    orders, own_way = _orders(model, given), model.writes("probabilities")
    possible, answers = np.ones(len(shown.item), bool), np.ones(len(shown.item))
    is_exact = np.isin(shown.unit, list(orders))
    for task in np.flatnonzero(is_exact):
        rows = slice(*shown.offsets[task : task + 2])
        possible[rows] = ~orders[shown.unit[task]].beaten(shown.item[rows])
    left = shown.take_rows(
        np.flatnonzero(possible), np.bincount(shown.owners(), possible).astype(int)
    )
    is_open, place = left.sizes > 1, np.flatnonzero(possible)

    by_tasks = np.flatnonzero(is_open & ~(is_exact & own_way))
    if len(by_tasks):
        answers[place[left.rows_of(by_tasks)]] = model.answer(Tasks(given, left.take(by_tasks)))
    by_order = np.flatnonzero(is_open & is_exact & own_way)
    if len(by_order) and isinstance(model, CodedModel) and model.coding.covariate_columns:
        # A query has no room for a person's traits.
        exact = _one_occasion(given, {person: order.chains() for person, order in orders.items()})
        answers[place[left.rows_of(by_order)]] = model.answer(Tasks(exact, left.take(by_order)))
    else:
        for person, own in _each_person(left.take(by_order)):
            asked = by_order[own]
            found = _given_order(model, orders[person], left.take(asked))
            answers[place[left.rows_of(asked)]] = found
    if model.groups is not None:
        pairs = shown.offsets[:-1][(shown.sizes == 2) & is_open, None] + np.arange(2)
        answers[pairs[np.not_equal(*model.groups[shown.item[pairs]].T)]] = 0.5
    return answers * possible


def _given_order(model: Model, order: PartialOrder, shown: Observations) -> np.ndarray:
    chains, answers = order.chains(), np.empty(len(shown.item))
    pairs = shown.offsets[:-1][shown.sizes == 2, None] + np.arange(2)
    first = model.answer(one_context(chains, shown.item[pairs].astype(np.int64)))
    answers[pairs] = np.column_stack([first, 1 - first])
    with repeatable(model.device):
        for task in np.flatnonzero(shown.sizes > 2):
            rows = slice(*shown.offsets[task : task + 2])
            answers[rows] = model.choice_shares(_context(chains), shown.item[rows].astype(np.int64))
    return answers


def _context(chains: list[list[int]]) -> Queries:
    return one_context(chains, np.empty((1, 0), np.int64))


def beliefs(model: Model, given: Observations) -> Iterator[Belief]:
    """The tastes of each of `given.people`. A family with only `utilities` has no variance."""
    given = _as_context(model, given)
    orders = _orders(model, given) if model.writes("probabilities") else {}
    chains = {person: order.chains() for person, order in orders.items()}
    with repeatable(model.device):
        if not model.writes("beliefs"):
            for person in range(given.person_count):
                mean = model.utilities(_context(chains.get(person, [])))
                unknown = np.full(len(mean), np.nan)
                yield Belief.of(mean, unknown[:, None], unknown)
            return
        noisy = model.beliefs(given.select(~np.isin(given.unit, list(chains))))
        exact = model.beliefs(_one_occasion(given, chains))
        for person in range(given.person_count):
            both = next(noisy), next(exact) if chains else None
            yield both[0] if both[1] is None or person not in chains else both[1]


def _one_occasion(like: Observations, chains: dict[int, list[list[int]]]) -> Observations:
    orders = [order for own in chains.values() for order in own]
    return Observations(
        "rankings",
        like.items,
        offsets_of(np.array([len(order) for order in orders], np.int64)),
        np.array([item for order in orders for item in order], np.int64),
        np.array([-place for order in orders for place in range(len(order))], np.int64),
        np.array([person for person, own in chains.items() for _ in own], np.int64),
        people=like.people or People(range(like.person_count)),
        separate=False,
        asked=like.asked,
    )

"""Between the two forms of a question, so that a family need only answer one of them."""

from dataclasses import replace

import numpy as np

from prefbench.data.observations import Columns, Items, Observations, People, offsets_of, ranges
from prefbench.evaluation.queries import Queries
from prefbench.evaluation.tasks import Tasks, unanswered
from prefbench.optim.draws import NO_ITEM


def given_in(queries: Queries, items: Items) -> Observations:
    """Each query's statements, as the answers of a person of its own."""
    count, statements, size = queries.given.shape
    said = queries.given.reshape(count * statements, size)
    kept = np.flatnonzero((said != NO_ITEM).sum(1) >= 2)
    present = said[kept] != NO_ITEM
    level = np.arange(size, 0, -1) if queries.ordered else (np.arange(size) == 0).astype(int)
    return Observations(
        "rankings" if queries.ordered else "choices",
        items,
        offsets_of(present.sum(1)),
        said[kept][present],
        np.broadcast_to(level, present.shape)[present],
        person=kept // max(statements, 1),
        people=People(range(count)),
        separate=True,
    )


def as_tasks(
    queries: Queries, items: Items, traits: Columns | None = None
) -> tuple[Tasks, np.ndarray]:
    """The same questions, and the row of each query's first item."""
    given = given_in(queries, items)
    if traits:
        people = People(range(len(queries)), traits)
        given = replace(given, people=people, separate=not queries.one_occasion)
    pairs = Observations.from_orders(items, queries.pairs, kind="choices")
    shown, rows = unanswered(replace(pairs, person=np.arange(len(pairs)), people=given.people))
    return Tasks(given, shown), np.flatnonzero(rows % queries.pairs.shape[1] == 0)


def as_contexts(tasks: Tasks) -> Queries:
    """Each task's context, with no pair. Every comparison, ties aside, is one statement."""
    given, shown = tasks.given, tasks.shown
    assert given.person is not None and shown.person is not None
    winners, losers, tied = given.comparisons()
    rows = np.column_stack([winners, losers])[~tied]
    person = given.person[given.owners()[rows[:, 0]]]
    order, counts = np.argsort(person, kind="stable"), np.bincount(person, None, shown.person_count)
    said = np.full((len(counts), counts.max(), 2), NO_ITEM)
    said[person[order], ranges(np.zeros_like(counts), counts)] = given.item[rows[order]]
    return Queries(said[shown.person], np.empty((len(shown), 0), np.int64), one_occasion=False)

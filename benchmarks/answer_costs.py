"""What one family's fit and each kind of answer cost, as JSON, for `benchmarks.against`.

It runs under any commit's prefbench, so it uses only the documented interface and no other module
of this folder.

python -m benchmarks.answer_costs FAMILY
"""

import json
import sys
import time
from contextlib import suppress
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

import prefbench

ITEMS = np.array([f"item {number}" for number in range(12)])
# Quick work is repeated for this long or this often, and its cheapest call counts.
SECONDS = 0.2
MOST_CALLS = 25
MARKET = pd.DataFrame({"item": ITEMS[:3], "price": [1.5, 2, 2.5], "organic": [0, 1, 1]})


def cost(work):
    """The least CPU and wall seconds of a call of `work`, and its first result."""
    laps, results = [], []
    while len(laps) < MOST_CALLS and sum(wall for _, wall in laps) < SECONDS:
        cpu, wall = time.process_time(), time.perf_counter()
        results.append(work())
        laps.append((time.process_time() - cpu, time.perf_counter() - wall))
    return *np.min(laps, axis=0).tolist(), results[0]


def tastes(people, shown, rng, tasks=1):
    """The items shown in each task and their utilities, for people who differ along two factors."""
    truth = np.random.default_rng(0).normal(0, 0.6, (3, len(ITEMS)))
    taste = truth[0] + rng.normal(size=(people, 2)) @ truth[1:]
    item = rng.random((people, tasks, len(ITEMS))).argsort()[..., :shown]
    return item, np.take_along_axis(taste[:, None], item, 2) + rng.normal(0, 0.8, item.shape)


def long_table(item, **columns):
    user, task, _ = np.indices(item.shape).reshape(3, -1)
    keys = {"user": user, "task": task, "item": ITEMS[item.ravel()]}
    return pd.DataFrame(keys | {name: column.ravel() for name, column in columns.items()})


def is_best(utility):
    return 1 * (utility == utility.max(-1, keepdims=True))


def log_loss(chances):
    return {"log-loss": float(-np.log(np.clip(chances, 1e-6, 1)).mean())}


def ask_five(model, given, items):
    person = prefbench.Person(model, given)
    return [person.probability(items[0], other) for other in items[1:6]]


def on_orders(family):
    """Each piece of work, and a function that scores its result."""
    rng = np.random.default_rng(1)
    item, utility = tastes(900, 8, rng)
    train = prefbench.load(long_table(item, rating=utility).drop(columns="task"))
    yield "fit, 900 orders of 8", lambda: prefbench.fit(train, family, device="cpu"), None
    model = prefbench.fit(train, family, device="cpu")

    item, utility = tastes(100_000, 7, rng)
    given = ITEMS[np.take_along_axis(item[:, 0], (-utility[:, 0, :4]).argsort(), 1)]
    pairs = ITEMS[np.take_along_axis(item[:, 0, 4:], (-utility[:, 0, 4:6]).argsort(), 1)]
    yield "predict, 100,000 pairs given 4", lambda: model.predict(given, pairs), log_loss

    order, others = [ITEMS[:4].tolist()], ITEMS[4:].tolist()
    # A person may remember answers, so none is asked for twice.
    three, person = combinations(others, 3), prefbench.Person(model, order)
    person.shares(next(three))
    yield (
        "a person's first probability",
        lambda: prefbench.Person(model, order).probability(*others[:2]),
        None,
    )
    yield "a person's first 5 probabilities", partial(ask_five, model, order, others), None
    yield "a person's shares of 3", lambda: person.shares(next(three)), None

    for size, people in ((2, 300), (3, 50)):
        known = long_table(item[:people, :, :4], rating=utility[:people, :, :4])
        known = known.drop(columns="task")
        tasks = long_table(item[:people, :, 4 : 4 + size])
        chosen = is_best(utility[:people, :, 4 : 4 + size]).ravel() == 1
        yield (
            f"choice_probabilities, {people} sets of {size} given 4",
            lambda tasks=tasks, known=known: model.choice_probabilities(tasks, known),
            lambda chances, chosen=chosen: log_loss(chances[chosen]),
        )
    yield "part_worths, 900 orders", lambda: prefbench.part_worths(model, train), None
    yield "the population's shares of 3", lambda: prefbench.predict(model, shares=others[:3]), None
    yield "menu of 3", lambda: prefbench.menu(model, 3), None


def on_many_items(family):
    """Too many for a person to answer every pair in advance."""
    rng = np.random.default_rng(3)
    taste = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 40)) + rng.normal(size=(300, 40))
    user, item = np.indices(taste.shape).reshape(2, -1)
    ratings = pd.DataFrame({"user": user, "item": item, "rating": taste.ravel()})
    person = prefbench.Person(prefbench.fit(ratings, family, device="cpu"), [[0, 1, 2, 3]])
    pairs = combinations(range(4, 40), 2)
    person.probability(*next(pairs))
    yield "a further probability, 40 items", lambda: person.probability(*next(pairs)), None


def on_a_conjoint(family):
    rng = np.random.default_rng(2)
    item, utility = tastes(600, 3, rng, tasks=10)
    price, organic = rng.uniform(1, 3, item.shape), rng.integers(2, size=item.shape)
    utility += rng.normal(-1, 0.4, (600, 1, 1)) * price + 0.5 * organic
    rows = long_table(item, chosen=is_best(utility), price=price, organic=organic)
    train, test = prefbench.load(rows[rows.user < 300]), rows[rows.user >= 300]
    model = prefbench.fit(train, family, device="cpu")
    if not model.uses_attributes:
        return
    yield "fit, 3,000 conjoint tasks", lambda: prefbench.fit(train, family, device="cpu"), None
    known, asked = test[test.task < 6], test[test.task >= 6]
    yield (
        "choice_probabilities, 1,200 conjoint tasks given 6",
        lambda: model.choice_probabilities(asked.drop(columns="chosen"), known),
        lambda chances: log_loss(chances[asked.chosen == 1]),
    )
    yield "part_worths, 300 people's tasks", lambda: prefbench.part_worths(model, train), None
    yield "shares of 3 products", lambda: prefbench.shares(model, MARKET), None


def costs(family):
    """Whatever the family refuses is left out."""
    found = {}
    # A process's first fit pays for imports.
    prefbench.fit(prefbench.example("drinks")[:160], "probit-ranking", device="cpu")
    for pieces in (on_orders(family), on_many_items(family), on_a_conjoint(family)):
        with suppress(prefbench.UnsupportedError):
            for name, work, score in pieces:
                with suppress(prefbench.UnsupportedError):
                    cpu, wall, result = cost(work)
                    quality = score(result) if score else {}
                    found[name] = {"cpu": cpu, "wall": wall, "quality": quality}
    return found


if __name__ == "__main__":
    print(json.dumps(costs(sys.argv[1])))

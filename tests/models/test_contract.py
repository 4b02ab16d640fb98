"""What every registered family must do. Registering a family enrols it."""

import dataclasses
from functools import cache

import numpy as np
import pandas as pd
import pytest

import prefbench
from prefbench.data.observations import Items, Observations
from prefbench.data.sources.synthetic import rankings
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.scores import mark, score
from prefbench.models.registry import FAMILIES
from prefbench.models.tuning import loss_on
from tests.generated import CAMPS, MEANS, random_queries, utilities

TRUTH = MEANS, np.outer(CAMPS, CAMPS) + 0.36 * np.eye(8)
GIVEN, PAIRS = random_queries(*TRUTH, 3, 300)
BLIND_TO_CONTEXT = {"logit", "nested-logit", "probit-pairwise", "probit-independent"}

every_family = pytest.mark.parametrize("family", FAMILIES)


def planted(users=280, seed=0):
    return rankings(*TRUTH, users, np.random.default_rng(seed))


@cache
def fitted(family):
    return prefbench.fit(planted(), family, device="cpu")


@every_family
@pytest.mark.parametrize("context", [0, 1, 3])
def test_a_pairs_two_sides_sum_to_one(family, context):
    one, other = (fitted(family).predict(GIVEN[:, :context], p) for p in (PAIRS, PAIRS[:, ::-1]))
    assert ((one > 0) & (one < 1)).all()
    assert one + other == pytest.approx(1, abs=1e-5)


@every_family
def test_planted_structure_is_found(family):
    test_set = draw_test_set(planted(2000, seed=1), 3, 5000, seed=0)
    models = fitted(family), fitted("logit"), fitted("oracle")
    ours, logit, oracle = (score(mark(m.answer(test_set.questions), test_set)) for m in models)
    assert fitted(family).converged
    assert oracle.log_loss - 0.003 < ours.log_loss < logit.log_loss + 0.005
    if family not in BLIND_TO_CONTEXT:
        assert ours.log_loss < (logit.log_loss + oracle.log_loss) / 2


@every_family
def test_a_seed_repeats_and_the_data_is_left_untouched(family):
    data = planted()
    for array in (data.offsets, data.item, data.level, data.person):
        array.flags.writeable = False
    again = prefbench.fit(data, family, device="cpu")
    assert np.array_equal(again.predict(GIVEN, PAIRS), fitted(family).predict(GIVEN, PAIRS))
    assert np.array_equal(data.item, planted().item)


@every_family
def test_saving_and_loading_change_nothing(family, tmp_path):
    fitted(family).save(tmp_path / "model")
    loaded = prefbench.load_model(tmp_path / "model", device="cpu")
    assert np.array_equal(loaded.predict(GIVEN, PAIRS), fitted(family).predict(GIVEN, PAIRS))
    assert (loaded.items, loaded.record) == (fitted(family).items, fitted(family).record)


@every_family
def test_relabelling_the_items_relabels_the_answers(family):
    data, order = planted(), np.array([3, 7, 0, 5, 1, 6, 2, 4])
    moved = dataclasses.replace(data, items=data.items.take(order), item=order.argsort()[data.item])
    answers = prefbench.fit(moved, family, device="cpu").predict(GIVEN, PAIRS)
    assert np.abs(answers - fitted(family).predict(GIVEN, PAIRS)).mean() < 0.03


@every_family
def test_an_answer_does_not_depend_on_the_other_queries(family):
    together = fitted(family).predict(GIVEN, PAIRS)
    assert fitted(family).predict(GIVEN[7:8], PAIRS[7:8]) == pytest.approx(together[7], abs=1e-5)
    assert fitted(family).predict([], []).shape == (0,)


@every_family
def test_shares_and_top_items_follow_what_the_person_said(family):
    fan, foe = (prefbench.Person(fitted(family), [order]) for order in ([3, 4], [4, 3]))
    assert sum(fan.shares([0, 1, 5, 6])) == pytest.approx(1)
    assert fan.shares([1, 5])[0] == pytest.approx(fan.probability(1, 5), abs=0.01)
    assert fan.top(1)[0] == [0]
    assert sorted(fan.top(99)[0]) == [0, 1, 2, 5, 6, 7]
    if family not in BLIND_TO_CONTEXT:
        assert fan.probability(1, 5) > foe.probability(1, 5) + 0.3


def ranks(*orders):
    rows = [(u, item, r) for u, order in enumerate(orders) for r, item in enumerate(order, 1)]
    return pd.DataFrame(rows, columns=["user", "item", "rank"])


# Each with the least and the most that P(a beats b) may be, given nothing.
ODD_DATA = {
    "unanimous": (ranks(*["abcd"] * 30), 0.7, 1),
    "one person": (ranks("abcd"), 0.5, 0.97),
    "two items": (ranks(*["ab", "ab", "ba"] * 20), 0.55, 0.72),
    "an unbeaten item": (ranks(*["abcd", "adcb", "acbd"] * 10), 0.75, 1),
    "disconnected": (ranks(*["abc", "acb", "def", "edf"] * 10), 0.7, 1),
    "nearly all alike": (
        ranks(*["abcd"] * 20).drop(columns="rank").assign(rating=[3] * 79 + [4]),
        0.25,
        0.75,
    ),
    "cycles": (
        pd.DataFrame({"user": 1, "winner": list("abca"), "loser": list("bcab")}),
        0.49,
        0.75,
    ),
    "huge counts": (
        pd.DataFrame({"winner": list("abb"), "loser": list("bac"), "count": [10**9, 1, 5]}),
        0.99,
        1,
    ),
    "mostly ties": (
        pd.DataFrame(
            {
                "user": np.arange(200) // 5,
                "winner": "a",
                "loser": "b",
                "tie": np.arange(200) % 5 > 0,
            }
        ),
        0.53,
        0.67,
    ),
}


@every_family
@pytest.mark.parametrize("name", ODD_DATA)
def test_odd_data_gives_the_right_answer_or_a_reason(family, name):
    frame, low, high = ODD_DATA[name]
    try:
        model = prefbench.fit(frame, family, device="cpu")
    except prefbench.UnsupportedError as error:
        assert family not in ("logit", "probit-pairwise"), error
        return
    assert low <= model.predict([[]], [["a", "b"]])[0] <= high
    if name == "disconnected":
        assert (
            model.predict([[]], [["a", "f"]])
            == prefbench.Person(model).probability("a", "f")
            == 0.5
        )
        assert "never compared" in " ".join(model.caveats)


@every_family
@pytest.mark.parametrize("given", [[], [[]], [[3]], [[3, 4]], [[{3, 4}]], [[3, 4], [4, 3], [3, 4]]])
def test_the_emptiest_and_smallest_questions_have_answers(family, given):
    person = prefbench.Person(fitted(family), given)
    assert person.top(1)[0][0] in (0, 4)
    assert person.top(0) == ([], [])
    assert person.shares([2]) == [1]
    assert sum(person.shares([0, 1, 2])) == pytest.approx(1)
    assert person.probability(0, 2) > 0.6
    assert person.utilities()["mean"][0] > person.utilities()["mean"][2]


@every_family
def test_a_person_gets_the_answer_that_was_scored_on_one_order(family):
    questions = draw_test_set(planted(50, seed=1), 3, 5, seed=0).questions
    orders, pairs = (x.item.reshape(5, -1).tolist() for x in (questions.given, questions.shown))
    served = [
        prefbench.Person(fitted(family), [given]).probability(*pair)
        for given, pair in zip(orders, pairs, strict=True)
    ]
    assert served == pytest.approx(fitted(family).answer(questions)[::2], abs=1e-4)


def separate_answers(kind, people, seed):
    rng, size = np.random.default_rng(seed), 2 if kind == "pairs" else 4
    shown = rng.random((people, 6, 8)).argsort()[..., :size]
    tastes = np.take_along_axis(utilities(people, seed)[:, None], shown, 2)
    value = (tastes + rng.normal(0, 0.5, shown.shape)).reshape(-1, size)
    best, worst = (value == end(value, 1, keepdims=True) for end in (np.max, np.min))
    level = {
        "pairs": best * (np.ptp(value, axis=1, keepdims=True) > 0.3),
        "choices": best,
        "best-worst": best.astype(int) - worst,
        "rankings": value,
    }[kind]
    task, person = np.arange(len(value)).repeat(size), np.arange(people).repeat(6)
    rows = task, shown.ravel(), level.ravel().astype(float)
    return Observations.from_rows(kind, Items(list(range(8))), *rows, person=person)


def as_answer(data, observation):
    rows = slice(*data.offsets[observation : observation + 2])
    levels = sorted(set(data.level[rows]), reverse=True)
    return [set(data.item[rows][data.level[rows] == level].tolist()) for level in levels]


@every_family
@pytest.mark.parametrize("kind", ["pairs", "choices", "best-worst", "rankings"])
def test_separate_answers_are_learned_from_and_served_as_they_were_scored(family, kind):
    train = separate_answers(kind, 150, seed=0)
    try:
        model = prefbench.fit(train, family, device="cpu")
    except prefbench.UnsupportedError:
        assert family not in ("logit", "probit-ranking", "probit-independent", "latent-class")
        return
    test_set = draw_test_set(separate_answers(kind, 150, seed=1), 4, 1000, seed=0)
    gain = loss_on(test_set, prefbench.fit(train, "logit")) - loss_on(test_set, model)
    assert gain > (0.04 if family in ("probit-ranking", "latent-class", "mixed-logit") else -0.01)

    given, shown = test_set.questions.given, test_set.questions.shown
    scored = np.split(model.answer(test_set.questions), shown.offsets[1:-1])
    for task in (0, 101, 502):
        answers = [as_answer(given, k) for k in np.flatnonzero(given.person == shown.person[task])]
        offered = shown.item[shown.rows_of(np.array([task]))].tolist()
        served = prefbench.Person(model, answers).shares(offered[::-1])[::-1]
        assert served == pytest.approx(scored[task], abs=1e-4)

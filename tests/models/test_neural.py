from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.special import softmax

import prefbench
from prefbench.data.observations import Items, Observations, People
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.scores import mark
from prefbench.models.baselines.neural.model import NO_BETTER

CAMP = np.repeat([1, -1], 8)


def fans(users, kind="ratings"):
    """People rate mostly the items of their own camp, and prefer those."""
    rng = np.random.default_rng(0)
    liking = rng.choice([1, -1], (users, 1)) * CAMP
    rated = np.argsort(-liking - rng.gumbel(size=liking.shape))[:, :10]
    value = np.take_along_axis(liking + rng.gumbel(size=liking.shape), rated, 1)
    orders = np.take_along_axis(rated, np.argsort(-value), 1)
    return Observations.from_orders(
        Items(list(range(16))), orders, kind=kind, person=np.arange(users)
    )


@cache
def fitted():
    return prefbench.fit(fans(200), "neural", device="cpu")


def leaning(given, **how):
    """How likely the person is to prefer an item of the first camp to one of the second."""
    return prefbench.Person(fitted(), given, **how).probability(7, 15)


def test_which_items_were_rated_is_evidence_unless_they_were_asked():
    ours, theirs = [[0, 1, 2, 3, 4]], [[8, 9, 10, 11, 12]]
    assert leaning(ours) - leaning(theirs) > 0.4
    assert abs(leaning(ours, asked=True) - leaning(theirs, asked=True)) < 0.15


@pytest.mark.parametrize(
    "given", [[[0, 1], [2, 3], [4, 5]], [[0, 1, 2]], [[0, {1, 2, 3, 4}]], [[0, {1, 2, 3}, 4]]]
)
def test_pairs_triples_and_choices_always_count_as_asked(given):
    assert leaning(given) == leaning(given, asked=True)


@pytest.mark.parametrize(("kind", "options"), [("rankings", {}), ("ratings", {"selection": False})])
def test_only_ratings_teach_it_to_read_the_selection(kind, options):
    assert not prefbench.fit(fans(20, kind), "neural", **options).arrays["audience"].size


def test_someone_who_said_nothing_gets_the_logits_answers():
    logit = prefbench.fit(fans(200), "logit")
    assert leaning([]) == pytest.approx(prefbench.Person(logit).probability(7, 15), abs=1e-3)


def test_with_no_personal_tastes_it_is_the_logit():
    rng = np.random.default_rng(4)
    shown = np.argsort(rng.random((500, 20)))[:, :2]
    pairs = np.take_along_axis(shown, np.argsort(shown / 5 - rng.gumbel(size=shown.shape)), 1)
    items, person = Items(list(range(20))), np.arange(500) // 10
    data = Observations.from_orders(items, pairs, kind="pairs", person=person)
    neural, logit = (prefbench.fit(data, family) for family in ("neural", "logit"))
    assert NO_BETTER in neural.caveats
    assert neural.predict(pairs[:9], pairs[9:18]) == pytest.approx(logit.predict(None, pairs[9:18]))


def shoppers(users, seed):
    """Each shopper has their own feeling about price, and older ones like size."""
    rng = np.random.default_rng(seed)
    price, size = rng.uniform(10, 50, (2, users, 8, 3))
    age, thrift = rng.normal(40, 10, (users, 1, 1)), rng.normal(0.1, 0.15, (users, 1, 1))
    utility = (age - 40) * size / 200 - thrift * price + rng.gumbel(size=price.shape)
    return Observations.from_rows(
        "choices",
        Items([1, 2, 3], named=False),
        np.arange(users * 24) // 3,
        np.arange(users * 24) % 3,
        (utility == utility.max(2, keepdims=True)).ravel().astype(int),
        person=np.arange(users * 8) // 8,
        people=People(range(users), {"age": age.ravel()}),
        attributes={"price": price.ravel(), "size": size.ravel()},
    )


def test_it_learns_tastes_for_attributes_and_its_beliefs_give_its_answers():
    neural, logit = (prefbench.fit(shoppers(150, 0), family) for family in ("neural", "logit"))
    test_set = draw_test_set(shoppers(100, 1), 5, 2000, seed=0)
    tasks = test_set.questions
    ours, theirs = (
        mark(model.answer(tasks), test_set).by_metric["log_loss"] for model in (neural, logit)
    )
    assert ours.mean() < theirs.mean() - 0.1
    means = np.array([belief.mean for belief in neural.beliefs(tasks.given)])[tasks.shown.person]
    values = np.stack([tasks.shown.attributes[name] for name in neural.taste_names], 1)
    utility = (values.reshape(-1, 3, 2) * means[:, None]).sum(2)
    assert softmax(utility, 1).ravel() == pytest.approx(neural.answer(tasks), abs=1e-4)


def test_anonymous_answers_are_refused():
    with pytest.raises(prefbench.UnsupportedError, match="named user"):
        prefbench.fit(replace(shoppers(20, 0), person=None, people=None), "neural")

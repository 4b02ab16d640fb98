"""`Model.condition`: that everything goes through it, and what it adds to a family's part."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import prefbench
from prefbench.data.observations import Items
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.questions import Forecast, Questions
from prefbench.evaluation.scores import METRICS, Metric
from prefbench.models.coding import _MOST_PROFILES
from prefbench.models.plug_ins import Queries
from prefbench.models.probit import long_history, posterior
from prefbench.numerics.quantisation import quantised
from prefbench.runner.scoring import Answered
from tests.conjoint import study
from tests.generated import NAMES, ratings_frame

ORDERS, CHOICES = ratings_frame(60), study(30)
TASKS = pd.DataFrame({"task": 1, "item": NAMES[:3]})
QUERIES = Queries(np.array([[[0, 1, -1], [2, 3, 4]]]), np.array([[5, 6]]))


@cache
def fitted(data="orders"):
    return prefbench.fit(ORDERS if data == "orders" else CHOICES, "probit-ranking", device="cpu")


def person():
    return prefbench.Person(fitted(), [["a", "b"]])


CALLERS = {
    "evaluate": lambda: prefbench.evaluate(fitted(), test=ratings_frame(9, 1), queries=9),
    "model.predict": lambda: fitted().predict([["a", "b"]], [["c", "d"]]),
    "choice_probabilities": lambda: fitted().choice_probabilities(TASKS),
    "probability": lambda: person().probability("c", "d"),
    "Person.shares": lambda: person().shares(NAMES[2:]),
    "top": lambda: person().top(2),
    "utilities": lambda: person().utilities(),
    "ask": lambda: prefbench.ask(fitted()),
    "predict": lambda: prefbench.predict(fitted(), pair=["a", "b"]),
    "predict people": lambda: prefbench.predict(fitted(), people=ORDERS[:16]),
    "shares": lambda: prefbench.shares(fitted("choices"), CHOICES[:4].drop(columns="chosen")),
    "menu": lambda: prefbench.menu(fitted(), 2),
    "part_worths": lambda: prefbench.part_worths(fitted(), ORDERS[:16]),
    "study_questions": lambda: prefbench.study_questions(ORDERS, questions=1, people=2),
    "probabilities": lambda: fitted().probabilities(QUERIES),
    "choice_shares": lambda: fitted().choice_shares(QUERIES, np.array([5, 6, 7])),
    "utilities of a context": lambda: fitted().utilities(QUERIES),
}


@pytest.mark.parametrize("caller", CALLERS)
def test_every_answer_comes_from_condition(caller, monkeypatch):
    CALLERS[caller]()

    def broken(model, given):
        raise ZeroDivisionError

    monkeypatch.setattr(prefbench.Model, "condition", broken)
    with pytest.raises(ZeroDivisionError):
        CALLERS[caller]()


def test_a_built_in_family_answers_the_plug_in_methods_as_a_person_does():
    told = prefbench.Person(fitted(), [["a", "b"], ["c", "d", "e"]])
    assert fitted().probabilities(QUERIES) == pytest.approx([told.probability("f", "g")], abs=5e-3)
    assert fitted().utilities(QUERIES) == pytest.approx(told.belief.mean)


def test_a_plug_in_method_that_would_go_unused_is_refused():
    with pytest.raises(TypeError, match="probabilities would go unused"):
        type("Mine", (prefbench.Probit,), {"probabilities": lambda self, queries: 0.5})


@pytest.mark.parametrize("separate", [False, True])
def test_a_person_is_conditioned_once(separate, monkeypatch):
    model, passes = large_probit(separate), []
    for owner, name in ((posterior, "batches"), (posterior.ExactOrders, "batches")):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *x, f=original: passes.append(1) or f(*x))
    told = prefbench.Person(model, [[0, 1, 2]])
    assert len({told.probability(k, k + 1) for k in range(3, 9)}) == 6
    assert len(passes) == 1


def test_further_pairs_are_those_that_a_first_one_would_be():
    told = person()
    pairs = ["cd", "ab", "ba", "ah", "hc"]
    alone = [person().probability(*pair) for pair in pairs]
    assert [told.probability(*pair) for pair in pairs] == pytest.approx(alone, abs=1e-6)


def test_any_function_is_scored_by_every_registered_metric(monkeypatch):
    monkeypatch.setitem(
        METRICS, "hit", Metric(lambda sets: (sets.probability * sets.outcome).sum(0))
    )
    test_set = draw_test_set(prefbench.load(CHOICES), 2, 100, 0)
    guess = Answered.by(lambda x: Forecast(np.full(len(x.shown.item), 0.25)), test_set)
    assert [guess.marks.mean(x) for x in ("log_loss", "hit")] == pytest.approx([np.log(4), 0.25])
    assert prefbench.runs(CHOICES, models=["logit"], seeds=1)["hit"].between(0.25, 0.6).all()


def test_repeated_questions_are_asked_once():
    rng = np.random.default_rng(0)
    items = rng.random((500, 4)).argsort()
    questions = Questions.of_orders(Items(list(range(4))), items[:, :2], items[:, 2:])
    few, sets, rows = questions.distinct
    assert len(few) == 24
    assert np.array_equal(few.given.item.reshape(-1, 2)[sets], items[:, :2])
    assert np.array_equal(few.shown.item[rows], questions.shown.item)


def large_probit(separate, items=80):
    rng = np.random.default_rng(0)
    factor, diagonal = rng.normal(0, 0.6, (items, 1)), np.full(items, 0.6)
    model = prefbench.Probit(rng.normal(0, 0.5, items), factor=factor, diagonal=diagonal)
    model.record.separate = separate
    return model


def test_both_spaces_of_conditioning_agree(monkeypatch):
    rng, model = np.random.default_rng(1), large_probit(True)
    sets = rng.random((30, 50)).argsort()[:, :3].tolist()
    answers = [[a, {b, c}] for a, b, c in sets] + [[{1, 2}], [3, 4], [3, 4]]

    def found():
        told = prefbench.Person(model, answers)
        likelihood = model.condition(told.answers).log_likelihoods()
        return [*told.utilities().to_numpy().ravel(), told.probability(1, 2), *likelihood]

    by_comparisons = found()
    monkeypatch.setattr(posterior, "_MOST_IN_A_BATCH", 0)
    assert found() == pytest.approx(by_comparisons, abs=2e-4)


@pytest.mark.parametrize("count", [200, 10**9])
def test_a_very_common_answer_gives_its_own_rate(count):
    answers = pd.DataFrame({"winner": [0, 1], "loser": [1, 0], "count": [3 * count, count]})
    told = prefbench.Person(large_probit(True), answers)
    assert told.probability(0, 1) == pytest.approx(0.75, abs=3e-3)


def test_many_star_ratings_give_the_ordinal_probits_posterior():
    model, rng = large_probit(False, 310), np.random.default_rng(2)
    mean, factor, diagonal = model.normal_form()
    value = mean + 1.3 * factor[:, 0] + np.sqrt(diagonal) * rng.normal(size=310)
    liked = value[:300] > 0.4
    ratings = pd.DataFrame({"user": 1, "item": range(300), "rating": 1 + liked})
    assert prefbench.load(ratings).comparison_counts > long_history._MOST_COMPARISONS[1]

    taste, threshold = np.meshgrid(np.linspace(-1, 3, 81), np.linspace(-1, 2, 61))
    lead = mean[:300] + taste[..., None] * factor[:300, 0] - threshold[..., None]
    chances = ndtr(lead / np.sqrt(diagonal[:300]) * (2 * liked - 1))
    weight = np.exp(np.log(chances).sum(2) - taste**2 / 2)
    expected = mean[300:] + factor[300:, 0] * np.average(taste, weights=weight)
    assert prefbench.Person(model, ratings).belief.mean[300:] == pytest.approx(expected, abs=5e-3)


def test_a_few_profiles_stand_for_many_people():
    rng = np.random.default_rng(0)
    points = np.column_stack([rng.normal(size=(5000, 3)), rng.integers(2, size=5000)])
    weights = rng.lognormal(size=5000)
    profiles, shares = quantised(points, weights, _MOST_PROFILES)
    assert len(shares) == _MOST_PROFILES
    covariance = np.cov(points.T, aweights=weights, ddof=0)
    assert np.cov(profiles.T, aweights=shares, ddof=0) == pytest.approx(covariance, abs=1e-9)
    share = [ndtr(x @ [1, -1, 0.5, 2] - 2) for x in (points, profiles)]
    assert shares @ share[1] == pytest.approx(np.average(share[0], weights=weights), abs=0.005)

    profiles, shares = quantised(points[:, 3:], weights, _MOST_PROFILES)
    assert sorted(profiles[:, 0]) == pytest.approx([0, 1])
    assert shares[profiles.argmax()] == pytest.approx(np.average(points[:, 3], weights=weights))


def test_unknown_covariates_are_inferred_from_the_answers():
    rng, young = np.random.default_rng(0), np.arange(300) % 3 == 0
    value = np.where(young[:, None], [2, -2, 2, -2], [-2, 2, -2, 2]) + rng.gumbel(size=(300, 4))
    user, item = np.indices(value.shape).reshape(2, -1)
    frame = pd.DataFrame({"user": user, "item": item, "rating": value.ravel()})
    model = prefbench.fit(
        frame.assign(young=1 * young[user]), "probit-ranking", covariates=["young"]
    )
    assert prefbench.Person(model).probability(2, 3) == pytest.approx(1 / 3, abs=0.04)
    assert prefbench.Person(model, [[0, 1]]).probability(2, 3) > 0.85

"""The mixed logit, against brute force and against known truths."""

from dataclasses import replace
from functools import cache
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_expit, log_softmax, logsumexp, softmax
from scipy.stats import norm, qmc

import prefbench
from prefbench.data.observations import Items, Observations
from prefbench.models.logit.mixed import model as mixed
from prefbench.models.logit.mixed import posterior
from prefbench.models.users_answers import in_model_codes
from prefbench.optim.backend import Stopping

NAMES = ["price", "size", "speed"]
MEAN = np.array([-1.0, 1.0, 0.5])
COVARIANCE = np.array([[0.8, 0.0, 0.0], [0.0, 2.0, 1.2], [0.0, 1.2, 1.5]])


def draw(people, mean=MEAN, covariance=COVARIANCE):
    return np.random.default_rng(1).multivariate_normal(mean, covariance, people)


def study(tastes, tasks=10):
    rng, (people, count) = np.random.default_rng(0), tastes.shape
    values = rng.uniform(0, 2, (people, tasks, 3, count))
    utility = np.einsum("ptak,pk->pta", values, tastes) + rng.gumbel(size=values.shape[:3])
    user, task, _ = np.indices(utility.shape).reshape(3, -1)
    chosen = (utility == utility.max(2, keepdims=True)).ravel() * 1
    names = NAMES if count == 3 else [f"x{k}" for k in range(count)]
    frame = pd.DataFrame(values.reshape(-1, count), columns=names)
    return frame.assign(user=user, task=user * tasks + task, chosen=chosen)


def fit(frame, **options):
    return prefbench.fit(frame, "mixed-logit", device="cpu", **options)


@cache
def fitted(**options):
    return fit(study(draw(400)), **options)


def population(model):
    belief = model.average_tastes()
    return belief.mean, belief.factor @ belief.factor.T


def simulated_people(model):
    """Coefficients in the data's units, straight from the saved arrays."""
    arrays, points = model.arrays, norm.ppf(qmc.Sobol(3, seed=0).random(1 << 13))
    tastes, sign = arrays["taste_mean"][0] + points @ arrays["taste_root"].T, arrays["taste_sign"]
    return model.coding.in_units(np.where(sign != 0, sign * np.exp(tastes), tastes).T)


def log_chances(rows, coefficients):
    utility = (rows[NAMES].to_numpy() @ coefficients).reshape(len(rows) // 3, 3, -1)
    return log_softmax(utility, 1).reshape(len(rows), -1)


def z_scores(model, truth):
    table = model.coefficients
    return ((table.estimate - truth) / table.std_error).to_numpy()


def test_means_and_covariances_are_recovered_within_their_errors():
    model = fitted()
    assert model.converged
    assert list(model.coefficients.index) == NAMES + [f"sd({name})" for name in NAMES]
    assert np.abs(z_scores(model, [*MEAN, *np.sqrt(COVARIANCE.diagonal())])).max() < 2.5
    assert population(model)[1] == pytest.approx(COVARIANCE, abs=0.4)
    # No errors can be smaller than if each person's tastes were seen.
    least = np.sqrt(COVARIANCE.diagonal() / 400)
    assert (model.coefficients.std_error[:3] / least).between(1, 1.8).all()


def test_strong_tastes_are_not_shrunk():
    mean = np.linspace(-1.5, 1.5, 10)
    model = fit(study(draw(600, mean, 2 * np.eye(10)), 12))
    assert model.coefficients.estimate[:10] @ mean / (mean @ mean) == pytest.approx(1, abs=0.1)
    assert model.coefficients.estimate[10:].mean() == pytest.approx(2**0.5, rel=0.08)
    # Validation finds these tastes independent, and the others not.
    assert model.record.tuned["shrinkage"] > 5 * fitted().record.tuned["shrinkage"]


def test_people_who_are_alike_are_not_said_to_differ():
    model = fit(study(draw(200, covariance=0 * COVARIANCE)))
    assert np.abs(z_scores(model, [*MEAN, 0, 0, 0])).max() < 2


@pytest.mark.parametrize("options", [{}, {"lognormal": "price"}])
def test_predictions_match_brute_force(options):
    model, rows = fitted(**options), study(draw(12), 24)
    # Contexts of 0, 2, ... 22 tasks.
    given, asked = rows[rows.task % 24 < 2 * rows.user], rows[rows.task % 24 == 23]
    people, expected = simulated_people(model), []
    for user, own in asked.groupby("user"):
        said = given[given.user == user]
        fits = log_chances(said, people)[said.chosen == 1].sum(0) if user else 0 * people[0]
        expected += list(np.exp(log_chances(own, people)) @ softmax(fits))
    found = model.choice_probabilities(asked.drop(columns="chosen"), given=given)
    assert found == pytest.approx(expected, abs=0.012)


def test_the_log_likelihood_matches_brute_force_and_peaks_with_no_penalty():
    rows = study(draw(60))
    plain, shrunk = fit(rows, penalty=0), fit(rows, shrinkage=1e4)
    for model in (plain, shrunk):
        each = log_chances(rows, simulated_people(model))[rows.chosen == 1].reshape(60, 10, -1)
        expected = logsumexp(each.sum(1), 1, b=1 / each.shape[2]).sum()
        assert model.log_likelihood == pytest.approx(expected, abs=0.3)
    assert plain.log_likelihood > shrunk.log_likelihood + 2
    assert population(shrunk)[1][1, 2] == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("options", [{}, {"lognormal": "price"}])
def test_each_persons_log_likelihood_matches_brute_force(options):
    model, rows = fitted(**options), study(draw(6))
    given = in_model_codes(model, prefbench.load(rows))
    each = log_chances(rows, simulated_people(model))[rows.chosen == 1].reshape(6, 10, -1)
    expected = logsumexp(each.sum(1), 1, b=1 / each.shape[2])
    found = model.condition(given.select(given.person > 0)).log_likelihoods()
    assert found == pytest.approx([0, *expected[1:]], abs=0.05)


def test_people_are_conditioned_once_when_asked_and_in_batches_of_any_size(monkeypatch):
    model = fitted()
    given = in_model_codes(model, prefbench.load(study(draw(5), 3)))
    expected = model.condition(given).choice(given)
    monkeypatch.setattr(posterior, "_BATCH_NUMBERS", 2 * 3**2)
    monkeypatch.setattr(posterior, "answer_blocks", spy := Mock(wraps=posterior.answer_blocks))
    people = model.condition(given)
    assert not spy.called
    assert people.choice(given) == pytest.approx(expected, abs=1e-5)
    assert len(list(people.beliefs())) == len(people.log_likelihoods()) == 5
    assert spy.call_count == 3


def test_a_lognormal_coefficient_has_the_datas_sign_and_its_own_moments():
    tastes = draw(400, [0, 1, 0.5], np.diag([0.5, 1, 1]))
    tastes[:, 0] = -np.exp(tastes[:, 0])
    model = fit(study(tastes, 8), lognormal="price")
    assert model.converged
    assert (simulated_people(model)[0] < 0).all()
    assert np.abs(z_scores(model, [*tastes.mean(0), *tastes.std(0)])).max() < 2.5
    assert population(model)[1] == pytest.approx(np.cov(simulated_people(model)), abs=0.03)
    with pytest.raises(prefbench.InputError, match="It has price, size, speed"):
        fit(study(tastes[:5]), lognormal="cost")


def test_units_change_only_the_coefficients():
    model = fit(study(draw(400)).eval("price = 1000 * price + 5"))
    expected = fitted().coefficients.mul([1e-3, 1, 1] * 2, axis=0)
    assert model.coefficients.to_numpy() == pytest.approx(expected.to_numpy(), rel=0.01)


def test_a_covariate_shifts_the_mean():
    age = np.tile([20, 60], 100)
    rows = study(draw(200) + np.outer(age - 40, [0.05, 0, 0]))
    table = fit(rows.assign(age=age[rows.user]), covariates=["age"]).coefficients
    assert table.estimate["price × age"] == pytest.approx(0.05, abs=0.012)
    assert table.estimate["size × age"] == pytest.approx(0, abs=0.015)


def test_a_survey_weight_counts_as_copies_of_the_person_but_adds_no_certainty():
    data = prefbench.load(rows := study(draw(100) + np.outer(np.arange(100) < 20, [0, 3, 0])))
    weight = np.where(np.array(data.people.labels) < 20, 4.0, 1.0)
    weighted = fit(replace(data, people=replace(data.people, weight=weight)), penalty=0)
    few = rows[rows.user < 20]
    copies = [few.assign(user=few.user + k, task=few.task + 10 * k) for k in (100, 200, 300)]
    copied = fit(pd.concat([rows, *copies]), penalty=0).coefficients
    assert weighted.coefficients.estimate.tolist() == pytest.approx(list(copied.estimate), abs=0.05)
    assert weighted.coefficients.std_error["size"] > 1.3 * copied.std_error["size"]


def test_weights_of_one_change_nothing_and_a_tiny_weight_is_nearly_absence():
    rows = study(draw(80))
    others = study(-draw(160)).eval("user = user + 80").eval("task = task + 800")
    plain, ones = fit(rows), fit(rows.assign(weight=1.0))
    assert ones.coefficients.equals(plain.coefficients)
    assert ones.log_likelihood == pytest.approx(plain.log_likelihood)
    both = fit(pd.concat([rows.assign(weight=1.0), others.assign(weight=1e-6)]))
    assert both.coefficients.to_numpy() == pytest.approx(plain.coefficients.to_numpy(), abs=0.01)


def counted_pairs(count, **fields):
    """Twenty people's pairs, each seen `count` times; and the same as copies."""
    orders = np.random.default_rng(0).normal([1, 0, 0, -1], size=(80, 4)).argsort(1)[:, :2]
    fields = {"person": np.arange(80) // 4} | fields
    once = Observations.from_orders(Items(list("abcd")), orders, kind="pairs", **fields)
    count = np.resize(count, 80)
    return replace(once, weight=count), once.take(np.arange(80).repeat(count))


@pytest.mark.parametrize("count", [[3], [5000, *[1] * 79]], ids=["3", "5000"])
def test_a_count_fits_as_its_copies_do(count):
    counted, copied = (fit(data, base="a") for data in counted_pairs(count))
    assert counted.converged
    assert counted.coefficients.to_numpy() == pytest.approx(copied.coefficients.to_numpy())
    assert counted.log_likelihood == pytest.approx(copied.log_likelihood)


def test_a_fit_stops_near_its_peak_even_where_the_scale_is_weakly_known(monkeypatch):
    data, _ = counted_pairs([3])
    table = fit(data).coefficients
    monkeypatch.setattr("prefbench.models.logit.mixed.population._STOPPING", Stopping(0, 40))
    assert np.abs((table.estimate - fit(data).coefficients.estimate) / table.std_error).max() < 0.3


def test_an_anonymous_count_is_that_many_people():
    price = {"price": np.random.default_rng(1).normal(np.tile([0, 1], 80))}
    counted, copied = (
        fit(data, constants=False) for data in counted_pairs([4], person=None, attributes=price)
    )
    assert counted.coefficients.to_numpy() == pytest.approx(copied.coefficients.to_numpy(), 0.01)
    assert counted.log_likelihood == pytest.approx(copied.log_likelihood, abs=0.1)
    assert counted.coefficient_table.clusters == 320


@pytest.mark.parametrize(
    "said",
    [
        {(0, 1): 3, (1, 2): 3},
        {(0, 1): 5000, (1, 0): 1, (2, 1): 1},
        {(0, 1): 3000, (1, 0): 2000, (2, 1): 1},
        {(0, 1): 10**6, (2, 1): 1},
        {(0, 1): 10**8, (1, 0): 1, (2, 1): 1},
    ],
    ids=str,
)
def test_counts_and_the_rare_answers_beside_them_give_the_exact_posterior(said):
    model = mixed.MixedLogit(taste_mean=[[0.0] * 3], taste_root=5 * np.eye(3), taste_sign=[0] * 3)
    model.items = list("abc")
    given = Observations.from_orders(
        Items(model.items),
        np.array(list(said)),
        kind="pairs",
        person=np.zeros(len(said), int),
        weight=np.array(list(said.values())),
    )
    (belief,) = model.condition(given).beliefs()
    # The leads of a and of c over b, on a grid.
    leads = np.reshape(np.meshgrid(np.arange(-5, 40, 0.025), np.arange(-30, 35, 0.5)), (2, -1))
    utility = np.insert(leads, 1, 0, axis=0)
    density = -3 * utility.var(0) / (2 * 5**2)
    density += sum(count * log_expit(utility[a] - utility[b]) for (a, b), count in said.items())
    chance, contrasts = softmax(density), np.array([[1, -1, 0], [0, -1, 1]])
    assert contrasts @ belief.mean == pytest.approx(leads @ chance, abs=0.02)
    expected = np.cov(leads, aweights=chance, ddof=0).diagonal()
    assert np.square(contrasts @ belief.factor).sum(1) == pytest.approx(expected, rel=0.03)


def test_one_more_answer_moves_a_posterior_only_a_little():
    rows = study(draw(1), 18)
    # The passes change past 16 tasks.
    histories = pd.concat(
        rows[rows.task < n].assign(user=n, task=lambda x: x.task + 100 * x.user) for n in (16, 17)
    )
    last = (histories.user == 17) & (histories.task % 100 == 16)
    # Between equal products, a choice says nothing.
    histories.loc[last, NAMES] = 1.0
    worths = prefbench.part_worths(fitted(), histories)[NAMES].to_numpy()
    assert worths[0] == pytest.approx(worths[1], abs=0.005)


def test_one_heavy_contrarian_is_one_person():
    heavy = study(-3 * MEAN[None], 3000).assign(user=-1, task=lambda rows: -1 - rows.task)
    model = fit(pd.concat([study(draw(400)), heavy]))
    assert model.converged
    assert population(model)[0] == pytest.approx(population(fitted())[0], abs=0.06)


def test_what_it_cannot_learn_or_hold_is_declined(monkeypatch):
    pairs = pd.DataFrame({"winner": range(101), "loser": [*range(1, 101), 0]})
    with pytest.raises(prefbench.UnsupportedError, match="anonymous pairs"):
        fit(pairs)
    with pytest.raises(prefbench.UnsupportedError, match="at most 100 items and attributes"):
        fit(pairs.assign(user=pairs.index % 5))
    monkeypatch.setattr(mixed, "MOST_WORK", 100)
    with pytest.raises(prefbench.UnsupportedError, match="here are 400"):
        fit(study(draw(5)))


def test_fares_with_huge_outliers_converge(real_data):
    path = real_data / "choices" / "swissmetro.dat"
    data = prefbench.load(path, codes="1=TRAIN,2=SM,3=CAR", missing="0")
    model = fit(data.select(data.person % 2 == 0))
    assert model.converged
    assert model.coefficients.estimate[["TT", "CO"]].between(-0.09, -0.025).all()

"""The probits that learn from pairs or triples, and their priors."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import prefbench
from prefbench.data.observations import Items, Observations
from prefbench.data.sources import synthetic
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.splits import split_users
from prefbench.models import evidence, priors
from prefbench.models.probit.moments_counts import count_orders
from prefbench.models.tuning import loss_on
from prefbench.optim import backend
from prefbench.optim.tuples import count_tuples
from tests.generated import CAMPS, MEANS, sparse_stars, utilities


def numbered(n):
    return Items(list(range(n)))


def answers(kind, orders, levels, **fields):
    orders = np.asarray(orders)
    data = Observations.from_orders(numbered(orders.max() + 1), orders, kind=kind, **fields)
    return replace(data, level=np.broadcast_to(levels, orders.shape).ravel())


@pytest.mark.parametrize("rungs", [15, 200])
def test_a_ladder_of_even_records_is_not_flattened(rungs):
    """Every item wins half of its games, so win rates say that all are equal."""
    steps = np.column_stack([np.arange(rungs - 1), np.arange(1, rungs)])
    weight = np.repeat([75, 25], rungs - 1)
    model = prefbench.fit(
        answers("pairs", np.r_[steps, steps[:, ::-1]], [1, 0], weight=weight), "probit-pairwise"
    )
    assert model.predict(None, steps) == pytest.approx(0.75, abs=0.015)


@pytest.mark.parametrize("deviation", [0.3, 1.0])
def test_the_evidence_finds_the_standard_deviation_of_the_means(deviation):
    rng = np.random.default_rng(0)
    mean = rng.normal(0, deviation, 200)
    guess, found = priors.rough_means(synthetic.rankings(mean, np.eye(200), 500, rng))
    assert found == pytest.approx(mean.std(), rel=0.1)
    assert np.corrcoef(guess, mean)[0, 1] > 0.85


@pytest.mark.parametrize("deviation", [0.4, 2.0])
def test_responses_that_are_seen_once_get_their_prior_from_their_features(deviation):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, 30))
    mean = features @ rng.normal(0, deviation / 30**0.5, 30)
    pairs = np.arange(2000).reshape(-1, 2)
    pairs = np.take_along_axis(pairs, (rng.normal(size=pairs.shape) - mean[pairs]).argsort(), 1)
    found = priors.deviation_on_features(
        answers("pairs", pairs, [1, 0]), features, np.ones(30) / 30
    )
    assert found == pytest.approx(mean.std(), rel=0.4)


def test_a_tied_pair_is_half_a_win_for_each():
    data = answers("pairs", [[0, 1]] * 400, [[1, 0], [0, 0]] * 200)
    assert count_tuples(data, 2)[1] == pytest.approx([0.75, 0.25])
    model = prefbench.fit(data, "probit-pairwise")
    assert model.predict(None, [[0, 1]]) == pytest.approx(0.75, abs=0.01)


def test_the_middle_of_a_best_worst_answer_is_never_compared_with_itself():
    pairs, shares = count_tuples(answers("best-worst", [[0, 1, 2, 3]], [1, 0, 0, -1]), 2)
    counted = dict(zip(map(tuple, pairs.T.tolist()), shares * 6, strict=True))
    assert counted == pytest.approx({(0, 1): 1, (0, 2): 1, (0, 3): 2, (1, 3): 1, (2, 3): 1})


@pytest.mark.parametrize("shown", [3, 4])
def test_best_and_worst_picks_give_the_means_and_the_camps(shown):
    sets = np.random.default_rng(0).random((6000, 8)).argsort()[:, :shown]
    orders = np.take_along_axis(sets, (-np.take_along_axis(utilities(6000), sets, 1)).argsort(), 1)
    # The middle rows carry no order, so a misleading one must change nothing.
    orders[:, 1:-1] = np.sort(orders[:, 1:-1])[:, ::-1]
    levels = [1, *[0] * (shown - 2), -1]
    model, reverse = (
        prefbench.fit(answers("best-worst", x, levels), "probit-best-of-three")
        for x in (orders, orders[:, ::-1])
    )
    assert reverse.mean == pytest.approx(-model.mean, abs=0.01)
    assert reverse.covariance == pytest.approx(model.covariance, abs=0.02)
    # Three items are a whole order. Cutting four to three blurs the fit, and is marked.
    truth = prefbench.Probit(MEANS, np.outer(CAMPS, CAMPS) + 0.36 * np.eye(8))
    assert model.mean == pytest.approx(truth.mean, abs=0.05 if shown == 3 else 0.25)
    assert model.covariance == pytest.approx(truth.covariance, abs=0.2 if shown == 3 else 0.35)
    assert any("approximation" in caveat for caveat in model.caveats) == (shown > 3)


def with_a_contrarian():
    """300 people rank a triple each, and one more ranks 3,000 the other way round."""
    orders = np.argsort(-(np.random.default_rng(0).normal(size=(300, 3)) + np.array([1, 0, -1])))
    person = np.minimum(np.arange(3300), 300)
    return answers("rankings", np.r_[orders, [[2, 1, 0]] * 3000], [3, 2, 1], person=person)


@pytest.mark.parametrize("family", ["probit-pairwise", "probit-best-of-three", "probit-moments"])
def test_one_heavy_person_does_not_decide_a_fit(family):
    model = prefbench.fit(with_a_contrarian(), family)
    assert model.predict(None, [[0, 1]]) == pytest.approx(0.76, abs=0.05)


def test_one_heavy_person_does_not_pass_for_many():
    data = with_a_contrarian()
    assert priors.effective_draws(data, priors.DrawShape(3, 3)) == pytest.approx(303, abs=1)
    _, (counts,), _ = count_orders(data, 0)
    assert counts.sum() == pytest.approx(306, abs=1)


@pytest.mark.parametrize("family", ["direct", "matrix-completion"])
def test_counting_is_refused_where_people_gave_separate_answers(family):
    with pytest.raises(prefbench.UnsupportedError, match="one order from each person"):
        prefbench.fit(with_a_contrarian(), family)


def log_loss(model, test):
    test_set = draw_test_set(test, 4, 10_000, seed=0)
    return loss_on(test_set, model)


@pytest.mark.parametrize("observe", ["order", "winner"])
def test_triples_recover_the_covariance(observe):
    mean, covariance = synthetic.truth("synthetic-r-r")
    model = prefbench.fit("synthetic-r-r", observe=observe)
    assert model.mean == pytest.approx(mean, abs=0.05)
    assert model.covariance == pytest.approx(covariance, abs=0.1)
    assert (model.covariance.sum(1), np.trace(model.covariance)) == (
        pytest.approx(0),
        pytest.approx(8),
    )


@pytest.mark.parametrize(("items", "most"), [(35, 35), (150, 12)], ids=["controlled", "plain"])
def test_a_stream_of_triples_finds_a_planted_factor(items, most):
    train, test = split_users(sparse_stars(5000, items, most), 0, 0.2)
    model = prefbench.fit(train, "probit-best-of-three")
    assert model.converged
    assert log_loss(model, test) < log_loss(prefbench.fit(train, "logit"), test) - 0.003


def test_a_stream_of_triples_copes_with_a_near_singular_truth():
    truth = synthetic.truth("synthetic-r-bin", 40)
    train, test = split_users(synthetic.rankings(*truth, 3000, np.random.default_rng(0)), 0, 0.1)
    assert log_loss(prefbench.fit(train), test) < log_loss(prefbench.Probit(*truth), test) + 0.01


def test_a_stream_agrees_with_exact_counts(monkeypatch):
    data = sparse_stars(3000, 12, 12)
    exact = prefbench.fit(data)
    monkeypatch.setattr(evidence, "_MOST_COUNTED", 0)
    streamed = prefbench.fit(data)
    assert 0 < np.abs(streamed.covariance - exact.covariance).max() < 0.06
    assert streamed.mean == pytest.approx(exact.mean, abs=0.03)


@pytest.mark.parametrize("family", ["probit-best-of-three", "matrix-completion"])
def test_the_papers_recipe_takes_its_steps_on_the_same_backend(family, monkeypatch):
    seen, adam = [], backend._adam

    def shortened(gradient_at, probe_at, point, stream):
        seen.append((stream.steps, stream.batch_size, stream.rate))
        return adam(gradient_at, probe_at, point, replace(stream, steps=40, tolerance=1e-9))

    monkeypatch.setattr(backend, "_adam", shortened)
    model = prefbench.fit(sparse_stars(200, 8, 8), family, recipe="paper")
    assert seen == [(1000, 10_240, 0.01) if family == "matrix-completion" else (9000, 1024, 3e-4)]
    assert not model.converged
    assert "did not converge" in model.caveats[0]


def test_the_backend_solves_a_known_problem_and_admits_a_cap(monkeypatch):
    def valley(parameters, _):
        x, y = parameters["point"]
        return (1 - x) ** 2 + 100 * (y - x * x) ** 2

    problem = backend.Problem.by_autograd(
        {"point": torch.tensor([-1.2, 1], dtype=torch.float64)}, valley
    )
    solution = backend.minimise(problem, backend.FullBatch(None))
    assert solution.converged
    assert solution.parameters["point"].tolist() == pytest.approx([1, 1], abs=1e-3)
    monkeypatch.setattr(backend, "_MOST_ITERATIONS", 3)
    assert not backend.minimise(problem, backend.FullBatch(None)).converged

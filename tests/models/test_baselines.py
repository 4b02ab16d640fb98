"""The families that answer by counting users, and the factorisation behind one of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import huber_loss

import prefbench
from prefbench.data.observations import Items, Observations
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.splits import split_users
from prefbench.models.baselines import factorisation
from prefbench.models.baselines.factorisation import Factors, Ratings, standardised
from prefbench.models.tuning import loss_on
from tests.generated import sparse_stars


def low_rank(users, items, rank, noise):
    """Each user rates a third of the items. Also the probit that made the ratings."""
    rng = np.random.default_rng(0)
    factor = rng.normal(0, rank**-0.5, (items, rank))
    user = np.repeat(np.arange(users), items // 3)
    item = rng.random((users, items)).argsort()[:, : items // 3].ravel()
    level = (rng.normal(size=(users, rank))[user] * factor[item]).sum(1)
    level += rng.normal(0, noise, len(item))
    labels = Items(list(range(items)))
    data = Observations.from_rows("ratings", labels, user, item, level, person=np.arange(users))
    return data, prefbench.Probit(np.zeros(items), factor @ factor.T + noise**2 * np.eye(items))


@pytest.mark.parametrize(("rank", "noise"), [(2, 0.1), (2, 0.7), (6, 0.2)])
def test_matrix_completion_finds_the_rank_and_the_noise(rank, noise):
    data, truth = low_rank(2500, 60, rank, noise)
    train, test = split_users(data, 0, 0.2)
    model, test_set = prefbench.fit(train, "matrix-completion"), draw_test_set(test, 4, 4000, 0)
    ours, best = (loss_on(test_set, m) for m in (model, truth))
    assert model.converged
    assert ours < best + 0.025
    assert rank <= model.record.tuned["rank"] <= 2 * rank
    assert 0.3 * noise < model.record.tuned["noise"] < 1.5 * noise


def test_alternating_least_squares_reaches_the_huber_optimum(monkeypatch):
    monkeypatch.setattr(factorisation, "_STOPPING", factorisation.Stopping(1e-9, most_steps=500))
    data, ridge = standardised(sparse_stars(60, 9, 9)), 2.0
    ratings = Ratings(data, "cpu")
    found = ratings.solve(ratings.widened(ratings.biases(ridge), 2, ridge, 0), ridge)
    sides = [side.clone().requires_grad_() for side in (found.users, found.items)]
    predicted = Factors(*sides).predict(torch.tensor(data.owners()), torch.tensor(data.item).long())
    assert (predicted - ratings.value).abs().max() > 1
    objective = huber_loss(predicted, ratings.value, reduction="sum")
    for side, lists in zip(sides, (ratings.by_user, ratings.by_item), strict=True):
        objective += side.square().sum(0) @ torch.tensor([lists.bias_ridge, ridge, ridge]) / 2
    assert all(slope.abs().max() < 0.01 for slope in torch.autograd.grad(objective, sides))


def test_matrix_completion_ignores_the_ratings_unit():
    data = sparse_stars(300, 10, 8)
    models = (
        prefbench.fit(d, "matrix-completion")
        for d in (data, replace(data, level=data.level * 1e6 + 1e12))
    )
    first, second = (model.predict([[0, 1]], [[2, 3]]) for model in models)
    assert first == pytest.approx(second, abs=0.02)


def test_direct_counts_users_who_rated_every_item_and_gives_half_for_none():
    orders = ["abcd", "abcd", "abdc", "bacd", "abc", "efab"]
    rows = [(u, item, r) for u, order in enumerate(orders) for r, item in enumerate(order, 1)]
    model = prefbench.fit(pd.DataFrame(rows, columns=["user", "item", "rank"]), "direct")
    pseudo_count = model.record.tuned.get("pseudo_count", 2)
    expected = [(2 + pseudo_count / 2) / (3 + pseudo_count), 0.5]
    assert model.predict([["a", "b"], ["e", "f"]], [["c", "d"]] * 2) == pytest.approx(expected)


def test_direct_smooths_noise_more_than_it_smooths_clear_tastes():
    noisy, clear = (prefbench.fit(low_rank(1500, 24, 1, x)[0], "direct") for x in (30, 0.01))
    assert noisy.record.tuned["pseudo_count"] >= 16 > 1 >= clear.record.tuned["pseudo_count"]

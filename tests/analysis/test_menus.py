from itertools import combinations

import numpy as np
import pytest
from scipy.stats import norm

from prefbench.analysis.design import typical_population
from prefbench.analysis.menus import best as menus
from prefbench.analysis.menus import search
from prefbench.analysis.menus.best import best_menu, coverage
from prefbench.analysis.menus.search import Crowd
from prefbench.api import menu as api
from prefbench.data.observations import Items, Observations, People
from prefbench.errors import InputError, UnsupportedError
from prefbench.models.base import Model
from prefbench.models.logit.latent_class import LatentClass
from prefbench.models.logit.multinomial import Logit
from prefbench.models.logit.nested import NestedLogit
from prefbench.models.probit.model import Probit
from prefbench.numerics.belief import Belief
from prefbench.numerics.moments_triples import difference_variances


def named(model, family):
    model.items, model.record.family = list(range(len(model.arrays["mean"]))), family
    return model


def welfare_of_all_pairs(model):
    """The expected larger of two normals (Clark 1961)."""
    gap = model.mean[:, None] - model.mean
    spread = np.sqrt(difference_variances(model.covariance)) + 1e-12
    return model.mean + gap * norm.cdf(gap / spread) + spread * norm.pdf(gap / spread)


@pytest.mark.parametrize("n", [2, 9, 60, 300])
def test_a_probits_best_two_match_the_closed_form(n):
    model = typical_population(n, np.random.default_rng(n))
    menu, plain = best_menu(model, 2), welfare_of_all_pairs(model)
    assert menu["method"] == "exhaustive"
    assert plain[*menu["items"]] == pytest.approx(plain.max(), abs=1e-3)
    assert menu["welfare"] == pytest.approx(plain[*menu["items"]], abs=2e-4)
    single = best_menu(model, 1)
    assert (single["items"], single["welfare"]) == ([model.mean.argmax()], model.mean.max())


def test_a_twin_adds_nothing_to_a_menu():
    twins = [[1, 0.99, 0], [0.99, 1, 0], [0, 0, 1]]
    assert best_menu(Probit([1, 0.9, 0.5], twins), 2)["items"] == [0, 2]
    assert best_menu(named(Logit(mean=[1, 0.9, 0.5]), "logit"), 2)["items"] == [0, 1]


@pytest.mark.parametrize("classes", [1, 2])
def test_closed_forms_match_people_with_gumbel_noise(classes):
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 2, (6, classes))
    mixture = named(LatentClass(mean=scores, share=[0.25, 0.75]), "latent-class")
    menu = best_menu(mixture if classes == 2 else named(Logit(mean=scores[:, 0]), "logit"), 2)
    member = (np.arange(200_000) % 4 > 0) * (classes - 1)
    people = (scores - scores.mean(0))[:, member] + rng.gumbel(-np.euler_gamma, 1, (6, 200_000))
    plain = {pair: people[list(pair)].max(0).mean() for pair in combinations(range(6), 2)}
    assert tuple(sorted(menu["items"])) == max(plain, key=plain.get)
    assert menu["welfare"] == pytest.approx(max(plain.values()), abs=0.01)


@pytest.mark.parametrize("size", [1, 3, 7, 8])
def test_exhaustive_search_matches_a_plain_loop(size):
    crowd = Crowd(np.random.default_rng(size).normal(size=(8, 50)), np.ones(50), np.maximum)
    plain = max(
        map(list, combinations(range(8), size)), key=lambda m: crowd.utility[m].max(0).sum()
    )
    assert search.exhaustive(crowd, size) == plain


def test_swaps_undo_a_greedy_compromise():
    crowd = Crowd(np.array([[0.6, 0.6], [1, 0], [0, 1]]), np.full(2, 0.5), np.maximum)
    assert 0 in search.greedy(crowd, 2)
    assert sorted(search.swapped(crowd, search.greedy(crowd, 2))) == [1, 2]


@pytest.mark.parametrize("candidates", [5000, 500])
def test_five_of_two_thousand_take_one_from_each_planted_taste(candidates, monkeypatch):
    monkeypatch.setattr(menus, "MOST_CANDIDATES", candidates)
    taste, planted = np.arange(2000) % 5, [400, 801, 1202, 1603, 1999]
    mean = 0.4 * (taste == 0) + 0.3 * np.isin(np.arange(2000), planted)
    model = Probit(mean, factor=np.eye(5)[taste], diagonal=np.full(2000, 0.05))
    if candidates == 500:
        model.arrays["mean"][planted] += 0.3
    menu = best_menu(model, 5)
    assert (sorted(menu["items"]), menu["method"]) == (planted, "greedy with swaps")
    assert menu["candidates"] == (500 if candidates == 500 else None)


def test_a_nested_logits_menu_matches_its_closed_form():
    model = named(NestedLogit(mean=[1, 0.9, 0.6, -2.5], nest=[0, 0, 1, 2], scale=[0.2, 1, 1]), "n")
    assert best_menu(model, 2)["items"] == [0, 2]
    nest = 0.2 * np.logaddexp(1 / 0.2, 0.9 / 0.2)
    assert best_menu(model, 3)["welfare"] == pytest.approx(np.logaddexp(nest, 0.6), abs=0.01)


class Twins(Model):
    """A user's own family: items 0 and 1 please the same people."""

    def beliefs(self, given):
        yield Belief.of(self.arrays["mean"], np.array([[2.0], [2], [-2], [0]]), np.full(4, 0.1))


@pytest.mark.parametrize("gumbel", [False, True])
def test_a_plug_in_that_writes_beliefs_gets_welfare_and_reach(gumbel):
    model, rng = named(Twins(mean=[0.6, 0.3, -0.3, -0.6]), "twins"), np.random.default_rng(0)
    model.gumbel, shape = gumbel, (4, 200_000)
    noise = rng.gumbel(-np.euler_gamma, 1, shape) if gumbel else rng.normal(0, 0.1**0.5, shape)
    belief = model.average_tastes()
    people = belief.mean[:, None] + belief.factor * rng.normal(size=200_000) + noise
    best, widest = (api.menu(model, 2, **x) for x in ({}, {"objective": "reach", "top": 1}))
    assert best["items"] == widest["items"] == [0, 2]
    assert best["welfare"] == pytest.approx(people[[0, 2]].max(0).mean(), abs=0.01)
    assert widest["reach"] == pytest.approx(np.isin(people.argmax(0), [0, 2]).mean(), abs=0.01)


def test_reach_serves_the_many_where_welfare_serves_the_keen():
    tastes = np.array([[8, 0], [0, -50], [-8, -50], [-16, 100]])
    model = named(LatentClass(mean=tastes, share=[0.8, 0.2]), "latent-class")
    assert best_menu(model, 1)["items"] == [3]
    widest = best_menu(model, 1, "reach", top=1)
    assert (widest["items"], widest["reach"]) == ([0], pytest.approx(0.8, abs=0.002))
    assert best_menu(model, 1, "reach", top=2)["reach"] == pytest.approx(1, abs=0.002)
    with pytest.raises(InputError, match="from 1 to 3"):
        best_menu(model, 1, "reach", top=4)


def test_coverage_by_hand():
    # One person ranks two sets, and another ranks one.
    orders = np.array([[0, 1, 2], [1, 2, 3], [3, 2, 0]])
    test = Observations.from_orders(Items([*"abcd"]), orders, person=np.array([0, 0, 1]))
    found = coverage([{"items": items} for items in (["a"], ["a", "c"])], test)
    assert [each["shares"] for each in found] == [[0.25, 0.25, 0.75], [0.25, 1, 1]]


@pytest.mark.parametrize(
    "known",
    [
        {"weight": np.array([9, 1])},
        {"weight": np.array([9, 1]), "person": np.array([0, 0])},
        {"person": np.array([0, 1]), "people": People([0, 1], weight=np.array([4.5, 0.5]))},
    ],
)
def test_coverage_follows_counts_and_survey_weights(known):
    test = Observations.from_orders(Items([*"ab"]), np.array([[0, 1], [1, 0]]), **known)
    assert coverage([{"items": ["a"]}], test)[0]["shares"] == pytest.approx([0.9, 1])


def test_ties_favour_no_item():
    rows = np.repeat(np.arange(2000), 2), np.tile([0, 1], 2000), np.ones(4000)
    test = Observations.from_rows("ratings", Items([*"ab"]), *rows)
    assert coverage([{"items": ["a"]}], test)[0]["shares"] == pytest.approx([0.5, 1], abs=0.05)


def test_impossible_menus_are_explained():
    with pytest.raises(InputError, match="from 3 items"):
        best_menu(Probit(np.zeros(3), np.eye(3)), 4)
    with pytest.raises(InputError, match="limit of 50"):
        best_menu(Probit(np.zeros(60), np.eye(60)), 51)
    with pytest.raises(UnsupportedError, match="no utilities"):
        best_menu(named(Model(mean=[0, 1]), "direct"), 1)


def test_the_command_repeats_itself_and_compares_on_test_users(cli, cli_json, tmp_path):
    path, figure = tmp_path / "model.npz", tmp_path / "menus.svg"
    cli("train", "synthetic-0-bin", "--model", "probit-moments", "--out", path)
    found = cli_json("menu", path, "--size", 2, "--versus", "logit", "--out", figure)
    assert sorted(item // 4 for item in found["items"]) == [0, 1]
    assert found["welfare"] == cli_json("menu", path, "--size", 2)["welfare"]
    assert [len(each["items"]) for each in found["test_users"]] == [1, 2, 1, 2]
    assert found["test_users"][1]["shares"][3] > 0.98
    assert "logit" in figure.read_text()
    assert "Every possible menu was tried" in cli("menu", path, "--size", 2).stdout
    cli("train", "synthetic-0-bin", "--model", "logit", "--holdout", 0, "--out", path)
    assert "held out nobody" in cli("menu", path, "--size", 2, "--out", figure, exit_code=2).stderr


def test_sushi(cli, cli_json, real_data, tmp_path):
    cli("fetch", "sushi", "--from", real_data / "sushi")
    cli("train", "sushi-a", "--model", "probit-best-of-three", "--out", path := tmp_path / "m.npz")
    found = cli_json("menu", path, "--size", 2, "--versus", "logit", "--versus", "probit-pairwise")
    offered = {(each["model"], len(each["items"])): each["items"] for each in found["test_users"]}
    assert [items for (_, size), items in offered.items() if size == 1] == [["toro"]] * 3
    assert offered["logit", 2] == ["toro", "maguro"]
    assert "uni" in found["items"]

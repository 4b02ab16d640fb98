"""The logit, the nested logit and latent classes, against other libraries and known truths."""

from dataclasses import replace
from itertools import combinations

import choix
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import prefbench
from benchmarks.references import REFERENCES
from prefbench.data.observations import Items, Observations, People
from prefbench.models.choice_sets import ChoiceSets
from prefbench.models.logit.latent_class import LatentClass, _effective_people
from prefbench.models.registry import FAMILIES
from prefbench.models.settings import Settings
from prefbench.models.training import fit_model
from prefbench.numerics import long_orders, newton
from prefbench.numerics.long_orders import Orders, ShiftedOrders, order_likelihood
from prefbench.numerics.multinomial import Contrasts, pair_likelihood
from prefbench.numerics.nests import Branches
from tests.conjoint import TASTES, study
from tests.generated import choices_frame, each_observation, pairs_frame, sparse_stars

CAMPS = {"price": [-1.6, -0.4], "size": [1.2, -0.2], "ash": [1.5, -0.5]}


def logit(data, **options):
    return prefbench.fit(data, "logit", **options)


def rankings(people, items, seed=0):
    """One Plackett-Luce order each, and the true shift of each item for a unit of `age`."""
    rng = np.random.default_rng(seed)
    age, shift = rng.normal(size=people), np.linspace(0, 1, items)
    utility = np.linspace(1, -1, items) + np.outer(age, shift) + rng.gumbel(size=(people, items))
    user, item = np.indices(utility.shape).reshape(2, -1)
    frame = pd.DataFrame({"user": user, "item": item, "rating": utility.ravel(), "age": age[user]})
    return frame, shift


def test_a_penalty_is_the_ridge_that_the_docs_state():
    data = prefbench.load(pairs_frame(10, 5)[["winner", "loser"]])
    expected = choix.opt_pairwise(8, data.item.reshape(-1, 2).tolist(), alpha=3 / 2)
    assert logit(data, penalty=3).mean == pytest.approx(expected, abs=1e-4)


def test_with_no_penalty_choices_are_fitted_by_maximum_likelihood():
    data = prefbench.load(choices_frame(40, 5, 4))
    expected = choix.ilsr_top1(8, [(x[0], x[1:]) for x in data.item.reshape(-1, 4).tolist()])
    assert logit(data, penalty=0).mean == pytest.approx(expected, abs=1e-6)


def test_a_tie_is_half_a_win_and_errors_match_the_binomial():
    frame = pd.DataFrame({"left": "a", "right": "b", "winner": ["left"] * 6 + ["tie"] * 4})
    model = logit(frame, penalty=0)
    assert model.coefficients.loc["b"].tolist() == pytest.approx([-np.log(4), 1.6**-0.5], abs=1e-5)
    assert model.log_likelihood == pytest.approx(8 * np.log(0.8) + 2 * np.log(0.2))


@pytest.mark.parametrize("rungs", [15, 200, 600])
def test_a_ladder_of_equal_win_rates_is_not_shrunk_away(rungs):
    rows = [(k + up, k + 1 - up, 75 - 50 * up) for k in range(rungs - 1) for up in (0, 1)]
    model = logit(pd.DataFrame(rows, columns=["winner", "loser", "count"]))
    neighbours = [[k, k + 1] for k in range(rungs - 1)]
    assert model.predict([[]] * len(neighbours), neighbours) == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(("items", "wins"), [(15, 12), (60, 9), (450, 12)])
def test_a_ladder_of_few_matches_keeps_its_slope(items, wins):
    rows = [(k + up, k + 1 - up, wins // 3**up) for k in range(items - 1) for up in (0, 1)]
    gaps = -np.diff(logit(pd.DataFrame(rows, columns=["winner", "loser", "count"])).mean)
    assert 0.7 < expit(gaps).mean() < 0.76


def test_a_ladder_of_equal_items_is_shrunk():
    wins = np.random.default_rng(0).binomial(16, 0.5, 60)
    rows = [(k + up, k + 1 - up, abs(16 * up - x)) for k, x in enumerate(wins) for up in (0, 1)]
    assert logit(pd.DataFrame(rows, columns=["winner", "loser", "count"])).mean.std() < 0.15


@pytest.mark.parametrize(
    ("family", "named"),
    [
        *(("logit", named) for named in (True, False)),
        *(('nested-logit[nests=[["i0", "i1"]]]', named) for named in (True, False)),
        ("latent-class[classes=2]", True),
    ],
)
def test_a_count_is_its_copies_and_weights_of_one_change_nothing(family, named):
    rng = np.random.default_rng(0)
    orders = (rng.gumbel(size=(90, 4)) - np.arange(4)).argsort(1)[:, ::-1]
    pairs = np.where(rng.random((90, 1)) < 0.5, orders[:, :2], orders[:, 2:])
    items, count = Items([f"i{k}" for k in range(4)]), rng.integers(1, 4, 90)
    person = np.arange(90) // 3 if named else np.arange(90)
    counted = Observations.from_orders(
        items, pairs, kind="pairs", person=person if named else None, weight=count
    )
    copies = replace(counted.take(np.arange(90).repeat(count)), weight=None)
    people = People(range(person.max() + 1), weight=np.ones(person.max() + 1), named=named)
    weighted = replace(counted, person=person, people=people)
    first, *others = (prefbench.fit(x, family, base="i0") for x in (counted, copies, weighted))
    for other in others:
        assert (other.coefficients - first.coefficients).abs().max(axis=None) < 1e-3
        assert other.log_likelihood == pytest.approx(first.log_likelihood, abs=1e-3)


def test_errors_of_weighted_strangers_are_those_of_their_own_answers():
    # Each pair's people share a weight, which so says nothing of that pair.
    people = People(range(4), weight=np.array([1.0, 1, 9, 9]), named=False)
    data = Observations.from_orders(
        Items([*"abc"]),
        np.array([[0, 1], [1, 0], [0, 2], [2, 0]]),
        kind="pairs",
        person=np.arange(4),
        people=people,
        weight=np.array([80, 20, 80, 20]),
    )
    model = logit(data, penalty=0, base="a")
    assert model.coefficients.std_error.tolist() == pytest.approx([0.25, 0.25], abs=1e-4)
    assert model.log_likelihood == pytest.approx(160 * np.log(0.8) + 40 * np.log(0.2))
    assert logit(data).log_likelihood == pytest.approx(model.log_likelihood, abs=0.5)


@pytest.mark.parametrize("family", ["logit", "latent-class"])
def test_people_of_tiny_weight_are_nearly_absent(family):
    frame = study(150, camps=CAMPS)
    others = study(600, 1, camps={"price": [2, 2]}).assign(weight=1e-6)
    mixed = pd.concat([frame.assign(weight=1.0, user=5 * frame.user), others])
    mixed.loc[mixed.weight < 1, "user"] = (others.user * 5 // 4 + 1).to_numpy()
    mixed = mixed.sort_values("user")
    alone, among = (prefbench.fit(x, family, base="ash") for x in (frame, mixed))
    assert among.record.tuned.get("classes") == alone.record.tuned.get("classes") != 1
    assert among.coefficients.to_numpy() == pytest.approx(alone.coefficients.to_numpy(), abs=4e-3)


@pytest.mark.parametrize("family", ["logit", "latent-class[classes=1]"])
def test_a_covariate_leaves_the_estimator_of_orders_as_it_is(family):
    frame, _ = rankings(60, 12)
    # Both halves gave the same answers.
    frame = pd.concat([frame.assign(age=0), frame.assign(age=1, user=frame.user + 60)])
    plain = prefbench.fit(frame.drop(columns="age"), family)
    shifted = prefbench.fit(frame, family, covariates=["age"])
    assert shifted.mean == pytest.approx(plain.mean, abs=5e-3)


def test_people_of_tiny_weight_move_no_one_into_or_out_of_validation():
    weight = np.array([1e-6, 1, 1e-6, 1e-6, 1, 1, 1e-6])
    data = Observations.from_orders(
        Items([*"ab"]),
        np.tile([0, 1], (7, 1)),
        person=np.arange(7),
        people=People(range(7), weight=weight),
    )
    slot = _effective_people(data)
    assert slot[weight == 1].tolist() == np.unique(slot).tolist() == [0, 1, 2]


def test_a_strangers_pairs_are_one_persons_to_the_latent_classes():
    frame = rankings(80, 8)[0]
    named = prefbench.load(frame.assign(weight=1 + frame.user % 3), covariates=["age"])
    strangers = replace(named, people=replace(named.people, named=False))
    one, other = (prefbench.fit(x, "latent-class", classes=2) for x in (named, strangers))
    assert other.coefficients.to_numpy() == pytest.approx(one.coefficients.to_numpy())


def test_long_orders_give_covariates_shifts_with_honest_errors(monkeypatch):
    # No order may be spread into its choices' rows, whose cost is not linear.
    monkeypatch.delattr(ChoiceSets, "contrasts")
    frame, shift = rankings(200, 40)
    table = logit(frame, covariates=["age"], base=0, penalty=0).coefficients[39:]
    z = (table.estimate - shift[1:]) / table.std_error
    assert abs(z.mean()) < 2
    # All share the base item's error, which is half of their variance.
    assert z.std() == pytest.approx(0.5**0.5, abs=0.15)


def test_repeated_orders_are_fitted_as_single_ones_but_for_plain_maximum_likelihood():
    single = prefbench.load(rankings(60, 5)[0].drop(columns="age"))
    repeated = replace(single, person=single.person // 3, separate=True)
    assert logit(repeated).mean == pytest.approx(logit(single).mean, abs=2e-3)
    expected = choix.ilsr_rankings(5, repeated.item.reshape(-1, 5).tolist())
    assert logit(repeated, penalty=0).mean == pytest.approx(expected, abs=1e-5)
    assert logit(repeated).log_likelihood == pytest.approx(
        logit(repeated, penalty=0).log_likelihood, abs=1
    )


def test_one_heavy_person_decides_only_plain_maximum_likelihood():
    rows = [(user, "a", "b") for user in range(200)] + [(-1, "b", "a")] * 1000
    frame = pd.DataFrame(rows, columns=["user", "winner", "loser"])
    assert logit(frame).predict([[]], [["a", "b"]]) > 0.95
    assert logit(frame).coefficient_table.capped
    assert logit(frame, penalty=0).predict([[]], [["a", "b"]]) == pytest.approx(1 / 6)


@pytest.mark.parametrize("exact", [400, 10])
@pytest.mark.parametrize(("deviation", "low", "high"), [(0.3, 0.2, 0.4), (2.5, 1.35, 3)])
def test_the_evidence_finds_a_reward_models_prior(deviation, low, high, exact, monkeypatch):
    monkeypatch.setattr(newton, "MOST_EXACT", exact)
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(1200, 150)), rng.normal(size=150)
    reward = (features @ weights * deviation / np.linalg.norm(weights)).reshape(-1, 2)
    orders = np.argsort(-reward - rng.gumbel(size=reward.shape)) + np.arange(0, 1200, 2)[:, None]
    items = Items(list(range(1200)), responses=True)
    data = Observations.from_orders(items, orders, kind="pairs", prompt=np.arange(600))
    model = fit_model(FAMILIES["logit"], data, Settings(features=features))
    # Laplace's approximation runs low where rewards are nearly certain.
    assert low < model.record.tuned["prior_sd"] < high


@pytest.mark.parametrize("frame", [study(40), pairs_frame(40, 8)], ids=["choices", "pairs"])
def test_repeating_every_answer_narrows_only_unclustered_errors(frame):
    again = frame.assign(task=frame.task + 8) if "task" in frame else frame
    for clustered, factor in ((True, 1), (False, 2**-0.5)):
        once, twice = (
            logit(x, penalty=0, clustered=clustered).coefficients.to_numpy()
            for x in (frame, pd.concat([frame, again]))
        )
        assert twice == pytest.approx(once * [1, factor], abs=1e-5)


@pytest.mark.parametrize("family", ["logit", "latent-class[classes=2]"])
def test_a_survey_weight_of_two_is_two_such_people(family):
    frame = study(80, camps=CAMPS)
    weighted = frame.assign(weight=1 + (frame.user < 30))
    doubled = pd.concat([frame, frame[frame.user < 30].assign(user=lambda x: x.user + 100)])
    one, other = (prefbench.fit(x, family, penalty=0, base="ash") for x in (weighted, doubled))
    assert one.arrays["estimate"] == pytest.approx(other.arrays["estimate"], abs=5e-3)


def test_covariates_shift_tastes_in_fits_and_answers():
    frame = study(300, shift=0.5)
    model = logit(prefbench.load(frame, covariates=["age"]), base="date")
    assert model.coefficients.estimate["price × age"] == pytest.approx(0.5, abs=0.12)
    task = frame[:4].drop(columns=["chosen", "income", "children"])
    task = task.assign(price=[1, 3, 1, 1], size=1, colour="red")
    young, old = (model.choice_probabilities(task.assign(age=x))[1] for x in (-1.0, 2.0))
    assert young < 0.05 < 0.15 < old


def test_with_very_many_items_the_attributes_still_get_errors(monkeypatch):
    whole = logit(study(60)).coefficients
    monkeypatch.setattr(newton, "MOST_EXACT", 3)
    part = logit(study(60)).coefficients
    assert part.index.tolist() == ["price", "size", "colour: red vs blue"]
    assert part.to_numpy() == pytest.approx(whole.loc[part.index].to_numpy(), rel=0.01)


@pytest.mark.parametrize("scale", [0, 1, 8])
def test_long_orders_have_the_likelihood_of_all_their_pairs(scale):
    data, rng = sparse_stars(20, 12, 12), np.random.default_rng(0)
    weight, scores, pairs = rng.random(20), rng.normal(0, scale, 12), []
    for share, levels in zip(weight, each_observation(data), strict=True):
        for i, j in combinations(levels, 2):
            won = 0.5 if levels[i] == levels[j] else 1
            pairs += [(i, j, share * won), (j, i, share * (1 - won))]
    winners, losers, shares = map(np.array, zip(*pairs, strict=True))
    plain = pair_likelihood(winners, losers, shares, 12)(scores)
    assert plain[0] == pytest.approx(shares @ np.log(expit(scores[winners] - scores[losers])))
    fast = order_likelihood(Orders(data.offsets, data.item, data.tiers, weight, 12))(scores)
    assert fast[0] == pytest.approx(plain[0])
    assert fast[1] == pytest.approx(plain[1], abs=1e-5)
    assert fast[2].diagonal() == pytest.approx(plain[2].diagonal(), abs=1e-5)


@pytest.mark.parametrize("hessian", ["whole", "sampled", "diagonal"])
def test_shifted_orders_have_the_likelihood_of_all_their_pairs(hessian, monkeypatch):
    data, rng = sparse_stars(400, 12, 12), np.random.default_rng(0)
    data = data.select(data.sizes > 1)
    traits = np.column_stack([np.ones(len(data)), rng.normal(size=len(data))])
    weight, tastes, rows, shares = rng.random(len(data)), rng.normal(size=24), [], []
    for share, z, levels in zip(weight, traits, each_observation(data), strict=True):
        for i, j in combinations(levels, 2):
            won = 0.5 if levels[i] == levels[j] else 1
            lead = np.kron(z, np.eye(12)[i] - np.eye(12)[j])
            rows += [-lead, lead]
            shares += [share * won, share * (1 - won)]
    plain = Contrasts(np.array(rows), np.arange(len(rows) + 1), np.array(shares))(tastes)
    if hessian != "whole":
        monkeypatch.setattr(long_orders, "_SAMPLED_PAIRS", 2 * len(data.item))
    if hessian == "diagonal":
        monkeypatch.setattr(newton, "MOST_EXACT", 1)
    likelihood = ShiftedOrders(Orders(data.offsets, data.item, data.tiers, weight, 12), traits)
    fast = likelihood(tastes)
    assert fast[0] == pytest.approx(plain[0])
    assert fast[1] == pytest.approx(plain[1], abs=1e-4)
    assert likelihood.scores(tastes).sum(0) == pytest.approx(plain[1], abs=1e-4)
    tolerance = 0.15 if hessian == "sampled" else 1e-6
    assert fast[2].diagonal() == pytest.approx(plain[2].diagonal(), rel=tolerance)
    # Adding a constant to every item changes nothing, in either part.
    assert fast[2] @ np.repeat([1.0, 2.0], 12) == pytest.approx(0, abs=1e-8)
    if hessian == "whole":
        assert fast[2].toarray() == pytest.approx(plain[2])


def test_a_ranking_of_very_unequal_items_keeps_its_likelihood():
    data = Observations.from_orders(Items(list(range(500))), np.tile(np.arange(500), (2, 1)))
    found = ChoiceSets.of(data).log_likelihoods(-2.0 * data.item, data)
    expected = np.log(-np.expm1(-2) / -np.expm1(-2 * np.arange(500, 1, -1)))
    assert found == pytest.approx(np.tile(expected, 2), abs=1e-4)


def test_nested_chances_by_hand_and_their_slopes():
    branches, picked = Branches.of(np.zeros(3, int), np.array([0, 1, 0])), np.arange(3) == 2

    def at(point):
        return branches.slopes(point[:3], np.exp(point[3:]), picked)

    # Within the nest the worths are 3² and 4², so the nest is worth 5.
    point = np.log([3, 15, 4, 0.5, 1])
    chances = np.exp(branches.log_chances(point[:3], np.exp(point[3:])))
    assert chances == pytest.approx([9 / 100, 3 / 4, 16 / 100])
    plain = [(at(point + x)[0] - at(point - x)[0])[0] / 2e-6 for x in np.eye(5) * 1e-6]
    assert np.concatenate(at(point)[1:]) == pytest.approx(plain, abs=1e-7)


def test_the_nested_logit_recovers_its_truth_and_survives_saving(tmp_path):
    frame = study(400, scale=0.4)
    model = prefbench.fit(frame, "nested-logit", nests=[["ash", "birch"]], base="date")
    found, truth = model.coefficients, pd.Series(TASTES | {"lambda(ash, birch)": 0.4})
    assert ((found.estimate - truth).abs() < 3 * found.std_error).all()
    assert found.std_error.max() < 0.1
    model.save(tmp_path / "model")
    chances = prefbench.load_model(tmp_path / "model").choice_probabilities(frame)
    assert np.log(chances[frame.chosen == 1]).sum() == pytest.approx(model.log_likelihood)


@pytest.mark.parametrize(
    ("nests", "message"),
    [
        ([["ash", "oak"]], "'oak', which is no item"),
        ([["ash", "birch"], ["ash", "date"]], "'ash' twice"),
        ([["ash", "birch", "cedar", "date"]], "not all of them"),
    ],
)
def test_wrong_nests_are_explained(nests, message):
    with pytest.raises(prefbench.InputError, match=message):
        prefbench.fit(study(5), "nested-logit", nests=nests)


def test_class_memberships_by_hand():
    model = LatentClass(mean=np.log([[14, 1], [5, 1], [1, 1]]), share=[0.25, 0.75])
    model.items = [*"abc"]
    given = Observations.from_orders(
        Items([*"abc"]), np.array([[0, 1, 2]]), person=np.array([1]), people=People([0, 1])
    )
    joint = np.array([0.25 * 14 / 20 * 5 / 6, 0.75 / 6])
    assert model.condition(given).memberships() == pytest.approx(
        np.array([[0.25, 0.75], joint / joint.sum()])
    )


def test_two_classes_are_recovered_and_their_likelihood_is_that_of_the_answers():
    frame = study(300, camps=CAMPS)
    model = prefbench.fit(frame, "latent-class", classes=2)
    tastes = pd.DataFrame(model.class_tastes, model.taste_names).sort_values("price", axis=1)
    assert model.class_shares == pytest.approx(0.5, abs=0.08)
    for name in ("price", "size"):
        assert tastes.loc[name].tolist() == pytest.approx(CAMPS[name], abs=0.25)
    # A person's answers are as likely as each in turn, given those before.
    total = 0
    for task in range(8):
        asked = frame[frame.task == task]
        chances = model.choice_probabilities(asked, frame[frame.task < task] if task else None)
        total += np.log(chances[asked.chosen == 1]).sum()
    assert total == pytest.approx(model.log_likelihood, abs=1e-3)


def test_one_class_is_the_logit():
    one, plain = (
        prefbench.fit(study(80), x, penalty=0) for x in ("latent-class[classes=1]", "logit")
    )
    assert one.coefficients.to_numpy() == pytest.approx(plain.coefficients.to_numpy(), abs=2e-3)


def test_classes_are_added_only_where_people_differ():
    alike, camps = (prefbench.fit(study(350, **x), "latent-class") for x in ({}, {"camps": CAMPS}))
    assert alike.record.tuned["classes"] == 1
    assert camps.record.tuned["classes"] in (2, 4)


@pytest.mark.parametrize("name", REFERENCES)
def test_published_fits(name, real_data):
    reference = REFERENCES[name]
    model = reference.fit(reference.frame(real_data / "choices"))
    assert model.log_likelihood == pytest.approx(reference.log_likelihood, abs=0.01)
    found = model.coefficients.estimate[list(reference.coefficients)]
    assert found.to_dict() == pytest.approx(reference.coefficients, abs=1e-3)

"""Laws that hold for every family on every kind of data. Registering a family enrols it."""

import json
from contextlib import suppress
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prefbench
from prefbench.models.registry import FAMILIES
from tests.studies import ITEMS, as_best_worst, as_choices, as_orders, as_pairs, as_stars, ranked

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
PLUG_INS = {name: EXAMPLES / f"{name}.py" for name in ("neighbours", "win_rates")}
MODELS = FAMILIES | PLUG_INS
OPTIONS = {"nested-logit": {"nests": [list("abc"), list("def")]}, "latent-class": {"classes": 2}}
EXACT = 1e-6

# The layout, the tasks for each person, the items in each task, and what else there is.
KINDS = {
    "orders": (as_orders, 1, 6, {}),
    "stars-covariate": (as_stars, 1, 6, {"covariate": True}),
    "pairs": (as_pairs, 5, 2, {}),
    "anonymous": (lambda frame: as_pairs(frame).drop(columns="user"), 5, 2, {}),
    "best-worst": (as_best_worst, 3, 4, {}),
    "conjoint-covariate": (as_choices, 4, 3, {"attributes": True, "covariate": True}),
}
# `neural` trains a network only on the larger studies, and is a logit on the others.
PEOPLE = dict.fromkeys(KINDS, 40) | {"pairs": 60, "conjoint-covariate": 60}
ONE_ORDER = {"orders", "stars-covariate"}
# The kinds of data that a family may refuse. The oracle knows only synthetic data's truth.
REFUSES = {
    "oracle": set(KINDS),
    "probit-best-of-three": {"pairs", "anonymous"},
    **dict.fromkeys(
        ["matrix-completion", "direct", "probit-moments", "neighbours"], KINDS.keys() - ONE_ORDER
    ),
    **{
        family: {"anonymous"}
        for family in (
            *("probit-ranking", "probit-independent"),
            *("latent-class", "mixed-logit", "neural"),
        )
    },
}
IGNORE_WEIGHTS = {"matrix-completion", "direct", "neighbours"}
PAPERS_PROBITS = {"probit-pairwise", "probit-best-of-three", "probit-moments"}
IGNORE_COVARIATES = IGNORE_WEIGHTS | PAPERS_PROBITS | {"win_rates"}
# It writes only `probabilities`, so it has no utilities, shares or menus.
PAIRS_ONLY = {"neighbours"}


def every(*kinds, but=()):
    """Run a test on each family but these, with each of these kinds of data that it takes."""
    cases = [
        (family, kind)
        for kind in kinds or KINDS
        for family in MODELS
        if family not in but and kind not in REFUSES.get(family, ())
    ]
    return pytest.mark.parametrize(("family", "kind"), cases)


NAMED = [kind for kind in KINDS if kind != "anonymous"]
PAIRED = ["pairs", "anonymous"]
WITH_COVARIATE = [kind for kind in KINDS if kind.endswith("covariate")]


@cache
def study(kind, people=None, seed=0):
    """Users' ids are not their codes: they are 100, 110, 120 and so on."""
    layout, tasks, shown, extras = KINDS[kind]
    frame = ranked(people or PEOPLE[kind], tasks, shown, seed, **extras)
    return layout(frame.assign(user=100 + 10 * frame.user))


def others(kind, people=12):
    return study(kind, people, seed=1)


def reading(frame):
    return {"covariates": ["young"] if "young" in frame else [], "weight": _column(frame, "survey")}


def _column(frame, name):
    return name if name in frame else None


def fit(family, frame, **options):
    options = reading(frame) | OPTIONS.get(family, {}) | options
    return prefbench.fit(frame, MODELS[family], device="cpu", **options)


@cache
def fitted(family, kind):
    return fit(family, study(kind))


def tasks_for(people):
    """Five pairs for each user of a table, with whatever else its kind of data has."""
    pairs = list(combinations(ITEMS, 2))[::3]
    users = people.user.unique() if "user" in people else [0]
    rows = [(u, task, item) for u in users for task, pair in enumerate(pairs) for item in pair]
    tasks = pd.DataFrame(rows, columns=["user", "task", "item"])
    if "price" in people:
        tasks = tasks.assign(price=1 + tasks.index % 5 / 2, organic=tasks.index // 3 % 2)
    if "young" in people:
        tasks["young"] = tasks.user.map(people.groupby("user").young.first())
    return tasks


def predictions(model, kind, *, personal=True):
    """What a model says of four new people, each given their answers if `personal`."""
    given = others(kind, 4)
    if "rating" in given:
        given = as_ranks(given)
    tasks = tasks_for(given)
    if kind == "anonymous" or not personal:
        return model.choice_probabilities(tasks, **reading(given))
    return model.choice_probabilities(tasks, given, **reading(given))


def as_ranks(ratings):
    rank = ratings.groupby("user").rating.rank(method="min", ascending=False)
    return ratings.drop(columns="rating").assign(rank=rank.astype(int))


def coefficients(model):
    """Estimates and standard errors, or nothing if the model has none."""
    with suppress(AttributeError, prefbench.UnsupportedError):
        return model.coefficients.to_numpy()
    return np.empty(0)


def assert_alike(one, other, kind, tolerance):
    assert predictions(one, kind) == pytest.approx(predictions(other, kind), abs=tolerance)
    assert coefficients(one) == pytest.approx(coefficients(other), abs=tolerance, nan_ok=True)


def mean_change(family, kind, frame):
    """How far a fit to `frame` is from the usual one.

    Two families are stable only in what they say of the population. A dozen validation people,
    drawn anew, decide how much of its network `neural` uses. Given a context, `matrix-completion`
    counts the few people who agree with it.
    """
    one, other = (
        predictions(model, kind, personal=family not in ("neural", "matrix-completion"))
        for model in (fit(family, frame), fitted(family, kind))
    )
    return np.abs(one - other).mean()


def with_contrarians(frame, weight):
    """Beside each user, at this survey weight, another who gave the items' names in reverse."""
    reverse = dict(zip(ITEMS, ITEMS[::-1], strict=True))
    added = frame.assign(
        **{name: frame[name].map(reverse) for name in ("item", "winner", "loser") if name in frame}
    )
    if "user" in frame:
        added["user"] += 5
    return pd.concat([frame.assign(survey=1.0), added.assign(survey=weight)], ignore_index=True)


def counted(pairs):
    """Pairs with counts, which make b the most frequent winner, and the same as copies."""
    counts = np.where(pairs.winner.isin(["b", "f"]), 3, 1)
    return pairs.assign(count=counts), pairs.loc[pairs.index.repeat(counts)]


def log_loss(model, test):
    (result,) = prefbench.evaluate(model, test=test, queries=3000, **reading(test))["results"]
    return np.array([result["log_loss"], *result["log_loss_interval"]])


@pytest.mark.parametrize(
    ("family", "kind"), [(family, kind) for family in REFUSES for kind in sorted(REFUSES[family])]
)
def test_what_is_left_out_of_these_laws_is_refused(family, kind):
    with pytest.raises(prefbench.UnsupportedError):
        fitted(family, kind)


# Weights and counts


@every()
def test_weights_of_one_and_of_zero_change_no_fit(family, kind):
    model = fit(family, with_contrarians(study(kind), 0.0))
    assert_alike(model, fitted(family, kind), kind, EXACT)


@every("orders", "anonymous", "conjoint-covariate", but=IGNORE_WEIGHTS)
def test_a_tiny_weight_is_nearly_absence_from_a_fit(family, kind):
    """At full weight the contrarians would move these predictions by 0.15 or more."""
    assert mean_change(family, kind, with_contrarians(study(kind), 1e-6)) < 0.03


def test_people_of_tiny_weight_do_not_choose_the_number_of_classes():
    segments = two_segments(priced=True).drop(columns="young").assign(survey=1.0)
    crowd = study("conjoint-covariate", 480, seed=2).drop(columns=["young", "organic"])
    both = pd.concat([segments, crowd.assign(user=crowd.user + 1000, survey=1e-6)])
    alone, in_a_crowd = (fit("latent-class", x, classes=None) for x in (segments, both))
    assert len(alone.class_shares) == len(in_a_crowd.class_shares) > 1


@every(*PAIRED)
def test_a_count_is_its_copies_in_a_fit(family, kind):
    assert_alike(*(fit(family, frame) for frame in counted(study(kind))), kind, 1e-4)


@every("anonymous")
@pytest.mark.parametrize("column", ["survey", "young"])
def test_anonymous_counts_stay_many_people_beside_a_weight_or_a_covariate(family, kind, column):
    pairs = study(kind).assign(**{column: 1 + study(kind).index % 2})
    counts, copies = (fit(family, frame) for frame in counted(pairs))
    tasks = tasks_for(pairs.drop(columns=column)).assign(young=1)
    assert counts.choice_probabilities(tasks) == pytest.approx(
        copies.choice_probabilities(tasks), abs=1e-4
    )
    assert coefficients(counts) == pytest.approx(coefficients(copies), abs=1e-4)


@every()
def test_weights_of_one_and_of_zero_change_no_score(family, kind):
    model, test = fitted(family, kind), others(kind)
    plain = log_loss(model, test)
    assert log_loss(model, with_contrarians(test, 0.0)) == pytest.approx(plain, abs=EXACT)


@pytest.mark.parametrize("kind", KINDS)
def test_a_tiny_weight_is_nearly_absence_from_a_score(kind):
    """Other queries are drawn, which moves a score by up to 0.02."""
    model, test = fitted("logit", kind), others(kind, 40)
    weighted = log_loss(model, with_contrarians(test, 1e-6))
    assert weighted == pytest.approx(log_loss(model, test), abs=0.02)


@every(*PAIRED)
def test_a_count_is_its_copies_in_a_score(family, kind):
    counts, copies = (log_loss(fitted(family, kind), x) for x in counted(others(kind, 40)))
    assert counts == pytest.approx(copies, abs=0.02)


@every("pairs")
def test_a_count_is_its_copies_in_a_context(family, kind):
    model, answers = fitted(family, kind), others(kind, 1)
    counts, copies = counted(answers)
    listed = [[{won, lost}] if tie else [won, lost] for _, won, lost, tie in copies.to_numpy()]
    expected = prefbench.Person(model, listed)
    for given in (counts, copies, counts.assign(weights=7.0)):
        person = prefbench.Person(model, given)
        assert person.shares(list("abd")) == pytest.approx(expected.shares(list("abd")), abs=1e-4)
        assert person.utilities().to_numpy() == pytest.approx(
            expected.utilities().to_numpy(), abs=1e-4
        )


@every(*NAMED, but=PAIRS_ONLY)
def test_weights_change_nobodys_part_worths_and_zero_is_absence(family, kind):
    model, people = fitted(family, kind), others(kind, 4)
    weighted = with_contrarians(people, 0.0)
    weighted["survey"] *= weighted.user / 100
    plain, found = (prefbench.part_worths(model, x, **reading(x)) for x in (people, weighted))
    pd.testing.assert_frame_equal(found, plain, atol=EXACT)


def leaderboard(frame):
    board = prefbench.aggregate(frame, weight=_column(frame, "survey")).to_frame()
    return board.loc[ITEMS, ["score", "score_low", "score_high"]].to_numpy(float)


@pytest.mark.parametrize("kind", ["orders", "pairs", "anonymous", "best-worst"])
def test_weights_of_one_and_of_zero_change_no_leaderboard(kind):
    weighted = with_contrarians(study(kind), 0.0)
    assert leaderboard(weighted) == pytest.approx(leaderboard(study(kind)), abs=EXACT)


@pytest.mark.parametrize("kind", PAIRED)
@pytest.mark.parametrize("weights", [{}, {"survey": 1.0}], ids=["unweighted", "weights of one"])
def test_a_count_is_its_copies_in_a_leaderboard(kind, weights):
    counts, copies = counted(study(kind))
    assert leaderboard(counts.assign(**weights)) == pytest.approx(leaderboard(copies), abs=EXACT)


def test_weights_of_one_leave_anonymous_counts_to_be_split_among_the_folds():
    counts = pd.DataFrame({"winner": list("abbcac"), "loser": list("bacbca")})
    counts["count"] = [900, 100, 50, 50, 5, 5]
    plain, weighted = (
        prefbench.table(x, models=["logit"], seeds=1, **reading(x))["rows"][0]["cells"]["logit"]
        for x in (counts, counts.assign(survey=1.0))
    )
    assert weighted["log_loss_mean"] == pytest.approx(plain["log_loss_mean"], abs=0.02)


# One answer to one question


@every("orders", "pairs", "best-worst")
@pytest.mark.parametrize("order", ["", "daf"], ids=["nothing", "an order"])
def test_every_way_to_ask_about_a_pair_gives_one_answer(family, kind, order, tmp_path, cli_json):
    model, path, plug_in = fitted(family, kind), tmp_path / "model.npz", PLUG_INS.get(family)
    model.save(path)
    answers = [list(order)] if order else []
    table = pd.DataFrame({"user": 1, "item": list(order), "rank": range(1, len(order) + 1)})
    task = pd.DataFrame({"user": 1, "task": 1, "item": ["b", "e"]})
    words = ["--given", " > ".join(order)] if order else []
    if plug_in:
        words += ["--family", plug_in]
    reloaded = prefbench.load_model(path, family=plug_in, device="cpu")
    found = {
        "the command": cli_json("predict", path, "--pair", "b", "e", *words)["probabilities"][0],
        "the API": prefbench.predict(model, given=answers, pair="be")["probabilities"][0],
        "reloaded": reloaded.predict([list(order)], [["b", "e"]])[0],
        "Person": prefbench.Person(model, answers).probability("b", "e"),
        "Person, by table": prefbench.Person(model, table if order else ()).probability("b", "e"),
        "tasks": model.choice_probabilities(task, table if order else None)[0],
    }
    if family not in PAIRS_ONLY:
        found["shares"] = prefbench.Person(model, answers).shares(["b", "e"])[0]
    expected = model.predict([list(order)], [["b", "e"]])[0]
    assert found == pytest.approx(dict.fromkeys(found, expected), abs=1e-4)


@every(*WITH_COVARIATE, but=PAIRS_ONLY)
def test_every_way_to_ask_about_a_table_gives_one_answer(family, kind, tmp_path, cli_json):
    model, people, plug_in = fitted(family, kind), others(kind, 2), PLUG_INS.get(family)
    one = people[people.user == 110]
    tasks = tasks_for(one)
    model.save(path := tmp_path / "model.npz")
    one.to_csv(tmp_path / "given.csv", index=False)
    tasks.to_csv(tmp_path / "tasks.csv", index=False)
    words = ["--tasks", tmp_path / "tasks.csv", "--given", tmp_path / "given.csv"]
    if plug_in:
        words += ["--family", plug_in]
    reloaded = prefbench.load_model(path, family=plug_in, device="cpu")
    expected = pytest.approx(model.choice_probabilities(tasks, one, **reading(one)), abs=1e-4)
    assert cli_json("predict", path, *words, "--covariate", "young")["probabilities"] == expected
    assert reloaded.choice_probabilities(tasks, people, **reading(one)) == expected

    person = prefbench.Person(model, prefbench.load(one, **reading(one)))
    rows = pd.DataFrame(prefbench.predict(model, people=people, **reading(one))["rows"])
    theirs = rows[rows.user == 110].set_index("item")["mean"][ITEMS].to_numpy()
    assert theirs == pytest.approx(person.utilities()["mean"][ITEMS].to_numpy(), abs=1e-4)


@every("orders", "pairs")
def test_a_scored_query_gets_the_answer_that_a_person_gets(family, kind, tmp_path):
    model, path = fitted(family, kind), tmp_path / "answers.parquet"
    test = others(kind).query("tie == 0") if kind == "pairs" else others(kind)
    prefbench.evaluate(model, test=test, queries=4, context=3, answers=path)
    for _, rows in pd.read_parquet(path).groupby("query"):
        given = [answer for answer in rows.given.iloc[0].split("; ") if answer]
        served = prefbench.predict(model, given=given, pair=list(rows.item))["probabilities"]
        assert served[0] == pytest.approx(rows.iloc[0, -1], abs=1e-4)


@every("conjoint-covariate", but=IGNORE_COVARIATES)
def test_attributes_alone_decide_between_items_that_were_never_compared(family, kind):
    unlinked = as_choices(ranked(40, 4, 3, seed=0, attributes=True, groups=2))
    no_constants = {} if family == "neural" else {"constants": False}
    model = fit(family, unlinked, **no_constants)
    market = pd.DataFrame({"item": ["a", "d"], "price": [1, 3], "organic": 0})
    shares = [row["share"] for row in prefbench.shares(model, market)["rows"]]
    assert model.choice_probabilities(market.assign(task=1)) == pytest.approx(shares, abs=5e-3)
    assert family == "neural" or shares[0] > 0.75


@every("orders", "stars-covariate", "pairs", but=PAIRS_ONLY)
def test_tied_ratings_stay_tied(family, kind):
    model = fitted(family, kind)
    stars = pd.DataFrame({"user": 1, "item": list("fadb"), "rating": [5, 5, 5, 1]})
    by_stars, by_ranks = (prefbench.Person(model, given) for given in (stars, as_ranks(stars)))
    assert by_stars.shares(list("fad")) == pytest.approx(by_ranks.shares(list("fad")), abs=EXACT)
    assert by_stars.probability("f", "a") == pytest.approx(
        by_ranks.probability("f", "a"), abs=EXACT
    )
    twins = pd.concat([stars.assign(user=user) for user in range(5)])
    means = pd.DataFrame(prefbench.predict(model, people=twins)["rows"]).groupby("item")["mean"]
    assert (means.max() - means.min()).max() < EXACT


# A long history costs a probit seconds, so one stands for the three.
with_long_histories = every("pairs", but={"probit-pairwise", "probit-independent"})


@with_long_histories
def test_a_long_history_is_not_thinned(family, kind):
    """Keeping every second answer of either history would leave only wins, or only losses."""
    wins, losses = [["a", "d"]], [["d", "a"]]
    first, second = (
        prefbench.Person(fitted(family, kind), 1024 * turns).probability("a", "d")
        for turns in (wins + losses, losses + wins)
    )
    assert first == pytest.approx(second, abs=1e-3)


@with_long_histories
def test_a_large_count_does_not_crowd_out_a_persons_other_answers(family, kind):
    pairs = pd.DataFrame({"user": 1, "winner": list("afff"), "loser": list("bcde")})
    counts = pairs.assign(count=[2000, 1, 1, 1])
    found, expected = (
        prefbench.part_worths(fitted(family, kind), given)
        for given in (counts, pairs.loc[pairs.index.repeat(counts["count"])])
    )
    # Propagation nears the two by different steps. A sample of the answers is 0.3 away.
    pd.testing.assert_frame_equal(found, expected, atol=0.01)
    assert list(found.answers_given) == [2003]


@pytest.mark.parametrize("family", ["probit-ranking", "probit-independent", "mixed-logit"])
def test_answers_at_extreme_prices_are_learned_from(family):
    """Like a season ticket's holder, these people never take the one cheap item.

    A normal posterior puts up to a quarter of itself beyond so sharp a boundary.
    """
    rng = np.random.default_rng(0)
    user, task, item = np.indices((12, 9, 3)).reshape(3, -1)
    rows = pd.DataFrame({"user": user, "task": task, "item": np.array(ITEMS)[item], "young": 1})
    dear = 30 * 1.5**user * rng.uniform(1, 1.3, len(rows))
    rows = rows.assign(price=np.where(item == 2, 1, dear), organic=0)
    given = rows.assign(chosen=1 * (item == task % 2))[task < 8]
    model = fitted(family, "conjoint-covariate")
    assert model.choice_probabilities(rows[task == 8], given, **reading(given))[2::3].max() < 0.3


def test_part_worths_are_the_same_from_the_recorded_data_and_from_its_file(tmp_path):
    pairs = study("pairs").assign(count=1)
    pairs.loc[0, "count"] = 5000
    pairs.to_csv(data := tmp_path / "pairs.csv", index=False)
    prefbench.train(data, models="mixed-logit", holdout=0, out=tmp_path / "model.npz")
    recorded, read = (prefbench.part_worths(tmp_path / "model.npz", x) for x in (None, data))
    pd.testing.assert_frame_equal(recorded, read, atol=1e-4)


# The population under covariates


@cache
def two_segments(priced):
    """The young want a and the old want b; an average person would want c. Weighted, 3 to 1."""
    rng, young = np.random.default_rng(0), np.arange(120) % 2
    taste = np.where(young[:, None], [4, -4, 1, 0], [-4, 4, 1, 0])
    user, task, item = np.indices((120, 3 if priced else 1, 4)).reshape(3, -1)
    frame = pd.DataFrame({"user": user, "task": task, "item": np.array(ITEMS)[item]})
    frame = frame.assign(young=young[user], survey=1 + 2 * young[user])
    frame["utility"] = taste[user, item] + rng.gumbel(size=len(frame))
    if priced:
        frame["price"] = rng.uniform(1, 3, len(frame))
        frame["utility"] -= frame.price
    frame["rank"] = frame.groupby(["user", "task"]).utility.rank(ascending=False).astype(int)
    return as_choices(frame) if priced else as_orders(frame)


@cache
def segmented(family, priced):
    nests = {"nests": [["c", "d"]]} if family == "nested-logit" else {}
    return fit(family, two_segments(priced), **nests)


with_covariates = pytest.mark.parametrize(
    "family", [family for family in MODELS if family not in {"oracle", *IGNORE_COVARIATES}]
)


def population_shares(model, market):
    old, young = (model.choice_probabilities(market.assign(task=1, young=x)) for x in (0, 1))
    return 0.25 * old + 0.75 * young


@with_covariates
def test_shares_of_no_one_in_particular_are_the_populations(family):
    model, items = segmented(family, priced=False), ITEMS[:4]
    expected = population_shares(model, pd.DataFrame({"item": items}))
    assert expected[2] < 0.15
    assert prefbench.predict(model, shares=items)["probabilities"] == pytest.approx(
        expected, abs=0.01
    )
    assert prefbench.Person(model).shares(items) == pytest.approx(expected, abs=0.01)
    pair = population_shares(model, pd.DataFrame({"item": ["b", "c"]}))[0]
    assert model.predict([[]], [["b", "c"]])[0] == pytest.approx(pair, abs=0.01)


@with_covariates
def test_a_markets_shares_are_the_populations(family):
    model = segmented(family, priced=True)
    market = pd.DataFrame({"item": ITEMS[:4], "price": [3, 2, 1, 2]})
    expected = pytest.approx(population_shares(model, market), abs=0.01)
    assert [row["share"] for row in prefbench.shares(model, market)["rows"]] == expected
    assert model.choice_probabilities(market.assign(task=1)) == expected


@with_covariates
def test_a_menu_serves_the_population(family):
    model = segmented(family, priced=False)
    menu = prefbench.menu(model, 2, objective="reach", top=1)
    assert sorted(menu["items"]) == sorted(prefbench.menu(model, 2)["items"]) == ["a", "b"]
    firsts = population_shares(model, pd.DataFrame({"item": ITEMS[:4]}))
    assert menu["reach"] == pytest.approx(firsts[:2].sum(), abs=0.02)


# Ids


@every(*NAMED, but=PAIRS_ONLY)
def test_each_persons_row_has_their_own_id(family, kind):
    model, people = fitted(family, kind), others(kind, 3)
    assert list(prefbench.part_worths(model, people, **reading(people)).user) == [100, 110, 120]
    rows = prefbench.predict(model, people=people, **reading(people))["rows"]
    assert {row["user"] for row in rows} == {100, 110, 120}


@pytest.mark.parametrize("kind", NAMED)
def test_scored_queries_have_their_users_own_ids(kind):
    people = others(kind)
    queries = prefbench.answers(people, models=["logit"], seeds=1, queries=500, **reading(people))
    assert set(queries.user) == set(people.user)


@pytest.mark.parametrize("kind", ["anonymous", "conjoint-covariate"])
def test_each_anonymous_answer_is_another_users(kind):
    answers = others(kind)
    if "user" in answers:
        answers = answers.assign(task=answers.user + answers.task).drop(columns=["user", "young"])
    queries = prefbench.answers(answers, models=["logit"], seeds=1)
    assert queries.user.nunique() == queries["query"].nunique() > 40


def test_a_task_that_stands_for_a_person_keeps_its_id(tmp_path):
    tasks = study("conjoint-covariate").query("task == 0")
    tasks.assign(task=tasks.user).drop(columns="user").to_csv(tmp_path / "tasks.csv", index=False)
    path = tmp_path / "model.npz"
    prefbench.train(tmp_path / "tasks.csv", models="logit", covariates=["young"], out=path)
    assert list(prefbench.part_worths(path).user.astype(int)) == list(tasks.user.unique())


@every(*NAMED)
def test_given_answers_that_match_nobody_are_an_error(family, kind):
    people = others(kind, 2)
    strangers = people.assign(user=people.user + 1)
    with pytest.raises(prefbench.InputError):
        fitted(family, kind).choice_probabilities(tasks_for(people), strangers, **reading(people))


# Small changes


@every()
def test_one_more_person_item_and_answer_move_a_result_only_a_little(family, kind):
    """One person in 40 may move a probability by 0.025, and tuning on other people by more."""
    frame, newcomer = study(kind), study(kind, 1, seed=2)
    if family != "probit-moments":  # It needs five answers about every item.
        newcomer = newcomer.replace("a", "g")
    if "user" in frame:
        newcomer = newcomer.assign(user=0)
    assert mean_change(family, kind, pd.concat([newcomer, frame], ignore_index=True)) < 0.04


# Damaged files, and messages


def fields(value, path=()):
    """The path of every field, in the first of each list of records too."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield (*path, key)
            yield from fields(inner, (*path, key))
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield from fields(value[0], (*path, 0))


def damaged(header, path, damage):
    header = parent = json.loads(json.dumps(header))
    for key in path[:-1]:
        parent = parent[key]
    if damage == "deleted":
        del parent[path[-1]]
    elif damage == "null":
        parent[path[-1]] = None
    else:
        parent[path[-1]] = [[7]] if isinstance(parent[path[-1]], str | None) else "text"
    return header


def faults(path, part, use):
    """The damaged fields under `part` of a model's header that are neither refused nor harmless."""
    arrays, found = dict(np.load(path)), []
    header, sound = json.loads(arrays["header_json"].tobytes()), use(path)
    for field in filter(part, fields(header)):
        for damage in ("deleted", "null", "of another type"):
            text = json.dumps(damaged(header, field, damage)).encode()
            np.savez(path, **arrays | {"header_json": np.frombuffer(text, np.uint8)})
            try:
                outcome = use(path) == sound or "other answers"
            except prefbench.InputError:
                continue
            except Exception as error:
                outcome = repr(error)
            if outcome is not True:
                found.append(f"{'.'.join(map(str, field))} {damage}: {outcome}")
    return found


@pytest.mark.parametrize("family", [family for family in MODELS if family != "oracle"])
def test_damage_to_a_familys_header_is_refused_or_harmless(family, tmp_path):
    kind = "orders" if family in IGNORE_COVARIATES else "conjoint-covariate"
    people, plug_in = others(kind, 1), PLUG_INS.get(family)
    given, tasks = prefbench.load(people, **reading(people)), tasks_for(people)
    fitted(family, kind).save(tmp_path / "model.npz")

    def use(path):
        model = prefbench.load_model(path, family=plug_in, device="cpu")
        if kind != "orders":
            prefbench.inspect(model, intervals=False)
            prefbench.shares(model, tasks[:2].drop(columns=["user", "task"]))
        return model.choice_probabilities(tasks, given).tolist(), str(coefficients(model))

    assert faults(tmp_path / "model.npz", lambda field: field[0] == "metadata", use) == []


def test_damage_to_the_record_of_a_fit_is_refused_or_harmless(tmp_path):
    others("pairs").to_csv(tmp_path / "pairs.csv", index=False)
    prefbench.train(tmp_path / "pairs.csv", models="logit", holdout=0.5, out=tmp_path / "model.npz")

    def use(path):
        (result,) = prefbench.evaluate(path, queries=20)["results"]
        return result["log_loss"], prefbench.inspect(path, intervals=False)["items"]

    assert faults(tmp_path / "model.npz", lambda field: field[0] != "metadata", use) == []


@pytest.mark.parametrize("text", ["run --seed 3", "my --better file", "gcc --opt 3"])
def test_a_message_quotes_a_users_text_as_it_was_typed(text):
    choices = others("conjoint-covariate").drop(columns="young")
    model = fit("logit", choices.assign(organic=choices.organic.map({0: "no", 1: "yes --top 2"})))
    market = pd.DataFrame({"item": ["a", "b"], "price": 2, "organic": [text, "no"]})
    calls = [
        lambda: prefbench.load_model(f"{text}.npz"),
        lambda: prefbench.load(f"{text}.csv"),
        lambda: prefbench.load(choices, user=text),
        lambda: prefbench.fit(choices, text),
        lambda: prefbench.Person(model, [[text, "a"]]),
        lambda: prefbench.shares(model, market),
    ]
    for call in calls:
        with pytest.raises(prefbench.InputError, match=text) as refusal:
            call()
    assert "yes --top 2" in str(refusal.value)

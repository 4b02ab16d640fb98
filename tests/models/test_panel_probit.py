"""The probits that learn from people's answers together."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import prefbench
from prefbench.data.observations import Items, Observations, People
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.splits import split_users
from prefbench.models.probit import orders as orders_fit
from prefbench.models.tuning import loss_on
from tests.generated import annotators
from tests.truths import Truth


@pytest.mark.parametrize(("size", "items", "people"), [(3, 8, 4000), (8, 16, 3000), (50, 70, 80)])
def test_the_true_probit_wins_on_whole_sets(size, items, people):
    rng, noise = np.random.default_rng(0), np.full(items, 0.5)
    truth = Truth(rng.normal(0, 0.6, items), rng.normal(size=(items, 2)), 0 * noise, noise)
    train = truth.choices(people, each=1 if size < 50 else 2, size=size)
    test_set = draw_test_set(
        truth.choices(12_000 // size, 1, each=2, size=size), 1, 8000 // size, 0
    )
    true = prefbench.Probit(truth.mean, factor=truth.factor, diagonal=noise**2, persistence=0.0)
    logit, fitted = (
        loss_on(test_set, prefbench.fit(train, f)) for f in ("logit", "probit-ranking")
    )
    assert loss_on(test_set, true) < fitted < logit - 0.01


def test_noisy_answers_condition_as_simulation_does():
    truth, rng = Truth.named("factors", items=6), np.random.default_rng(0)
    own = truth.lasting**2 + truth.noise**2
    model = prefbench.Probit(
        truth.mean, factor=truth.factor, diagonal=own, persistence=truth.lasting**2 / own
    )
    model.record.separate = True
    tastes = truth.mean + rng.normal(size=(400_000, 2)) @ truth.factor.T
    tastes += truth.lasting * rng.normal(size=tastes.shape)
    first, second, third, later = tastes + truth.noise * rng.normal(size=(4, *tastes.shape))
    said = (
        (first[:, 0] > first[:, 1]) & (second[:, 1] > second[:, 0]) & (third[:, 2:5].argmax(1) == 0)
    )
    lead = ndtr((tastes[:, 3] - tastes[:, 5]) / np.hypot(*truth.noise[[3, 5]]))
    weight = said * np.sqrt(lead * (1 - lead))
    person = prefbench.Person(model, [[0, 1], [1, 0], [2, {3, 4}], [{3, 5}]])
    shares = np.bincount(later[:, [0, 2, 4, 5]].argmax(1), weight) / weight.sum()
    assert person.shares([0, 2, 4, 5]) == pytest.approx(shares, abs=0.02)
    scale = np.ptp(model.mean) / np.ptp(truth.mean)
    centred = scale * (tastes - tastes.mean(1, keepdims=True))
    mean = person.utilities()["mean"]
    assert (mean - mean.mean()).to_numpy() == pytest.approx(
        weight @ centred / weight.sum(), abs=0.04
    )


def test_the_control_has_no_shared_factors_and_loses_only_to_real_ones():
    for name, low, high in (
        ("factors", 0.02, 1),
        ("independent", -0.005, 0.002),
        ("noisy-people", -0.005, 0.002),
    ):
        truth = Truth.named(name)
        test_set = draw_test_set(truth.pairs(500, seed=1), 4, 5000, 0)
        control, full = (
            prefbench.fit(truth.pairs(400), f"probit-{x}") for x in ("independent", "ranking")
        )
        assert low < loss_on(test_set, control) - loss_on(test_set, full) < high
        assert abs(np.corrcoef(control.arrays["factor"][:, 0], control.mean)[0, 1]) > 0.99


def test_the_control_keeps_up_with_people_of_very_unequal_noise():
    truth = replace(Truth.named("noisy-people"), noisiness=1.5)
    test_set = draw_test_set(truth.ratings(1000, seed=1), 4, 20_000, 0)
    control, full = (
        prefbench.fit(truth.ratings(800), f"probit-{x}") for x in ("independent", "ranking")
    )
    assert loss_on(test_set, control) < loss_on(test_set, full) + 0.002


def test_the_controls_scale_cannot_stand_in_for_a_factor():
    camps = Truth(np.zeros(8), np.repeat([[1.0], [-1.0]], 4, axis=0), np.zeros(8), np.full(8, 0.05))
    test_set = draw_test_set(camps.ratings(300, seed=1), 4, 3000, 0)
    assert loss_on(test_set, prefbench.fit(camps.ratings(500), "probit-independent")) > 0.68


def test_a_few_annotators_do_no_worse_than_bradley_terry():
    labels, vectors, _ = annotators(60, 60, 200, responses=400)
    train, test = labels.select(labels.person < 10), labels.select(labels.person >= 10)
    test_set = draw_test_set(test, 10, 5000, 0)
    logit, ours = (
        loss_on(test_set, prefbench.fit(train, f, features=vectors))
        for f in ("logit", "probit-ranking")
    )
    assert ours < logit + 0.002


def conjoint(people, seed=0):
    """Price matters less to the old, and people who like size dislike price more."""
    rng = np.random.default_rng(seed)
    shape, old = (people, 8, 3), rng.integers(2, size=(people, 1, 1))
    price, size, lean = rng.uniform(1, 4, shape), rng.normal(size=shape), rng.normal(size=old.shape)
    value = (
        (-1.25 + 0.5 * old - 0.5 * lean) * price
        + (0.5 + 0.6 * lean) * size
        + rng.normal(size=shape)
    )
    user, task, _ = np.indices(shape)
    columns = {"user": user, "task": task, "price": price, "size": size, "old": old + 0 * user}
    columns["chosen"] = value == value.max(2, keepdims=True)
    return pd.DataFrame({name: x.ravel() for name, x in columns.items()})


def test_attributes_and_covariates_are_recovered_in_any_unit(tmp_path):
    frame = conjoint(500)
    model = prefbench.fit(prefbench.load(frame, covariates=["old"]), "probit-ranking")
    table = model.coefficients.loc[["price", "size", "price × old"]]
    assert (np.abs(table.estimate - [-1, 0.5, 0.5]) < 3 * table.std_error).all()
    assert (table.std_error < 0.1).all()
    belief = prefbench.Person(model).belief
    covariance = belief.factor @ belief.factor.T
    assert covariance == pytest.approx(np.outer([-0.5, 0.6], [-0.5, 0.6]), abs=0.1)

    new = conjoint(20, seed=1)
    given, tasks = (
        new[new.task < 6],
        new[new.task >= 6].drop(columns="chosen").sample(frac=1, random_state=0),
    )
    model.save(tmp_path / "m.npz")
    served = prefbench.load_model(tmp_path / "m.npz").choice_probabilities(tasks, given=given)
    assert tasks.assign(p=served).groupby(["user", "task"]).p.sum().to_numpy() == pytest.approx(1)
    chosen = new.chosen[tasks.index]
    assert np.log(served[chosen]).mean() > np.log(model.choice_probabilities(tasks)[chosen]).mean()

    def in_cents(rows):
        return rows.assign(price=100 * rows.price + 7)

    other = prefbench.fit(prefbench.load(in_cents(frame), covariates=["old"]), "probit-ranking")
    assert other.choice_probabilities(in_cents(tasks), in_cents(given)) == pytest.approx(
        served, abs=5e-3
    )


def test_ten_labels_recover_most_of_an_annotators_tastes():
    labels, vectors, truth = annotators(600, 20, 32, responses=1000)
    train, test = split_users(labels, 0, 0.2)
    test_set = draw_test_set(test, 10, 5000, 0)
    logit, ours = (
        loss_on(test_set, prefbench.fit(train, f, features=vectors))
        for f in ("logit", "probit-ranking")
    )
    assert logit - ours > 0.85 * (logit - loss_on(test_set, truth))


def test_a_reward_model_adapts_to_a_new_annotator_with_no_refit(
    cli, cli_json, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(600, 4))
    pd.DataFrame({"text": [f"r{k}" for k in range(600)], "vector": list(vectors)}).to_parquet(
        "v.parquet"
    )

    def write(name, leanings, among, each=12):
        with open(name, "w") as file:  # noqa: PTH123
            for user, lean in enumerate(leanings):
                for prompt in rng.choice(among, each, replace=False):
                    pair = [2 * prompt, 2 * prompt + 1]
                    value = vectors[pair] @ [1, lean, 0, 0] + rng.normal(0, 0.5, 2)
                    chosen, rejected = (f"r{pair[k]}" for k in np.argsort(-value))
                    record = {
                        "annotator": user,
                        "prompt": f"p{prompt}",
                        "chosen": chosen,
                        "rejected": rejected,
                    }
                    print(json.dumps(record), file=file)

    write("train.jsonl", rng.normal(0, 1.5, 120), range(200))
    write("new.jsonl", [0], range(250, 300))
    cli(
        "train",
        "train.jsonl",
        "--features",
        "v.parquet",
        "--model",
        "probit-ranking",
        "--out",
        "m.npz",
    )
    call = ("predict", "m.npz", "--texts", "new.jsonl", "--features", "v.parquet")
    anyone = cli_json(*call)
    shown = vectors[[int(text[1:]) for text in anyone["items"]]]
    assert np.corrcoef(anyone["scores"], shown[:, 0])[0, 1] > 0.9
    assert np.corrcoef(anyone["sd"], np.abs(shown[:, 1]))[0, 1] > 0.8
    for lean in (2, -2):
        write("labels.jsonl", [lean], range(200, 250), 30)
        own = cli_json(*call, "--given", "labels.jsonl")
        assert np.corrcoef(own["scores"], shown @ [1, lean, 0, 0])[0, 1] > 0.9
        assert np.mean(own["sd"]) < 0.8 * np.mean(anyone["sd"])


def test_maxdiff_contexts_show_their_worth(real_data):
    both = prefbench.load(real_data / "choices/maxdiff-issues.csv")
    best = replace(both, kind="choices", level=(both.level == both.level.max()).astype(np.int8))
    runs = prefbench.runs(best, models=["logit", "probit-ranking"], context=6, queries=2000)
    logit, probit = runs.groupby("model").log_loss.mean()
    assert probit < logit - 0.25
    (train, test), (both_train, both_test) = (split_users(x, 0, 0.3) for x in (best, both))
    fewer, more = (
        loss_on(draw_test_set(held, 6, 3000, 0), prefbench.fit(seen, "probit-ranking"))
        for seen, held in ((train, test), (both_train, both_test))
    )
    assert more < fewer - 0.02


def test_covariates_count_in_the_score_of_one_order_a_person():
    rng = np.random.default_rng(0)
    user, item = np.indices((120, 6)).reshape(2, -1)
    rating = (item - 2.5) * np.where(user % 2, 1, -1) + rng.normal(0, 0.5, len(user))
    frame = pd.DataFrame({"user": user, "item": item, "rating": rating, "old": user % 2})
    models = ["logit", "probit-independent"]
    runs = prefbench.runs(
        frame, models=models, covariates=["old"], seeds=1, holdout=0.5, queries=500
    )
    assert (runs.accuracy > 0.9).all()


def orders(people, items, each, shared, seed=0):
    """One order a person, with two factors, and means that differ between the old and the young."""
    truth, rng = np.random.default_rng(0), np.random.default_rng([seed, 1])
    mean, shift, *factor = truth.normal(0, [[0.6], [0.7], [shared], [shared]], (4, items))
    old = np.arange(people) % 2
    value = mean + np.outer(old, shift) + rng.normal(size=(people, 2)) @ factor
    value += rng.normal(size=value.shape)
    user = np.arange(people).repeat(each)
    item = rng.random((people, items)).argsort()[:, :each].ravel()
    return Observations.from_rows(
        "ratings",
        Items(list(range(items))),
        user,
        item,
        value[user, item],
        person=np.arange(people),
        people=People(range(people), {"old": old.astype(float)}),
    )


def without_covariates(data):
    return replace(data, people=None)


@pytest.mark.parametrize(
    ("people", "items", "each", "shared", "least_gain"),
    [(60, 30, 24, 0, -0.002), (60, 30, 24, 1, 0.05), (600, 300, 20, 0.55, 0.01)],
    ids=["independent", "few people", "many items"],
)
def test_whole_orders_and_draws_from_them_give_one_fit(
    people, items, each, shared, least_gain, monkeypatch
):
    train = orders(people, items, each, shared)
    test_set = draw_test_set(orders(500, items, 8, shared, seed=1), 4, 3000, 0)
    whole = prefbench.fit(train, "probit-ranking")
    monkeypatch.setattr(orders_fit, "_MOST_COST", 0)
    drawn = prefbench.fit(train, "probit-ranking")
    assert not drawn.caveats
    assert loss_on(test_set, drawn) == pytest.approx(loss_on(test_set, whole), abs=0.003)
    assert (drawn.tastes().shift - whole.tastes().shift).abs().mean() < 0.03
    logit = prefbench.fit(train, "logit")
    assert loss_on(test_set, logit) - loss_on(test_set, drawn) > least_gain


@pytest.mark.parametrize(
    ("data", "last"),
    [(orders(50, 30, 25, 1), "row"), (orders(129, 200, 12, 1), "person")],
    ids=["a 25th item in an order", "a 129th person"],
)
def test_a_little_more_data_moves_a_fit_only_a_little(data, last):
    more = without_covariates(data)
    if last == "row":
        is_extra = np.arange(len(more.item)) % 25 == 24
        fewer, more = more.keep_rows(~is_extra), more.keep_rows(~is_extra | (more.owners() == 0))
    else:
        fewer = more.select(more.person < 128)
    one, other = (prefbench.fit(x, "probit-ranking") for x in (fewer, more))
    assert np.abs(one.mean - other.mean).mean() < 0.02
    assert np.abs(one.covariance - other.covariance).mean() < 0.01


def test_a_few_long_orders_find_a_strong_factor_at_its_size():
    truth = Truth(np.zeros(40), np.tile([[1.0], [-1.0]], (20, 1)), np.zeros(40), np.ones(40))
    arrays = prefbench.fit(truth.ratings(30), "probit-ranking").arrays
    assert np.square(arrays["factor"]).sum() / arrays["diagonal"].sum() > 0.3


def test_peoples_scales_do_not_take_the_place_of_the_means():
    truth = Truth.named("independent", items=100)
    model = prefbench.fit(truth.ratings(5), "probit-independent")
    assert model.arrays["factor"].std() < 0.1 * model.arrays["mean"].std()


def priced_pairs(people, each, seed=0):
    """A fifth of them are ties."""
    rng = np.random.default_rng(seed)
    price = rng.uniform(1, 4, (people * each, 2))
    value = -price * rng.normal(1, 0.5, people).repeat(each)[:, None] + rng.normal(size=price.shape)
    level = (value >= value.max(1, keepdims=True) - 0.5).astype(np.int8)
    return Observations.from_rows(
        "pairs",
        Items([1, 2], named=False),
        np.arange(people * each).repeat(2),
        np.tile([0, 1], people * each),
        level.ravel(),
        person=np.arange(people).repeat(each),
        attributes={"price": price.ravel()},
    )


def estimates(data):
    model = prefbench.fit(data, "probit-ranking")
    return [
        *model.coefficients.loc["price"],
        model.log_likelihood,
        model.coefficient_table.clusters,
    ]


@pytest.mark.parametrize("named", [True, False])
def test_a_count_is_that_many_copies(named):
    data = priced_pairs(150, 4)
    counts = 1 + np.arange(len(data)) % 3
    if named:
        counts[0] = 1200
    else:
        data = replace(data, person=None)
    copies = data.take(np.arange(len(data)).repeat(counts))
    assert estimates(replace(data, weight=counts)) == pytest.approx(estimates(copies), rel=0.005)


def test_weights_of_one_change_nothing_and_a_tiny_weight_is_absence():
    data = priced_pairs(120, 4)
    first = data.select(data.person < 60)

    def weighted(data, weight):
        return replace(data, people=People(range(120), weight=weight))

    assert estimates(weighted(first, np.ones(120))) == pytest.approx(estimates(first))
    contrary = np.where(data.person[data.owners()] < 60, 1, -1) * data.attributes["price"]
    both = weighted(replace(data, attributes={"price": contrary}), np.repeat([1, 1e-6], 60))
    assert estimates(both)[:2] == pytest.approx(estimates(first)[:2], rel=0.05)

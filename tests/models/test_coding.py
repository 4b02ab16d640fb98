"""The utility specification, and the explosion of answers into choices."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax

import prefbench
from prefbench.data.observations import Items, Observations
from prefbench.models.choice_sets import ChoiceSets
from prefbench.models.coding import Coding
from tests.conjoint import study

FRAME = study(60)


def table(frame, **options):
    return prefbench.fit(frame, "logit", **options).coefficients


@pytest.mark.parametrize(
    ("levels", "rows", "signs", "weight"),
    [
        ([1, 0, 0], [[0, 1, 2]], [1], 1),
        ([0, 0], [[0, 1], [1, 0]], [1, 1], 0.5),
        ([3, 2, 1], [[0, 1, 2], [1, 2]], [1, 1], 1),
        ([1, 0, 0, -1], [[0, 1, 2, 3], [3, 1, 2]], [1, -1], 1),
        ([2, 2, 1, 1], [[0, 2, 3], [1, 2, 3]], [1, 1], 1),
        ([0, 0, 0], [], [], 1),
    ],
    ids=["choice", "tie", "ranking", "best-worst", "tiers", "all alike"],
)
def test_answers_become_choices_by_their_levels(levels, rows, signs, weight):
    size = len(levels)
    data = Observations(
        "rankings", Items([*"abcd"]), np.r_[0, size], np.arange(size), np.r_[levels]
    )
    sets, utility = ChoiceSets.of(data, np.array([3])), np.array([0.3, -2, 5, 1])[:size]
    found = [sets.row[start:end].tolist() for start, end in pairwise(sets.offsets)]
    assert (found, sets.sign.tolist()) == (rows, signs)
    plain = [
        3 * weight * log_softmax(sign * utility[each])[0]
        for each, sign in zip(rows, signs, strict=True)
    ]
    assert sets.log_likelihoods(utility, data) == pytest.approx(plain)
    assert sets.contrasts(np.eye(size))(utility)[0] == pytest.approx(sum(plain))


@pytest.mark.parametrize("constants", [True, False])
@pytest.mark.parametrize("family", ["logit", "latent-class[classes=2]"])
def test_units_change_only_the_coefficient(family, constants):
    def fitted(frame):
        return prefbench.fit(prefbench.load(frame, none="date"), family, constants=constants)

    usual, moved = fitted(FRAME), fitted(FRAME.assign(price=FRAME.price * 1e6 + 5e8))
    assert moved.log_likelihood == pytest.approx(usual.log_likelihood, abs=1e-3)
    for name, factor in (("price", 1e6), ("size", 1)):
        ours = moved.coefficients.loc[name].to_numpy() * factor
        assert ours == pytest.approx(usual.coefficients.loc[name].to_numpy(), rel=1e-3)


@pytest.mark.parametrize("constants", [True, False])
@pytest.mark.parametrize("dummies", [[], ["cheap", "dear"]])
def test_tastes_in_units_give_the_same_utilities(constants, dummies):
    frame = FRAME.assign(cheap=1 * (FRAME.price < 2), dear=1 * (FRAME.price >= 2))
    data = prefbench.load(frame, none="date", attributes=[*dummies, "price", "size"])
    coding, is_none = Coding.of(data, constants), data.item == 3
    # Dummies that cover every product already tell it from none.
    assert ("none" in coding.names) == (not constants and not dummies)
    tastes = np.random.default_rng(0).normal(size=coding.size)
    raw = {name: x * ~is_none for name, x in data.attributes.items()} | {"none": is_none}
    raw |= {label: data.item == code for code, label in enumerate(data.items.labels)}
    named = zip(coding.taste_names(data.items.labels), coding.in_units(tastes), strict=True)
    plain = sum(value * raw[name] for name, value in named)
    assert np.ptp(plain - coding.taste_design(data) @ tastes) < 1e-9


def test_collinear_columns_are_named_and_change_nothing():
    extra = {"total": 2 * FRAME.price - FRAME["size"], "length": FRAME.item.str.len()}
    data = prefbench.load(FRAME.assign(**extra), attributes=["price", "size", "colour", *extra])
    model = prefbench.fit(data, "logit")
    assert "collinear with other columns: total, length" in model.caveats[0]
    assert model.coefficients.to_numpy() == pytest.approx(table(FRAME).to_numpy())


@pytest.mark.parametrize("penalty", [None, 0])
@pytest.mark.parametrize("together", [False, True])
def test_separating_columns_get_no_confident_number(together, penalty):
    noise = np.random.default_rng(0).normal(size=len(FRAME)) * together
    gift = 1.0 * (FRAME.chosen.eq(1) & FRAME.user.lt(5))
    extra = {"gift": gift + noise, "noise": noise} if together else {"gift": gift}
    model = prefbench.fit(FRAME.assign(**extra), "logit", penalty=penalty)
    assert f"size is unknown: {', '.join(extra)}" in model.caveats[0]
    found = model.coefficients
    assert found.index[np.isinf(found.std_error)].tolist() == list(extra)
    assert np.isfinite(found.estimate).all()
    assert found.estimate["price"] == pytest.approx(-1, abs=0.25)


def test_a_new_level_is_refused_in_a_question_and_is_average_in_a_fold():
    model, tasks = prefbench.fit(FRAME, "logit"), FRAME[:4].drop(columns="chosen")
    with pytest.raises(prefbench.InputError, match=r"never saw colour 'green'. It knows blue, red"):
        model.choice_probabilities(tasks.assign(colour=["green", "red", "red", "blue"]))
    with pytest.raises(prefbench.InputError, match="'size' is missing"):
        model.choice_probabilities(tasks.drop(columns="size"))
    data = prefbench.load(FRAME)
    green = replace(data, attributes=data.attributes | {"colour": np.full(len(FRAME), "green")})
    column = model.coding.names.index("colour: red vs blue")
    assert not model.coding.design(green)[:, column].any()


def orders_by_age(people, items):
    """One ranking from each person. The old like i0, and the young dislike it."""
    age, utility = (
        np.tile([20.0, 60.0], people // 2),
        np.random.default_rng(0).normal(size=(people, items)),
    )
    utility[:, 0] += (age - 40) / 10
    return pd.DataFrame(
        {
            "user": np.arange(people).repeat(items),
            "item": [f"i{k}" for k in range(items)] * people,
            "rank": 1 + (-utility).argsort().argsort().ravel(),
            "age": age.repeat(items),
        }
    )


@pytest.mark.parametrize("family", ["logit", "probit-ranking"])
def test_covariates_still_count_once_a_person_has_given_an_order(family):
    model = prefbench.fit(orders_by_age(100, 4), family, covariates=["age"])
    user = np.repeat([1, 2], 2)
    tasks = pd.DataFrame(
        {"user": user, "task": user, "item": ["i0", "i1"] * 2, "age": 40.0 * user - 20}
    )
    given = pd.DataFrame({"user": [1, 2], "winner": "i2", "loser": "i3"})
    unknown = model.choice_probabilities(tasks)
    assert unknown[0] < 0.2 < 0.8 < unknown[2]
    assert model.choice_probabilities(tasks, given) == pytest.approx(unknown, abs=0.01)

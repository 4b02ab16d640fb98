import json

import numpy as np
import pandas as pd
import pytest

import prefbench
from benchmarks.coefficients import CAMPS, covered
from prefbench.analysis.coefficients import findings_of
from prefbench.api.part_worths import part_worths
from prefbench.render.coefficients import sheets
from prefbench.render.sheet import as_text
from tests.conjoint import study
from tests.generated import ratings_frame


def printed(found):
    return " ".join(" ".join(map(as_text, sheets(found, "logit"))).split())


def test_intervals_cover_and_are_not_idle():
    held = [x for seed in range(16) for x in covered("logit, survey weights", 40, seed).values()]
    assert len(held) == 16 * 11
    assert 0.9 <= np.mean(held) < 1


def test_willingness_to_pay_ends_where_the_trade_is_just_clear():
    model = prefbench.fit(study(40), "logit", clustered=False)
    worth = {row["name"]: row for row in findings_of(model)["willingness_to_pay"]}["size"]
    names, estimate = model.coefficients.index, model.coefficients.estimate
    assert worth["estimate"] == pytest.approx(-estimate["size"] / estimate["price"])
    for end in worth["interval"]:
        trade = (names == "size") + end * (names == "price")
        error = np.sqrt(trade @ model.arrays["estimate_covariance"] @ trade)
        assert abs(trade @ estimate) / error == pytest.approx(1.96, abs=1e-3)


def test_a_price_must_exist_and_put_people_off():
    model = prefbench.fit(study(40).rename(columns={"price": "fee"}), "logit")
    assert "price" not in findings_of(model)
    assert len(findings_of(model, "fee")["willingness_to_pay"]) == 5
    assert "coefficient of size is not clearly below 0" in printed(findings_of(model, "size"))
    with pytest.raises(prefbench.InputError, match="It has fee, size"):
        findings_of(model, "colour")
    assert findings_of(prefbench.fit(ratings_frame(20), "logit")) == {}


def test_tiny_and_unbounded_coefficients_print_truthfully():
    frame = study(40)
    frame = frame.assign(price=frame.price * 1e5, gift=frame.chosen * frame.user.lt(3))
    found = findings_of(prefbench.fit(frame, "logit"))
    rows = json.loads(json.dumps(found, allow_nan=False))["coefficients"]
    assert (rows[-1]["name"], rows[-1]["std_error"], rows[-1]["interval"]) == ("gift", None, None)
    assert "no bound" in printed(found)
    assert "price -0.0000" in printed(found)


def test_classes_give_the_variation_and_each_persons_tastes(tmp_path):
    frame, out = study(200, camps=CAMPS), tmp_path / "people.csv"
    frame["user"] = "=" + frame.user.astype(str)
    model = prefbench.fit(frame, "latent-class", classes=2)
    varies = findings_of(model)["across_people"]
    assert varies["sd"] == pytest.approx([0.6, 0.7, 0], abs=0.2)
    assert varies["correlation"] is None

    people = part_worths(model, frame, out=out)
    chances = people[["class 1", "class 2"]].to_numpy()
    assert chances.mean(0) == pytest.approx(model.class_shares, abs=0.01)
    assert people[model.taste_names].to_numpy() == pytest.approx(chances @ model.class_tastes.T)
    assert (people["class"] == chances.argmax(1) + 1).all()
    saved = pd.read_csv(out)
    assert (saved.user[0], saved.answers_given[0]) == ("'=0", 8)
    assert saved.price.tolist() == pytest.approx(people.price.tolist())

    frame.to_csv(out, index=False)
    with pytest.raises(prefbench.InputError, match=r"people\.csv"):
        part_worths(model, frame, out=out)

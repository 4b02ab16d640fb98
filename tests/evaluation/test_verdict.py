"""The decision itself, on losses made up so that the right answer is plain."""

from dataclasses import asdict, replace

import numpy as np
import pytest

from prefbench.data.observations import People
from prefbench.evaluation.scores import Marks, score
from prefbench.evaluation.verdict import StudySize, study_size
from prefbench.render.accuracy import table_sheets
from prefbench.render.sheet import as_text
from prefbench.runner.summary import NO_FEATURES, row_verdict, summarise_row
from tests.truths import Truth

CONTROL, RANKING = "probit-independent", "probit-ranking"


def records(gains, *, people=200, answers=20_000, untold=None, told=True, sets=False, sd=0.02):
    """Each model's gain over the logit is exactly as given, and varies by `sd` between people."""
    rng, ones = np.random.default_rng(0), np.ones(people)

    def scores(gain, sd):
        noise = rng.normal(size=people)
        losses = 0.6 - gain + sd * (noise - noise.mean()) / noise.std()
        by_metric = {"accuracy": 0.7 * ones, "log_loss": losses, "brier": ones}
        marks = Marks(by_metric, 0.7 * ones, 0 * ones, np.arange(people), ones)
        asked = {"context": 4 * told, "queries": people, "unmatched_share": None}
        return score(marks).as_stored() | asked

    def record(model, gain):
        personal, made = model != "logit", scores(gain, sd * (model != "logit"))
        if personal and told:
            made["without_context"] = scores((untold or {}).get(model, 0), 0)["sums"]
        size = asdict(StudySize(people, "people", answers, 10, sets))
        said = {"personal": personal, "correlated": model == RANKING, "size": size}
        fixed = {"status": "ok", "caveats": [], "converged": True, "features": None}
        return (
            said
            | fixed
            | dict.fromkeys(["test_users", "folds", "device", "versions"], 1)
            | {"scores": [made]}
        )

    return {model: [record(model, gain)] for model, gain in ({"logit": 0} | gains).items()}


def printed(made):
    row = {"data": "my.csv", "min_ratings": None, "features": "onehot", "feature_description": None}
    row |= {"caveats": [], "method": [], "cells": summarise_row(made), "verdict": row_verdict(made)}
    table = {"table": None, "options": {"seeds": [0]}, "rows": [row]}
    return "\n".join(map(as_text, table_sheets(table, with_paper=False, width=80)))


@pytest.mark.parametrize(
    ("gains", "options", "personal", "correlation"),
    [
        ({CONTROL: 0.05, RANKING: 0.08}, {}, "gain", "gain"),
        ({CONTROL: 0.05, RANKING: 0.05}, {"sd": 0.002}, "gain", "no-gain"),
        ({CONTROL: 0.05, RANKING: 0.051}, {}, "gain", "wide"),
        ({CONTROL: 0, RANKING: 0}, {"sd": 0.002}, "no-gain", "no-gain"),
        # A real gain that is too small to be worth having.
        ({CONTROL: 0, RANKING: 0.0005}, {"sd": 0.0001}, "no-gain", "no-gain"),
        ({CONTROL: 0, RANKING: 0}, {"sd": 0.002, "answers": 400}, "unlearned", "unlearned"),
        # A better link, which needs to know nothing of the person.
        ({RANKING: 0.02}, {"sd": 0.002, "untold": {RANKING: 0.02}}, "no-gain", "no-control"),
        # Factors that only make up for the control's link.
        ({CONTROL: -0.02, RANKING: -0.005}, {"sd": 0.002}, "no-gain", "no-gain"),
        ({CONTROL: 0, RANKING: 0, "latent-class": 0.02}, {"sd": 0.002}, "gain", "other-model"),
        ({CONTROL: 0}, {"sd": 0.002}, "no-correlated", "no-correlated"),
        ({CONTROL: 0.02, RANKING: 0.04}, {"told": False}, "no-context", "anonymous-pairs"),
        ({CONTROL: 0.02, RANKING: 0.04}, {"told": False, "sets": True}, "no-context", "gain"),
        ({CONTROL: 0.1, RANKING: 0.2}, {"people": 20}, "few-people", "few-people"),
    ],
)
def test_each_question_has_its_own_control(gains, options, personal, correlation):
    made = records(gains, **options)
    verdict, text = row_verdict(made), printed(made)
    for question, cause in (("personal", personal), ("correlation", correlation)):
        answer = {"gain": "yes", "no-gain": "no"}.get(cause, "unknown")
        assert (verdict[question], verdict["findings"][question]["cause"]) == (answer, cause)
    assert f"Does correlation matter? {answer.capitalize()}." in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("gain", np.linspace(0.002, 0.005, 7))
def test_the_star_the_sentence_and_the_interval_agree(gain):
    made = records({RANKING: gain, "a": -0.1, "b": -0.1, "c": -0.1})
    cell, text = summarise_row(made)[RANKING], printed(made)
    low, high = cell["versus_logit"]["log_loss"]["interval"]
    assert f"[{low:+.4f}, {high:+.4f}]" in text
    assert (high < 0) == cell["best"] == ("*" in text) == ("tastes matter? Yes" in text)
    # Alone, a gain of 1.97 standard errors would do. The best of four needs 2.52.
    assert cell["best"] == (gain > 2.52 * 0.02 / 199**0.5)


def test_cross_validation_doubles_the_variance_of_a_difference():
    made = records({RANKING: 0.01})
    once = summarise_row(made)[RANKING]
    for (record,) in made.values():
        record["folds"] = 5
    crossed = summarise_row(made)[RANKING]
    widths = [np.diff(cell["versus_logit"]["log_loss"]["interval"]) for cell in (once, crossed)]
    assert widths[1] == pytest.approx(widths[0] * 2**0.5)
    widths = [np.diff(cell["log_loss_interval"]) for cell in (once, crossed)]
    assert widths[1] == pytest.approx(widths[0] * 2**0.5)
    assert row_verdict(made)["best_evidence"]["interval"] == pytest.approx(
        crossed["versus_logit"]["log_loss"]["interval"]
    )


def test_the_people_asked_for_would_settle_it():
    gains = {CONTROL: 0, RANKING: 0.003}
    more = row_verdict(records(gains, sd=0.05))["findings"]["personal"]["more_people"]
    assert more == pytest.approx(200 * (2.26 * 0.05 / 199**0.5 / 0.003) ** 2 - 200, abs=900)
    assert row_verdict(records(gains, sd=0.05, people=200 + 2 * more))["personal"] == "yes"


def test_a_model_that_never_used_the_features_cannot_be_named_best():
    made = records({CONTROL: 0.02, "direct": 0.05})
    for model in ("logit", CONTROL):
        made[model][0]["features"] = {"kind": "file"}
    cells = summarise_row(made, featured=True)
    assert [cell["best"] for cell in cells.values()] == [False, True, False]
    assert [cell["caveats"] for cell in cells.values()] == [[], [], [NO_FEATURES]]


def test_a_baseline_changes_the_differences_and_not_the_verdict():
    cells = summarise_row(records({CONTROL: 0.02, RANKING: 0.05}), baseline=CONTROL)
    gaps = [
        cells[RANKING][key]["log_loss"]["difference"] for key in ("versus_baseline", "versus_logit")
    ]
    assert gaps == pytest.approx([-0.03, -0.05])
    assert "versus_baseline" not in cells[CONTROL]
    assert cells[RANKING]["best"]


def test_the_size_of_a_study():
    truth = Truth.named("logit", 6)
    assert study_size(truth.ratings(30)) == StudySize(30, "people", 150, 6, False)
    assert study_size(truth.choices(30, each=2)) == StudySize(30, "people", 60, 6, True)
    assert not study_size(truth.choices(30, size=6)).sets


def test_people_of_tiny_weight_add_no_answers_to_a_study():
    """A fit shrinks as if they were absent, which must not pass for evidence of no correlation."""
    people = People(range(30), weight=np.repeat([1, 1e-6], [10, 20]))
    assert study_size(replace(Truth.named("logit", 6).ratings(30), people=people)).answers == 50


def test_single_choices_by_strangers_never_rule_correlation_out():
    nothing = {CONTROL: 0, RANKING: 0}
    alone = row_verdict(records(nothing, people=900, told=False, sets=True, sd=0.001))
    assert (alone["correlation"], alone["findings"]["correlation"]["cause"]) == (
        "unknown",
        "lone-choices",
    )
    assert row_verdict(records(nothing, people=900, sets=True, sd=0.001))["correlation"] == "no"

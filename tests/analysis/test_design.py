import csv

import numpy as np
import pytest

from prefbench.analysis import design
from prefbench.numerics import moments
from prefbench.numerics.moments_triples import design_triples

LABELS = ["tea", "=1+1", "café", 'a, "b"', "007", "NA"]


@pytest.fixture
def items(tmp_path, monkeypatch):
    monkeypatch.setattr(design, "_MOST_RUNS", 5)
    path = tmp_path / "items.txt"
    path.write_text("\n".join(LABELS), "utf-8")
    return path


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("n", [*range(3, 20), 64, 100])
def test_few_distinct_triples_link_every_pair(n):
    triples = design_triples(n)
    assert len(np.unique(triples, axis=0)) == len(triples) <= n * (n - 2)
    assert (np.diff(triples) > 0).all()
    assert not moments.linked_pairs(n, triples).any()
    assert np.ptp(np.bincount(triples.ravel())) == 0


def test_the_sheet_asks_the_printed_triples_whatever_the_order_of_the_list(cli_json, items):
    sheet = items.with_name("sheet.csv")
    triples = cli_json("design", items, "--out", sheet)["triples"]
    header, *rows = rows_of(sheet)
    assert header == ["user", "task", "item", "rank"]
    assert len(rows) == 3 * len(triples)
    assert {row[3] for row in rows} == {""}
    for _, task, item, _ in rows:
        assert item.removeprefix("'") in triples[int(task) - 1]
        assert not item.startswith("=")
    items.write_text("\n".join(LABELS[::-1]), "utf-8")
    again = cli_json("design", items, "--out", sheet)["triples"]
    assert list(map(set, again)) == list(map(set, triples))


def test_the_filled_in_sheet_trains(cli, cli_json, items):
    sheet, model = items.with_name("sheet.csv"), items.with_name("model.npz")
    cli("design", items, "--out", sheet, "--answers", 400, "--per-person", 5)
    header, *rows = rows_of(sheet)
    users = np.array([int(row[0]) for row in rows])
    assert np.bincount(users).max() <= 15
    rng = np.random.default_rng(0)
    truth = design.typical_population(len(LABELS), rng)
    people = rng.multivariate_normal(truth.mean, truth.covariance, users.max() + 1)
    utility = people[users, [LABELS.index(row[2].removeprefix("'")) for row in rows]]
    ranks = (-utility).reshape(-1, 3).argsort().argsort().ravel() + 1
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        filled = ([*row[:3], rank] for row, rank in zip(rows, ranks, strict=True))
        csv.writer(file).writerows([header, *filled])

    cli("train", sheet, "--model", "probit-moments", "--out", model)
    found = cli_json("inspect", model)
    order = [found["items"].index(label) for label in LABELS]
    mean, covariance = (
        np.array(found["mean"])[order],
        np.array(found["covariance"])[order][:, order],
    )
    error, _, mean_error = design.errors(truth, mean, covariance)
    assert error < 0.12
    assert mean_error < 0.06

    before = sheet.read_bytes()
    assert "not a blank survey sheet" in cli("design", items, "--out", sheet, exit_code=2).stderr
    assert sheet.read_bytes() == before


def test_the_forecast_holds_on_other_simulations():
    plan = design.plan_survey(list("abcdefg"), 0.04)
    fewer, needed, _ = plan["forecasts"]
    assert needed["error"] <= 0.04 < fewer["error"]
    assert needed["answers"] == plan["answers_per_triple"] * len(plan["triples"])
    again = design.forecast(7, plan["answers_per_triple"], 1)
    assert again["error"] == pytest.approx(0.04, rel=0.25)


def test_past_the_estimators_limit_there_are_triples_and_no_forecast(cli, items, monkeypatch):
    monkeypatch.setattr(moments, "MOST_ITEMS", 5)
    assert "not simulated" in " ".join(cli("design", items).stdout.split())


@pytest.mark.parametrize(
    ("count", "words", "message"),
    [
        (2, [], "three items"),
        (1001, [], "limit of 1,000"),
        (4, ["--error", "nan"], "from 0.001 to 1"),
        (4, ["--out", "sheet.xlsx"], "end in .csv"),
        (4, ["--out", "sheet.csv", "--answers", 10**7], "Lower --answers"),
    ],
)
def test_bad_calls_are_explained(cli, items, monkeypatch, count, words, message):
    monkeypatch.chdir(items.parent)
    items.write_text("\n".join(map(str, range(count))))
    assert message in cli("design", items, *words, exit_code=2).stderr

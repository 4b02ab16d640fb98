"""A small, seeded part of `benchmarks/verdicts.py`, and the figures that a table must get right."""

import numpy as np
import pytest

import prefbench
from benchmarks.verdicts import table_study
from tests.truths import Truth, as_frame


@pytest.mark.parametrize(
    ("truth", "kind", "personal", "correlation"),
    [
        ("factors", "pairs", True, True),
        ("independent", "pairs", True, False),
        ("unequal-variances", "ratings", False, False),
    ],
)
def test_the_verdict_on_a_known_truth(truth, kind, personal, correlation):
    found = table_study(truth, kind, 120, seed=4)
    assert (found["personal"] == "yes", found["correlation"] == "yes") == (personal, correlation)
    assert all(found["held"]["Δ log_loss"])


def test_a_tables_intervals_cover_and_are_no_wider_than_they_need_be():
    truth, size = Truth.named("logit", 4), {"models": ["logit"], "seeds": 1, "queries": 2000}
    cells = [
        prefbench.table(truth.pairs(100, seed), **size)["rows"][0]["cells"]["logit"]
        for seed in range(25)
    ]
    losses, ends = (
        [cell[name] for cell in cells] for name in ("log_loss_mean", "log_loss_interval")
    )
    # Cross-validated intervals allow for a doubled variance.
    needed = 2 * 1.98 * np.std(losses, ddof=1)
    assert np.diff(ends).mean() == pytest.approx(2**0.5 * needed, rel=0.3)


def test_the_calibration_curve_follows_the_true_chances(cli_json, tmp_path):
    truth = Truth(np.array([0, 0.3, 2.2]), np.zeros((3, 0)), np.zeros(3), np.ones(3), gumbel=True)
    as_frame(truth.pairs(600)).to_csv(path := tmp_path / "pairs.csv", index=False)
    (row,) = cli_json("table", path, "--model", "logit", "--seeds", 2, "--jobs", 1)["rows"]
    count, confidence, accuracy = np.array(row["cells"]["logit"]["calibration"]).T
    chances = 1 / (1 + np.exp(-np.array([0.3, 1.9, 2.2])))
    for band, chance in ((confidence < 0.7, chances[0]), (confidence > 0.7, chances[1:].mean())):
        for values in (confidence, accuracy):
            assert np.average(values[band], weights=count[band]) == pytest.approx(chance, abs=0.03)

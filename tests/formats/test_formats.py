"""Files saved by each released format version must open, whole, for good.

To add a version's files, run this module as a script. Never write an older folder again.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prefbench
from prefbench.models import archive
from prefbench.models.registry import FAMILIES
from prefbench.runner import store
from prefbench.runner.summary import summarise_row
from tests.generated import NAMES, choices_frame, ratings_frame

HERE = Path(__file__).parent
RESULTS = sorted(HERE.glob("results-*/*.json"))
GIVEN, PAIRS = [NAMES[:3], NAMES[:4:-1]], [NAMES[3:5]] * 2


WITH_ATTRIBUTES = ("logit", "latent-class", "mixed-logit", "probit-ranking", "neural")


def priced(people):
    frame = choices_frame(people, 6, 3)
    return frame.assign(price=np.random.default_rng(0).normal(2, 1, len(frame)) - frame.chosen)


def conjoint_answers(model):
    answers = pd.DataFrame({"task": 1, "item": NAMES[:3], "price": [1, 2, 3], "chosen": [0, 1, 0]})
    tasks = pd.DataFrame({"task": 2, "item": NAMES[1:6:2], "price": [3, 0, 1]})
    return model.choice_probabilities(tasks, given=answers)


@pytest.mark.parametrize("path", sorted(HERE.glob("conjoints-*/*.npz")), ids=lambda path: path.stem)
def test_a_saved_model_with_attributes_gives_the_answers_that_it_gave(path):
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    assert conjoint_answers(prefbench.load_model(path, device="cpu")) == pytest.approx(
        expected, abs=2e-3
    )


def test_the_current_versions_have_their_files():
    assert list((HERE / f"models-{archive.FORMAT_VERSION}").glob("*.npz"))
    assert list((HERE / f"results-{store.FORMAT_VERSION}").glob("*.json"))


@pytest.mark.parametrize("path", sorted(HERE.glob("models-*/*.npz")), ids=lambda path: path.stem)
def test_a_saved_model_gives_the_answers_that_it_gave(path):
    model = prefbench.load_model(path, device="cpu")
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    assert (model.items, model.record.family) == (NAMES, path.stem)
    assert model.predict(GIVEN, PAIRS) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.parent.name)
def test_a_saved_result_is_still_listed(path, monkeypatch):
    saved = json.loads(path.read_text())["record"]["scores"][0]
    monkeypatch.setattr(store, "results_folder", lambda: path.parent)
    (listed,) = prefbench.runs().itertuples()
    assert (listed.accuracy, listed.log_loss) == (saved["accuracy"], saved["log_loss"])
    assert not listed.current


def with_sums(record):
    """Format 1 kept bootstrap replicates. Groups with √count times their spread stand in."""
    scores, sums = record["scores"][0], {}
    if "sums" in scores:
        return record
    for metric in ("accuracy", "log_loss"):
        drawn = np.array(scores[f"{metric}_replicates"])
        sums[metric] = scores[metric] + (drawn - drawn.mean()) * len(drawn) ** 0.5
    scores["sums"] = sums | {"weight": np.ones(len(drawn))}
    size = {"people": 0, "unit": "people", "answers": 0, "tastes": 1, "sets": False}
    return record | {"size": size, "correlated": False}


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.parent.name)
def test_a_saved_result_still_makes_a_table_cell(path):
    saved = json.loads(path.read_text())["record"]["scores"][0]
    (cell,) = summarise_row({"logit": [with_sums(store.read_result(path))]}).values()
    assert (cell["accuracy"], cell["log_loss"]) == (
        [saved["accuracy"]] * 3,
        [saved["log_loss"]] * 3,
    )


def write_current_versions():
    models, results = (
        HERE / f"models-{archive.FORMAT_VERSION}",
        HERE / f"results-{store.FORMAT_VERSION}",
    )
    conjoints = HERE / f"conjoints-{archive.FORMAT_VERSION}"
    if not models.exists():
        answers = {}
        for family in sorted(FAMILIES.keys() - {"oracle"}):
            model = prefbench.fit(ratings_frame(200), family, device="cpu")
            model.save(models / f"{family}.npz")
            answers[family] = np.round(model.predict(GIVEN, PAIRS), 6).tolist()
        (models / "answers.json").write_text(json.dumps(answers))
    if not conjoints.exists():
        answers = {}
        for family in WITH_ATTRIBUTES:
            model = prefbench.fit(priced(120), family, device="cpu")
            model.save(conjoints / f"{family}.npz")
            answers[family] = np.round(conjoint_answers(model), 6).tolist()
        (conjoints / "answers.json").write_text(json.dumps(answers))
    if not results.exists():
        assert not store.results_folder().exists(), "Set PREFBENCH_HOME to an empty folder."
        prefbench.evaluate("synthetic-r-r", models=["logit"], queries=1000, device="cpu")
        shutil.copytree(store.results_folder(), results)


if __name__ == "__main__":
    write_current_versions()

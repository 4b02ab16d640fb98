"""The Python functions, with frames for files and classes for names."""

import ast
import copy
import json
import os
import pickle
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prefbench
from prefbench.cli import program
from prefbench.data.observations import Items
from prefbench.runner.defaults import default_models
from prefbench.runner.rows import Profile
from tests.generated import CAMPS, MEANS, NAMES, choices_frame, pairs_frame, ratings_frame

# What each fit of `Counts` was given.
FITS = []


class Counts(prefbench.Model):
    """Each item's share of first places, raised to a power."""

    personal, uses_features = False, True

    @dataclass(frozen=True)
    class Options:
        power: float = 1

    @classmethod
    def fit(cls, data, settings):
        FITS.append((data, settings))
        wins = np.bincount(data.item[data.offsets[:-1]], minlength=len(data.items))
        return cls(worth=(wins + 1.0) ** settings.options.power)

    def task_probabilities(self, tasks):
        worth, owner = self.arrays["worth"][tasks.shown.item], tasks.shown.owners()
        return worth / np.bincount(owner, worth)[owner]


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FITS.clear()


def test_runs_has_a_row_for_each_model_and_seed_and_a_small_study_costs_five_fits():
    frame = pairs_frame(40, 4).rename(columns={"user": "q"})
    runs = prefbench.runs(frame, models=["logit", Counts], seeds=2, user="q")
    assert runs[["model", "seed", "folds", "test_users"]].values.tolist() == [
        [model, seed, 3 - seed, 24 - 8 * seed] for model in ("logit", "Counts") for seed in (0, 1)
    ]
    assert runs["log_loss"].between(0.5, 0.8).all()
    held_out = [person for data, _ in FITS for person in set(range(40)) - set(data.person)]
    assert (len(FITS), sorted(held_out)) == (5, list(range(40)))
    # A class may rest on anything in this process, so its results are never reused.
    again = prefbench.runs(frame, models=["logit", Counts], seeds=2, reading={"user": "q"}, jobs=2)
    assert again["stored"].tolist() == [True, True, False, False] and len(FITS) == 10


def test_a_sweep_has_a_column_for_each_value_and_differences_from_the_baseline():
    sweep, even = {"model": Counts, "power": "0|1"}, {"model": Counts, "power": 0}
    table = prefbench.table(pairs_frame(40, 4), models=sweep, baseline=even, seeds=1)
    even, counts = table["rows"][0]["cells"].values()
    assert list(table["rows"][0]["cells"]) == ["Counts[power=0]", "Counts[power=1]"]
    assert even["log_loss"] == pytest.approx([np.log(2)] * 3)
    gap = counts["versus_baseline"]["log_loss"]["difference"]
    assert gap == pytest.approx(counts["log_loss"][1] - np.log(2))
    assert json.loads(json.dumps(table)) == table


def test_a_grid_file_sweeps_a_plug_in_that_lies_beside_it(cli_json):
    Path("grids").mkdir()
    pairs_frame(20, 3).to_csv("grids/pairs.csv", index=False)
    Path("grids/own.py").write_text(Path(__file__).read_text())
    Path("grids/grid.yaml").write_text(
        "rows: [pairs.csv]\nseeds: 1\nbaseline: logit\nmodels:\n"
        "  - own.py[power=0|2]\n  - {model: own.py, power: 3}\n"
    )
    cells = cli_json("table", "grids/grid.yaml", "--jobs", 1)["rows"][0]["cells"]
    assert list(cells) == ["own[power=0]", "own[power=2]", "own[power=3]", "logit"]
    assert len({cell["log_loss"][1] for cell in cells.values()}) == 4


@pytest.mark.parametrize("frame", [ratings_frame(30), choices_frame(30, 3, 3)], ids=["pair", "set"])
def test_the_answers_add_up_to_the_scores(frame):
    options = {"models": ["logit", Counts], "seeds": 2, "queries": 300, "context": 2}
    answers, runs = prefbench.answers(frame, **options), prefbench.runs(frame, **options)
    for run in runs.itertuples():
        rows = answers[answers["seed"] == run.seed]
        weight = rows["weight"] * rows["outcome"]
        assert np.average(-np.log(rows[run.model]), weights=weight) == pytest.approx(run.log_loss)
    assert answers.groupby("query")[["outcome", "logit"]].sum().to_numpy() == pytest.approx(1)
    if "rating" in frame:
        rating = frame.set_index(["user", "item"])["rating"]
        for _, pair in answers.head(40).groupby("query"):
            own, (better, worse) = rating[pair["user"].iloc[0]], pair["given"].iloc[0].split(" > ")
            assert own[better] > own[worse]
            assert own[pair["item"]].argmax() == pair["outcome"].argmax()
    else:
        assert answers["given"].str.fullmatch(r"\w > \w, \w; \w > \w, \w").all()


def test_outputs_replace_only_their_own_kind(cli):
    pairs_frame(20, 3).to_parquet("pairs.parquet")
    before, call = Path("pairs.parquet").read_bytes(), ("pairs.parquet", "--model", "logit")
    for words in (("evaluate", *call, "--answers"), ("train", *call, "--out")):
        assert "not overwritten" in cli(*words, "pairs.parquet", exit_code=2).stderr
        for _ in range(2):
            cli(*words, f"{words[0]}.parquet")
    assert Path("pairs.parquet").read_bytes() == before
    assert pd.read_parquet("evaluate.parquet")["user"].nunique() == 20


def test_a_plug_in_gets_features_and_only_their_users_are_labelled_with_them():
    sizes = pd.DataFrame({"item": NAMES, "size": range(8)})
    options = {"features": sizes, "seeds": 1, "queries": 100}
    runs = prefbench.runs(ratings_frame(20), models=[Counts, "direct"], **options)
    assert FITS[0][1].features.shape == (8, 1)
    assert runs["features"].tolist() == ["your DataFrame", "onehot"]
    (row,) = prefbench.table(ratings_frame(20), models="direct", **options)["rows"]
    assert row["features"] == "onehot"


def test_a_plug_in_with_beliefs_gets_inspect_and_menu():
    example = Path(__file__).parents[2] / "docs/examples/win_rates.py"
    frame = pd.DataFrame({"winner": list("aaab"), "loser": list("bccc")})
    prefbench.fit(frame, example, smoothing=0.5).save("own.npz")
    mean = prefbench.inspect("own.npz", family=example)["mean"]
    assert np.diff(mean) == pytest.approx(np.diff(np.log([3.5 / 4, 1.5 / 3, 0.5 / 4])))
    assert prefbench.menu("own.npz", family=example, size=2)["items"] == ["a", "b"]


def test_a_family_that_reads_no_attributes_is_marked_or_refused():
    frame = choices_frame(10, 2, 3)
    data = prefbench.load(frame.assign(price=np.arange(len(frame)) % 7))
    assert "ignores the attributes" in prefbench.fit(data, Counts).caveats[0]
    with pytest.raises(prefbench.UnsupportedError, match="reads no attributes"):
        prefbench.fit(replace(data, items=Items(NAMES, named=False)), Counts)


def test_held_out_prompts_reach_no_fit_and_are_all_that_is_asked():
    data = prefbench.load(pairs_frame(50, 10))
    # The attribute shows each query's prompt.
    prompt = np.arange(len(data)) % 10
    data = replace(data, prompt=prompt, attributes={"prompt": np.repeat(prompt, 2).astype(float)})
    answers = prefbench.answers(data, models=Counts, split="prompts")
    for (train, _), (_, asked) in zip(FITS, answers.groupby("seed"), strict=True):
        assert (len(set(train.prompt)), asked["attribute:prompt"].nunique()) == (8, 2)
        assert not set(train.prompt) & set(asked["attribute:prompt"])
        assert not {data.people.labels[code] for code in train.person} & set(asked["user"])
        assert asked["given"].str.count(";").eq(3).all()


PROBITS = ["probit-independent", "probit-ranking"]
KINDS = {
    "pairs": (pairs_frame(30, 4), [*PROBITS, "latent-class"], "probit-ranking"),
    "votes": (pairs_frame(30, 4).drop(columns="user"), ["probit-pairwise"], "logit"),
    "choices": (
        choices_frame(30, 3, 3),
        [*PROBITS, "latent-class", "mixed-logit"],
        "probit-ranking",
    ),
    "one choice each": (choices_frame(60, 1, 3), PROBITS, "probit-ranking"),
    "ratings": (
        ratings_frame(30),
        [*PROBITS, "latent-class"],
        "probit-best-of-three",
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_models_follow_the_kind_of_data(kind):
    frame, others, fitted = KINDS[kind]
    assert default_models(Profile.of(prefbench.load(frame))) == ("logit", *others)
    assert prefbench.fit(frame).record.family == fitted


def test_a_default_model_that_the_data_cannot_support_gets_no_column(monkeypatch):
    monkeypatch.setattr("prefbench.runner.tables.default_models", lambda _: ("logit", "direct"))
    assert prefbench.runs(pairs_frame(20, 3), seeds=1)["model"].tolist() == ["logit"]
    named = prefbench.runs(pairs_frame(20, 3), models=["logit", "direct"], seeds=1)
    assert named["status"].tolist() == ["ok", "unsupported"]


def test_a_fold_with_nobody_to_ask_does_not_cost_the_others_their_scores():
    frame = ratings_frame(5)
    runs = prefbench.runs(frame.drop(index=range(3, 8)), models="logit", queries=100)
    assert runs["status"].tolist() == ["ok"] * 4


def test_a_known_probit_is_scored_from_its_file(cli_json):
    frame = choices_frame(300, 4, 4).replace({"item": dict(zip(NAMES, "01234567", strict=True))})
    frame.sample(frac=1, random_state=0).to_csv("choices.csv", index=False)
    covariance, losses = np.outer(CAMPS, CAMPS) + 0.52 * np.eye(8), []
    for sign in (1, -1):
        prefbench.Probit(sign * MEANS, covariance).save("known.npz")
        call = ("evaluate", "known.npz", "--test", "choices.csv", "--context", 0)
        losses.append(cli_json(*call)["results"][0]["log_loss"])
    assert losses[0] < np.log(4) - 0.1 < losses[1] - 0.2


def test_a_mistyped_keyword_is_refused_with_the_choices():
    with pytest.raises(prefbench.InputError, match=r"no option 'seed'.*seeds"):
        prefbench.table("synthetic-0-I", seed=1)
    with pytest.raises(prefbench.InputError, match="Did you mean power"):
        prefbench.fit(pairs_frame(5, 2), Counts, powr=2)
    with pytest.raises(prefbench.InputError, match="no option 'rank'"):
        prefbench.fit("synthetic-0-I", Counts, rank=2)


SMALL = {"models": "logit", "queries": 100}
SMALL_FLAGS = "pairs.csv --model logit --queries 100 --jobs 1"
# Each command, and the same call from Python.
CALLS = {
    "train pairs.csv --model logit --jobs 1": lambda: prefbench.train("pairs.csv", models="logit"),
    f"table {SMALL_FLAGS} --seeds 1": lambda: prefbench.table("pairs.csv", seeds=1, **SMALL),
    f"evaluate {SMALL_FLAGS}": lambda: prefbench.evaluate("pairs.csv", **SMALL),
    f"study context {SMALL_FLAGS} --seeds 1 --context 0": lambda: prefbench.study_context(
        "pairs.csv", seeds=1, context=0, **SMALL
    ),
    "predict known.npz --top 2": lambda: prefbench.predict("known.npz", top=2),
    "ask known.npz": lambda: prefbench.ask("known.npz"),
    "inspect known.npz": lambda: prefbench.inspect("known.npz"),
    "menu known.npz --size 1": lambda: prefbench.menu("known.npz", 1),
    "design items.txt --error 1": lambda: prefbench.design("items.txt", error=1),
    "aggregate pairs.csv --method btl": lambda: prefbench.aggregate("pairs.csv"),
    "aggregate pairs.csv": lambda: prefbench.aggregate("pairs.csv", None),
    "study coarsening --phi 0.5 -k 3 --limit --jobs 1": lambda: prefbench.study_coarsening(
        phi=[0.5], items=[3], limit=True
    ),
    "store": prefbench.store,
}


@pytest.mark.parametrize("command", CALLS)
def test_a_result_is_its_commands_json_and_its_copies_show_themselves(command, cli_json):
    pairs_frame(20, 3).to_csv("pairs.csv", index=False)
    prefbench.Probit(MEANS, np.outer(CAMPS, CAMPS) + np.eye(8)).save("known.npz")
    Path("items.txt").write_text("a\nb\nc\n")
    result, printed = CALLS[command](), cli_json(*command.split())
    assert isinstance(result, dict) and result == printed == json.loads(json.dumps(result))
    assert "<table>" in (page := result._repr_html_())
    for twin in (copy.copy(result), copy.deepcopy(result), pickle.loads(pickle.dumps(result))):
        assert twin == printed and twin._repr_html_() == page


def test_every_command_is_a_function_that_a_type_checker_knows():
    tree = ast.parse(Path(prefbench.__file__).read_text())
    typed = next(node for node in tree.body if isinstance(node, ast.If)).body
    assert sorted(node.names[0].asname for node in typed) == prefbench.__all__
    for node in typed:
        name = node.names[0].name
        assert getattr(getattr(prefbench, name), "__module__", "prefbench") == node.module
    assert set(program.commands) <= set(prefbench.__all__)


def test_a_type_checker_rejects_wrong_names_and_options():
    from mypy import api

    lines = [
        "import prefbench",
        "prefbench.table('x', seeds=2, user='q')['rows'][0]['verdict']['personal']",
        "prefbench.fitt('x')",
        "prefbench.table('x', sedes=2)",
        "prefbench.table('x', recipe='fast')",
        "prefbench.table('x')['row']",
    ]
    # Only these modules are read, which takes a second where the whole package takes thirty.
    followed = "prefbench,prefbench.api.table,prefbench.api.benchmark,prefbench.runner.results,"
    followed += "prefbench.models.settings,prefbench.data.readers.options"
    Path("mypy.ini").write_text(
        f"[mypy]\nfollow_imports = skip\nmypy_path = {Path(prefbench.__file__).parents[1]}\n"
        f"cache_dir = {os.devnull}\n[mypy-{followed}]\nfollow_imports = silent\n"
    )
    found = api.run(["--config-file", "mypy.ini", "-c", "\n".join(lines)])[0]
    assert sorted(set(re.findall(r"<string>:(\d): error", found))) == ["3", "4", "5", "6"], found

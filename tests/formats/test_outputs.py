"""A saved model of each family, on each kind of data, gives every public output that it gave.

`outputs-VERSION/STUDY/` holds the models, other people's answers and the outputs. To add a
version's folder, run `python -m tests.formats.test_outputs`. Never write an older folder again.
"""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prefbench
from prefbench.models import archive
from prefbench.models.registry import FAMILIES
from tests.studies import ITEMS, as_best_worst, as_choices, as_orders, as_pairs, as_stars, ranked

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "docs/examples"
PLUG_INS = {name: EXAMPLES / f"{name}.py" for name in ("neighbours", "win_rates")}
HISTORIES = {
    "nothing": [],
    "an order": [["d", "a", "f"]],
    "a choice": [["f", {"a", "d"}]],
    "a tie": [[{"a", "f"}]],
    "a cycle": [["a", "d"], ["d", "f"], ["f", "a"]],
    "several answers": [["d", "a"], ["e", {"a", "b"}], ["d", "a"], ["f", "c", "b"]],
}
MARKET = pd.DataFrame({"item": list("abd"), "price": [1.5, 2.5, 2], "organic": [0, 1, 1]})
TOLERANCE = 2e-3
SAMPLED_TOLERANCE = 5e-3


def numbers(value):
    """Every number in a result, in order. A counting model's `sd` is NaN."""
    if isinstance(value, pd.DataFrame):
        value = value.select_dtypes("number").to_numpy()
    return np.asarray(value, float).ravel().round(4).tolist()


def reading(others):
    return {"covariates": ["young"]} if "young" in others else {}


def questions_of_a_person(name, person):
    return {
        f"probability | {name}": lambda: [person().probability(*pair) for pair in ("be", "ca")],
        f"shares | {name}": lambda: person().shares(list("bce")),
        f"utilities | {name}": lambda: person().utilities(),
    }


def questions_about_anyone(model):
    """Those that say nothing of a person's covariates, or of the items' attributes."""
    questions = {
        "predict": lambda: model.predict([[], [], []], [["a", "b"], ["c", "e"], ["f", "a"]]),
        "predict | orders": lambda: model.predict(
            [list("daf"), list("abc"), list("bca")], [["b", "e"], ["f", "d"], ["a", "b"]]
        ),
        "menu": lambda: menu_of(model, "welfare"),
        "menu | reach": lambda: menu_of(model, "reach", top=1),
    }
    for name, history in HISTORIES.items():
        questions |= questions_of_a_person(name, lambda h=history: prefbench.Person(model, h))
    tied = pd.DataFrame({"user": 1, "item": list("dfab"), "rank": [1, 1, 3, 4]})
    return questions | questions_of_a_person("tied ranks", lambda: prefbench.Person(model, tied))


def menu_of(model, objective, **options):
    menu = prefbench.menu(model, 2, objective=objective, **options)
    return [*sorted(map(ITEMS.index, menu["items"])), menu[objective]]


def questions_about_others(model, others):
    """Those that take the answers of people whom the model has not seen."""
    given, read = others[others.user < 2], reading(others)
    tasks = pd.concat(
        [
            MARKET[:size].assign(user=user, task=f"{user}.{size}")
            for user in (0, 1)
            for size in (2, 3)
        ]
    )
    if "price" not in others:
        tasks = tasks.drop(columns=["price", "organic"])
    if read:
        tasks["young"] = tasks.user.map(given.groupby("user").young.first())

    def person():
        return prefbench.Person(model, prefbench.load(given[given.user == 1], **read))

    return questions_of_a_person("a table", person) | {
        "choice_probabilities": lambda: model.choice_probabilities(tasks, **read),
        "choice_probabilities | given": lambda: model.choice_probabilities(tasks, given, **read),
        "part_worths": lambda: prefbench.part_worths(model, given, **read).drop(columns="user"),
        "people": lambda: pd.DataFrame(prefbench.predict(model, people=given, **read)["rows"])[
            ["mean", "sd"]
        ],
    }


def scores(model, others):
    test = prefbench.evaluate(model, test=others, queries=300, context=3, **reading(others))
    (result,) = test["results"]
    return [result["log_loss"], result["brier"]]


def questions(study, model, others):
    """By name, functions that give a public output."""
    asked = {"evaluate": lambda: scores(model, others)}
    if hasattr(type(model), "coefficients"):
        asked["coefficients"] = lambda: model.coefficients
    if study == "unlinked":
        person = prefbench.Person(model, [["b", "a"], ["f", "d"]])
        return asked | {
            "predict": lambda: model.predict([["b"]] * 2, [["a", "c"], ["a", "f"]]),
            "probability": lambda: [person.probability(*pair) for pair in ("bc", "ef", "af")],
            "shares": lambda: person.shares(list("def")),
        }
    if study != "stars":  # Scoring breaks the ties of stars at random, which no other call may.
        asked |= questions_about_others(model, others)
    if "young" not in others:
        market = MARKET if "price" in others else MARKET[["item"]]
        asked["shares | a market"] = lambda: [
            row["share"] for row in prefbench.shares(model, market)["rows"]
        ]
        if "price" not in others:
            asked |= questions_about_anyone(model)
    return asked


def load(path):
    return prefbench.load_model(path, family=PLUG_INS.get(path.stem), device="cpu")


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("outputs-*/*/*.npz")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_saved_model_gives_every_output_that_it_gave(path):
    expected = json.loads((path.parent / "outputs.json").read_text())[path.stem]
    asked = questions(path.parent.name, load(path), pd.read_csv(path.parent / "others.csv"))
    if path.stem.startswith("probit") and path.parent.name in ("orders", "stars"):
        # Format 2's release gave someone who said nothing less variance than someone whose answer
        # says nothing. The second is right.
        expected["utilities | nothing"] = expected["utilities | a tie"]
    # The mixed logit now gives a repeated answer one site, as it does a counted one.
    revised = json.loads((HERE / "outputs-2" / "revised.json").read_text())
    expected |= revised.get(f"{path.parent.name}/{path.stem}", {})
    changed = {}
    for name, then in expected.items():
        now = numbers(asked[name]())
        is_sampled = name.startswith(("shares", "menu", "probability | several answers"))
        tolerance = SAMPLED_TOLERANCE if is_sampled else TOLERANCE
        if now != pytest.approx(then, abs=tolerance, nan_ok=True):
            changed[name] = {"then": then, "now": now}
    assert not changed, json.dumps(changed)


# The layout, the tasks for each person, the items in each task, and what else there is.
STUDIES = {
    "orders": (as_orders, 1, 6, {}),
    "orders-covariate": (as_orders, 1, 5, {"covariate": True}),
    "stars": (as_stars, 1, 6, {}),
    "pairs": (as_pairs, 6, 2, {}),
    "conjoint": (as_choices, 6, 3, {"attributes": True}),
    "conjoint-covariate": (as_choices, 6, 3, {"attributes": True, "covariate": True}),
    "best-worst": (as_best_worst, 4, 4, {}),
    "unlinked": (as_orders, 1, 3, {"groups": 2}),
}
WITH_ATTRIBUTES = {"logit", "nested-logit", "latent-class", "mixed-logit", "neural", "win_rates"}
WITH_ATTRIBUTES |= {"probit-ranking", "probit-independent"}
OPTIONS = {
    "nested-logit": {"nests": [list("abc"), list("def")]},
    "latent-class": {"classes": 2},
}


def write_study(study, folder):
    layout, tasks, shown, extras = STUDIES[study]
    train = layout(ranked(80, tasks, shown, seed=0, **extras))
    if study == "pairs":
        train["count"] = 1 + (train.index % 5 == 0)
    if "young" in train:
        train["weights"] = 1 + train.user % 3 / 2
    folder.mkdir(parents=True)
    layout(ranked(16, tasks, shown, seed=1, **extras)).to_csv(folder / "others.csv", index=False)
    others = pd.read_csv(folder / "others.csv")
    lines = []
    for name, family in (FAMILIES | PLUG_INS).items():
        if extras.keys() & {"attributes", "covariate"} and name not in WITH_ATTRIBUTES:
            continue
        options = reading(train) | OPTIONS.get(name, {})
        try:
            prefbench.fit(train, family, device="cpu", **options).save(folder / f"{name}.npz")
        except prefbench.UnsupportedError:
            continue
        outputs = {}
        for question, ask in questions(study, load(folder / f"{name}.npz"), others).items():
            with suppress(prefbench.UnsupportedError, prefbench.InputError):
                outputs[question] = numbers(ask())
        lines.append(f'"{name}":{json.dumps(outputs, separators=",:")}')
    (folder / "outputs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for study in STUDIES:
        if not (folder := HERE / f"outputs-{archive.FORMAT_VERSION}" / study).exists():
            write_study(study, folder)

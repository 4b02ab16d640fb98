"""How often the verdict is wrong, and how often intervals cover, on studies of known truth.

    python -m benchmarks.verdicts [--every N] [--log FILE]

In full it takes about half an hour on one core. `--every 12` runs a twelfth of the studies.
Each outcome is appended to the log, and a run resumes from it; give a new log to new code.
"""

import argparse
import json
import os
import random
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np

import prefbench
from prefbench.analysis.inspection import inspect_model, with_intervals
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.scores import mark, score
from prefbench.render.sheet import Number, Sheet, as_markdown
from prefbench.runner import scoring
from tests.truths import TRUTHS, Truth

KINDS = ("ratings", "pairs", "choices")
QUESTIONS = ("personal", "correlation")
# The people in each of a truth's 34 studies of one kind.
SIZES = [40] * 12 + [100] * 11 + [200] * 6 + [500] * 3 + [1000, 2000]
MORE_FOR_POWER = [1000] * 7
ITEMS, QUERIES = 8, 10_000
# Of each four studies, one has its coverage checked, which costs more than the study. Another,
# if small, has all the default models. The rest have only these, which decide most verdicts.
MODELS = ("logit", "probit-independent", "probit-ranking")


def right_answer(truth, kind, question):
    """None where either answer can be defended: one's noise is personal, but is no taste."""
    if question == "correlation" or truth == "factors":
        return "yes" if truth == "factors" else "no"
    # One order says nothing of a person's independent tastes for other items.
    lasting = "no" if kind == "ratings" else "yes"
    return {"independent": lasting, "noisy-people": None}.get(truth, "no")


def table_study(truth, kind, people, seed):
    """A table's verdict, and whether each of its intervals holds its true value."""
    draw, fits = getattr(Truth.named(truth, ITEMS, seed), kind), defaultdict(list)

    models = () if seed % 4 == 1 and people <= 200 else MODELS

    def fit_and_keep(family, *rest, fit=scoring.fit_model):
        fits[family.label].append(model := fit(family, *rest))
        return model

    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, PREFBENCH_HOME=home),
        mock.patch.object(scoring, "fit_model", fit_and_keep),
    ):
        table = prefbench.table(draw(people, seed), models=models, queries=QUERIES, jobs=1)
    (row,) = table["rows"]
    answers = {name: row["verdict"][name] for name in (*QUESTIONS, "clear")}
    answers["failed"] = [m for m, cell in row["cells"].items() if cell["status"] == "failed"]
    is_checked = seed % 4 == 0
    return answers | {"held": _coverage(row, fits, draw, people, seed) if is_checked else {}}


def _coverage(row, fits, draw, people, seed):
    cells = {model: cell for model, cell in row["cells"].items() if cell["status"] == "ok"}
    quoted = [x["evidence"] for x in row["verdict"]["findings"].values() if x["evidence"]]
    untold = [said["model"] for said in quoted if not said["rival"]]
    true = _true_scores({model: fits[model] for model in cells}, untold, draw, people, seed)
    held = defaultdict(list)
    for (model, cell), measure in product(cells.items(), ("accuracy", "log_loss")):
        held[measure].append(_holds(cell[f"{measure}_interval"], true[model][measure]))
        if gap := cell.get("versus_logit"):
            true_gap = true[model][measure] - true["logit"][measure]
            held[f"Δ {measure}"].append(_holds(gap[measure]["interval"], true_gap))
    for said in quoted:
        ours = true[said["model"]]
        theirs = true[said["rival"]]["log_loss"] if said["rival"] else ours["untold"]
        held["the verdict's"].append(_holds(said["interval"], ours["log_loss"] - theirs))
    return held


def _true_scores(fits, untold_too, draw, people, seed):
    """Each fold's model, scored on new people: ten times the study's in all, or more."""
    scores, count = defaultdict(lambda: defaultdict(float)), max(2 * people, 240)
    for fold, models in enumerate(zip(*fits.values(), strict=True)):
        new = draw(count, seed + 1_000_000 * (fold + 1))
        told, untold = (draw_test_set(new, k, 6 * count, seed, longest=4) for k in (4, 0))
        for (name, folds), model in zip(fits.items(), models, strict=True):
            known = score(mark(model.answer(told.questions), told))
            scores[name]["accuracy"] += known.accuracy / len(folds)
            scores[name]["log_loss"] += known.log_loss / len(folds)
            if name in untold_too:
                stranger = score(mark(model.answer(untold.questions), untold))
                scores[name]["untold"] += stranger.log_loss / len(folds)
    return scores


def inspect_study(truth, stars, people, seed):
    """Whether each of `inspect`'s intervals holds the parameter that made the ratings."""
    known = Truth.named(truth, 10, seed)
    data, true = (
        known.ratings(people, seed, stars=stars),
        prefbench.Probit(known.mean, known.covariance),
    )
    model = prefbench.fit(data, ("probit-ranking", "probit-best-of-three")[seed % 2])
    found = with_intervals(model, inspect_model(model, 4), lambda: data)
    if found.intervals is None:
        return {"held": {}}
    sd = true.covariance.diagonal() ** 0.5
    correlation = true.covariance / np.outer(sd, sd)
    values = {"mean": true.mean, "sd": sd}
    values["correlation"] = [correlation[pair.first, pair.second] for pair in found.pairs]
    ends = {name: getattr(found.intervals, name) for name in values}
    return {
        "held": {name: list(map(_holds, ends[name], values[name])) for name in values},
        "width": {name: np.diff(ends[name]).mean() for name in values},
    }


def _holds(interval, value):
    # Two models that are the same can differ in their last digits.
    return bool(interval[0] - 1e-6 <= value <= interval[1] + 1e-6)


def planned():
    """Each study's function and arguments. Its seed is its place in the list."""
    tables = [
        ("table", truth, kind, people)
        for truth, kind in product(TRUTHS, KINDS)
        for people in SIZES + MORE_FOR_POWER * (truth == "factors")
    ]
    probits = ("independent", "unequal-variances", "factors")
    inspections = product(["inspect"], probits, (None, 5), (40, 200, 2000), range(14))
    return [[*study[:4], seed] for seed, study in enumerate([*tables, *inspections])]


def _share(flags):
    return Number(np.mean(flags) if len(flags) else None, ".1%", absent="–")


def verdict_sheet(done):
    rows = []
    for truth, question in product(TRUTHS, QUESTIONS):
        said = [
            (x[question], right_answer(truth, x["study"][2], question))
            for x in done
            if x["study"][1] == truth
        ]
        rows.append(
            [truth, question, len(said)]
            + [_share([ours == answer for ours, _ in said]) for answer in ("yes", "no", "unknown")]
            + [
                _share([ours == wrong for ours, right in said if right not in (wrong, None)])
                for wrong in ("yes", "no")
            ]
        )
    large = [x for x in done if x["study"][1] == "factors" and x["study"][3] == 1000]
    found = sum(x["personal"] == x["correlation"] == "yes" for x in large)
    stars = [x["clear"] for x in done if x["study"][1] == "logit"]
    notes = [
        f"With shared factors and 1,000 people, both answers were yes in {found} of {len(large)}.",
        f"Under a logit, another model got the star in {sum(stars)} of {len(stars)}.",
        f"A fit failed in {sum(bool(x['failed']) for x in done)} of {len(done)} studies.",
    ]
    header = ["truth", "question", "studies", "yes", "no", "unknown", "false yes", "false no"]
    return Sheet(header, rows, "Verdicts", notes, label_columns=2)


def coverage_sheet(done, title, label, group):
    groups = defaultdict(list)
    for outcome in done:
        groups[group(*outcome["study"][1:4])].append(outcome)
    names = list(dict.fromkeys(name for outcome in done for name in outcome["held"]))
    rows = [
        [key, len(outcomes), sum(bool(x["held"]) for x in outcomes)]
        + [_share([flag for x in outcomes for flag in x["held"].get(name, ())]) for name in names]
        for key, outcomes in groups.items()
    ]
    return Sheet([label, "studies", "checked", *names], rows, title)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--log", type=Path, default=Path("verdicts.jsonl"))
    asked = parser.parse_args()
    asked.log.touch()
    done = {x["study"][-1]: x for x in map(json.loads, asked.log.read_text().splitlines())}
    # In a shuffled order, so that the first part of a run stands for the whole.
    studies = planned()
    random.Random(0).shuffle(studies)
    for study in sorted(studies[:: asked.every], key=lambda study: study[0] != "table"):
        if study[-1] not in done:
            run = table_study if study[0] == "table" else inspect_study
            done[study[-1]] = {"study": study} | run(*study[1:])
            with asked.log.open("a") as log:
                print(json.dumps(done[study[-1]]), file=log)
    tables, inspections = (
        [x for _, x in sorted(done.items()) if x["study"][0] == part]
        for part in ("table", "inspect")
    )
    sheets = [
        verdict_sheet(tables),
        coverage_sheet(tables, "Coverage in tables", "truth", lambda truth, *_: truth),
        coverage_sheet(tables, "Coverage in tables", "people", lambda *study: study[2]),
        coverage_sheet(
            inspections,
            "Coverage in inspect",
            "ratings",
            lambda _, stars, people: f"{f'{stars} stars' if stars else 'exact'}, {people:,} people",
        ),
    ]
    print("\n\n".join(map(as_markdown, sheets)))


if __name__ == "__main__":
    main()

"""The probit on whole shown sets, on MaxDiff and as a personal reward model, against the logit.

python -m benchmarks.people [sets] [maxdiff] [planted] [texts]

`maxdiff` and `texts` read the folder that PREFBENCH_TEST_DATA names.
"""

import os
from pathlib import Path

import click
import numpy as np
import pandas as pd

import prefbench
from benchmarks.timing import timed
from prefbench.cli.output import emit
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.splits import split_users
from prefbench.models.tuning import loss_on
from prefbench.render.sheet import Sheet
from tests.generated import annotators
from tests.truths import Truth

MODELS = ["logit", "probit-ranking"]
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


def against_the_truth(study, truth, context, **fitting):
    """Held-out log-losses of the logit, the probit and the truth, and the probit's seconds."""
    train, test = split_users(study, 0, 0.2)
    test_set = draw_test_set(test, context, 20_000, 0)
    seconds, probit = timed(lambda: prefbench.fit(train, "probit-ranking", **fitting))
    models = prefbench.fit(train, "logit", **fitting), probit, truth
    return [loss_on(test_set, model) for model in models], seconds


def sets():
    rows = []
    for size, items in ((3, 12), (8, 30), (50, 100)):
        rng, noise = np.random.default_rng(size), np.full(items, 0.5)
        truth = Truth(rng.normal(0, 0.6, items), rng.normal(size=(items, 2)), 0 * noise, noise)
        study = truth.choices(8000, each=1, size=size)
        losses, seconds = against_the_truth(
            study, prefbench.Probit(truth.mean, truth.covariance), 0
        )
        rows.append([f"{size} of {items}", *(f"{x:.4f}" for x in losses), f"{seconds:.1f}"])
    return Sheet(
        ["shown", *MODELS, "truth", "fit, s"], rows, "8,000 people's choices from a probit"
    )


def planted():
    rows = []
    for people, each in ((1000, 30), (2000, 30), (4000, 30)):
        labels, vectors, truth = annotators(people, each, 384)
        (logit, ours, best), seconds = against_the_truth(labels, truth, 10, features=vectors)
        losses = (f"{x:.4f}" for x in (logit, ours, best))
        rows.append(
            [
                f"{people:,} × {each}",
                *losses,
                f"{(logit - ours) / (logit - best):.0%}",
                f"{seconds:.1f}",
            ]
        )
    header = ["annotators × labels", *MODELS, "truth", "gain recovered", "fit, s"]
    return Sheet(header, rows, "Three planted directions in 384 dimensions, given 10 labels")


def compared(name, data, **options):
    runs = prefbench.runs(data, models=MODELS, jobs=1, **options)
    logit, probit = (runs.log_loss[runs.model == model].mean() for model in MODELS)
    return [name, f"{logit:.4f}", f"{probit:.4f}", f"{probit - logit:+.4f}"]


def maxdiff():
    both = pd.read_csv(Path(os.environ["PREFBENCH_TEST_DATA"], "choices/maxdiff-issues.csv"))
    best = both.set_axis(["user", "task", "item", "chosen"], axis=1).assign(chosen=both.value == 1)
    rows = [compared("best picks", best, context=6), compared("best and worst", both, context=6)]
    return Sheet(["answers", *MODELS, "difference"], rows, "MaxDiff, given six tasks")


def texts():
    folder = Path(os.environ["PREFBENCH_TEST_DATA"], "pairs")
    votes = pd.read_csv(folder / "llmfao.csv")
    written = (
        pd.read_json(folder / "llmfao-texts.jsonl.gz", lines=True).set_index("id").loc[votes.id]
    )
    llmfao = votes[["worker", "winner"]].assign(
        prompt=written.text.to_numpy(),
        response_a=written.result_x.to_numpy(),
        response_b=written.result_y.to_numpy(),
    )
    sides = {"first": "completion_a", "second": "completion_b"}
    ukp = {"features": "llm", "item_texts": folder / "ukp-arguments.csv.gz"}
    studies = {
        "UKP": (folder / "ukp-votes.csv.gz", ukp),
        "LLMFAO": (llmfao, {"first": "response_a", "second": "response_b"}),
        "Tulu": (folder / "tulu.csv.gz", sides),
    }
    rows = [
        compared(name, data, context=10, embedder=EMBEDDER, **how)
        for name, (data, how) in studies.items()
    ]
    return Sheet(["votes", *MODELS, "difference"], rows, f"Given 10 labels, embedded by {EMBEDDER}")


PARTS = {part.__name__: part for part in (sets, maxdiff, planted, texts)}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(PARTS)))
def main(names):
    for name in names or PARTS:
        emit("markdown", {}, PARTS[name]())


if __name__ == "__main__":
    main()

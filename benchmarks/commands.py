"""Every command as a whole process, on generated ratings of a usual size and of ten times that.

python -m benchmarks.commands
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.processes import measure
from prefbench.cli.output import emit, format_option
from prefbench.render.sheet import Sheet

ITEMS, EACH, USERS, QUERIES_PER_USER = 60, 20, (5000, 50_000), 2
API = "import prefbench; prefbench.fit('my.csv').predict([['i0', 'i1']], [['i2', 'i3']])"
ONCE = ["--help", "table 1", "table 1"]
SIZED = [
    "train my.csv",
    "evaluate my.csv",
    "table my.csv",
    "table my.csv",
    "train my.csv --model probit-ranking --out my.npz",
    "train my.csv --model latent-class",
    "train my.csv --model probit-moments",
    "predict my.npz --given i0>i1>i2 --top 3",
    "predict my.npz --queries queries.csv",
    "inspect my.npz --format json",
    "menu my.npz --size 3",
    "aggregate my.csv",
    "study context my.csv --out figures",
    "report my.csv --out report.html",
]


def write_inputs(folder, users):
    rng = np.random.default_rng(users)
    names = np.char.add("i", np.arange(ITEMS).astype(str))
    taste = rng.normal(size=(users, 3)) @ rng.normal(0, 0.35, (3, ITEMS))
    stars = (
        (3 + rng.normal(0, 0.4, ITEMS) + taste + rng.normal(0, 0.8, taste.shape)).round().clip(1, 5)
    )
    user, item = (
        np.repeat(np.arange(users), EACH),
        rng.random(taste.shape).argsort()[:, :EACH].ravel(),
    )
    frame = pd.DataFrame({"user": user, "item": names[item], "rating": stars[user, item]})
    frame.to_csv(folder / "my.csv", index=False)
    asked = names[rng.random((users * QUERIES_PER_USER, ITEMS)).argsort()[:, :6]]
    queries = {
        "given": [" > ".join(row) for row in asked[:, :4]],
        "a": asked[:, 4],
        "b": asked[:, 5],
    }
    pd.DataFrame(queries).to_csv(folder / "queries.csv", index=False)


def costs(commands, users):
    """Seconds and peak GB of each command in turn, in one new home."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder, users)
        calls = [
            ["-c", API] if words == API else ["-m", "prefbench", *words.split()]
            for words in commands
        ]
        return [measure(*call, home=folder / "home", folder=folder)[:2] for call in calls]


def titles(commands):
    return [
        words + " (stored)" * (words in commands[:place]) for place, words in enumerate(commands)
    ]


@click.command(help=__doc__)
@format_option
def main(form):
    once = dict(zip(titles(ONCE), costs(ONCE, USERS[0]), strict=True))
    small, large = (costs([*SIZED, API], users) for users in USERS)
    sized = dict(
        zip(
            [*titles(SIZED), "Python: load, fit, predict"],
            zip(small, large, strict=True),
            strict=True,
        )
    )
    first = Sheet(
        ["command", "seconds", "GB"], [[k, f"{s:.2f}", f"{gb:.2f}"] for k, (s, gb) in once.items()]
    )
    header = ["command", *(f"{n * EACH:,} ratings, s" for n in USERS), "ratio", "GB at the larger"]
    rows = [
        [k, f"{a:.1f}", f"{b:.1f}", f"{b / a:.1f}", f"{gb:.2f}"]
        for k, ((a, _), (b, gb)) in sized.items()
    ]
    emit(form, {"once": once, "sized": sized}, first, Sheet(header, rows))


if __name__ == "__main__":
    main()

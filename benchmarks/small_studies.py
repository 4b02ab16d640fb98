"""The default `table`, with every model and seed, as a whole process from an empty store.

It runs on generated ratings, and on the real studies and MovieLens 100K in $PREFBENCH_TEST_DATA.
Each should take 20 s at most on two cores, and a tenth of the people no longer than all of them.

python -m benchmarks.small_studies [--only TEXT]
"""

import json
import os
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.processes import measure
from prefbench.cli.output import emit, format_option
from prefbench.render.sheet import Number, Sheet

# People, items, and how many each person rates.
GENERATED = [(2000, 100, 25), (200, 100, 25), (500, 100, 100), (50, 5000, 5000)]
# The calls that these files' refusals print.
READING = {
    "game-ranks.csv": "--user-column chid --item-column platform --rank-column ch",
    "swissmetro.dat": "--codes 1=TRAIN,2=SM,3=CAR --missing 0",
}
# Texts, and tables that must be reshaped or cleaned before they are read.
NOT_READ = ("*-texts.*", "ukp-arguments.*", "remesh-*", "lpmc.*", "sfwork.*")


def write_ratings(path, people, items, each):
    rng = np.random.default_rng(0)
    taste = rng.normal(size=(people, 3)) @ rng.normal(0, 0.35, (3, items))
    stars = (3 + rng.normal(0, 0.4, items) + taste + rng.normal(0, 0.8, taste.shape)).round()
    user = np.repeat(np.arange(people), each)
    item = rng.random(taste.shape).argsort()[:, :each].ravel()
    frame = pd.DataFrame({"user": user, "item": item, "rating": stars[user, item].clip(1, 5)})
    frame.to_csv(path, index=False)


def real_studies(real):
    """Each real study's name, and the arguments that read it."""
    for path in (*sorted(real.glob("pairs/*")), *sorted(real.glob("choices/*"))):
        if not any(map(path.match, NOT_READ)):
            yield path.name, [path, *READING.get(path.name, "").split()]


def studies(folder):
    """Each study's name, and the arguments that name its data."""
    for number, size in enumerate(GENERATED):
        write_ratings(path := folder / f"{number}.csv", *size)
        yield "{:,} people, {:,} items, {:,} ratings each".format(*size), [path]
    if real := os.environ.get("PREFBENCH_TEST_DATA"):
        yield from real_studies(Path(real))
        measure("-m", "prefbench", "fetch", "movielens-100k", "--from", real, home=folder / "home")
        yield "movielens-100k", ["movielens-100k"]


@click.command(help=__doc__)
@click.option("--only", default="", help="Only the studies whose name holds this text.")
@format_option
def main(only, form):
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for name, data in studies(Path(folder)):
            if only in name:
                call = ("-m", "prefbench", "table", *data, "--format", "json")
                seconds, _, output = measure(*call, home=Path(folder, "home"))
                (row,) = json.loads(output)["rows"]
                verdict = {key: row["verdict"][key] for key in ("best", "personal", "correlation")}
                stored = measure(*call, home=Path(folder, "home"))[0]
                times = {"seconds": seconds, "stored": stored}
                found.append({"study": name, **verdict, "models": len(row["cells"]), **times})
    rows = [
        [Number(x, ".1f") if isinstance(x, float) else x for x in line.values()] for line in found
    ]
    header = ["study", "best", "personal", "correlation", "models", "seconds", "again, stored"]
    emit(form, {"studies": found}, Sheet(header, rows, "The default table", label_columns=4))


if __name__ == "__main__":
    main()

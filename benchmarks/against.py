"""The checkout against any commit, in one run: quality, CPU seconds and wall seconds.

Each side runs in its own processes and home, and the two take turns. What is worse, or 10% slower,
is marked, and the exit code is then 1. Work that looks slower is timed again, and each side's least
time counts. Real data is read from $PREFBENCH_TEST_DATA.

\b
tables    Table 1, and the rows of Tables 2 and 6 that the real copies allow.
studies   The default table on each real study.
answers   Each family's fit and answers, and the start of a command.

python -m benchmarks.against COMMIT [tables] [studies] [answers]
"""

import io
import json
import os
import resource
import subprocess
import tarfile
import tempfile
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import click
import numpy as np

from benchmarks.processes import measure
from benchmarks.small_studies import real_studies
from prefbench.cli.output import emit, format_option, note
from prefbench.models.registry import DEFAULT_FAMILIES, FAMILIES
from prefbench.render.sheet import Number, Sheet

CHECKOUT = Path(__file__).resolve().parents[1]
SLOWER = 1.1
# The change in an accuracy or a log-loss that counts: a verdict's smallest gain.
MARGIN = 0.002
COPIES = {
    "sushi": "sushi",
    "jester": "jester",
    "movielens-1m": "movielens/ml-1m.zip",
    "movielens-100k": "movielens/ml-100k.zip",
    "netflix": "netflix/nf_prize_slice.tar.gz",
}
# The source that each row needs, and its arguments.
PAPER_ROWS = [
    ("sushi", "sushi-a"),
    ("sushi", "sushi-b"),
    ("sushi", "sushi-b --features default"),
    ("jester", "jester"),
    ("movielens-1m", "movielens-1m --min-ratings 1000"),
    ("netflix", "netflix"),
    ("sushi", "split-sushi-a"),
    ("sushi", "split-sushi-b"),
    ("sushi", "split-sushi-b --features default"),
    ("jester", "split-jester"),
]


@dataclass
class Result:
    """One side's cost and quality on one piece of work."""

    cpu: float
    wall: float
    # By name, such as "logit, log-loss": a number, quantiles, or a verdict's word.
    quality: dict = field(default_factory=dict)
    # By the same names, standard errors.
    noise: dict = field(default_factory=dict)


@dataclass
class Side:
    tree: Path
    home: Path
    fetched: set = field(default_factory=set)

    def run(self, *arguments):
        """Python's cost and output. With `-m` or `-c` it imports prefbench from `tree`."""
        before = _children_cpu()
        wall, _, output = measure(*arguments, home=self.home, folder=self.tree)
        return Result(_children_cpu() - before, wall), output

    def command(self, *words):
        return self.run("-m", "prefbench", *words)

    def table(self, source, words):
        """The cost and the rows of a table that is not stored."""
        if source and source not in self.fetched:
            self.command("fetch", source, "--from", real_data() / COPIES[source])
            self.fetched.add(source)
        self.command("store", "--clear", "results", "--clear", "models")
        result, output = self.command("table", *words, "--format", "json")
        return result, json.loads(output)["rows"]


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def real_data():
    if not (folder := os.environ.get("PREFBENCH_TEST_DATA")):
        raise click.ClickException("Set PREFBENCH_TEST_DATA to the folder of real data.")
    return Path(folder).resolve()


def scored(row):
    return {model: cell for model, cell in row["cells"].items() if cell["status"] == "ok"}


def paper_table(name, source, words, side):
    result, rows = side.table(source, words)
    for row in rows:
        for model, cell in scored(row).items():
            label = f"{row['data']}, {model}" if len(rows) > 1 else model
            result.quality[f"{label}, accuracy"] = cell["accuracy"]
    return {name: result}


def default_table(name, source, words, side):
    result, (row,) = side.table(source, words)
    for model, cell in scored(row).items():
        result.quality[f"{model}, log-loss"] = cell["log_loss_mean"]
        # Both sides get the same people, so the noise is that of a paired difference.
        if interval := cell.get("versus_baseline", {}).get("log_loss", {}).get("interval"):
            result.noise[f"{model}, log-loss"] = (interval[1] - interval[0]) / (2 * 1.96)
    for question in ("best", "personal", "correlation"):
        result.quality[question] = str((row["verdict"] or {}).get(question))
    return {name: result}


def family_answers(family, side):
    script = (CHECKOUT / "benchmarks/answer_costs.py").read_text("utf-8")
    pieces = json.loads(side.run("-c", script, family)[1])
    return {f"{family}: {name}": Result(**piece) for name, piece in pieces.items()}


def start_up(side):
    stored = ("table", "synthetic-r-r", "--model", "logit", "--seeds", 1, "--jobs", 1)
    side.command(*stored)
    return {
        f"start-up: {name}": min((side.command(*words)[0] for _ in range(5)), key=lambda r: r.cpu)
        for name, words in {"--help": ["--help"], "a stored table": stored}.items()
    }


def tables(options):
    """Each job's name, and a function from a side to its results by name."""
    yield "Table 1", partial(paper_table, "Table 1", None, [1, *options])
    models = [word for family in DEFAULT_FAMILIES for word in ("--model", family)]
    for source, row in PAPER_ROWS:
        yield row, partial(paper_table, row, source, [*row.split(), *models, *options])


def studies(options):
    for name, words in real_studies(real_data()):
        yield name, partial(default_table, name, None, [*words, *options])
    name = "movielens-100k"
    yield name, partial(default_table, name, name, [name, *options])


def answers(_options):
    yield "start-up", start_up
    for family in FAMILIES:
        if family != "oracle":
            yield family, partial(family_answers, family)


PARTS = {part.__name__: part for part in (tables, studies, answers)}


def is_slower(then, now):
    return now.cpu > SLOWER * then.cpu or now.wall > SLOWER * then.wall


def race(job, sides, retries):
    """Both sides' results by name. The side that goes first changes with each try."""
    then, now = (job(side) for side in sides)
    turns = list(zip(sides, (then, now), strict=True))
    for _ in range(retries):
        if not any(is_slower(then[name], now[name]) for name in then.keys() & now.keys()):
            break
        turns.reverse()
        for side, results in turns:
            for name, again in job(side).items():
                results[name].cpu = min(results[name].cpu, again.cpu)
                results[name].wall = min(results[name].wall, again.wall)
    return then, now


def judged(name, then, now, noise):
    """The change in one measure of quality, and its mark. Of quantiles it is the largest change."""
    if then is None or now is None:
        return None, "LOST" if now is None else "new"
    if isinstance(then, str):
        return None, "" if then == now else "changed"
    changes = np.atleast_1d(np.subtract(now, then))
    losses = -changes if name.endswith("accuracy") else changes
    limit = max(MARGIN, noise)
    if losses.max() > limit:
        return float(changes[losses.argmax()]), "WORSE"
    return float(changes[np.abs(changes).argmax()]), "better" if losses.min() < -limit else ""


def compared(work, then, now):
    """One piece of work as plain data. A side that refused it has None."""
    line = {"work": work, "then": then and asdict(then), "now": now and asdict(now), "quality": []}
    if not (then and now):
        return line | {"mark": "new" if now else "LOST"}
    for name in then.quality | now.quality:
        old, new = then.quality.get(name), now.quality.get(name)
        change, mark = judged(name, old, new, then.noise.get(name, 0))
        line["quality"].append(
            {"name": name, "then": old, "now": new, "change": change, "mark": mark}
        )
    return line | {"mark": "SLOWER" if is_slower(then, now) else ""}


def shown(value, form=".4f"):
    if value is None or isinstance(value, str):
        return value or ""
    return Number(float(np.median(value)), form)


def sheets(part, commit, lines):
    quality = [
        [
            *(line["work"], one["name"], shown(one["then"]), shown(one["now"])),
            *(shown(one["change"], "+.4f"), one["mark"]),
        ]
        for line in lines
        for one in line["quality"]
    ]
    header = ["work", "measure", commit, "now", "change", ""]
    yield Sheet(header, quality, f"{part}: quality", label_columns=2)

    def times(line, clock):
        then, now = (line[side] and line[side][clock] for side in ("then", "now"))
        ratio = now / then if then and now else None
        return shown(then, ".3g"), shown(now, ".3g"), shown(ratio, ".2f")

    rows = [[x["work"], *times(x, "cpu"), *times(x, "wall"), x["mark"]] for x in lines]
    clocks = [f"{c}\n{side}" for c in ("CPU", "wall") for side in (commit, "now", "ratio")]
    yield Sheet(["work", *clocks, ""], rows, f"{part}: seconds")


def unpack(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        raise click.ClickException(archive.stderr.decode())
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@click.command(help=__doc__)
@click.argument("commit")
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--only", multiple=True, help="Only the rows, studies or families that hold this.")
@click.option("--skip", multiple=True, help="Not those that hold this.")
@click.option("--seeds", default=5, show_default=True, help="Of each table.")
@click.option("--jobs", type=int, help="Of each table. By default, as the command chooses.")
@click.option("--retries", default=1, show_default=True, help="For work that looks slower.")
@click.option("--out", type=click.Path(path_type=Path), help="A JSON file, written as work ends.")
@format_option
def main(commit, parts, only, skip, seeds, jobs, retries, out, form):
    options = ["--seeds", seeds, "--device", "cpu", *(("--jobs", jobs) if jobs else ())]
    found = {part: [] for part in parts or PARTS}
    with tempfile.TemporaryDirectory() as folder:
        trees = {"then": unpack(commit, Path(folder, "tree")), "now": CHECKOUT}
        sides = [Side(tree, Path(folder, name)) for name, tree in trees.items()]
        for side in sides:
            side.run("-m", "compileall", "-q", "prefbench")
        for part, lines in found.items():
            for name, job in PARTS[part](options):
                is_wanted = not only or any(text in name for text in only)
                if not is_wanted or any(text in name for text in skip):
                    continue
                note(f"{part}: {name}")
                then, now = race(job, sides, retries)
                lines += [compared(work, then.get(work), now.get(work)) for work in then | now]
                if out:
                    out.write_text(json.dumps(found))
    emit(form, found, *(s for part, lines in found.items() for s in sheets(part, commit, lines)))
    marks = [x["mark"] for lines in found.values() for y in lines for x in (y, *y["quality"])]
    if failures := sum(mark.isupper() for mark in marks):
        raise click.ClickException(f"{failures} results are worse, slower or lost.")


if __name__ == "__main__":
    main()

"""Time and peak memory at full size, on generated stand-ins. Their accuracies mean nothing.

python -m benchmarks.scale --counts ratings-per-movie.csv --folder standins [--table-2]
"""

import shutil
import tempfile
from pathlib import Path

import click

from benchmarks.processes import measure
from prefbench.cli.output import emit, format_option, note
from prefbench.render.sheet import Sheet

# The archive, and its share of the prize's ratings.
SIZES = {
    "1M": ("nf-1m.tar.gz", 0.01),
    "10M": ("nf-10m.tar.gz", 0.1),
    "100M": ("nf_prize_dataset.tar.gz", 1.0),
}
OPEN = "import prefbench; prefbench.load('netflix')"


@click.command(help=__doc__)
@click.option("--counts", type=click.Path(exists=True), help="To generate missing stand-ins.")
@click.option("--folder", type=click.Path(path_type=Path), required=True, help="Of stand-ins.")
@click.option("--table-2", is_flag=True, help="Also run all of Table 2, at five seeds.")
@click.option("--from", "copies", type=click.Path(exists=True), help="Sushi and Jester, for that.")
@click.option("--embedder", default="sentence-transformers/all-MiniLM-L6-v2", show_default=True)
@format_option
def main(counts, folder, table_2, copies, embedder, form):
    runs = []

    def run(work, *arguments):
        seconds, gigabytes, _ = measure(*arguments, home=home)
        runs.append({"work": work, "seconds": seconds, "peak_gb": gigabytes})
        note(f"{work}: {seconds:.1f} s, {gigabytes:.2f} GB")

    def stand_in(kind, name, *options):
        if not (folder / name).exists():
            measure("-m", "benchmarks.standins", kind, folder / name, *options)
        return folder / name

    program, given = ("-m", "prefbench"), ("--counts", counts) if counts else ()
    with tempfile.TemporaryDirectory() as home:
        for size, (name, share) in SIZES.items():
            archive = stand_in("netflix", name, *given, "--fraction", share)
            run(f"{size}: fetch", *program, "fetch", "netflix", "--from", archive)
            run(f"{size}: open again", "-c", OPEN)
            # At full size this threshold gives nf-10k.
            row = ("--min-ratings", round(10_000 * share), "--seeds", 1)
            for data in ("netflix", "split-netflix"):
                run(f"{size}: table {data}, one seed", *program, "table", data, *row)
        if table_2:
            shutil.rmtree(Path(home) / "results")
            run(
                "32M: fetch",
                *program,
                "fetch",
                "movielens",
                "--from",
                stand_in("movielens", "ml-32m.zip"),
            )
            measure(
                *program,
                "fetch",
                "sushi",
                "jester",
                *(("--from", copies) if copies else ()),
                home=home,
            )
            run("table 2", *program, "table", 2, "--embedder", embedder)
            if "n/a" in (
                table := measure(*program, "table", 2, "--embedder", embedder, home=home)[2]
            ):
                raise click.ClickException(f"Some cells were not computed:\n{table}")
    rows = [[run["work"], f"{run['seconds']:.1f}", f"{run['peak_gb']:.2f}"] for run in runs]
    emit(form, {"runs": runs}, Sheet(["work", "seconds", "peak GB"], rows))


if __name__ == "__main__":
    main()

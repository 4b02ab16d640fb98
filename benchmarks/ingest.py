"""Time and peak memory, whole process, to fetch a Netflix stand-in and to open it again.

python -m benchmarks.ingest --counts ratings-per-movie.csv --folder standins
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from prefbench.cli.output import emit, format_option
from prefbench.render.sheet import Sheet

SIZES = {
    "1M": ("nf-1m.tar.gz", 0.01),
    "10M": ("nf-10m.tar.gz", 0.1),
    "100M": ("nf_prize_dataset.tar.gz", 1.0),
}
OPEN = "from prefbench.sources.cache import load; print(len(load('netflix').item))"


def measure(home: str, *arguments: object) -> tuple[dict[str, float], str]:
    """Run Python with these arguments. Return what it cost and what it printed."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PREFBENCH_HOME": home},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(output)
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_gb": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
    }, output


@click.command(help=__doc__)
@click.option("--counts", type=click.Path(exists=True), help="To generate missing stand-ins.")
@click.option("--folder", type=click.Path(path_type=Path), required=True, help="Of stand-ins.")
@click.option("--size", "sizes", type=click.Choice(list(SIZES)), multiple=True, default=list(SIZES))
@format_option
def main(counts: str | None, folder: Path, sizes: tuple[str, ...], form: str) -> None:
    runs, rows = [], []
    for size in sizes:
        name, fraction = SIZES[size]
        archive = folder / name
        with tempfile.TemporaryDirectory() as home:
            if not archive.exists():
                if not counts:
                    raise click.UsageError(f"Give --counts, to generate {archive}.")
                options = ("--counts", counts, "--fraction", fraction)
                measure(home, "-m", "benchmarks.standins", "netflix", archive, *options)
            fetch, _ = measure(home, "-m", "prefbench", "fetch", "netflix", "--from", archive)
            opening, ratings = measure(home, "-c", OPEN)
        runs.append({"ratings": int(ratings), "fetch": fetch, "open": opening})
        costs = (*fetch.values(), *opening.values())
        rows.append([f"{int(ratings):,}", *(f"{cost:.2f}" for cost in costs)])
    header = [f"{step}\n{unit}" for step in ("fetch", "open") for unit in ("s", "CPU s", "peak GB")]
    emit(form, {"runs": runs}, Sheet(["ratings", *header], rows, label_columns=0))


if __name__ == "__main__":
    main()

"""`prefbench design`."""

from pathlib import Path
from typing import Any

import click

from prefbench.cli import options, output


@click.command("design")
@click.argument("items_file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@options.output_option("--out", "Write the survey sheet to this CSV file.")
@click.option(
    "--error",
    type=float,
    default=0.05,
    show_default=True,
    help="The wanted root mean square error in the normalised covariance.",
)
@options.count_option("--answers", 1, "How many times the sheet asks each triple.")
@click.option(
    "--per-person",
    type=click.IntRange(min=1),
    help="The most triples that one person ranks.  [default: all]",
)
@options.seed_option("Fixes the simulation and the shuffle.")
@output.format_option
def command(items_file: Path, form: str, **settings: Any) -> None:
    """Plan a survey of triples, from a file with one item on each line.

    People fill in the ranks 1 (best), 2 and 3 of each task, and the sheet then trains as it is.

    \b
    Examples:
      prefbench design items.txt --out survey.csv --answers 200 --per-person 15
      prefbench train survey.csv --model probit-moments
    """
    from prefbench.api.design import design

    output.show(form, design(items_file, **settings))

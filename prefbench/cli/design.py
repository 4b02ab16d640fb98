"""`prefbench design`."""

from pathlib import Path
from typing import Any

import click

from prefbench.cli.output import format_option, show


@click.command("design")
@click.argument("items_file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the survey sheet to this CSV file.",
)
@click.option(
    "--error",
    type=float,
    default=0.05,
    show_default=True,
    help="The wanted root mean square error in the normalised covariance.",
)
@click.option(
    "--answers",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="How many times the sheet asks each triple.",
)
@click.option(
    "--per-person",
    type=click.IntRange(min=1),
    help="The most triples that one person ranks.  [default: all]",
)
@click.option("--seed", default=0, show_default=True, help="Fixes the simulation and the shuffle.")
@format_option
def command(items_file: Path, form: str, **options: Any) -> None:
    """Plan a survey of triples, from a file with one item on each line.

    People fill in the ranks 1 (best), 2 and 3 of each task, and the sheet then trains as it is.

    \b
    Examples:
      prefbench design items.txt --out survey.csv --answers 200 --per-person 15
      prefbench train survey.csv --model probit-moments
    """
    from prefbench.api.design import design

    show(form, design(items_file, **options))

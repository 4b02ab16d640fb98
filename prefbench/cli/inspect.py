"""`prefbench inspect`."""

from pathlib import Path
from typing import Any

import click

from prefbench.cli import options, output


@click.command("inspect")
@options.model_file_argument
@options.family_option
@click.option(
    "--price",
    metavar="NAME",
    help="The attribute that willingness to pay is measured in.  [default: price or cost]",
)
@options.output_option(
    "--part-worths", "Write each respondent's tastes, and any class memberships, to this .csv file."
)
@options.count_option(
    "--pairs", 8, "How many of the most, and of the least, correlated pairs to list.", most=1000
)
@click.option(
    "--intervals/--no-intervals",
    default=True,
    help="Read the training data, for a probit's 95% intervals.  [default: intervals]",
)
@click.option(
    "--refits",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Fit again on N random halves of the people, to see which pairs are listed again.",
)
@options.figure_option("the clustered heat map")
@options.count_option("--jobs", 1, "Processes for refits.")
@output.format_option
def command(model_file: Path, form: str, **settings: Any) -> None:
    """Show what a saved model learned: coefficients, means, and how people's tastes differ.

    \b
    Examples:
      prefbench inspect sushi.npz --out sushi.png
      prefbench inspect conjoint.npz --price fee --part-worths people.csv
      prefbench inspect netflix.npz --pairs 20 --refits 10
    """
    from prefbench.api.inspect import inspect

    output.show(form, inspect(model_file, **settings))

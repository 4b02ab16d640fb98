"""`prefbench inspect`."""

from pathlib import Path
from typing import Any

import click

from prefbench.cli.options import family_option
from prefbench.cli.output import format_option, show


@click.command("inspect")
@click.argument("model_file", type=click.Path(path_type=Path))
@family_option
@click.option(
    "--price",
    metavar="NAME",
    help="The attribute that willingness to pay is measured in.  [default: price or cost]",
)
@click.option(
    "--part-worths",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write each respondent's tastes, and any class memberships, to this .csv file.",
)
@click.option(
    "--pairs",
    type=click.IntRange(1, 1000),
    default=8,
    show_default=True,
    help="How many of the most, and of the least, correlated pairs to list.",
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
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the clustered heat map in this .png, .svg or .pdf file.",
)
@click.option(
    "--jobs", type=click.IntRange(min=1), default=1, show_default=True, help="Processes for refits."
)
@format_option
def command(model_file: Path, form: str, **options: Any) -> None:
    """Show what a saved model learned: coefficients, means, and how people's tastes differ.

    \b
    Examples:
      prefbench inspect sushi.npz --out sushi.png
      prefbench inspect conjoint.npz --price fee --part-worths people.csv
      prefbench inspect netflix.npz --pairs 20 --refits 10
    """
    from prefbench.api.inspect import inspect

    show(form, inspect(model_file, **options))

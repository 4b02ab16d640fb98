"""`prefbench shares`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from prefbench.cli.options import family_option
from prefbench.cli.output import format_option, show
from prefbench.cli.read_options import read_options


@click.command("shares")
@click.argument("model_file", type=click.Path(path_type=Path))
@click.argument("scenarios", type=click.Path(path_type=Path))
@click.option(
    "--price",
    metavar="NAME",
    help="The attribute to draw shares against.  [default: the one called price or cost]",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw each product's share against its own price in this .png, .svg or .pdf file.",
)
@family_option
@read_options
@format_option
def command(model_file: Path, scenarios: Path, form: str, reading: Any, **options: Any) -> None:
    """Predict the shares of new products at new prices.

    SCENARIOS has a row for each product on offer: its scenario, its item, and a column for each of
    the model's attributes. Where the study's alternatives were unnamed, any name will do for an
    item. A number outside the range studied is marked.

    \b
      scenario,item,price,organic
      today,ours,4.5,0
      today,rival,5,1
      upgrade,ours,5.5,1
      upgrade,rival,5,1

    \b
    Examples:
      prefbench shares conjoint.npz scenarios.csv
      prefbench shares conjoint.npz scenarios.csv --out shares.png
    """
    from prefbench.api.shares import shares

    show(form, shares(model_file, scenarios, **options, **asdict(reading)))

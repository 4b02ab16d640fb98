"""`prefbench shares`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from prefbench.cli import options, output
from prefbench.cli.read_options import read_options


@click.command("shares")
@options.model_file_argument
@click.argument("scenarios", type=click.Path(path_type=Path))
@click.option(
    "--price",
    metavar="NAME",
    help="The attribute to draw shares against.  [default: the one called price or cost]",
)
@options.figure_option("each product's share against its own price")
@options.family_option
@read_options
@output.format_option
def command(model_file: Path, scenarios: Path, form: str, reading: Any, **settings: Any) -> None:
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

    output.show(form, shares(model_file, scenarios, **settings, **asdict(reading)))

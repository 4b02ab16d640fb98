"""`prefbench menu`."""

from pathlib import Path
from typing import Any

import click

from prefbench.cli import options, output


@click.command("menu")
@options.model_file_argument
@options.family_option
@click.option("--size", type=click.IntRange(min=1), required=True, help="Items on the menu.")
@options.choice_option(
    "--objective",
    ["welfare", "reach"],
    "The expected utility of each person's best item, or the share of people reached (TURF).",
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help="A person is reached if the menu holds one of their N best items.  "
    "[default: 3, or half of the items if that is fewer]",
)
@click.option(
    "--versus",
    multiple=True,
    metavar="MODEL",
    help="Fit this family on the same users, and compare menus on the test users; may be repeated.",
)
@options.figure_option("the test users' shares")
@output.format_option
def command(model_file: Path, form: str, **settings: Any) -> None:
    """Choose the few items to offer that serve people best, or reach the most people.

    \b
    Examples:
      prefbench menu sushi.npz --size 2
      prefbench menu maxdiff.npz --size 3 --objective reach --top 2
      prefbench menu sushi.npz --size 3 --versus logit --out menus.png
    """
    from prefbench.api.menu import menu

    output.show(form, menu(model_file, **settings))

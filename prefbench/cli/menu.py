"""`prefbench menu`."""

from pathlib import Path
from typing import Any

import click

from prefbench.cli.options import family_option
from prefbench.cli.output import format_option, show


@click.command("menu")
@click.argument("model_file", type=click.Path(path_type=Path))
@family_option
@click.option("--size", type=click.IntRange(min=1), required=True, help="Items on the menu.")
@click.option(
    "--objective",
    type=click.Choice(["welfare", "reach"]),
    default="welfare",
    show_default=True,
    help="The expected utility of each person's best item, or the share of people reached (TURF).",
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
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the test users' shares in this .png, .svg or .pdf file.",
)
@format_option
def command(model_file: Path, form: str, **options: Any) -> None:
    """Choose the few items to offer that serve people best, or reach the most people.

    \b
    Examples:
      prefbench menu sushi.npz --size 2
      prefbench menu maxdiff.npz --size 3 --objective reach --top 2
      prefbench menu sushi.npz --size 3 --versus logit --out menus.png
    """
    from prefbench.api.menu import menu

    show(form, menu(model_file, **options))

"""`prefbench aggregate`."""

from typing import Any

import click

from prefbench.cli import options, output
from prefbench.cli.read_options import read_options


@click.command("aggregate")
@click.argument("data")
@click.option(
    "--method", "methods", multiple=True, metavar="NAME", help="May be repeated.  [default: all]"
)
@click.option("--top", type=click.IntRange(min=1), help="Show only this many items.")
@click.option("--elo", is_flag=True, help="Put btl's scores on the Elo scale, with a mean of 1000.")
@click.option(
    "--resample",
    type=click.Choice(["people", "prompts", "answers"]),
    help="What btl's intervals resample.  [default: the first of these that the data has]",
)
@click.option("--intervals/--no-intervals", default=True, help="Skipping them saves time.")
@options.figure_option("btl's leaderboard")
@click.option(
    "--min-ratings", type=click.IntRange(min=0), help="Keep the items with more ratings than this."
)
@read_options
@output.format_option
def command(data: str, methods: tuple[str, ...], form: str, **settings: Any) -> None:
    """Combine everyone's preferences in DATA into one order of the items.

    DATA is a file or the name of a data set. Rankings and ratings are broken into pairs, and a
    tie is half a win for each side. `--method btl` gives a leaderboard, with 95% intervals
    for its scores and ranks. Without --method, all methods are shown side by side.

    \b
    Methods:
      borda, copeland     summed win rates; the number of majorities won
      fas, fas-r, fas-b   the order that contradicts the fewest wins, the least
                          win rate or the fewest majorities (up to 22 items)
      btl (or ht), btl-r  Bradley-Terry, on counts or on win rates
      ls                  least squares on log odds
      rc, mc2, mc3        random walks towards winners
      price, wu1, wu2     pairwise coupling

    \b
    Examples:
      prefbench aggregate sushi-a
      prefbench aggregate matches.csv --method btl --elo --out leaderboard.png
    """
    from prefbench.api.aggregate import aggregate

    if not methods and (settings["elo"] or settings["out"] or settings["resample"]):
        methods = ("btl",)
    chosen: Any = methods[0] if len(set(methods)) == 1 else list(methods)
    output.show(form, aggregate(data, chosen, **settings))

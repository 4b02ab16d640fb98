"""The commands that need no model: on data, surveys and the store."""

from pathlib import Path
from typing import Any

import click

import prefbench
from prefbench.api.example import NAMES, ExampleName
from prefbench.api.store import KINDS, Kind
from prefbench.cli import options, output
from prefbench.cli.read_options import read_options
from prefbench.render.sheet import Sheet


@click.command
@click.argument("name", type=click.Choice(NAMES), metavar="NAME")
@options.output_option("--out", "The CSV file to write.  [default: NAME.csv]")
@options.seed_option("Draws other people of the same truth.")
@output.format_option
def example(name: ExampleName, out: Path | None, seed: int, form: str) -> None:
    """Write a small generated study to try prefbench on, and say what its truth is.

    \b
    Names:
      drinks      rankings
      votes       pairs of models, with voters and ties
      conjoint    choices with prices and attributes
      maxdiff     best and worst picks
      labels      reward-model data, with annotators
      embeddings  vectors for the responses in labels

    \b
    Example:
      prefbench example drinks --out drinks.csv
    """
    out = out or Path(f"{name}.csv")
    about = prefbench.example(name, out=out, seed=seed).attrs
    said = [f"Wrote {out}. It is generated: {about['holds']}.", f"The truth: {about['truth']}"]
    output.emit(form, {"name": name, "path": str(out), **about}, Sheet([], [], lead=said))


def _complete_source(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from prefbench.api.fetch import source_names

    return [name for name in source_names() if name.startswith(start)]


@click.command
@click.argument(
    "names", metavar="SOURCE...", nargs=-1, required=True, shell_complete=_complete_source
)
@click.option(
    "--from",
    "origin",
    type=click.Path(exists=True, path_type=Path),
    help="Read this archive, folder of archives or unpacked folder instead of downloading.",
)
@output.format_option
def fetch(names: tuple[str, ...], origin: Path | None, form: str) -> None:
    """Download published data, or read a copy that you have.

    SOURCE is sushi, jester, netflix, or movielens-100k, -small, -1m, -10m, -20m, -25m or -32m
    (also plain movielens). A copy that no checksum confirms is usable, and shown as unverified.

    \b
    Examples:
      prefbench fetch sushi jester
      prefbench fetch movielens-1m --from ~/Downloads/ml-1m.zip
    """
    from prefbench.api.fetch import PartlyFetchedError

    try:
        output.show(form, prefbench.fetch(*names, origin=origin))
    except PartlyFetchedError as error:
        if error.result["sources"]:
            output.show(form, error.result)
        raise


@click.command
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
def design(items_file: Path, form: str, **settings: Any) -> None:
    """Plan a survey of triples, from a file with one item on each line.

    People fill in the ranks 1 (best), 2 and 3 of each task, and the sheet then trains as it is.

    \b
    Examples:
      prefbench design items.txt --out survey.csv --answers 200 --per-person 15
      prefbench train survey.csv --model probit-moments
    """
    output.show(form, prefbench.design(items_file, **settings))


@click.command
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
def aggregate(data: str, methods: tuple[str, ...], form: str, **settings: Any) -> None:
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
    if not methods and (settings["elo"] or settings["out"] or settings["resample"]):
        methods = ("btl",)
    chosen: Any = methods[0] if len(set(methods)) == 1 else list(methods)
    output.show(form, prefbench.aggregate(data, chosen, **settings))


@click.command
@click.option(
    "--clear",
    type=click.Choice(KINDS),
    multiple=True,
    help="Delete what is stored of this kind; may be repeated.",
)
@click.option("--name", help="Only the entries of this data set or source.")
@output.format_option
def store(clear: tuple[Kind, ...], name: str | None, form: str) -> None:
    """See or clear stored results, models, features and data.

    \b
    Examples:
      prefbench store
      prefbench store --clear results --clear models --name sushi-a
    """
    output.show(form, prefbench.store(clear=clear, name=name))

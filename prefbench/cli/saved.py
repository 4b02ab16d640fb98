"""The commands that put a saved model to use."""

import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import prefbench
from prefbench.cli import options, output
from prefbench.cli.read_options import read_options
from prefbench.errors import InputError
from prefbench.render.sheet import printable

_FILE = click.Path(exists=True, path_type=Path)
_HOW = {
    2: "Type 1 or 2 for the one you prefer, = for a tie, s to skip, or q to finish.",
    3: "Type their order, best first, as in 2 3 1; or the best alone; s to skip; or q to finish.",
}


@click.command
@options.model_file_options
@options.given_options(
    'An order "a > b > c", a choice "a > b, c" or a tie "a = b", which may be repeated; '
    "or a file of the person's answers."
)
@click.option("--pair", nargs=2, metavar="X Y", help="The probability that X beats Y.")
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="The best N other items.")
@click.option("--shares", metavar='"A, B, C"', help="Choice shares when only these are offered.")
@click.option("--queries", type=_FILE, help="A table with the columns given, a and b.")
@click.option("--tasks", type=_FILE, help="A table of choice tasks: each row's chance.")
@click.option("--people", type=_FILE, help="A table of answers: every person's utilities.")
@click.option("--texts", type=_FILE, help="JSON Lines of prompts and responses to score.")
@click.option("--features", metavar="FILE", help="Your embeddings of the new responses.")
@options.device_option
@output.format_option
@read_options
def predict(form: str, reading: Any, **question: Any) -> None:
    """Say what a person will prefer, from a saved model and no refit.

    Answers may repeat or conflict. Put a label that holds > or a comma in double quotes, as in CSV.

    \b
    Examples:
      prefbench predict sushi.npz --given "uni > toro > ebi" --pair ikura tamago
      prefbench predict sushi.npz --given "tamago > uni, toro" --top 3
      prefbench predict survey.npz --people survey.csv --format csv
      prefbench predict reward.npz --given labels.jsonl --texts new.jsonl
    """
    output.show(form, prefbench.predict(**question, **asdict(reading)))


@click.command
@options.model_file_options
@options.given_options(
    'An earlier answer, such as "a > b", which may be repeated; or a file of them.'
)
@options.size_option
@click.option("--among", metavar='"A, B, C"', help="Ask only about these items.")
@click.option("--about", metavar='"A, B, C"', help="Learn most about these items.")
@click.option("--interactive", is_flag=True, help="Quiz me in the terminal, then recommend.")
@click.option("--questions", type=click.IntRange(min=1), help="How many a quiz asks.  [default: 8]")
@click.option("--top", type=click.IntRange(min=1), help="How many it recommends.  [default: 5]")
@options.device_option
@output.format_option
@read_options
def ask(form: str, interactive: bool, reading: Any, **question: Any) -> None:
    """Choose the pair or triple whose answer will teach most about a person.

    \b
    Examples:
      prefbench ask sushi.npz --given "uni > ebi"
      prefbench ask sushi.npz --interactive --size 3
    """
    question = {name: x for name, x in question.items() if x is not None} | asdict(reading)
    if interactive:
        output.show(form, prefbench.quiz(respond=_respond, **question))
    elif question.keys() & {"questions", "top"}:
        raise InputError("--questions and --top go with --interactive.")
    else:
        output.show(form, prefbench.ask(**question))


def _respond(items: list[Any]) -> list[Any] | None:
    """Talk on standard error, so that standard output holds only the result."""
    numbered = {str(number): item for number, item in enumerate(items, 1)}
    lines = [f"  {number}. {printable(str(item))}" for number, item in numbered.items()]
    output.note("\n".join(lines))
    while True:
        click.echo(f"{_HOW[len(items)]}\n> ", nl=False, err=True)
        line = sys.stdin.readline()
        typed = list(re.sub(r"[\s,>]", "", line.lower()))
        output.note("")
        if not line or typed == ["q"]:
            return None
        if typed == ["s"]:
            return []
        if typed == ["="] and len(items) == 2:
            return [items]
        if typed and len(set(typed) & numbered.keys()) == len(typed):
            rest = [item for number, item in numbered.items() if number not in typed]
            return [numbered[number] for number in typed] + ([rest] if len(rest) > 1 else rest)


@click.command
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
def inspect(model_file: Path, form: str, **settings: Any) -> None:
    """Show what a saved model learned: coefficients, means, and how people's tastes differ.

    \b
    Examples:
      prefbench inspect sushi.npz --out sushi.png
      prefbench inspect conjoint.npz --price fee --part-worths people.csv
      prefbench inspect netflix.npz --pairs 20 --refits 10
    """
    output.show(form, prefbench.inspect(model_file, **settings))


@click.command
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
def shares(model_file: Path, scenarios: Path, form: str, reading: Any, **settings: Any) -> None:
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
    output.show(form, prefbench.shares(model_file, scenarios, **settings, **asdict(reading)))


@click.command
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
def menu(model_file: Path, form: str, **settings: Any) -> None:
    """Choose the few items to offer that serve people best, or reach the most people.

    \b
    Examples:
      prefbench menu sushi.npz --size 2
      prefbench menu maxdiff.npz --size 3 --objective reach --top 2
      prefbench menu sushi.npz --size 3 --versus logit --out menus.png
    """
    output.show(form, prefbench.menu(model_file, **settings))

"""`prefbench ask`."""

import re
import sys
from dataclasses import asdict
from typing import Any

import click

from prefbench.cli import options, output
from prefbench.cli.read_options import read_options
from prefbench.errors import InputError
from prefbench.render.sheet import printable

_HOW = {
    2: "Type 1 or 2 for the one you prefer, = for a tie, s to skip, or q to finish.",
    3: "Type their order, best first, as in 2 3 1; or the best alone; s to skip; or q to finish.",
}


@click.command("ask")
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
def command(form: str, interactive: bool, reading: Any, **question: Any) -> None:
    """Choose the pair or triple whose answer will teach most about a person.

    \b
    Examples:
      prefbench ask sushi.npz --given "uni > ebi"
      prefbench ask sushi.npz --interactive --size 3
    """
    from prefbench.api.ask import ask, quiz

    question = {name: x for name, x in question.items() if x is not None} | asdict(reading)
    if interactive:
        output.show(form, quiz(respond=_respond, **question))
    elif question.keys() & {"questions", "top"}:
        raise InputError("--questions and --top go with --interactive.")
    else:
        output.show(form, ask(**question))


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

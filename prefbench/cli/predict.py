"""`prefbench predict`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from prefbench.cli import options, output
from prefbench.cli.read_options import read_options

_FILE = click.Path(exists=True, path_type=Path)


@click.command("predict")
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
def command(form: str, reading: Any, **question: Any) -> None:
    """Say what a person will prefer, from a saved model and no refit.

    Answers may repeat or conflict. Put a label that holds > or a comma in double quotes, as in CSV.

    \b
    Examples:
      prefbench predict sushi.npz --given "uni > toro > ebi" --pair ikura tamago
      prefbench predict sushi.npz --given "tamago > uni, toro" --top 3
      prefbench predict survey.npz --people survey.csv --format csv
      prefbench predict reward.npz --given labels.jsonl --texts new.jsonl
    """
    from prefbench.api.predict import predict

    output.show(form, predict(**question, **asdict(reading)))

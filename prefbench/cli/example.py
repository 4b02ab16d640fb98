"""`prefbench example`."""

from pathlib import Path

import click

from prefbench.api.example import NAMES, ExampleName, example
from prefbench.cli import options, output
from prefbench.render.sheet import Sheet


@click.command("example")
@click.argument("name", type=click.Choice(NAMES), metavar="NAME")
@options.output_option("--out", "The CSV file to write.  [default: NAME.csv]")
@options.seed_option("Draws other people of the same truth.")
@output.format_option
def command(name: ExampleName, out: Path | None, seed: int, form: str) -> None:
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
    about = example(name, out=out, seed=seed).attrs
    said = [f"Wrote {out}. It is generated: {about['holds']}.", f"The truth: {about['truth']}"]
    output.emit(form, {"name": name, "path": str(out), **about}, Sheet([], [], lead=said))

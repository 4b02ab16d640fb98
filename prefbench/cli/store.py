"""`prefbench store`."""

import click

from prefbench.api.store import KINDS, Kind, store
from prefbench.cli import output


@click.command("store")
@click.option(
    "--clear",
    type=click.Choice(KINDS),
    multiple=True,
    help="Delete what is stored of this kind; may be repeated.",
)
@click.option("--name", help="Only the entries of this data set or source.")
@output.format_option
def command(clear: tuple[Kind, ...], name: str | None, form: str) -> None:
    """See or clear stored results, models, features and data.

    \b
    Examples:
      prefbench store
      prefbench store --clear results --clear models --name sushi-a
    """
    output.show(form, store(clear=clear, name=name))

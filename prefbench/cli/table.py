"""`prefbench table`."""

import shutil
import sys
from typing import Any

import click

from prefbench.cli import options, output
from prefbench.cli.read_options import read_options
from prefbench.render.sheet import PAGE_WIDTH


@click.command("table")
@click.argument(
    "data", nargs=-1, required=True, metavar="1|2|6|DATA...", shell_complete=options.complete_data
)
@options.fit_options
@options.seeds_option(5)
@options.query_options
@click.option("--paper", is_flag=True, help="Show the paper's figures beside ours.")
@options.answers_option
@options.engine_options
@output.format_option
@read_options
def command(data: tuple[str, ...], paper: bool, form: str, **settings: Any) -> None:
    """Compare models on held-out people: on your DATA, or in a table of the paper's.

    DATA is a data set's name, a file of preferences, or a YAML file that describes a grid.
    The table
    says which model is best, and whether personal tastes and their correlation matter. Finished
    runs are stored, so an interrupted table resumes.

    \b
    Examples:
      prefbench table 1
      prefbench table sushi-a jester --paper
      prefbench table my.csv --model logit --model "latent-class[classes=2|4]"
    """
    from prefbench.api.table import table

    layout: dict[str, Any] = {"with_paper": paper}
    if form == "text":
        layout["width"] = shutil.get_terminal_size().columns if sys.stdout.isatty() else PAGE_WIDTH
    output.show(form, table(*data, **settings), **layout)

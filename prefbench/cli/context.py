"""`prefbench study context`."""

from typing import Any

import click

from prefbench.cli import options, output
from prefbench.cli.read_options import read_options


@click.command("context")
@click.argument("data", nargs=-1, shell_complete=options.complete_data)
@options.fit_options
@options.seeds_option(3)
@click.option(
    "--context",
    type=click.IntRange(min=0),
    multiple=True,
    help="A number of known items or answers; may be repeated.  "
    "[default: 0, 2, 4, 6, 8, 12 and 16]",
)
@options.queries_option(50_000)
@options.study_output_options
@options.engine_options
@output.format_option
@read_options
def command(data: tuple[str, ...], form: str, **settings: Any) -> None:
    """Accuracy against the number of known preferences, on the same users and pairs.

    DATA is jester unless you name other data.

    \b
    Example:
      prefbench study context jester --model logit --model probit-ranking --out figures
    """
    from prefbench.api.context import study_context

    study = study_context(*data, **{name: value for name, value in settings.items() if value != ()})
    output.show(form, study)

"""`prefbench report`."""

from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

from prefbench.cli import options, output
from prefbench.cli.read_options import read_options

_NOT_REPRODUCED = ("out", "form", "jobs", "scheduler", "debug")


@click.command("report")
@click.argument("data", nargs=-1, shell_complete=options.complete_data)
@options.output_option("--out", "The HTML file to write.", required=True)
@options.fit_options
@options.seeds_option(5)
@options.query_options
@options.engine_options
@output.format_option
@read_options
def command(data: Sequence[str], form: str, **settings: Any) -> None:
    """Write one self-contained page: the verdict, the scores, and what the models learned.

    Without DATA it covers sushi and Jester as far as they are fetched, or else synthetic data.

    \b
    Example:
      prefbench report sushi-a jester --out report.html
    """
    from prefbench.api.report import report

    output.show(form, report(*data, flags=_options_given(), **settings))


def _options_given() -> list[str]:
    """This call's options that decide its numbers."""
    context, words = click.get_current_context(), []
    for option in context.command.params:
        name = option.name or ""
        given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if given and isinstance(option, click.Option) and name not in _NOT_REPRODUCED:
            values = context.params[name] if option.multiple else [context.params[name]]
            words += [word for value in values for word in (option.opts[0], str(value))]
    return words

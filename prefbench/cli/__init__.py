"""The command line: a thin layer over the library.

A command calls `prefbench.NAME`, which is imported on first use, so that `--help` stays instant.
"""

import io
import logging
import os
import sys
from typing import Any

import click

from prefbench import __version__
from prefbench.cli import data, fitting, saved, studies
from prefbench.cli.output import note, show_notes_and_progress
from prefbench.errors import PrefbenchError, explain

_DEBUG = "prefbench.debug"


def _remember_debug(context: click.Context, _: click.Parameter, value: bool) -> None:
    if value:
        context.meta[_DEBUG] = True
        logging.getLogger("prefbench").setLevel(logging.DEBUG)


_debug_option = click.Option(
    ["--debug"],
    is_flag=True,
    expose_value=False,
    callback=_remember_debug,
    help="Show a traceback on failure.",
)


class _Group(click.Group):
    """Its commands take `--debug`, and are listed in the order given."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for command in self.commands.values():
            command.params.append(_debug_option)
            # The list of commands then wraps a first sentence, where it would cut it short.
            command.short_help = command.get_short_help_str(limit=200)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class _Program(_Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            if ctx.meta.get(_DEBUG):
                raise
            note(f"Error: {explain(error)}")
            ctx.exit(error.exit_code if isinstance(error, PrefbenchError) else 1)


@click.group(
    cls=_Group, commands=[studies.context, studies.questions, studies.recovery, studies.coarsening]
)
def study() -> None:
    """Run an experiment, and write its table and figures.

    \b
    Example:
      prefbench study recovery --out figures
    """


@click.group(
    cls=_Program,
    params=[_debug_option],
    commands=[
        data.example,
        data.fetch,
        fitting.train,
        fitting.evaluate,
        fitting.table,
        saved.predict,
        saved.ask,
        saved.inspect,
        saved.shares,
        saved.menu,
        data.design,
        data.aggregate,
        study,
        fitting.report,
        data.store,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="prefbench")
def program() -> None:
    """Which preference model predicts what a person will prefer?

    \b
    Examples:
      prefbench example drinks && prefbench table drinks.csv
      prefbench table 1
      prefbench fetch sushi && prefbench table sushi-a
      prefbench table my.csv
    """
    show_notes_and_progress(debug=_DEBUG in click.get_current_context().meta)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Work is spread over processes; idle library threads would only slow start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    program(prog_name="prefbench")

"""The commands that fit models and score them."""

import shutil
import sys
from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

import prefbench
from prefbench.cli import options, output
from prefbench.cli.read_options import read_options
from prefbench.render.sheet import PAGE_WIDTH

_NOT_REPRODUCED = ("out", "form", "jobs", "scheduler", "debug")


@click.command
@click.argument("data", shell_complete=options.complete_data)
@options.fit_options
@options.seed_option()
@options.output_option("--out", "Save the model here.")
@options.jobs_option
@output.format_option
@read_options
def train(data: str, form: str, **settings: Any) -> None:
    """Fit models to DATA, a data set's name or a file, and store them.

    \b
    Example:
      prefbench train sushi-a --model probit-best-of-three --out sushi.npz
    """
    output.show(form, prefbench.train(data, **settings))


@click.command
@click.argument("data", metavar="DATA|MODEL_FILE", shell_complete=options.complete_data)
@options.fit_options
@options.seed_option()
@options.query_options
@click.option("--test", metavar="FILE", help="Score a MODEL_FILE on this data, from other people.")
@options.family_option
@options.answers_option
@options.engine_options
@output.format_option
@read_options
def evaluate(data: str, form: str, **settings: Any) -> None:
    """Score models on held-out users, with one seed.

    Stored models are reused, and missing ones are fitted. A MODEL_FILE is scored on the users
    that it held out.

    \b
    Examples:
      prefbench evaluate sushi-a
      prefbench evaluate sushi.npz --context 8
    """
    # A model file refuses the options that it fixes, so defaults must not pass for choices.
    source = click.get_current_context().get_parameter_source
    given = {k: v for k, v in settings.items() if source(k) is not ParameterSource.DEFAULT}
    output.show(form, prefbench.evaluate(data, **given | {"jobs": settings["jobs"]}))


@click.command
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
def table(data: tuple[str, ...], paper: bool, form: str, **settings: Any) -> None:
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
    layout: dict[str, Any] = {"with_paper": paper}
    if form == "text":
        layout["width"] = shutil.get_terminal_size().columns if sys.stdout.isatty() else PAGE_WIDTH
    output.show(form, prefbench.table(*data, **settings), **layout)


@click.command
@click.argument("data", nargs=-1, shell_complete=options.complete_data)
@options.output_option("--out", "The HTML file to write.", required=True)
@options.fit_options
@options.seeds_option(5)
@options.query_options
@options.engine_options
@output.format_option
@read_options
def report(data: Sequence[str], form: str, **settings: Any) -> None:
    """Write one self-contained page: the verdict, the scores, and what the models learned.

    Without DATA it covers sushi and Jester as far as they are fetched, or else synthetic data.

    \b
    Example:
      prefbench report sushi-a jester --out report.html
    """
    output.show(form, prefbench.report(*data, flags=_options_given(), **settings))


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

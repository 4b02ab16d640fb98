"""`prefbench evaluate`."""

from typing import Any

import click
from click.core import ParameterSource

from prefbench.cli import options, output
from prefbench.cli.read_options import read_options


@click.command("evaluate")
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
def command(data: str, form: str, **settings: Any) -> None:
    """Score models on held-out users, with one seed.

    Stored models are reused, and missing ones are fitted. A MODEL_FILE is scored on the users
    that it held out.

    \b
    Examples:
      prefbench evaluate sushi-a
      prefbench evaluate sushi.npz --context 8
    """
    from prefbench.api.evaluate import evaluate

    # A model file refuses the options that it fixes, so defaults must not pass for choices.
    source = click.get_current_context().get_parameter_source
    given = {k: v for k, v in settings.items() if source(k) is not ParameterSource.DEFAULT}
    output.show(form, evaluate(data, **given | {"jobs": settings["jobs"]}))

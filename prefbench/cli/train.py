"""`prefbench train`."""

from typing import Any

import click

from prefbench.cli import options, output
from prefbench.cli.read_options import read_options


@click.command("train")
@click.argument("data", shell_complete=options.complete_data)
@options.fit_options
@options.seed_option()
@options.output_option("--out", "Save the model here.")
@options.jobs_option
@output.format_option
@read_options
def command(data: str, form: str, **settings: Any) -> None:
    """Fit models to DATA, a data set's name or a file, and store them.

    \b
    Example:
      prefbench train sushi-a --model probit-best-of-three --out sushi.npz
    """
    from prefbench.api.train import train

    output.show(form, train(data, **settings))

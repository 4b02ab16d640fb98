"""`prefbench study recovery`."""

from typing import Any

import click

from prefbench.cli import options, output


@click.command("recovery")
@options.count_option("--starts", 2, "Random starts of each fit to a known covariance.", most=8)
@options.count_option("--runs", 10, "Simulated surveys behind each point of the error curves.")
@click.option(
    "--answers",
    type=click.IntRange(30, 100_000),
    multiple=True,
    help="Answers per triple; may be repeated.  [default: five, from 100 to 10,000]",
)
@click.option(
    "--items",
    type=click.IntRange(3, 100),
    multiple=True,
    help="A number of items; may be repeated.  [default: 4, 8, 16 and 24]",
)
@options.seed_option("Fixes every number.")
@options.study_output_options
@options.engine_options
@output.format_option
def command(form: str, **settings: Any) -> None:
    """Can pairs or triples recover a known covariance, and from how many answers?

    Draws the paper's Figures 2, 4, 5 and 6, and the error curves of its estimator and of maximum
    likelihood.

    \b
    Example:
      prefbench study recovery --out figures
    """
    from prefbench.api.recovery import study_recovery

    output.show(form, study_recovery(**settings))

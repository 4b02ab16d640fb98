"""`prefbench study recovery`."""

from typing import Any

import click

from prefbench.cli.options import engine_options, study_output_options
from prefbench.cli.output import format_option, show


@click.command("recovery")
@click.option(
    "--starts",
    type=click.IntRange(1, 8),
    default=2,
    show_default=True,
    help="Random starts of each fit to a known covariance.",
)
@click.option(
    "--runs",
    type=click.IntRange(min=1),
    default=10,
    show_default=True,
    help="Simulated surveys behind each point of the error curves.",
)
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
@click.option("--seed", default=0, show_default=True, help="Fixes every number.")
@study_output_options
@engine_options
@format_option
def command(form: str, **options: Any) -> None:
    """Can pairs or triples recover a known covariance, and from how many answers?

    Draws the paper's Figures 2, 4, 5 and 6, and the error curves of its estimator and of maximum
    likelihood.

    \b
    Example:
      prefbench study recovery --out figures
    """
    from prefbench.api.recovery import study_recovery

    show(form, study_recovery(**options))

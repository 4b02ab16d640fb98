"""`prefbench study coarsening`."""

from collections.abc import Callable
from typing import Any

import click

from prefbench.cli import options, output
from prefbench.errors import InputError


@click.command("coarsening")
@click.option("--generator", type=click.Choice(["plackett-luce", "mallows"]), help="Only this one.")
@click.option("--items", "-k", type=int, multiple=True, metavar="K", help="The number of items.")
@click.option(
    "--theta",
    multiple=True,
    metavar="A,B,...",
    help="Plackett-Luce strengths.  [default: uniform, drawn anew in each run]",
)
@click.option("--phi", type=float, multiple=True, help="Mallows φ.  [default: 0.1 and 0.5]")
@click.option(
    "--lambda",
    "lambdas",
    multiple=True,
    metavar="POSITIONS",
    help="What is revealed: 1-2, a mixture such as 1-2=0.9,4-5=0.1, or full.  "
    "[default: each position pair, and full]",
)
@click.option("--method", "methods", multiple=True, metavar="NAME", help="Only this method.")
@click.option("--sizes", metavar="N,N,...", help="Sample sizes.  [default: 14, from 10 to 2000]")
@click.option("--runs", default=500, show_default=True, help="Runs of each setting.")
@options.seed_option("Fixes every number.")
@click.option("--limit", is_flag=True, help="Find the exact infinite-sample limit instead.")
@options.study_output_options
@options.engine_options
@output.format_option
def command(theta: tuple[str, ...], sizes: str | None, form: str, **settings: Any) -> None:
    """Which aggregation methods find the true order when only some positions are reported?

    With no options this runs the whole grid. --items, --theta, --phi, --lambda and --method may
    be repeated. `prefbench aggregate --help` lists the methods.

    \b
    Examples:
      prefbench study coarsening --out coarsening
      prefbench study coarsening --phi 0.3 -k 6 --lambda 1-6 --lambda full
      prefbench study coarsening --theta 1000,50,20,1 --lambda 2-3 --limit
    """
    from prefbench.api.coarsening import study_coarsening

    study = study_coarsening(
        theta=[_numbers("--theta", text, float) for text in theta],
        sizes=None if sizes is None else _numbers("--sizes", sizes, int),
        **settings,
    )
    output.show(form, study)


def _numbers(option: str, text: str, kind: Callable[[str], Any]) -> list[Any]:
    try:
        return [kind(word) for word in text.split(",")]
    except ValueError as error:
        raise InputError(f"{option} {text}: give numbers with commas, as in 1,5,20.") from error

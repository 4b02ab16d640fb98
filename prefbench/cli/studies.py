"""The commands under `prefbench study`."""

from collections.abc import Callable
from typing import Any

import click

import prefbench
from prefbench.cli import options, output
from prefbench.cli.read_options import read_options
from prefbench.errors import InputError


@click.command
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
def context(data: tuple[str, ...], form: str, **settings: Any) -> None:
    """Accuracy against the number of known preferences, on the same users and pairs.

    DATA is jester unless you name other data.

    \b
    Example:
      prefbench study context jester --model logit --model probit-ranking --out figures
    """
    given = {name: value for name, value in settings.items() if value != ()}
    output.show(form, prefbench.study_context(*data, **given))


@click.command
@click.argument("data", default="jester", shell_complete=options.complete_data)
@click.option(
    "--model",
    metavar="NAME",
    default="probit-ranking",
    show_default=True,
    help="The model that asks.",
)
@options.count_option("--questions", 32, "The most questions for each person.")
@options.size_option
@options.count_option("--people", 300, "The most test people to ask.", least=2)
@options.count_option(
    "--min-judged", 0, "Ask only people who judged this many items, or pairs.", least=0
)
@options.count_option("--min-ratings", 0, "Keep items with more ratings than this.", least=0)
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.2,
    show_default=True,
    help="The share of users that the fit never sees.",
)
@options.seed_option()
@options.device_option
@options.study_output_options
@output.format_option
@read_options
def questions(form: str, min_ratings: int, **settings: Any) -> None:
    """How much sooner chosen questions learn a new person than random ones.

    DATA is jester unless you name other data: ratings, one ranking from each user, or users' pairs.

    \b
    Example:
      prefbench study questions jester --min-judged 100 --out figures
    """
    output.show(form, prefbench.study_questions(min_ratings=min_ratings or None, **settings))


@click.command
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
def recovery(form: str, **settings: Any) -> None:
    """Can pairs or triples recover a known covariance, and from how many answers?

    Draws the paper's Figures 2, 4, 5 and 6, and the error curves of its estimator and of maximum
    likelihood.

    \b
    Example:
      prefbench study recovery --out figures
    """
    output.show(form, prefbench.study_recovery(**settings))


@click.command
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
def coarsening(theta: tuple[str, ...], sizes: str | None, form: str, **settings: Any) -> None:
    """Which aggregation methods find the true order when only some positions are reported?

    With no options this runs the whole grid. --items, --theta, --phi, --lambda and --method may
    be repeated. `prefbench aggregate --help` lists the methods.

    \b
    Examples:
      prefbench study coarsening --out coarsening
      prefbench study coarsening --phi 0.3 -k 6 --lambda 1-6 --lambda full
      prefbench study coarsening --theta 1000,50,20,1 --lambda 2-3 --limit
    """
    study = prefbench.study_coarsening(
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

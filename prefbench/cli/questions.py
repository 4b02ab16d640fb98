"""`prefbench study questions`."""

from typing import Any

import click

from prefbench.cli import options, output
from prefbench.cli.read_options import read_options


@click.command("questions")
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
def command(form: str, min_ratings: int, **settings: Any) -> None:
    """How much sooner chosen questions learn a new person than random ones.

    DATA is jester unless you name other data: ratings, one ranking from each user, or users' pairs.

    \b
    Example:
      prefbench study questions jester --min-judged 100 --out figures
    """
    from prefbench.api.questions import study_questions

    output.show(form, study_questions(min_ratings=min_ratings or None, **settings))

"""The options of every command that reads a user's preference file."""

import functools
from collections.abc import Callable
from typing import Any

import click

from prefbench.api.names import CHOICES, FLAGS, ROLES, ReadOptions

# Each field of ReadOptions: what its value is called, and its help.
_HELP = {
    "layout": ("NAME", f"Where the headers leave a doubt: {', '.join(CHOICES['layout'])}."),
    **{role: ("NAME", f"The column of {holds}.") for role, holds in ROLES.items()},
    "item_columns": ("PATTERN", 'The items of a wide sheet, as in "Q1_*"; may be repeated.'),
    "ignore": ("NAME", "Leave a column out; may be repeated."),
    "attributes": (
        "NAME",
        "A column that describes a shown item, or 'none'; may be repeated. "
        "[default: all that vary within a task]",
    ),
    "covariates": ("NAME", "A column that describes a person; may be repeated."),
    "codes": ("LIST", "What a choice or outcome means: 1=train,2=car or 1=first,2=second,0=tie."),
    "none": ("LABEL", "The option of choosing nothing."),
    "direction": (None, "Which end is best. [default: higher ratings, lower ranks]"),
    "unranked": (None, "What an unranked item is. [default: unobserved]"),
    "occasions": (
        None,
        "Whether a ranking is its user's one order, or one of their separate answers. "
        "[default: separate where a user has several]",
    ),
    "missing": ("VALUE", "A value that means 'no answer'."),
    "sheet": ("NAME", "The sheet of a workbook."),
    "encoding": ("NAME", "Of a text file. [default: utf-8]"),
}
_REPEATED = ("item_columns", "ignore", "attributes", "covariates")


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options, and pass them to `command` as one keyword, `reading`."""

    @functools.wraps(command)
    def gathered(*args: Any, **keywords: Any) -> Any:
        values = {name: keywords.pop(f"reading_{name}") for name in FLAGS}
        given = {name: value for name, value in values.items() if value not in (None, ())}
        return command(*args, reading=ReadOptions(**given), **keywords)

    for name, flag in reversed(FLAGS.items()):
        metavar, text = _HELP[name]
        click.option(
            flag,
            f"reading_{name}",
            type=click.Choice(CHOICES[name]) if name in CHOICES else None,
            multiple=name in _REPEATED,
            metavar=metavar,
            help=text,
        )(gathered)
    return gathered

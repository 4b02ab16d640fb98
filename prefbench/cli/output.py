"""Results go to standard output in the chosen format; notes and progress to standard error."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from prefbench import progress
from prefbench.errors import PrefbenchError
from prefbench.render.sheet import (
    Sheet,
    as_csv,
    as_latex,
    as_markdown,
    as_text,
    printable,
    sentence,
)

if TYPE_CHECKING:
    from prefbench.models.base import Model

_FORMS = {
    "text": lambda sheet: as_text(sheet, lambda cell: click.style(cell, bold=True)),
    "csv": as_csv,
    "markdown": as_markdown,
    "latex": as_latex,
}

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "csv", "markdown", "latex"]),
    default="text",
    show_default=True,
    help="How to print the result.",
)


def emit(form: str, payload: dict[str, Any], *sheets: Sheet) -> None:
    """Print `payload` if JSON was asked for, and the sheets otherwise."""
    if form == "json":
        click.echo(json.dumps(payload, allow_nan=False))
        return
    click.echo("\n\n".join(_FORMS[form](sheet) for sheet in sheets))
    if form == "csv":
        for sheet in sheets:
            for text in sheet.notes:
                note(text)


def caveats_of(model: "Model") -> list[str]:
    """The model's caveats, as sentences."""
    return [sentence(text) for text in model.caveats]


def note(text: str) -> None:
    click.echo("\n".join(map(printable, text.split("\n"))), err=True)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def _progress_bar(description: str, total: float | None) -> Iterator[progress.Advance]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(printable(description)), total=total)
        yield lambda amount: bar.advance(task, amount)


def show_notes_and_progress(*, debug: bool = False) -> None:
    """Send the library's log to standard error, with progress bars if that is a terminal."""
    logger = logging.getLogger("prefbench")
    logger.handlers = [_NoteHandler()]
    logger.setLevel(logging.DEBUG if debug else logging.INFO)
    if sys.stderr.isatty():
        progress.display = _progress_bar


def say_what_was_read(rows: Iterable[dict[str, Any]]) -> None:
    for text in dict.fromkeys(f"{row['data']}: {text}" for row in rows for text in row["notes"]):
        note(text)


def fail_if_any_failed(outcomes: Iterable[dict[str, Any]]) -> None:
    if failed := [outcome for outcome in outcomes if outcome["status"] == "failed"]:
        raise PrefbenchError(f"{len(failed)} of the results failed. {failed[0]['reason']}")

"""Results go to standard output in the chosen format; notes and progress to standard error."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

from prefbench import progress
from prefbench.errors import PrefbenchError, naming_flags
from prefbench.render.latex import as_latex
from prefbench.render.result import Result
from prefbench.render.sheet import (
    Sheet,
    as_csv,
    as_markdown,
    as_text,
    printable,
    spreadsheet_text,
)

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "csv", "markdown", "latex"]),
    default="text",
    show_default=True,
    help="How to print the result.",
)


def show(form: str, result: Mapping[str, Any], **layout: Any) -> None:
    """Print what a command's function returned, and fail if any part of its work did."""
    assert isinstance(result, Result)
    for text in result.notes:
        note(text)
    sheets = [] if form == "json" else result.sheets(form, **layout)
    emit(form, result, *sheets)
    if result.failure:
        raise PrefbenchError(result.failure)


def emit(form: str, payload: Mapping[str, Any], *sheets: Sheet) -> None:
    """Print `payload` if JSON was asked for, and the sheets otherwise."""
    if form == "json":
        click.echo(json.dumps(payload, allow_nan=False))
    elif form == "csv":
        _emit_csv(sheets)
    elif form == "latex":
        click.echo(as_latex(*sheets))
    elif form == "markdown":
        click.echo("\n\n".join(map(as_markdown, sheets)))
    else:
        click.echo("\n\n".join(as_text(sheet, partial(click.style, bold=True)) for sheet in sheets))


def _emit_csv(sheets: Sequence[Sheet]) -> None:
    """A terminal gets control characters spelled out. A pipe gets the labels' own bytes."""
    spelled = printable if sys.stdout.isatty() else str
    text = "\n\n".join(as_csv(sheet, spelled) for sheet in sheets if sheet.header)
    click.echo(text.encode(errors="backslashreplace"))
    for sheet in sheets:
        for remark in [*sheet.lead, *sheet.notes]:
            note(remark)
    cells = (cell for sheet in sheets for row in sheet.rows for cell in row[: sheet.label_columns])
    if any(isinstance(cell, str) and spreadsheet_text(cell) != cell for cell in cells):
        note("A label that a spreadsheet would run has ' before it. --format json has it bare.")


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
    click.get_current_context().with_resource(naming_flags())
    logger = logging.getLogger("prefbench")
    logger.handlers = [_NoteHandler()]
    logger.setLevel(logging.DEBUG if debug else logging.INFO)
    if sys.stderr.isatty():
        progress.display = _progress_bar

"""Sheets as HTML, for the report and for notebooks."""

from collections.abc import Sequence
from dataclasses import replace

import jinja2

from prefbench.render.sheet import Sheet, Strong, for_readers, one_line, printable

# A notebook keeps what it shows. The rows are as many as pandas shows, and the longest note fits.
_MOST_ROWS = 60
_MOST_CHARACTERS = 1000


def environment() -> jinja2.Environment:
    """For the templates in this folder. All text is escaped."""
    loader = jinja2.PackageLoader("prefbench", "render")
    made = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    made.filters |= {f.__name__: f for f in (printable, for_readers, one_line)}
    made.tests["strong"] = lambda cell: isinstance(cell, Strong)
    return made


def for_notebook(sheets: Sequence[Sheet]) -> str:
    templates = environment()
    templates.filters["printable"] = _shortened
    template = templates.get_template("sheet.html")
    tables = "".join(template.render(sheet=_first_rows(sheet)) for sheet in sheets)
    # Without these classes, Jupyter would typeset the label "$5 or $6" as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{tables}</div>'


def _shortened(text: str) -> str:
    return printable(text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…")


def _first_rows(sheet: Sheet) -> Sheet:
    if len(sheet.rows) <= _MOST_ROWS:
        return sheet
    note = f"These are the first {_MOST_ROWS} of {len(sheet.rows):,} rows."
    return replace(sheet, rows=sheet.rows[:_MOST_ROWS], notes=[note, *sheet.notes])

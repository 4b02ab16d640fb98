"""The report: one HTML page that needs no network and runs no script."""

import base64
import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure

from prefbench.analysis.report import Chapter
from prefbench.analysis.scenarios import remarks_on
from prefbench.render import accuracy, curves, menus
from prefbench.render.accuracy import Record
from prefbench.render.coefficients import part_worths_sheet
from prefbench.render.correlations import inspection_sheets
from prefbench.render.correlations_figure import correlation_figure
from prefbench.render.figures import caption, write_figure
from prefbench.render.html import environment
from prefbench.render.shares import price_figure
from prefbench.render.sheet import Sheet, sentence
from prefbench.render.verdict import verdict_lines

_FIT = "This fit leaves out the test people. `prefbench train --holdout 0` fits on everyone."
_FIRST_PEOPLE = (
    "These are the first people. `prefbench inspect MODEL --part-worths FILE` writes all."
)

# A heading, then its tables and its figures, each figure with a description.
Section = tuple[str, list[Sheet], list[tuple[str, Figure]]]


def report_page(table: Record, chapters: Sequence[Chapter], commands: Sequence[str]) -> str:
    templates = environment()
    templates.filters |= {"caption": caption, "image": _image}
    cells = [cell for row in table["rows"] for cell in row["cells"].values() if "versions" in cell]
    versions = {f"{name} {v}" for cell in cells for name, v in cell["versions"].items()}
    has_paper = any(cell["paper"] for cell in cells)
    return templates.get_template("report.html").render(
        tables=accuracy.accuracy_sheets(table, with_paper=has_paper),
        parts=[_part(chapter, table["options"]) for chapter in chapters],
        commands=commands,
        versions=sorted(versions),
        devices=sorted({cell["device"] for cell in cells}),
    )


def _part(chapter: Chapter, options: Record) -> dict[str, Any]:
    row = chapter.row
    return {
        "name": accuracy.row_title(row),
        "verdict": verdict_lines(row["verdict"]),
        "caveats": list(map(sentence, row["caveats"])),
        "notes": row["notes"] + chapter.omissions,
        "sections": _sections(chapter, options),
    }


def _sections(chapter: Chapter, options: Record) -> list[Section]:
    row = chapter.row
    calibration = ("Predicted against observed probabilities", curves.calibration_figure(row))
    sections: list[Section] = [
        ("The models side by side", [accuracy.comparison_sheet(row, options)], []),
        ("Calibration", [], [calibration]),
    ]
    if curve := chapter.curve:
        figure = ("Accuracy and log-loss by context", curves.context_figure(curve))
        sections.append(("What a longer context adds", curves.context_sheets(curve)[1:], [figure]))
    for found in chapter.inspections:
        heat = [("A heat map of the correlations", correlation_figure(found))] if found.most else []
        first, *rest = inspection_sheets(found)
        sections.append(
            (f"What {found.family} learned", [replace(first, lead=[_FIT]), *rest], heat)
        )
    if chapter.part_worths:
        family, columns = chapter.part_worths
        title = f"Part-worths by {family}, given each person's answers"
        sheet = replace(part_worths_sheet(columns), title=title, notes=[_FIRST_PEOPLE])
        sections.append(("Each person's tastes", [sheet], []))
    if chapter.prices:
        drawn = price_figure(
            [chapter.prices], [*remarks_on([chapter.prices]), *map(sentence, row["caveats"])]
        )
        sections.append(("Shares against price", [], [("Each product's share by price", drawn)]))
    if chapter.reach:
        sheet = menus.menu_sheet(chapter.reach, () if chapter.menus else chapter.menu_caveats)
        sections.append(("The menu that reaches most people", [sheet], []))
    if chapter.menus:
        shares = menus.coverage_figure(chapter.menus, list(map(sentence, row["caveats"])))
        sheet = menus.coverage_sheet(chapter.menus, chapter.menu_caveats)
        sections.append(("Each model's menus", [sheet], [("People served by each menu", shares)]))
    return sections


def _image(figure: Figure) -> str:
    """As an image, not inline, so that no label can become part of the page."""
    buffer = io.BytesIO()
    write_figure(figure, buffer, "svg")
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()

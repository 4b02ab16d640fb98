"""`prefbench.design`."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from prefbench import disk
from prefbench.analysis.design import SurveyPlan, assignments, plan_survey
from prefbench.errors import InputError, option
from prefbench.render.design import forecast_sheet, survey_sheet
from prefbench.render.result import as_result
from prefbench.render.sheet import as_csv

log = logging.getLogger("prefbench")


def design(
    items: str | Path | Iterable[Any],
    *,
    out: str | Path | None = None,
    error: float = 0.05,
    answers: int = 1,
    per_person: int | None = None,
    seed: int = 0,
) -> SurveyPlan:
    """Plan a survey of triples, and forecast the answers that an `error` in the covariance takes.

    `items` are labels, a DataFrame with them in its first column, or a file with one on each line.
    `out` names a CSV file for the sheet, which asks each triple `answers` times, and one person
    at most `per_person` triples.
    """
    if not 0.001 <= error <= 1:
        raise InputError(f"{option('--error', error)}: give a number from 0.001 to 1.")
    if answers < 1 or (per_person is not None and per_person < 1):
        raise InputError(f"Give {option('--answers')} and {option('--per-person')} as 1 or more.")
    if out:
        disk.require_replaceable(Path(out), disk.SURVEY)

    plan = plan_survey(_labels(items), error, seed)
    if out:
        sheet = survey_sheet(assignments(plan, answers, per_person, seed))
        text = as_csv(sheet) + "\n"
        # Spreadsheets take a file for UTF-8 only if it starts with this mark.
        disk.write_output(Path(out), disk.SURVEY, text if text.isascii() else "\ufeff" + text)
        people = sheet.rows[-1][0]
        whom = f"{people:,} people" if people != 1 else "one person; copy them for each further one"
        log.info("Wrote %s: %s tasks for %s.", out, f"{len(sheet.rows) // 3:,}", whom)
        plan["path"] = str(out)
    return as_result(plan, forecast_sheet)


def _labels(items: Any) -> list[Any]:
    if isinstance(items, str | Path):
        from prefbench.data.readers.queries import read_item_list

        return read_item_list(Path(items))
    column = items.iloc[:, 0] if hasattr(items, "columns") else items
    labels = column.tolist() if hasattr(column, "tolist") else list(column)
    if len(set(map(str, labels))) < len(labels):
        raise InputError("An item is listed twice. List each once.")
    return labels

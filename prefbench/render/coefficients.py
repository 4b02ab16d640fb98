"""Tables of coefficients, of how they differ between people, of willingness to pay and classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from prefbench.analysis.coefficients import Coefficient, Estimates, Variation
from prefbench.render.sheet import Cell, Heading, Interval, Number, Sheet, counted, one_line

_INTERVAL = Heading("95% interval", "interval")
_MOST_CORRELATED, _MOST_PROFILED = 12, 40


def sheets(found: Estimates, family: str, *, every_item: bool = False) -> list[Sheet]:
    parts = [_coefficients(found, family)] if found.get("coefficients") else []
    if found.get("willingness_to_pay"):
        parts.append(_willingness(found))
    if varies := found.get("across_people"):
        # A family may list its standard deviations among the coefficients, with their errors.
        if f"sd({varies['names'][0]})" not in (row["name"] for row in found["coefficients"]):
            parts.append(_deviations(varies))
        if varies["correlation"] is not None:
            correlation = np.array(varies["correlation"])
            parts.append(_correlations(varies["names"], correlation, every_item))
    if "class_shares" in found:
        parts.append(_classes(found, every_item))
    return parts


def _form(*sizes: float | None) -> str:
    """Three decimals, unless that would hide the smallest size: units are the user's own."""
    least = min((abs(size) for size in sizes if size), default=1)
    return ".3f" if least >= 0.01 else f".{1 - int(np.floor(np.log10(least)))}f"


def _interval(row: Coefficient, form: str) -> Interval:
    return Interval(ends[0], ends[1], form) if (ends := row["interval"]) else Interval()


def _coefficients(found: Estimates, family: str) -> Sheet:
    rows: list[Sequence[Cell]] = []
    for row in found["coefficients"]:
        form = _form(row["std_error"])
        error = Number(row["std_error"], form, absent="no bound")
        rows.append([row["name"], Number(row["estimate"], form), error, _interval(row, form)])
    errors = "Standard errors take every answer as independent."
    if people := found["clusters"]:
        errors = f"Standard errors are clustered by person ({counted(people, 'person')})."
    notes = [f"The log-likelihood is {found['log_likelihood']:,.3f}. {errors}"]
    if found["base"] is not None:
        notes.append(f"Items' constants are measured from {found['base']}.")
    if "class_shares" in found:
        notes.append("Each coefficient is the mean over the classes, by their shares.")
    if any(" × " in row["name"] for row in found["coefficients"]):
        notes.append(
            "A plain row is for a person of average covariates; a row with × is its change for "
            "each unit of a covariate."
        )
    if found["capped"]:
        notes.append(
            "People who gave very many answers count for less here. "
            f'Train "{family}[penalty=0]" to count every answer alike.'
        )
    if "why_no_willingness" in found:
        notes.append(f"There is no willingness to pay: {found['why_no_willingness']}.")
    header = ["coefficient", "estimate", Heading("std error", "std_error"), _INTERVAL]
    return Sheet(header, rows, f"Coefficients of {family}", notes)


def _willingness(found: Estimates) -> Sheet:
    rows: list[Sequence[Cell]] = []
    for row in found["willingness_to_pay"]:
        form = _form((ends[1] - ends[0]) / 4 if (ends := row["interval"]) else None)
        rows.append([row["name"], Number(row["estimate"], form), _interval(row, form)])
    note = (
        f"The rise in {found['price']}, in its own units, that offsets one more unit of each for a "
        "person of mean tastes."
    )
    header = ["for", Heading("willingness to pay", "willingness_to_pay"), _INTERVAL]
    return Sheet(header, rows, "Willingness to pay", [note])


def _deviations(varies: Variation) -> Sheet:
    named = zip(varies["names"], varies["sd"], strict=True)
    rows: list[list[Cell]] = [[name, Number(sd, _form(sd))] for name, sd in named]
    header = ["attribute", Heading("standard\ndeviation", "sd")]
    return Sheet(header, rows, "How coefficients differ between people")


def _correlations(names: list[str], correlation: np.ndarray, every_item: bool) -> Sheet:
    first, second = np.triu_indices(len(names), 1)
    strongest = np.argsort(-np.abs(correlation[first, second]), kind="stable")
    listed = strongest if every_item else strongest[:_MOST_CORRELATED]
    rows: list[list[Cell]] = [
        [names[i], names[j], Number(float(correlation[i, j]), "+.2f")]
        for i, j in zip(first[listed], second[listed], strict=True)
    ]
    notes = ["These are point estimates, which need hundreds of people to settle."]
    if len(listed) < len(strongest):
        notes.append(f"The {len(listed)} strongest of {len(strongest)}; CSV and JSON have all.")
    header = ["attribute", Heading("and", "other_attribute"), "correlation"]
    return Sheet(header, rows, "Correlations of coefficients across people", notes, label_columns=2)


def _classes(found: Estimates, every_item: bool) -> Sheet:
    shares = found["class_shares"]
    tastes = np.array(found["class_means"])
    listed, notes = np.arange(len(tastes)), []
    if len(listed) > _MOST_PROFILED and not every_item:
        centred = tastes - (tastes @ shares)[:, None]
        listed = np.argsort(-(centred**2 @ shares), kind="stable")[:_MOST_PROFILED]
        notes = [
            f"The {len(listed)} rows on which classes differ most; CSV and JSON have them all."
        ]
    rows: list[list[Cell]] = [["share of people", *(Number(x, ".1%") for x in shares)]]
    for place in listed:
        means = found["class_means"][place]
        form = _form(max(map(abs, means)) / 10)
        rows.append([str(found["class_taste_names"][place]), *(Number(x, form) for x in means)])
    header = ["class", *(Heading(str(k), f"class_{k}") for k in range(1, len(shares) + 1))]
    return Sheet(header, rows, "The tastes of each class", notes)


def part_worths_sheet(columns: dict[str, Any]) -> Sheet:
    """`columns` are the people's labels, and then arrays."""
    users, *arrays = columns.values()
    rows: list[list[Cell]] = [
        [str(user), *(x if isinstance(x, int) else Number(x, ".2f") for x in values)]
        for user, *values in zip(users, *(array.tolist() for array in arrays), strict=True)
    ]
    header = [Heading(name.replace("answers_given", "answers"), one_line(name)) for name in columns]
    return Sheet(header, rows)

"""What a model learned, as tables."""

import textwrap
from dataclasses import replace

from prefbench.analysis.correlations.population import best_and_worst
from prefbench.analysis.inspection import Inspection
from prefbench.errors import option
from prefbench.render import coefficients
from prefbench.render.sheet import Cell, Heading, Interval, Number, Sheet, sentence

_MOST_LISTED = 40
_TEXT_WIDTH = 46


def inspection_sheets(found: Inspection, *, every_item: bool = False) -> list[Sheet]:
    """Each part that the model has. What holds for all of them is said once, at the end."""
    sheets = coefficients.sheets(found.findings, found.family, every_item=every_item)
    # Where nobody differs, an item's mean is just its constant.
    if found.population and (found.correlations or found.findings.get("base") is None):
        listed = replace(found, texts=None) if every_item else found
        items = _items_sheet(listed, len(found.items) if every_item else _MOST_LISTED)
        # With no attributes, as in MaxDiff, the items' scores are the conclusion.
        named = {row["name"] for row in found.findings.get("coefficients", ())}
        sheets.insert(0 if named <= set(map(str, found.items)) else len(sheets), items)
    if found.directions:
        # They are what a reward model is for.
        sheets.insert(0 if found.texts else len(sheets), _directions_sheet(found))
    sheets += [_pairs_sheet(found)] if found.most else []
    notes = [*sheets[-1].notes, *found.warnings]
    if found.intervals:
        notes.append(
            "Intervals come from a fit with no shrinkage, so an estimate may lie off centre."
        )
    if found.why_no_intervals:
        notes.append(f"There are no intervals. {found.why_no_intervals}")
    return [*sheets[:-1], replace(sheets[-1], notes=[*notes, *map(sentence, found.caveats)])]


def _name(found: Inspection, code: int) -> str:
    if found.texts is None:
        return str(found.items[code])
    response = found.texts[code].split("\n\nResponse: ")[-1]
    return textwrap.shorten(response, _TEXT_WIDTH, placeholder="…")


def _items_sheet(found: Inspection, most: int) -> Sheet:
    """The items by falling mean: all of them, or the best and the worst `most` together."""
    assert found.population
    codes, n = best_and_worst(found.population.mean, most), len(found.items)
    header: list[str] = ["item"]
    columns: list[list[Cell]] = [[_name(found, code) for code in codes]]
    sds = found.correlations.sd if found.correlations else None
    for name, values in (("mean", found.population.mean), ("sd", sds)):
        if values is not None:
            header.append(name)
            columns.append([Number(value, ".2f") for value in values[codes].tolist()])
            if found.intervals:
                header.append(Heading("95% interval", name))
                ends = getattr(found.intervals, name)[codes].tolist()
                columns.append([Interval(low, high, ".2f") for low, high in ends])
    sd = " sd is the standard deviation between people." if found.correlations else ""
    notes = [f"Utilities are measured from the average item.{sd}"]
    if len(codes) < n:
        notes.append(f"These are the best and worst of {n:,} items; --format csv lists them all.")
    return Sheet(header, list(zip(*columns, strict=True)), f"The items of {found.family}", notes)


def _directions_sheet(found: Inspection) -> Sheet:
    rows: list[list[Cell]] = [
        [
            number,
            end,
            _name(found, code),
            Number(direction.share, ".0%"),
            Number(direction.loading[code].item(), "+.2f"),
        ]
        for number, direction in enumerate(found.directions, 1)
        for end, codes in (("high", direction.high), ("low", direction.low[::-1]))
        for code in codes
    ]
    header = ["direction", "end", "item", "share", "loading"]
    notes = [
        "People who like one end of a direction more than most like the other end less. "
        "Its share is of all the variance in utilities."
    ]
    return Sheet(header, rows, "The main directions of disagreement", notes, label_columns=3)


def _pairs_sheet(found: Inspection) -> Sheet:
    """The most correlated pairs, then the least, as in the paper's Tables 3 to 5."""
    header: list[str] = [Heading("", "side"), "item", "with", "correlation"]
    rows: list[list[Cell]] = [
        [
            "most" if place < len(found.most) else "least",
            *(str(found.items[code]) for code in (pair.first, pair.second)),
            Number(pair.correlation, ".2f"),
        ]
        for place, pair in enumerate(found.pairs)
    ]
    notes = [f"Independent items would show -1/(n-1) = {found.baseline:.2g}: judge signs by that."]
    if found.intervals:
        header.append(Heading("95% interval", "correlation"))
        for row, (low, high) in zip(rows, found.intervals.correlation.tolist(), strict=True):
            row.append(Interval(low, high, ".2f"))
        notes.append("The pairs' intervals allow for having picked the extremes.")
    if found.listed_again is not None:
        header.append(Heading("listed\nagain", "listed_again"))
        for row, share in zip(rows, found.listed_again.tolist(), strict=True):
            row.append(Number(share, ".0%"))
        said = f"Listed again by that share of {found.refits} refits on half of the people"
        if found.unconverged_refits:
            said += f", of which {found.unconverged_refits} did not converge"
        notes.append(f"{said}.")
    elif found.identified and not found.intervals:
        notes.append(
            f"Extremes are partly luck: adding {option('--refits', 10)} shows which recur."
        )
    return Sheet(header, rows, "The most and least correlated pairs", notes, label_columns=3)

"""Scores with one line for each cell, for programs and spreadsheets."""

from collections.abc import Sequence

from prefbench.evaluation.scores import METRICS, PAIRED_METRICS
from prefbench.render.accuracy import Record, cell_remarks, row_name, row_remarks
from prefbench.render.sheet import Cell, Interval, Number, Sheet
from prefbench.render.verdict import verdict_lines

_ROW_KEYS = ("data", "min_ratings", "features", "official", "context")


def long_sheet(table: Record, *, with_paper: bool = False) -> Sheet:
    baseline = table["options"].get("baseline") or "logit"
    lines = [
        {name: row[name] for name in _ROW_KEYS}
        | {"model": model, "status": cell["status"]}
        | _quantiles(cell, (*PAIRED_METRICS, "paper") if with_paper else PAIRED_METRICS)
        | {"best": cell.get("best"), "converged": cell["converged"], "remarks": _said(row, cell)}
        | {"baseline": baseline}
        | _differences(cell)
        | {question: row["verdict"][question] for question in ("personal", "correlation")}
        for row in table["rows"]
        for model, cell in row["cells"].items()
    ]
    lead = verdict_lines(table["rows"][0]["verdict"]) if len(table["rows"]) == 1 else []
    return _sheet(lines, lead)


def long_evaluation_sheet(evaluation: Record) -> Sheet:
    return _sheet(
        [
            {name: result.get(name) for name in ("model", *_ROW_KEYS, "status", "queries")}
            | {name: Number(result.get(name)) for name in (*METRICS, "unmatched_share")}
            | {f"{x}_interval": Interval(*result.get(f"{x}_interval", ())) for x in PAIRED_METRICS}
            | {"remarks": _said(result, result)}
            for result in evaluation["results"]
        ]
    )


def long_context_sheet(study: Record) -> Sheet:
    return _sheet(
        [
            {"data": row_name(curve), "features": curve["features"], "context": point["context"]}
            | {"model": model, "status": cell["status"]}
            | _quantiles(cell, PAIRED_METRICS)
            | {"remarks": _said(curve, cell)}
            for curve in study["rows"]
            for point in curve["points"]
            for model, cell in point["cells"].items()
        ]
    )


def _quantiles(cell: Record, measures: Sequence[str]) -> dict[str, Cell]:
    return {
        f"{measure}_q{quantile}": Number(value)
        for measure in measures
        for quantile, value in zip((25, 50, 75), cell[measure] or [None] * 3, strict=True)
    }


def _differences(cell: Record) -> dict[str, Cell]:
    columns: dict[str, Cell] = {}
    for measure in PAIRED_METRICS:
        gap = cell.get("versus_baseline", {}).get(measure, {})
        columns[f"{measure}_difference"] = Number(gap.get("difference"))
        columns[f"{measure}_difference_interval"] = Interval(*gap.get("interval", ()))
    return columns


def _said(row: Record, cell: Record) -> str:
    return "; ".join(dict.fromkeys([*row_remarks(row), *cell_remarks(cell)]))


def _sheet(lines: Sequence[dict], lead: Sequence[str] = ()) -> Sheet:
    return Sheet(list(lines[0]), [list(line.values()) for line in lines], lead=lead)

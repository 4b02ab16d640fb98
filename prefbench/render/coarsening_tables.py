"""The coarsening study's whole table, and digests of it that fit a terminal."""

from collections import Counter
from typing import Any

from prefbench.papers.coarsening import MEAN
from prefbench.papers.coarsening_design import Block, Findings
from prefbench.papers.coarsening_limit import VERDICTS
from prefbench.render.sheet import Sheet

_COLUMNS_ACROSS = 8
_SETTINGS_SHOWN_IN_FULL = 4
_MEANINGS = {
    "inconsistent": "the limit is a wrong order.",
    "tied": "the limit has scores within 1e-9, so the labels decide the order.",
    "unresolved": "the parameters are too extreme or too close for floating point.",
}

Rows = list[dict[str, Any]]


def table_rows(findings: Findings, *, means: bool = False) -> Rows:
    """The rows of the settings, or else those of the means over position pairs."""
    chosen = (rows for (_, setting), rows in findings.rows.items() if (setting == MEAN) == means)
    return [row for rows in chosen for row in rows]


def whole_sheets(findings: Findings, *, means: bool = False) -> list[Sheet]:
    """One sheet of all the `table_rows`, or none if there are none."""
    if not (rows := table_rows(findings, means=means)):
        return []
    return [Sheet(list(rows[0]), [[_cell(value) for value in row.values()] for row in rows])]


def _cell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_cell, value))
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def error_sheets(findings: Findings) -> list[Sheet]:
    """Each method's error at the largest sample size."""
    design, largest = findings.design, findings.design.sample_sizes[-1]
    every_setting = design.coarsenings or len(design.blocks) == 1
    families: dict[str, list[tuple[str, dict[str, Any]]]] = {}
    for (block, setting), rows in findings.rows.items():
        if every_setting or setting in (MEAN, "full"):
            last = {row["method"]: row for row in rows if row["n"] == largest}
            families.setdefault(block.family, []).append((f"K={block.size}\n{setting}", last))
    sheets = []
    for family, all_columns in families.items():
        for first in range(0, len(all_columns), _COLUMNS_ACROSS):
            titles, columns = zip(*all_columns[first : first + _COLUMNS_ACROSS], strict=True)
            methods = max(columns, key=len)
            cells = [
                [m, *(f"{c[m]['mean']:.3f}" if m in c else "" for c in columns)] for m in methods
            ]
            error = max(row["standard_error"] for column in columns for row in column.values())
            notes = [f"{design.runs:,} runs; the largest standard error is {error:.3f}."]
            if first + _COLUMNS_ACROSS >= len(all_columns) and family == list(families)[-1]:
                notes += [
                    "Error is the share of pairs in the wrong order; guessing scores 0.5.",
                    "mean: over all position pairs. full: every pair of each ranking is seen.",
                ]
            title = f"{family}: error at N = {largest:,}"
            sheets.append(Sheet(["method", *titles], cells, title, notes))
    return sheets


def limit_sheets(findings: Findings) -> list[Sheet]:
    """A few settings in full, or else a tally of each method's verdicts."""
    if len(findings.rows) <= _SETTINGS_SHOWN_IN_FULL:
        return [_one_limit(*key, rows) for key, rows in findings.rows.items()]
    rows = table_rows(findings)
    tally = Counter((row["method"], row["verdict"]) for row in rows)
    methods = dict.fromkeys(row["method"] for row in rows)
    return [
        Sheet(
            ["method", *VERDICTS],
            [[method, *(str(tally[method, v]) for v in VERDICTS)] for method in methods],
            f"Infinite-sample limits of {len(findings.rows)} settings",
            [
                *_limit_notes(rows, any(block.draws_theta for block, _ in findings.rows)),
                "--format csv lists every setting.",
            ],
        )
    ]


def _one_limit(block: Block, setting: str, rows: Rows) -> Sheet:
    title = f"{block.title}, λ {setting}: infinite-sample limit"
    notes = _limit_notes(rows, block.draws_theta)
    if block.draws_theta:
        cells = [[r["method"], r["verdict"], f"{r['share_consistent']:.2%}"] for r in rows]
        return Sheet(["method", "verdict", "consistent draws"], cells, title, notes, 2)
    cells = [[row["method"], row["verdict"], _cell(row["order"])] for row in rows]
    truth = f"The true order is {_cell(rows[0]['true_order'])}."
    return Sheet(["method", "verdict", "order"], cells, title, [truth, *notes], 3)


def _limit_notes(rows: Rows, draws_theta: bool) -> list[str]:
    found = {row["verdict"] for row in rows}
    notes = [f"{verdict}: {meaning}" for verdict, meaning in _MEANINGS.items() if verdict in found]
    if draws_theta:
        notes.append("With random θ, a setting gets the worst verdict of any draw.")
    return notes

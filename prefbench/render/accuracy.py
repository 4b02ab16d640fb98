"""What `table` and `evaluate` show readers: the verdict, then the scores."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefbench.render.sheet import (
    Cell,
    Interval,
    Marked,
    Number,
    Sheet,
    as_text,
    counted,
    sentence,
)
from prefbench.render.verdict import GAP_FORM, verdict_lines

# Any of the results that `runner.results` describes.
Record = Mapping[str, Any]

_QUANTILES = ("0.25", "0.50", "0.75")
_FEWEST_TO_DIVIDE = 4
_STAR = "The lowest log-loss, with a gain whose paired interval excludes 0."
_PAPER = "paper: Cherapanamjeri et al. (2025), on their own splits and draws."
_NOT_FETCHED = re.compile(r"is not fetched.*prefbench fetch ([\w-]+)")
_USUAL = {"recipe": "tuned", "observe": "order", "split": "users", "holdout": 0.1, "context": 4}


def row_name(row: Record) -> str:
    return row["data"] + (f" >{row['min_ratings']}" if row["min_ratings"] else "")


def row_title(row: Record) -> str:
    return row_name(row) + ("" if row["features"] == "onehot" else f", {row['features']} features")


def row_remarks(row: Record) -> list[str]:
    remarks = [*row["caveats"], *row["method"]]
    if (described := row["feature_description"]) and described["kind"] == "llm":
        remarks.append(f"features: {described['text']}, embedded by {described['embedder']}")
    return remarks


def cell_remarks(cell: Record) -> list[str]:
    return cell["caveats"] if cell["status"] == "ok" else [cell["reason"]]


def heading(model: str) -> str:
    return re.sub(r"(probit|best-of|matrix|latent|mixed|nested)-", "\\g<0>\n", model)


def status_text(cell: Record) -> str:
    return "failed" if cell["status"] == "failed" else "n/a"


def table_sheets(
    table: Record, *, with_paper: bool = False, width: int | None = None
) -> list[Sheet]:
    """The verdicts, each row's differences, and the quantiles. The paper's tables have the last."""
    rows = [row for row in table["rows"] if _has_result(row)]
    if table["table"] or not rows:
        return accuracy_sheets(table, with_paper=with_paper, width=width)
    options = table["options"]
    is_plain = len(table["rows"]) == len(options["seeds"]) == 1 and not with_paper
    said = [*row_remarks(rows[0]), *_shared(rows[0]["cells"].values())] if is_plain else []
    sheets = [comparison_sheet(row, options, said, is_alone=len(rows) == 1) for row in rows]
    if len(table["rows"]) == 1:
        sheets[0] = replace(sheets[0], lead=verdict_lines(rows[0]["verdict"]))
    else:
        verdicts = [(row_title(row), verdict_lines(row["verdict"])) for row in rows]
        verdicts = [(name, lines) for name, lines in verdicts if lines]
        shared = _common([lines for _, lines in verdicts]) if len(verdicts) > 1 else []
        leads = [[f"{name}:", *(x for x in lines if x not in shared)] for name, lines in verdicts]
        leads += [["For every row:", *shared]] if shared else []
        sheets[:0] = [Sheet([], [], lead=lead) for lead in leads]
    return sheets + ([] if is_plain else accuracy_sheets(table, with_paper=with_paper, width=width))


def comparison_sheet(
    row: Record, options: Record, remarks: Sequence[str] = (), *, is_alone: bool = True
) -> Sheet:
    """One row's scores over all seeds, and each model's paired difference from the baseline."""
    cells, lines = row["cells"], list[list[Cell]]()
    for model, cell in cells.items():
        lines.append([Marked(model, _own(cell, cells.values()), _star(cell))])
        if cell["status"] != "ok":
            lines[-1] += [status_text(cell), None, None, None]
            continue
        gap = cell.get("versus_baseline", {}).get("log_loss", {})
        lines[-1] += [
            Number(cell["accuracy_mean"]),
            Number(cell["log_loss_mean"], ".4f"),
            Number(gap.get("difference"), GAP_FORM),
            replace(Interval(*gap.get("interval", ())), form=GAP_FORM),
        ]
    versus = f"Δ log-loss\nvs {options.get('baseline') or 'logit'}"
    header = ["model", "accuracy", "log-loss", versus, "95% interval"]
    compared = sum("versus_baseline" in cell for cell in cells.values())
    unit = next(cell["unit"] for cell in cells.values() if cell["status"] == "ok")
    jointly = ", and hold for all models at once" if compared > 1 else ""
    notes = [f"Intervals are paired, over {unit}{jointly}."] if compared else []
    notes += map(sentence, remarks)
    name = row_title({**row, "data": Path(row["data"]).name}) if is_alone else row_title(row)
    title = f"{name}: scores on held-out {unit}{_unusual(options)}"
    shown = None if compared else 3
    return Sheet(header[:shown], [line[:shown] for line in lines], title, notes)


def _star(cell: Record) -> str:
    return _STAR if cell.get("best") else ""


def _shared(cells: Iterable[Record]) -> list[str]:
    return _common([cell["caveats"] for cell in cells if cell["status"] == "ok"])


def _own(cell: Record, cells: Iterable[Record]) -> list[str]:
    """The cell's remarks, less those that hold for all these cells."""
    shared = _shared(cells)
    return [remark for remark in cell_remarks(cell) if remark not in shared]


def _common(lists: Sequence[Sequence[str]]) -> list[str]:
    return [text for text in lists[0] if all(text in other for other in lists)] if lists else []


def _has_result(row: Record) -> bool:
    return any(cell["status"] == "ok" for cell in row["cells"].values())


def accuracy_sheets(table: Record, *, with_paper: bool, width: int | None = None) -> list[Sheet]:
    """The paper's layout, with a line on the rows that have no data."""
    missing = [
        row
        for row in table["rows"]
        if all(cell["status"] == "unavailable" for cell in row["cells"].values())
    ]
    rows, options = [row for row in table["rows"] if row not in missing], table["options"]
    seeds = len(options["seeds"])
    title = f"Table {table['table']}. Accuracy" if table["table"] else "Accuracy"
    if seeds > 1:
        title += f" quantiles (0.25, 0.50, 0.75) over {seeds} seeds"
    title += _unusual(options)
    if not rows:
        return [Sheet([], [], lead=_missing_lines(missing))]
    cells = [cell for row in rows for cell in row["cells"].values()]
    everywhere = _common([row_remarks(row) for row in rows]) + _shared(cells)
    models = list(dict.fromkeys(model for row in rows for model in row["cells"]))
    places = [1] if seeds == 1 else [0, 1, 2]

    def panels(models: list[str]) -> list[Sheet]:
        """To fit `width`, quantiles go one above another, and then the models are divided."""
        for stacked in (False, True):
            sheet = _quantile_sheet(rows, models, places, everywhere, with_paper, stacked)
            table_text = as_text(sheet).split("\n\n")[0]
            if width is None or max(map(len, table_text.splitlines())) <= width:
                return [sheet]
        half = -(len(models) // 2)
        is_divisible = len(models) >= _FEWEST_TO_DIVIDE
        return panels(models[:half]) + panels(models[half:]) if is_divisible else [sheet]

    sheets = [replace(sheet, title=title) for sheet in panels(models)]
    credit = [_PAPER] if with_paper else []
    notes = [*map(sentence, everywhere), *credit, *_missing_lines(missing)]
    return [*sheets[:-1], replace(sheets[-1], notes=notes)]


def _missing_lines(rows: Sequence[Record]) -> list[str]:
    sources, others = dict[str, None](), defaultdict(list)
    for row in rows:
        reason = next(iter(row["cells"].values()))["reason"]
        if found := _NOT_FETCHED.search(reason):
            sources[found[1]] = None
        else:
            others[reason].append(row_title(row))
    lines = [f"No result for {'; '.join(names)}: {reason}" for reason, names in others.items()]
    count = counted(len(rows) - sum(map(len, others.values())), "row")
    fetch = f"No data is fetched for {count}. Run: `prefbench fetch {' '.join(sources)}`"
    return [fetch, *lines] if sources else lines


def _quantile_sheet(
    rows: Sequence[Record],
    models: list[str],
    places: list[int],
    everywhere: list[str],
    with_paper: bool,
    stacked: bool,
) -> Sheet:
    names = [row_name(row) for row in rows]
    # A file goes by its own name, unless another has the same one.
    if len(set(short := [Path(name).name for name in names])) == len(set(names)):
        names = short
    runs = [[place] for place in places] if stacked else [places]

    def ours(cell: Record | None, run: list[int]) -> Cell:
        if cell is None or (cell["status"] != "ok" and 1 not in run):
            return None
        is_ok = cell["status"] == "ok"
        text = " ".join(f"{cell['accuracy'][k]:.3f}" for k in run) if is_ok else status_text(cell)
        remarks = [remark for remark in cell_remarks(cell) if remark not in everywhere]
        return Marked(text, remarks, _star(cell)) if 1 in run else text

    def theirs(cell: Record | None, run: list[int]) -> Cell:
        return " ".join(f"{cell['paper'][k]:.2f}" for k in run) if cell and cell["paper"] else None

    lines: list[list[Cell]] = []
    for row, name in zip(rows, names, strict=True):
        cells = [row["cells"].get(model) for model in models]
        remarks = [remark for remark in row_remarks(row) if remark not in everywhere]
        features = "" if row["features"] == "onehot" else row["features"]
        labels: list[Cell] = [Marked(f"{name} {features}".strip(), remarks)]
        if len(runs) > 1:
            labels = [name, Marked(f"  {features}".rstrip(), remarks), ""]
        blocks = [(labels, ours)]
        if with_paper and any(cell and cell["paper"] for cell in cells):
            blocks.append((["  paper", "", ""], theirs))
        for labels, shown in blocks:
            for label, run in zip(labels, runs, strict=False):
                quantile = [_QUANTILES[run[0]]] if len(runs) > 1 else []
                lines.append([label, *quantile, *(shown(cell, run) for cell in cells)])
    leading = ["data", "q"] if len(runs) > 1 else ["data"]
    header = [*leading, *(map(heading, models) if stacked else models)]
    return Sheet(header, lines, label_columns=len(leading))


def _unusual(options: Record) -> str:
    changed = {k: options[k] for k, v in _USUAL.items() if options.get(k) not in (v, None)}
    return "".join(f", {name} {value}" for name, value in changed.items())


def evaluation_sheet(evaluation: Record) -> Sheet:
    results, lines = evaluation["results"], list[list[Cell]]()
    scored = [result for result in results if result["status"] == "ok"]
    everywhere = _common([row_remarks(result) for result in scored])
    for result in results:
        name = result["model"]
        if result["features"].endswith("-shuffled"):
            name += " (shuffled)"
        if result["status"] != "ok":
            lines.append([Marked(name, [result["reason"]]), status_text(result), *[None] * 4])
            continue
        lines.append(
            [
                Marked(name, [text for text in row_remarks(result) if text not in everywhere]),
                Number(result["accuracy"], ".4f"),
                Interval(*result["accuracy_interval"]),
                Number(result["log_loss"], ".4f"),
                Number(result["brier"], ".4f"),
                Number(result["unmatched_share"], ".1%"),
            ]
        )
    first = scored[0]
    title = (
        f"{row_title(first)}: {first['queries']:,} queries from "
        f"{first['test_users']:,} held-out {first['unit']}, context {first['context']}, "
        f"{first['tied_share']:.0%} tied{_unusual(evaluation['options'] | {'context': None})}"
    )
    header = ["model", "accuracy", "95%\ninterval", "log-\nloss", "Brier", "no\nmatch"]
    shown = None if any(result["unmatched_share"] is not None for result in scored) else -1
    notes = list(map(sentence, everywhere))
    return Sheet(header[:shown], [line[:shown] for line in lines], title, notes)

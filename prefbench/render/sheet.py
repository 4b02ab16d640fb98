"""One table of text, and its forms: terminal, CSV, Markdown and LaTeX.

Every form shows users' text as text, whatever it means to the program that reads the output.
"""

import csv
import io
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

PAGE_WIDTH = 80
_FOLD = textwrap.TextWrapper(
    PAGE_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
)
_COMMAND = re.compile(r"`[^`]*`|prefbench \w+ \S+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


class Strong(str):
    """A cell to emphasise, in the forms that can."""


@dataclass(frozen=True)
class Sheet:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    notes: Sequence[str] = ()
    # This many leading columns are labels, aligned left; the rest are aligned right.
    label_columns: int = 1


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].removesuffix('.')}."


def as_text(sheet: Sheet, emphasise: Callable[[str], str] = str) -> str:
    """Aligned columns, with no cell wrapped or cut. A header may have several lines."""
    titles = [title.split("\n") for title in sheet.header]
    depth = max(map(len, titles))
    head = list(zip(*([""] * (depth - len(lines)) + lines for lines in titles), strict=True))
    rows = [*head, *sheet.rows]
    widths = [max(cell_len(printable(row[c])) for row in rows) for c in range(len(titles))]

    def line(row: Sequence[str]) -> str:
        cells = []
        for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
            text = printable(cell)
            gap = " " * (width - cell_len(text))
            text = emphasise(text) if isinstance(cell, Strong) else text
            cells.append(text + gap if column < sheet.label_columns else gap + text)
        return "  ".join(cells).rstrip()

    rule = "  ".join("-" * width for width in widths)
    lines = [_wrapped(sheet.title), ""] if sheet.title else []
    lines += [*map(line, head), rule, *map(line, sheet.rows)]
    if sheet.notes:
        lines += ["", *map(_wrapped, sheet.notes)]
    return "\n".join(lines)


def _wrapped(note: str) -> str:
    """Fold a note to the page's width, keeping any command in it on one line."""
    joined = _COMMAND.sub(lambda match: match[0].replace(" ", "\0"), printable(note))
    return _FOLD.fill(joined).replace("\0", " ")


def spreadsheet_text(cell: str) -> str:
    """Put a quote mark before text that a spreadsheet would run as a formula."""
    risky = cell.lstrip("' ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" + cell if risky and not _NUMBER.fullmatch(cell) else cell


def as_csv(sheet: Sheet) -> str:
    buffer = io.StringIO()
    rows = [_one_line_header(sheet), *sheet.rows]
    csv.writer(buffer, lineterminator="\n").writerows(map(spreadsheet_text, row) for row in rows)
    return buffer.getvalue().removesuffix("\n")


def as_markdown(sheet: Sheet) -> str:
    def escape(cell: str) -> str:
        text = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(cell))
        return f"**{text}**" if isinstance(cell, Strong) else text

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    alignment = [":--" if c < sheet.label_columns else "--:" for c in range(len(sheet.header))]
    head, *body = ([escape(cell) for cell in row] for row in [_one_line_header(sheet), *sheet.rows])
    table = "\n".join(map(line, [head, alignment, *body]))
    return "\n\n".join(filter(None, [escape(sheet.title), table, *map(escape, sheet.notes)]))


def as_latex(sheet: Sheet) -> str:
    """A booktabs table."""

    def escape(cell: str) -> str:
        text = printable(cell).translate(str.maketrans(_LATEX))
        return rf"\textbf{{{text}}}" if isinstance(cell, Strong) else text

    def line(row: Sequence[str]) -> str:
        return " & ".join(map(escape, row)) + r" \\"

    columns = ("l" * sheet.label_columns).ljust(len(sheet.header), "r")
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\footnotesize",
            *([rf"\caption{{{escape(sheet.title)}}}"] if sheet.title else []),
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            line(_one_line_header(sheet)),
            r"\midrule",
            *map(line, sheet.rows),
            r"\bottomrule",
            r"\end{tabular}",
            *(rf"\par {escape(note)}" for note in sheet.notes),
            r"\end{table}",
        ]
    )


def _one_line_header(sheet: Sheet) -> list[str]:
    return [title.replace("-\n", "-").replace("\n", " ") for title in sheet.header]

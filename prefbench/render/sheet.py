"""One table, and its forms for the terminal, CSV and Markdown.

A cell keeps its value, so that each form can show it in its own way.
Every form shows users' text as text, whatever it means to the program that reads the output.
"""

import csv
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from types import SimpleNamespace

from rich.cells import cell_len

PAGE_WIDTH = 80
_FOLD = textwrap.TextWrapper(
    PAGE_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
)
_UNBROKEN = re.compile(r"`[^`]*`|prefbench \w+ \S+|\[[-+\d.]+, [-+\d.]+\]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Number:
    """Rounded by `form` for readers, and whole in CSV. With no value, readers see `absent`."""

    value: float | None
    form: str = ".3f"
    absent: str = ""


@dataclass(frozen=True)
class Interval:
    """`[low, high]` for readers, and two columns in CSV. With no ends it is blank."""

    low: float | None = None
    high: float | None = None
    form: str = ".3f"


class Strong(str):
    """Text to emphasise, in the forms that can."""


@dataclass(frozen=True)
class Marked:
    """A cell with footnotes. CSV has them in words, in a last column named `remarks`."""

    cell: "Plain"
    remarks: Sequence[str] = ()
    # What a star on this cell means, if it has one. A starred cell is also emphasised.
    star: str = ""


class Heading(str):
    """A heading for readers, with the name that CSV gives the column."""

    key: str

    def __new__(cls, heading: str, key: str) -> "Heading":
        column = super().__new__(cls, heading)
        column.key = key
        return column


Plain = str | int | Number | Interval | None
Cell = Plain | Marked


@dataclass(frozen=True)
class Sheet:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    notes: Sequence[str] = ()
    # This many leading columns are labels, aligned left; the rest are aligned right.
    label_columns: int = 1
    # Paragraphs that come before everything else: the conclusion.
    lead: Sequence[str] = ()


def rounded(value: float, form: str) -> str:
    """A number as readers see it: never as minus zero."""
    text = format(value, form)
    return format(abs(value), form) if not text.strip("-0.%") else text


def worded(cell: Plain) -> str:
    match cell:
        case str():
            return cell
        case None:
            return ""
        case bool():
            return "yes" if cell else "no"
        case Number(value, form, absent):
            return absent if value is None else rounded(value, form)
        case Interval(low, high, form):
            if low is None or high is None:
                return ""
            return f"[{rounded(low, form)}, {rounded(high, form)}]"
    return f"{cell:,}"


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str) -> str:
    plural = noun.replace("person", "people") if noun.endswith("person") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].removesuffix('.')}."


def one_line(heading: str) -> str:
    return heading.replace("-\n", "-").replace("\n", " ")


def for_readers(sheet: Sheet) -> tuple[list[list[str]], list[str]]:
    """The rows as text, rounded and marked, and the notes with the marks' meanings first."""
    letters: dict[str, str] = {}
    stars: dict[str, None] = {}

    def letter(remark: str) -> str:
        repeats, place = divmod(len(letters), len(ascii_lowercase))
        return letters.setdefault(remark, ascii_lowercase[place] * (repeats + 1))

    def text(column: int, cell: Cell) -> str:
        if not isinstance(cell, Marked):
            return worded(cell)
        marks = f"[{','.join(map(letter, cell.remarks))}]" if cell.remarks else ""
        if cell.star:
            stars[f"* {cell.star}"] = None
            marks += "*"
        # Marks go before a number, so that the digits of a column stay in line.
        parts = [worded(cell.cell), marks][:: 1 if column < sheet.label_columns else -1]
        return (Strong if cell.star else str)(" ".join(filter(None, parts)))

    rows = [[text(*placed) for placed in enumerate(row)] for row in sheet.rows]
    return rows, [*stars, *(f"[{mark}] {text}" for text, mark in letters.items()), *sheet.notes]


def as_text(sheet: Sheet, emphasise: Callable[[str], str] = str) -> str:
    """Aligned columns, with no cell wrapped or cut. A header may have several lines."""
    titles = [title.split("\n") for title in sheet.header]
    depth = max(map(len, titles), default=0)
    head = list(zip(*([""] * (depth - len(lines)) + lines for lines in titles), strict=True))
    body, notes = for_readers(sheet)
    rows = [*head, *body]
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
    table = [*map(line, head), rule, *map(line, body)] if titles else []
    blocks = [map(_wrapped, sheet.lead), [_wrapped(sheet.title)], table, map(_wrapped, notes)]
    return "\n\n".join(filter(None, map("\n".join, blocks)))


def _wrapped(note: str) -> str:
    """Fold a note to the page's width, keeping any command or interval on one line."""
    joined = _UNBROKEN.sub(lambda match: match[0].replace(" ", "\0"), printable(note))
    return _FOLD.fill(joined).replace("\0", " ")


def spreadsheet_text(cell: str) -> str:
    """Put a quote mark before text that a spreadsheet would run as a formula."""
    risky = cell.lstrip("' ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" + cell if risky and not _NUMBER.fullmatch(cell) else cell


def as_csv(sheet: Sheet, show: Callable[[str], str] = str) -> str:
    """Plain numbers, an interval's ends in two columns, and remarks in words."""
    names = [name.key if isinstance(name, Heading) else one_line(name) for name in sheet.header]
    rows = [[c.cell if isinstance(c, Marked) else c for c in row] for row in sheet.rows]
    paired = {c for row in rows for c, cell in enumerate(row) if isinstance(cell, Interval)}

    def fields(column: int, cell: Cell) -> Sequence[object]:
        if isinstance(cell, Interval):
            return cell.low, cell.high
        if column in paired:
            return None, None
        if isinstance(cell, str):
            return (spreadsheet_text(show(cell)),)
        return (cell.value if isinstance(cell, Number) else cell,)

    header = [
        spreadsheet_text(show(name + end))
        for column, name in enumerate(names)
        for end in (("_low", "_high") if column in paired else ("",))
    ]
    lines = [[field for placed in enumerate(row) for field in fields(*placed)] for row in rows]
    if any(remarks := [_remarks(row, names, sheet.label_columns) for row in sheet.rows]):
        header.append("remarks")
        for line, text in zip(lines, remarks, strict=True):
            line.append(spreadsheet_text(show(text)))
    # The writer quotes a carriage return only if its own lines end with one.
    written: list[str] = []
    csv.writer(SimpleNamespace(write=written.append)).writerows([header, *lines])
    return "\n".join(line.removesuffix("\r\n") for line in written)


def _remarks(row: Sequence[Cell], names: Sequence[str], label_columns: int) -> str:
    return "; ".join(
        remark if column < label_columns else f"{names[column]}: {remark}"
        for column, cell in enumerate(row)
        if isinstance(cell, Marked)
        for remark in filter(None, [cell.star, *cell.remarks])
    )


def as_markdown(sheet: Sheet) -> str:
    def escape(cell: str) -> str:
        text = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(cell))
        return f"**{text}**" if isinstance(cell, Strong) else text

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    alignment = [":--" if c < sheet.label_columns else "--:" for c in range(len(sheet.header))]
    rows, notes = for_readers(sheet)
    head, *body = ([escape(cell) for cell in row] for row in [map(one_line, sheet.header), *rows])
    table = "\n".join(map(line, [head, alignment, *body])) if head else ""
    blocks = [*map(escape, [*sheet.lead, sheet.title]), table, *map(escape, notes)]
    return "\n\n".join(filter(None, blocks))

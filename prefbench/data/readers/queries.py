"""Labels as users type them: in an option, in a file of queries, and in a list of items."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from prefbench import limits
from prefbench.data.readers.cells import distinct, texts
from prefbench.data.readers.headers import column_named
from prefbench.data.readers.table import cell_text
from prefbench.data.readers.tables import WORKBOOKS, load_table, table_from
from prefbench.data.readers.text import content_lines, quoted, read_text, require_items, tidy
from prefbench.errors import InputError

_QUOTED = r'"((?:[^"]|"")*+)"'


def parse_given(text: str) -> list[str]:
    """The labels of `a > b > c`, best first."""
    return _split(text, ">")


def parse_list(text: str) -> list[str]:
    """The labels of `a, b, c`."""
    return _split(text, ",")


def parse_answer(text: str, is_label: Callable[[str], bool]) -> list[list[str]]:
    """The levels of `a > b, c`, best first. Items on one level are parted by `,` or `=`.

    A label may hold those two unquoted, so long as it is alone on its level.
    """
    levels = (
        re.findall(rf"(?:\A|>)((?:(?<![^\s,=>]){_QUOTED}|[^>])*)", text) if text.strip() else []
    )
    parsed = [
        [tidy(level)] if is_label(tidy(level)) else _split(level, ",=") for level, _ in levels
    ]
    if not all(parsed):
        raise InputError(f"In {quoted(text)}, a label is missing beside a '>'.")
    return parsed


def _split(text: str, separator: str) -> list[str]:
    if not text.strip():
        return []
    field = re.compile(rf'\s*+(?:{_QUOTED}\s*|(?!")([^{separator}]*))([{separator}]|\Z)')
    labels, position, more = [], 0, True
    while more:
        if not (match := field.match(text, position)):
            raise InputError(
                f"In {quoted(text)}, a quoted label does not end at a {separator!r}. "
                'Put the whole label in double quotes, and write "" for a quote mark within it.'
            )
        labels.append(tidy(match[2]) if match[1] is None else match[1].replace('""', '"'))
        if not labels[-1]:
            raise InputError(f"In {quoted(text)}, a label is missing beside a {separator!r}.")
        position, more = match.end(), bool(match[3])
    return labels


def read_queries(source: Any) -> tuple[str, list[tuple[int, list[str], str, str]]]:
    """A file's or a DataFrame's name, and each query's line, known order and two items."""
    table = table_from(source)
    path = table.source
    limits.require_within(len(table), limits.QUERIES, f"{path}, queries", "Split the file.")
    given_column, *pair = (column_named(table, name) for name in ("given", "a", "b"))
    codes, values = distinct(table, given_column)
    orders = [values[code] for code in codes]
    firsts, seconds = (texts(table, column) for column in pair)
    rows = zip(table.places.tolist(), orders, firsts, seconds, strict=True)
    queries = []
    for row, (line, given, a, b) in enumerate(rows):
        if a and b:
            try:
                queries.append((line, _order(given), a, b))
            except InputError as error:
                raise table.error(row, error.args[0]) from error
        elif cell_text(given) or a or b:
            raise table.error(row, f'"{"b" if a else "a"}" is blank. A query compares two items.')
    if not queries:
        raise InputError(f"{path} has no queries below its header. Add rows of given,a,b.")
    return path, queries


def _order(cell: object) -> list[str]:
    """JSON and Parquet may hold the order as a list."""
    return list(map(cell_text, cell)) if isinstance(cell, list) else parse_given(cell_text(cell))


def read_item_list(path: Path) -> list[str]:
    """One item a line, or in the first column of a sheet. A first line "item" is a header."""
    path = Path(path)
    if path.suffix.lower() in WORKBOOKS:
        table = load_table(path)
        columns = ([name, *texts(table, column)] for column, name in enumerate(table.header))
        first_filled = next(filter(any, columns), [])
        lines = list(zip([1, *table.places], first_filled, strict=False))
    else:
        lines = list(content_lines(path, read_text(path)))
    require_items(path, len(lines))
    line_of: dict[str, int] = {}
    for number, line in lines:
        whole = re.fullmatch(_QUOTED, line)
        label = tidy(whole[1].replace('""', '"') if whole else line)
        if label in line_of:
            raise InputError(
                f"{path}, line {number}: {quoted(label)} is also on line {line_of[label]}. "
                "Remove one of them."
            )
        if label and (number > lines[0][0] or label.lower() not in ("item", "items")):
            line_of[label] = number
    if not line_of:
        raise InputError(f"{path} is empty. Write one item on each line.")
    return list(line_of)

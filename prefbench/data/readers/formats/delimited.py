"""CSV and its relatives, parsed by Arrow.

Arrow is given only memory of its own. Its threads let go of their input after a read has
returned, and one that needs Python for that, while Python is exiting, aborts the process.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from prefbench import limits
from prefbench.data.readers.headers import HEAD_ROWS, header_row
from prefbench.data.readers.streams import (
    line_at,
    owned,
    read_utf8,
    require_short_lines,
)
from prefbench.data.readers.table import Table, cell_text
from prefbench.data.readers.text import is_fence, require_cells, require_rows
from prefbench.errors import InputError

_SEPARATORS = ",\t;|"
_QUOTE = ord('"')
_FILLED_LINE = re.compile(rb"[\s,;|]*+[^\r\n]*+")
_LAST_FENCE = re.compile(rb"(?<=[\r\n])```\s*\Z")
_BLOCK_BYTES = limits.LINE_BYTES + 2
_MOST_COLUMNS = 100_000
# Small enough to stay in the processor's cache.
_SCAN_BYTES = 2**18


@dataclass(frozen=True)
class _Header:
    separator: str
    names: list[str]
    line: int
    # The line after it, and how many cells most rows from there have.
    next_line: int
    width: int


def read_delimited(path: Path, encoding: str, known: Collection[str]) -> Table:
    data = read_utf8(path, encoding)
    require_short_lines(path, data)
    header = _find_header(path, data, known)
    above = re.match(rb"(?:[^\r\n]*+(?:\r\n|[\r\n]|\Z)){%d}" % (header.next_line - 1), data)
    body = data[above.end() if above else 0 :]
    if fence := _LAST_FENCE.search(body, max(0, len(body) - 100)):
        body = body[: fence.start()]
    table, long = _parse_body(path, body, header)
    require_rows(path, len(table))
    lines, count = partial(_lines, table, header.next_line), len(header.names)
    for place, column in enumerate(table.columns[count:], count + 1):
        filled = pc.indices_nonzero(pc.not_equal(pc.utf8_trim_whitespace(column), ""))
        long |= {row: long.get(row, place) for row in filled[:1].to_pylist()}
    if long:
        raise InputError(
            f"{path}, line {lines()[min(long)]}: {long[min(long)]} cells, where the header on line "
            f"{header.line} has {count}. Put double quotes around any cell that holds "
            f"{header.separator!r}."
        )
    columns = [pd.Series(pd.arrays.ArrowExtensionArray(c)) for c in table.columns[:count]]
    notes = [f"The header is on line {header.line}; what is above it was skipped."]
    names = list(map(cell_text, header.names))
    return Table(str(path), names, columns, lines, notes=notes * (header.line > 1))


def _find_header(path: Path, data: pa.Buffer, known: Collection[str]) -> _Header:
    """The separator that shows the most known names, or else the most even rows, and the header."""
    head = b"".join(_first_lines(data))
    candidates = []
    for separator in [mark for mark in _SEPARATORS if mark.encode() in head] or [","]:
        plain = _with_plain_quotes(path, head + b"\n", separator, None)
        ragged: list = []
        _arrow(plain, separator, 1, ragged)
        widths = {row.number - 1: row.actual_columns for row in ragged}
        widest = max(widths.values(), default=1)
        limits.require_within(widest, _MOST_COLUMNS, f"{path}, columns", "Use a long layout.")
        table, _ = _parse(path, plain, separator, widest)
        rows = {
            r: list(row[: widths.get(r, 1)])
            for r, row in enumerate(zip(*table.to_pydict().values(), strict=True))
            if any(map(str.strip, row)) and not (is_fence(row[0]) or row[0].startswith("sep="))
        }
        if numbers := list(rows)[:HEAD_ROWS]:
            position, hits = header_row([rows[r] for r in numbers], known)
            names = rows[at := numbers[position]]
            sizes = Counter(len(rows[r]) for r in numbers[position:])
            width = max(len(names), sizes.most_common(1)[0][0])
            line = int(_lines(table[: at + 1], 1)[at])
            next_line = line + 1 + len(re.findall(r"\r\n|[\r\n]", ",".join(names)))
            likeness = hits, sizes[len(names)] * (len(names) > 1), len(names)
            candidates.append((likeness, _Header(separator, names, line, next_line, width)))
    if not candidates:
        raise InputError(f"{path} is empty. It needs a header and rows below it.")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _first_lines(data: pa.Buffer) -> Iterator[bytes]:
    """Enough lines to show the header: fewer where they are long."""
    for count, line in enumerate(islice(_FILLED_LINE.finditer(data), HEAD_ROWS)):
        if count < 5 or line.end() < 2**16:
            yield line[0]


def _parse_body(path: Path, body: pa.Buffer, header: _Header) -> tuple[pa.Table, dict[int, int]]:
    """Most files are regular, so parse as if this one were, while its quotes are checked."""
    with ThreadPoolExecutor(1) as pool:
        is_plain = pool.submit(_has_plain_quotes, body, header.separator)
        with suppress(pa.ArrowInvalid):
            table = _arrow(body, header.separator, header.width)
            if is_plain.result():
                return table, {}
    if not is_plain.result():
        body = _with_plain_quotes(path, body, header.separator, header.next_line)
    return _parse(path, body, header.separator, header.width)


def _parse(
    path: Path, data: pa.Buffer, separator: str, width: int
) -> tuple[pa.Table, dict[int, int]]:
    """The rows, with short ones padded, and the number of cells in each that is too long."""
    ragged: list = []
    try:
        table = _arrow(data, separator, width, ragged)
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{path} has a row past the limit of {limits.LINE_BYTES:,} bytes. Check its quotes."
        ) from error
    if not ragged:
        return table, {}
    padding = sum(max(0, width - row.actual_columns) for row in ragged)
    require_cells(f"{path}, cells missing from short rows", padding, "Use a long layout.")
    mended, long = [], {}
    for row in ragged:
        extra = row.actual_columns - width
        text, *rest = row.text.rsplit(separator, max(extra, 0))
        if any(cell.strip() not in ("", '""') for cell in rest):
            text, extra, long[row.number - 1] = "", 1 - width, row.actual_columns
        mended.append(f"{text}{separator * -extra}\n")
    is_mended = np.zeros(len(table) + len(ragged), bool)
    is_mended[[row.number - 1 for row in ragged]] = True
    both = pa.concat_tables([table, _arrow(owned("".join(mended).encode()), separator, width)])
    source = np.where(is_mended, len(table) + np.cumsum(is_mended), np.cumsum(~is_mended)) - 1
    wide = pa.schema((name, pa.large_string()) for name in both.column_names)
    return both.cast(wide).take(source), long


def _arrow(data: pa.Buffer, separator: str, width: int, ragged: list | None = None) -> pa.Table:
    """Every cell as text. Rows of another width fail, or else go into `ragged`."""
    names = list(map(str, range(width)))
    if not len(data):
        return pa.schema((name, pa.string()) for name in names).empty_table()

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        assert ragged is not None
        ragged.append(row)
        return "skip"

    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        # Only a single thread knows a row's number, and only our own may call Python.
        pyarrow.csv.ReadOptions(
            use_threads=ragged is None, block_size=_BLOCK_BYTES, column_names=names
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=None if ragged is None else set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.string())
        ),
    )


def _lines(table: pa.Table, first: int) -> pd.Index:
    """The line on which each row starts."""
    breaks = np.ones(len(table), np.int64)
    for column in table.columns:
        breaks += pc.count_substring_regex(column, r"\r\n|[\r\n]").to_numpy()
    return pd.Index(first + np.cumsum(breaks) - breaks)


def _has_plain_quotes(data: pa.Buffer, separator: str) -> bool:
    """Whether quotes open and close in turn, each at the edge of a cell or beside another."""
    text, inside = np.frombuffer(data, np.uint8), 0
    is_edge = np.isin(np.arange(256), list(f'{separator}"\r\n'.encode()))
    for start in range(0, len(text), _SCAN_BYTES):
        quotes = np.flatnonzero(text[start : start + _SCAN_BYTES] == _QUOTE) + start
        before = text.take(quotes[inside::2] - 1, mode="clip")
        after = text.take(quotes[1 - inside :: 2] + 1, mode="clip")
        if not (is_edge.take(before).all() and is_edge.take(after).all()):
            return False
        inside = (inside + len(quotes)) % 2
    return not inside


def _with_plain_quotes(
    path: Path, data: pa.Buffer | bytes, separator: str, first_line: int | None
) -> pa.Buffer:
    """Drop the spaces before an opening quote, and refuse a quote that swallows other rows.

    With no `first_line`, the text may be cut short, so an open quote is closed instead.
    """
    edge = re.escape(separator).encode() + rb"\r\n"
    cell = re.compile(rb'([%s]) *+"((?:[^"]++|"")*+)("?)(?= *+([^%s])?)' % (edge, edge))

    def plain(match: re.Match[bytes]) -> bytes:
        before, content, closed, stray = match.groups()
        if first_line and (not closed or (stray and re.search(rb"[\r\n]", content))):
            line = first_line - 2 + line_at(match.string, match.start(2))
            raise InputError(
                f"{path}, line {line}: a quote mark is never closed. Close it; inside "
                'quotes, write "".'
            )
        return b'%s"%s"' % (before, content)

    return owned(cell.sub(plain, b"".join([b"\n", data])))[1:]

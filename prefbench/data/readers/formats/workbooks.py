"""One sheet of a spreadsheet file."""

import re
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from prefbench import limits
from prefbench.data.readers.headers import HEAD_ROWS, header_row
from prefbench.data.readers.streams import opening
from prefbench.data.readers.table import Table, cell_text
from prefbench.data.readers.text import listed, quoted, require_cells
from prefbench.errors import InputError, option

_CELL_ADDRESS = re.compile(rb"""c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,9})(\d{1,12})""")
_BLOCK_BYTES = 2**22


def read_workbook(path: Path, sheet: str | None, known: Collection[str]) -> Table:
    """The sheet named, or else the only one that looks like data."""
    sheets = _sheets(path, sheet)
    found = {}
    for name, rows in sheets.items():
        filled = [r for r, row in enumerate(rows) if row.count("") < len(row)]
        if filled:
            head = [list(map(cell_text, rows[r])) for r in filled[:HEAD_ROWS]]
            position, hits = header_row(head, known)
            is_table = len(filled) - position > 1 and sum(map(bool, head[position])) > 1
            found[name] = (min(hits, 2), is_table), filled[position:]
    if not found:
        raise InputError(f"{path} is empty. It needs a header and rows below it.")
    best = max(likeness for likeness, _ in found.values())
    name, *rivals = (name for name, (likeness, _) in found.items() if likeness == best)
    if rivals:
        raise InputError(
            f"{path} has tables on the sheets {listed([name, *rivals])}. Choose one with "
            f"{option('--sheet')}."
        )
    rows, (header, *body) = sheets[name], found[name][1]
    cells = zip(*(rows[r] for r in body), strict=True) if body else [()] * len(rows[header])
    return Table(
        f"{path}, sheet {quoted(name)}",
        list(map(cell_text, rows[header])),
        [pd.Series(column, dtype=object) for column in cells],
        pd.Index([r + 1 for r in body]),
        place_name="row",
        notes=[f"Only the sheet {quoted(name)} was read."] if len(found) > 1 else [],
    )


def _sheets(path: Path, wanted: str | None) -> dict[str, list[list]]:
    try:
        with opening(path):
            if zipfile.is_zipfile(path):
                _require_small(path)
            with CalamineWorkbook.from_path(path) as book:
                if wanted is not None and wanted not in book.sheet_names:
                    names = listed(book.sheet_names)
                    raise InputError(f"{path} has no sheet {quoted(wanted)}. It has {names}.")
                shown = [
                    sheet.name
                    for sheet in book.sheets_metadata
                    if (sheet.typ, sheet.visible)
                    == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
                ]
                return {name: _rows(book, name) for name in ([wanted] if wanted else shown)}
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path} is empty, damaged or no workbook ({error}). Save it again, or as CSV."
        ) from error


def _rows(book: CalamineWorkbook, name: str) -> list[list]:
    """A cell merged down a column, such as a user's name, stands in each of its rows."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _require_small(path: Path) -> None:
    """A sheet is held as a full grid, so one stray cell in a far corner could take all memory."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.require_within(size, limits.UNPACKED_BYTES, f"{path}, unpacked bytes", "Use CSV.")
        for name in filter(lambda name: "worksheets/" in name, archive.namelist()):
            height, width, tail = 0, 0, b""
            with archive.open(name) as member:
                while block := member.read(_BLOCK_BYTES):
                    if addresses := _CELL_ADDRESS.findall(tail + block):
                        letters, numbers = zip(*addresses, strict=True)
                        width = max(width, *map(_column_number, set(letters)))
                        height = max(height, *map(int, set(numbers)))
                    tail = block[-256:]
            remedy = "Delete the stray cells far from the table."
            require_cells(f"{path}, cells", height * width, remedy)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))

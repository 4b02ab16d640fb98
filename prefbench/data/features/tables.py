"""A user's own table about the items: which row is each item's, and what its columns hold."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from prefbench.data.features import attributes, vectors
from prefbench.data.observations import Items
from prefbench.data.readers.cells import numbers, texts
from prefbench.data.readers.table import Table, cell_text
from prefbench.data.readers.tables import frame_table, load_table
from prefbench.data.readers.text import listed, quoted
from prefbench.errors import InputError, option

_NUMBER_LIKE = re.compile(r"[-+−]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
# These say which item a row is about, and so are no features beside a vector.
_NAMING = ("item", "id", "text", "prompt", "response")
_TEXT = ("text", vectors.KEYED, vectors.UNKEYED)
# With this many, columns such as e0, e1, ... are no longer separate measurements.
_FEWEST_DIMENSIONS = 16
log = logging.getLogger("prefbench")


def as_table(source: Any) -> Table:
    """A path, a DataFrame, a Series, a mapping or a pair (keys, values) as a table."""
    if isinstance(source, str | Path):
        if Path(source).suffix.lower() not in (".npy", ".npz"):
            return load_table(Path(source))
        return vectors.keyed_table(str(source), *vectors.read_arrays(Path(source)))
    if isinstance(source, pd.DataFrame):
        numbered = isinstance(source.index, pd.RangeIndex) and source.index.name is None
        named = any(isinstance(name, str) for name in source.columns)
        if source.index.names == [None] and not (numbered and named):
            source = source.rename_axis(None if numbered else "")
            if numbered:
                return vectors.keyed_table("The DataFrame", None, source.to_numpy())
        return frame_table(source)
    if isinstance(source, pd.Series) and source.index.equals(pd.RangeIndex(len(source))):
        return vectors.keyed_table("The Series", None, source.tolist())
    if hasattr(source, "items"):
        source = list(source.keys()), [value for _, value in source.items()]
    keys, values = source if isinstance(source, tuple) and len(source) == 2 else (None, source)
    return vectors.keyed_table("The array", keys, values)


def feature_matrix(source: Any, items: Items) -> tuple[np.ndarray, bool]:
    """A row for each item, and whether the rows are the user's vectors, unchanged."""
    table = as_table(source)
    keys, rows = _rows_of(table, items)
    # A column with no name is a saved index.
    columns = [c for c, name in enumerate(table.header) if c not in keys and name != ""]
    names = [str(table.header[c]) for c in columns]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{table.source} has two columns {quoted(twice)}. Rename one.")
    blocks = [vectors.stacked(table, c, rows) for c in columns if vectors.holds_vectors(table, c)]
    columns = [c for c in columns if not vectors.holds_vectors(table, c)]
    for group in _numbered_groups(table, columns):
        block = np.column_stack([numbers(table, c)[rows] for c in group])
        if np.isfinite(block).all():
            blocks.append(block.astype(np.float32))
            columns = sorted(set(columns) - set(group))
    if blocks:
        columns = [c for c in columns if _word(table.header[c]) not in _NAMING]
    others = {str(table.header[c]): _attribute(table, c, rows) for c in columns}
    if not blocks:
        if any(_word(name) == "text" for name in others):
            log.info(
                "To embed the texts in %s, give it as %s.", table.source, option("--item-texts")
            )
        return attributes.encode(others, table.source), False
    encoded = attributes.blocks_of(others, table.source)
    if len(blocks) == 1 and not encoded:
        return blocks[0], True
    if encoded:
        log.info("Beside the vectors, the features hold the columns %s.", listed(list(others)))
    # Beside standardised columns, a vector's average dimension has their variance of 1.
    scaled = [(b - b.mean(0)) / (np.sqrt(b.var(0).mean()) or 1) for b in blocks]
    return np.hstack([*scaled, *encoded], dtype=np.float32), False


def item_texts(source: Any, items: Items) -> list[str]:
    """Each item's text, from the column named "text"."""
    table = as_table(source)
    found = [c for c, name in enumerate(table.header) if _word(name) in _TEXT]
    if len(found) != 1:
        raise InputError(
            f"{table.source} has the columns {listed(table.header)}. Name the one to embed 'text'."
        )
    _, rows = _rows_of(table, items, leave=found)
    cells = texts(table, found[0])[rows]
    if (blank := cells == "").any():
        raise table.error(rows[blank.argmax()], "the text is blank. Fill it in.")
    return cells.tolist()


def _word(name: Any) -> str:
    return str(name).strip().lower()


def _numbered_groups(table: Table, columns: Sequence[int]) -> Iterator[list[int]]:
    """Columns 0, 1, 2, ..., or many that share a stem: a vector, one dimension to a column."""
    groups: dict[str, list[int]] = {}
    for column in columns:
        if match := re.fullmatch(r"(\D*)\d+", str(table.header[column])):
            groups.setdefault(match[1], []).append(column)
    for stem, group in groups.items():
        if len(group) >= _FEWEST_DIMENSIONS or (not stem and str(table.header[group[0]]) == "0"):
            yield group


def _attribute(table: Table, column: int, rows: np.ndarray) -> Sequence[Any]:
    try:
        return numbers(table, column)[rows]
    except InputError:
        # A slip among numbers must not turn them all into categories.
        cells = texts(table, column)
        filled = [cell for cell in cells if cell]
        if 2 * sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in filled) > len(filled):
            raise
        return cells[rows].tolist()


def _rows_of(
    table: Table, items: Items, leave: Sequence[int] = ()
) -> tuple[tuple[int, ...], np.ndarray]:
    """The columns that name the items, and each item's row."""
    if table.header == [vectors.UNKEYED]:
        return (), vectors.rows_by_id(table, items.details.get("id", items.labels))
    known = {"item": items.labels} | {k: items.details[k] for k in _NAMING if k in items.details}
    names = {kind: list(map(cell_text, values)) for kind, values in known.items()}
    columns = [c for c in range(len(table.header)) if c not in leave]
    column_of = {_word(table.header[c]): c for c in columns}
    dimensions = {c for group in _numbered_groups(table, columns) for c in group}
    columns = [c for c in columns if c not in dimensions and not vectors.holds_vectors(table, c)]
    columns = [column_of["item"]] if "item" in column_of else columns
    cells = {column: texts(table, column).tolist() for column in columns}

    # Each way to match: the columns, their keys, and the items' keys.
    ways: list[tuple[tuple[int, ...], list[Any], list[Any]]] = []
    both = (column_of.get("prompt", -1), column_of.get("response", -1))
    if {"prompt", "response"} <= names.keys() and set(both) <= cells.keys():
        ours = list(zip(names["prompt"], names["response"], strict=True))
        ways.append((both, list(zip(*map(cells.get, both), strict=True)), ours))
    names.pop("prompt", None)
    ways += [((c,), cells[c], wanted) for wanted in names.values() for c in columns]
    if not ways:
        raise InputError(f"{table.source} does not name its items. Add a column named 'item'.")

    def merit(way: tuple[tuple[int, ...], list[Any], list[Any]]) -> tuple[int, bool]:
        return sum(map(set(way[1]).__contains__, way[2])), table.header[way[0][0]] != ""

    keys, theirs, wanted = max(ways, key=merit)
    row_of: dict[Any, int] = {}
    for row, key in enumerate(theirs):
        first = row_of.setdefault(key, row)
        if key and first != row and not _same_rows(table, first, row):
            raise table.error(row, f"{quoted(key)} is also on {table.place(first)}. Keep one.")
    if missing := [key for key in wanted if key not in row_of]:
        raise InputError(
            f"{table.source} has no row for {len(missing):,} of the {len(wanted):,} items: "
            f"{listed(missing)}. Add them, spelt as in the data, in a column named 'item'."
        )
    return keys, np.array([row_of[key] for key in wanted])


def _same_rows(table: Table, first: int, second: int) -> bool:
    for name, column in zip(table.header, table.columns, strict=True):
        one, other = column.iloc[first], column.iloc[second]
        if isinstance(one, list | np.ndarray):
            # Embedding a text twice, in different batches, differs in the last digits.
            if np.shape(one) != np.shape(other) or not np.allclose(one, other, atol=1e-4):
                return False
        elif name != "" and cell_text(one) != cell_text(other):
            return False
    return True

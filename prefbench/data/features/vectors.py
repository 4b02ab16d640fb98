"""A user's own embeddings: arrays, and columns that hold a vector in each cell."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from prefbench import limits
from prefbench.data.features.attributes import LARGEST_MATRIX
from prefbench.data.readers.table import Table, cell_text
from prefbench.data.readers.text import quoted
from prefbench.disk import keys_file
from prefbench.errors import InputError

# The names of the column of values, in a table made of values with keys or without.
KEYED, UNKEYED = "the value", "the row"
_WRITTEN_OUT = re.compile(
    r"\[\s*[-+]?(?:nan|inf|[\d.]+(?:e[-+]?\d+)?)[\s,].*\]", re.DOTALL | re.IGNORECASE
)


def read_arrays(path: Path) -> tuple[Sequence[Any] | None, np.ndarray]:
    """The keys, if there are any, and the matrix of an .npy or .npz file."""
    try:
        if path.suffix.lower() == ".npy":
            arrays = [np.load(path, mmap_mode="r", allow_pickle=False)]
            if (beside := keys_file(path)).is_file():
                arrays.append(np.array(beside.read_text("utf-8-sig").splitlines(), object))
        else:
            with np.load(path, allow_pickle=False) as archive:
                size = sum(member.file_size for member in archive.zip.infolist())
                limits.require_within(size, limits.UNPACKED_BYTES, f"{path}, bytes", "Cut it.")
                arrays = list(archive.values())
        arrays.sort(key=lambda array: -array.ndim)
    except InputError:
        raise
    except (OSError, ValueError, EOFError, TypeError, AttributeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is damaged, or holds Python objects, which are never loaded. "
            "Save a matrix of numbers, and any keys as plain strings."
        ) from error
    if [array.ndim for array in arrays] not in ([2], [2, 1]):
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise InputError(f"{path} holds the shapes {shapes}. Save a matrix with a row an item.")
    return arrays[1].tolist() if arrays[1:] else None, arrays[0]


def keyed_table(source: str, keys: Sequence[Any] | None, values: Any) -> Table:
    """A table of the keys, and a vector or a text for each."""
    if not hasattr(values, "__len__") or not len(values):
        raise InputError(f"{source} has no rows. Give a path, a DataFrame, or (keys, vectors).")
    rows = np.asarray(values) if hasattr(values, "shape") else values
    column, places = pd.Series(list(rows), dtype=object), pd.RangeIndex(len(values))
    if keys is None:
        return Table(source, [UNKEYED], [column], places, "row")
    if len(keys) != len(values):
        raise InputError(f"{source} has {len(keys):,} keys for {len(values):,} rows. Match them.")
    return Table(source, ["item", KEYED], [pd.Series(list(keys)), column], places, "row")


def rows_by_id(table: Table, ids: Sequence[Any]) -> np.ndarray:
    """With no keys, row i is the item whose id is i. The ids must show that they count from 0."""
    names = list(map(cell_text, ids))
    if all(re.fullmatch("0|[1-9][0-9]{0,9}", name) for name in names):
        rows = np.array(names, np.int64)
        if rows.max() == len(table) - 1 or (rows.min() == 0 and rows.max() < len(table)):
            return rows
    remedy = "Give a pair (keys, array), or a DataFrame whose index holds them."
    if table.source.lower().endswith(".npy"):
        remedy = f"List them in {keys_file(Path(table.source))}, one to a line."
    raise InputError(
        f"{table.source} does not say which item each of its {len(table):,} rows is, and the "
        f"items' ids are not its row numbers from 0. It needs each row's id or text. {remedy}"
    )


def holds_vectors(table: Table, column: int) -> bool:
    cells = table.columns[column]
    if pd.api.types.is_numeric_dtype(cells.dtype):
        return False
    first = next((c for c in cells if hasattr(c, "__len__") and len(c)), None)
    if isinstance(first, list | tuple | np.ndarray):
        first = f"[{first[0]}, ...]"
    return isinstance(first, str) and bool(_WRITTEN_OUT.fullmatch(first.strip()))


def stacked(table: Table, column: int, rows: np.ndarray) -> np.ndarray:
    """The vectors in these rows of a column, as a float32 matrix."""
    cells, name = table.columns[column], quoted(table.header[column])
    if isinstance(cells.dtype, pd.ArrowDtype):
        cells = pa.array(cells.array).to_pandas()
    found: list[np.ndarray] = []
    for row, cell in zip(rows, cells.to_numpy()[rows], strict=True):
        if isinstance(cell, str):
            cell = cell.strip().strip("[]").replace(",", " ").split()
        try:
            with np.errstate(over="ignore"):
                vector = np.asarray(cell, np.float32)
        except (ValueError, TypeError):
            vector = np.array(np.nan)
        if vector.ndim != 1 or not np.isfinite(vector).all():
            raise table.error(row, f"{name} is not a whole vector of finite numbers. Correct it.")
        if not found:
            size = len(rows) * len(vector)
            limits.require_within(size, LARGEST_MATRIX, f"{table.source}, values", "Use fewer.")
        elif len(vector) != len(found[0]):
            sizes = f"{len(vector):,} numbers, and {table.place(rows[0])} has {len(found[0]):,}"
            raise table.error(row, f"{name} has {sizes}. Use one embedder for all.")
        found.append(vector)
    return np.stack(found)

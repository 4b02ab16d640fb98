"""A Parquet file, or a folder of its parts."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from prefbench.data.readers.options import PARQUET
from prefbench.data.readers.streams import opening, require_size
from prefbench.data.readers.table import Table, cell_text
from prefbench.data.readers.text import require_rows
from prefbench.errors import InputError

# pandas stores an index that has no name as a column with this one.
_UNNAMED_INDEX = "__index_level_0__"


def read_parquet(path: Path) -> Table:
    parts = _parts(path) if path.is_dir() else [path]
    try:
        with opening(parts[0]):
            table = _read_parts(path, parts)
            table.validate(full=True)
            table = _with_index(table) if len(parts) == 1 else table
    except InputError:
        raise
    except (pa.ArrowException, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or not Parquet ({error}). Export it again.") from error
    names = table.column_names
    order = sorted(range(len(names)), key=lambda column: names[column] != _UNNAMED_INDEX)
    header = [cell_text(names[column].replace(_UNNAMED_INDEX, "")) for column in order]
    columns = [_series(table.column(column)) for column in order]
    return Table(str(path), header, columns, pd.RangeIndex(1, len(table) + 1), "row")


def _read_parts(path: Path, parts: list[Path]) -> pa.Table:
    files = list(map(str, parts))
    pieces = list(pyarrow.dataset.dataset(files, format="parquet").get_fragments())
    groups = [group for piece in pieces for group in piece.row_groups]
    require_rows(path, sum(group.num_rows for group in groups))
    require_size(path, sum(group.total_byte_size for group in groups))
    schemas = [piece.physical_schema for piece in pieces]
    for part, schema in zip(parts, schemas, strict=True):
        if set(schema.names) != set(schemas[0].names):
            raise InputError(f"{part} has other columns than {parts[0]}. Move one of them away.")
    # A folder such as user=007 holds the value of a column, which stays text.
    keys = [name.split("=")[0] for name in parts[0].relative_to(path).parts[:-1] if "=" in name]
    folders = pa.schema((key, pa.string()) for key in keys if key not in schemas[0].names)
    return pyarrow.dataset.dataset(
        files,
        pa.unify_schemas([*schemas, folders], promote_options="permissive"),
        "parquet",
        partitioning=pyarrow.dataset.partitioning(folders, flavor="hive"),
        partition_base_dir=str(path),
    ).to_table()


def _parts(folder: Path) -> list[Path]:
    parts = [
        part
        for part in sorted(folder.rglob("*"))
        if part.suffix.lower() in PARQUET and part.is_file()
        if not any(name.startswith((".", "_")) for name in part.relative_to(folder).parts)
    ]
    if not parts:
        raise InputError(f"{folder} is not a file, nor a folder of .parquet files. Name a file.")
    return parts


def _with_index(table: pa.Table) -> pa.Table:
    """pandas stores an index that counts evenly only as its ends, even if it names the users."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] not in (None, *table.column_names):
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == len(table):
                table = table.add_column(0, str(index["name"]), pa.array(values))
    return table


def _series(column: pa.ChunkedArray) -> pd.Series:
    # Few of Arrow's functions take views.
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    column = column.cast(plain[column.type]) if column.type in plain else column
    return pd.Series(pd.arrays.ArrowExtensionArray(column))

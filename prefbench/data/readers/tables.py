"""Any tabular file, or a DataFrame, as a table."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from prefbench.data.readers.formats.delimited import read_delimited
from prefbench.data.readers.formats.json_lines import read_json_lines
from prefbench.data.readers.formats.workbooks import read_workbook
from prefbench.data.readers.headers import find_column, key_of, known_names
from prefbench.data.readers.options import DEFAULTS, PARQUET, ReadOptions
from prefbench.data.readers.streams import CODECS, suffix_of
from prefbench.data.readers.table import Table, cell_text
from prefbench.data.readers.text import require_rows
from prefbench.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_ARCHIVES = (".zip", ".xz", ".tar", ".tgz", ".7z")
_UNREAD = {
    **dict.fromkeys(
        [".ods", ".numbers"], "is in a format that is not read. Save it as .xlsx or CSV."
    ),
    ".cat": "holds PrefLib's categorical preferences, which are not read. Write them as "
    "user,item,rating, with a higher rating for a better category.",
    ".wmd": "holds PrefLib's weighted matching data: a graph, and no people's answers. Of "
    "PrefLib's files, .soc, .soi, .toc and .toi are read.",
}


def load_table(path: Path, options: ReadOptions = DEFAULTS) -> Table:
    path = Path(path)
    suffix, is_packed = suffix_of(path), path.suffix.lower() in CODECS
    if path.is_dir() or (suffix in PARQUET and not is_packed):
        from prefbench.data.readers.formats.parquet import read_parquet

        return read_parquet(path)
    if suffix in _ARCHIVES or (is_packed and suffix in (*WORKBOOKS, *PARQUET)):
        raise InputError(f"{path} is an archive. Unpack it, and name the file inside.")
    if suffix in _UNREAD:
        raise InputError(f"{path} {_UNREAD[suffix]}")
    if suffix in WORKBOOKS:
        return read_workbook(path, options.sheet, known_names(options))
    if suffix in (".jsonl", ".ndjson", ".json"):
        return read_json_lines(path, options.encoding)
    return read_delimited(path, options.encoding, known_names(options))


def frame_table(frame: pd.DataFrame) -> Table:
    """The frame's columns, after its index, unless that only counts the rows."""
    require_rows("The DataFrame", len(frame))
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [pd.Series(frame.index.get_level_values(name)) for name in named]
    is_square = len(frame) == frame.shape[1] and set(frame.index) == set(frame.columns)
    if frame.index.names == [None] and (is_square or frame.index.inferred_type == "string"):
        # It names the rows of a matrix or of a wide sheet, as a saved index does.
        named, columns = [""], [pd.Series(frame.index)]
    columns += [column for _, column in frame.items()]
    header = [*named, *frame.columns.tolist()]
    return Table("The DataFrame", header, columns, frame.index, "row", typed=True)


def without_survey_rows(table: Table) -> Table:
    """Below its header, Qualtrics puts each column's question, and then a row of its own ids."""
    if (column := find_column(table, ["startdate", "responseid"])) is None:
        return table
    head = enumerate(map(cell_text, table.columns[column].iloc[:5]))
    filled = [(row, text) for row, text in head if text][:2]
    asked = [row for row, text in filled[:1] if key_of(text) == key_of(table.header[column])]
    if not (extra := asked + [row for row, text in filled if text.startswith('{"ImportId"')]):
        return table
    questions = {
        name: cell_text(cells.iloc[row])
        for row in asked
        for name, cells in zip(table.header, table.columns, strict=True)
    }
    return replace(table.take(slice(extra[-1] + 1, None)), questions=questions)


def table_from(source: str | Path | pd.DataFrame, options: ReadOptions = DEFAULTS) -> Table:
    if isinstance(source, pd.DataFrame):
        return frame_table(source)
    return load_table(Path(source), options)

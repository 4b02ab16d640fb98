"""The way in: a user's file or DataFrame, in any layout, as observations."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from prefbench.errors import InputError
from prefbench.observations import Observations
from prefbench.readers import headers, long
from prefbench.readers.options import DEFAULTS, ReadOptions
from prefbench.readers.table import Table
from prefbench.readers.tables import frame_table, load_table
from prefbench.readers.text import listed

_LONG_READERS = {
    "ratings": long.read_ratings,
    "ranks": long.read_ranks,
    "pairs": long.read_pairs,
    "choices": long.read_choices,
}


def read_file(path: Path, options: ReadOptions = DEFAULTS) -> Observations:
    """Read a file by its extension and its headers. Its labels are text."""
    path = Path(path)
    return _read(load_table(path, options), options)


def read_frame(frame: pd.DataFrame, options: ReadOptions = DEFAULTS) -> Observations:
    """Read a DataFrame by its headers. Its labels keep their type."""
    return _read(frame_table(frame), options)


def _read(table: Table, options: ReadOptions) -> Observations:
    ignored = {headers.column_named(table, name) for name in options.ignore}
    table = table.with_columns([c for c in range(len(table.header)) if c not in ignored])
    if not len(table):
        raise InputError(f"{table.source} has no rows below its header, {listed(table.header)}.")
    roles = headers.find_roles(table, options)
    found = headers.long_layout(table, roles, options)
    if not found:
        raise headers.no_layout(table)
    layout, roles = found
    data = _LONG_READERS[layout](table, roles, options)
    notes = list(table.notes)
    renamed = {role: table.header[c] for role, c in roles.items() if table.header[c] != role}
    if renamed:
        pairs = (f"{listed([name])} as {role}" for role, name in renamed.items())
        notes.append(f"Took {', '.join(pairs)}.")
    if unread := [name for c, name in enumerate(table.header) if name and c not in roles.values()]:
        notes.append(f"Columns not used: {listed(unread)}.")
    return replace(data, notes=(*data.notes, *notes))

"""The way in: a user's file or DataFrame, in any layout, as observations."""

from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from prefbench.data.observations import Items, Observations
from prefbench.data.readers import cells, headers, orders
from prefbench.data.readers.layouts import LAYOUTS, SPECIAL_OPTIONS, choices, unknown
from prefbench.data.readers.options import DEFAULTS, FLAGS, ROLES, ReadOptions
from prefbench.data.readers.reading import Absent, Doubt, Reading
from prefbench.data.readers.streams import suffix_of
from prefbench.data.readers.table import Table
from prefbench.data.readers.tables import frame_table, load_table, table_from, without_survey_rows
from prefbench.data.readers.text import left_out, listed
from prefbench.errors import InputError, option

Source: TypeAlias = str | Path | pd.DataFrame

_MOST_DOUBTS = 12
_NO_ITEMS = Items([])


def read_file(path: Path, options: ReadOptions = DEFAULTS) -> Observations:
    """Read a file by its extension and its headers. Its labels are text."""
    path = Path(path)
    if suffix_of(path) in orders.PREFLIB:
        return orders.read_preflib(path, options)
    if suffix_of(path) == ".order":
        return orders.read_order_file(path, options)
    return _read(load_table(path, options), options)


def read_frame(frame: pd.DataFrame, options: ReadOptions = DEFAULTS) -> Observations:
    """Read a DataFrame by its headers. Its labels keep their type."""
    return _read(frame_table(frame), options)


def read_context(
    source: Source, options: ReadOptions = DEFAULTS, items: Items = _NO_ITEMS
) -> Observations:
    """People's answers, for a model with these `items` to condition on.

    One answer, only ties or none at all are accepted, and every spare column is an attribute.
    The result has item codes of its own.
    """
    table = table_from(source, options)
    return _read(table, options, items) if len(table) else _no_answers()


def _no_answers() -> Observations:
    return Observations.from_orders(_NO_ITEMS, np.zeros((0, 2), int), kind="pairs")


def read_tasks(
    source: Source, options: ReadOptions = DEFAULTS, items: Items = _NO_ITEMS
) -> tuple[Observations, np.ndarray]:
    """Shown sets in the choices layout, which need no answer, for a model with these `items`.

    Also gives the store's row for each row of the table, or -1 if it is blank or not available.
    """
    return choices.read_shown(_start(table_from(source, options), options, items))


def read_scenarios(
    source: Source, options: ReadOptions = DEFAULTS, items: Items = _NO_ITEMS
) -> tuple[Observations, np.ndarray, list[str]]:
    """As `read_tasks`, with the task's label in each row of the table, if tasks have a column."""
    reading = _start(table_from(source, options), options, items)
    data, row = choices.read_shown(reading)
    column = reading.roles.get("task")
    return data, row, [] if column is None else cells.texts(reading.table, column).tolist()


def _read(table: Table, options: ReadOptions, known: Items | None = None) -> Observations:
    """Read the table, or refuse it with all its doubts, and a call that was seen to read it."""
    doubts: list[str] = []
    for _ in range(_MOST_DOUBTS):
        try:
            data = _attempt(_start(table, options, known))
        except InputError as error:
            if not doubts and not isinstance(error, Doubt):
                raise
            cause = error.args[0].removeprefix(f"{table.source}: " if doubts else "")
            if isinstance(error, Doubt) and cause not in doubts:
                doubts.append(cause[0].upper() + cause[1:] if doubts else cause)
                options = replace(options, **error.likely)
                continue
            call = f"Even with `{options.as_call()}`, this remains: {cause}"
        else:
            if not doubts:
                return data
            call = f"If that is right, read it with `{options.as_call()}`."
        raise InputError(" ".join([*doubts, call]))
    raise InputError(doubts[0])


def _start(table: Table, options: ReadOptions, known: Items | None) -> Reading:
    table = replace(without_survey_rows(table), taken=None)
    ignored = {headers.column_named(table, name) for name in options.ignore}
    table = table.with_columns([c for c in range(len(table.header)) if c not in ignored])
    if not len(table):
        raise InputError(f"{table.source} has no rows below its header, {listed(table.header)}.")
    return Reading(table, options, headers.find_roles(table, options), known)


def _attempt(start: Reading) -> Observations:
    try:
        return _in_first_layout(start)
    except Absent as absent:
        keep = ~start.table.row_numbers.isin(absent.row_numbers)
        reason = absent.reason
    if keep.any():
        notes = [*start.table.notes, *left_out((~keep).sum(), "row", reason)]
        return _attempt(replace(start, table=replace(start.table.take(keep), notes=notes)))
    if start.known is not None:
        return _no_answers()
    raise InputError(
        f"{start.source} has only rows {reason}, so no answer counts. Correct that column, or "
        f"leave it out with {option('--ignore-column')}."
    )


def _in_first_layout(start: Reading) -> Observations:
    options = start.options
    given = [x for x in SPECIAL_OPTIONS if getattr(options, x) not in (None, (), ("none",))]
    given = given if start.known is None else []
    # The others are only tried to say why the options do not suit them.
    for layout in sorted(LAYOUTS, key=lambda layout: not {*given} <= {*layout.takes}):
        if options.layout not in (None, layout.name) or not layout.fits(reading := start.fresh()):
            continue
        data = layout.read(reading)
        named = [role for role in ROLES if reading.is_named(role) and reading.has(role)]
        idle = [role for role in named if reading.roles[role] not in reading.used]
        idle += ["available"] * (reading.is_named("available") and not reading.has("available"))
        if (idle := idle + [x for x in given if x not in layout.takes]) and start.known is None:
            raise InputError(
                f"{start.source} has the layout {layout.name}, which has no use for "
                f"{option(FLAGS[idle[0]])}. Drop that option, or choose another "
                f"{option('--layout')}."
            )
        return replace(data, notes=(*data.notes, *start.table.notes, *_column_notes(reading)))
    raise unknown.refusal(start)


def _column_notes(reading: Reading) -> list[str]:
    header, wording = reading.table.header, {"first": "the first side", "second": "the second side"}
    wording |= {} if reading.has("worst") else {"best": "best and worst"}
    renamed = {c: role for c, role in reading.used.items() if role not in ("", header[c])}
    taken = ", ".join(f"{reading.name(c)} as {wording.get(r, r)}" for c, r in renamed.items())
    unread = listed([header[column] for column in reading.spare()], 20)
    return [f"Took {taken}."] * bool(taken) + [f"Columns not used: {unread}."] * bool(unread)

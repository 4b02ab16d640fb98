"""A table that shows no layout: what was seen, and the options that would probably read it."""

from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from prefbench.data.readers import cells
from prefbench.data.readers.answers import joint, varies
from prefbench.data.readers.layouts.blocks import find_blocks
from prefbench.data.readers.layouts.outcomes import side_of
from prefbench.data.readers.options import ReadOptions
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.table import Table
from prefbench.data.readers.text import listed
from prefbench.data.readers.vocabulary import is_number, word
from prefbench.errors import InputError, option

# A table's first rows and columns are enough for a suggestion, which is then tried on all of it.
_ROWS, _COLUMNS = 20_000, 30
Roles = dict[str, int]


def refusal(reading: Reading) -> InputError:
    table, layout = reading.table, reading.options.layout
    made = f"do not make the layout {layout}" if layout else "make no layout"
    seen = f"the columns {listed(table.header, 20)} {made}."
    if 2 * sum(is_number(word(name)) for name in table.header) > len(table.header):
        seen += (
            "" if reading.has("user") else " They look like a row of data; is the header missing?"
        )
        return InputError(f"{table.source}: {seen} {_usage()}")
    head = replace(reading, table=table.take(slice(_ROWS)))
    columns = [column for column in head.spare()[:_COLUMNS] if cells.seen(head.table, column)]
    likely = _wide_choice(head) or _sides(head, columns) or _long(head, columns)
    if new := {role: c for role, c in likely.items() if reading.roles.get(role) != c}:
        held = ", ".join(f"{reading.name(column)} as {role}" for role, column in new.items())
        names = {role: table.header[column] for role, column in new.items()}
        return reading.doubt(f"{seen} Their values suggest {held}.", **names)
    has_answers = reading.has("item") and any(map(reading.has, ("rating", "rank", "chosen")))
    if has_answers and not (reading.has("user") or reading.has("task")):
        seen += " Nothing says whose answer a row is."
    return InputError(f"{table.source}: {seen} {_usage()}")


def _wide_choice(reading: Reading) -> Roles:
    """A column that holds the names with which other headers end or begin."""
    table = reading.table
    for column in reading.spare("user")[: 10 * _COLUMNS]:
        if (
            not cells.holds_numbers(table, column)
            and 1 < len(seen := cells.seen(table, column)) < 50
        ):
            blocks = find_blocks(replace(reading, roles={"chosen": column}), ["chosen"])
            if seen <= set(map(str.lower, blocks.alternatives)):
                return {"chosen": column}
    return {}


def _sides(reading: Reading, columns: list[int]) -> Roles:
    """Two columns of the same names that differ in each row, and one of outcomes."""
    table = reading.table
    named = {c: cells.seen(table, c) for c in columns if not cells.holds_numbers(table, c)}
    for first, second in combinations(named, 2):
        shared = named[first] & named[second]
        ours, theirs = (cells.texts(table.sample, column) for column in (first, second))
        if 3 * len(shared) < len(named[first] | named[second]) or (ours == theirs).mean() > 0.1:
            continue
        headers = [str(table.header[column]) for column in (first, second)]
        for column in (c for c in columns if c not in (first, second)):
            seen = cells.seen(table, column)
            if len(seen) > 1 and all(
                x in ("0", "-1") or side_of(x, headers) is not None for x in seen
            ):
                return {"first": first, "second": second, "outcome": column}
    return {}


def _long(reading: Reading, columns: list[int]) -> Roles:
    """Columns that group rows, one that differs in each row of a group, and one of answers."""
    table, roles = reading.table, reading.roles
    codes = {column: cells.encoded(table, column)[0] + 1 for column in columns}
    known = {role: roles[role] for role in ("user", "task") if roles.get(role) in codes}
    free = [column for column in columns if column not in roles.values()]
    keys = [known]
    if len(known) < 2:
        keys += [known | {"task" if "user" in known else "user": column} for column in free]
    if not known:
        keys += [{"user": user, "task": task} for user, task in combinations(free[:4], 2)]
    for key in filter(None, keys):
        group = joint(*(codes[column] for column in key.values()))
        if np.median(np.bincount(group)) < 2:
            continue
        rest = [c for c in columns if c not in key.values() and varies(group, codes[c])]
        items = [c for c in rest if joint(group, codes[c]).max() + 1 >= 0.98 * len(group)]
        items = [c for c in items if len(group) < 20 or 2 * codes[c].max() <= len(group)]
        items.sort(key=lambda c: (c != roles.get("item"), cells.holds_numbers(table, c)))
        answers = _answers(reading, [c for c in rest if c not in items[:1]], group)
        if answers and (items or "chosen" in answers):
            if list(key) == ["task"] and "chosen" not in answers and not reading.is_named("task"):
                key = {"user": key["task"]}
            return key | dict(zip(["item"], items, strict=False)) | answers
    return {}


def _answers(reading: Reading, columns: list[int], group: np.ndarray) -> Roles:
    found: dict[str, list[int]] = {"chosen": [], "best": [], "rank": [], "rating": [], "": []}
    for column in columns:
        with suppress(InputError):
            found[_answer_role(reading.table, column, group)].append(column)
    if len(found["chosen"]) == 2:
        first, second = (cells.marks(reading.table, column) for column in found["chosen"])
        if not (first & second).any():
            return dict(zip(("best", "worst"), found["chosen"], strict=True))
    for role in ("chosen", "best", "rank"):
        if found[role]:
            return {role: found[role][0]}
    # Any numbers could be ratings, so only a header or the lack of a rival shows them.
    rated = [c for c in found["rating"] if c == reading.roles.get("rating")] or found["rating"]
    return {"rating": rated[0]} if len(rated) == 1 else {}


def _answer_role(table: Table, column: int, group: np.ndarray) -> str:
    is_marked = cells.holds_marks(table, column)
    if is_marked and (np.bincount(group, cells.marks(table, column)) == 1).mean() > 0.9:
        return "chosen"
    if not cells.holds_numbers(table, column):
        return ""
    value, sizes = np.nan_to_num(cells.numbers(table, column)).clip(-1e9, 1e9), np.bincount(group)
    total, squares = np.bincount(group, value), np.bincount(group, value**2)
    if ((total == 0) & (squares == 2)).mean() > 0.9:
        return "best"
    counting = (2 * total == sizes * (sizes + 1)) & (3 * squares == total * (2 * sizes + 1))
    return "rank" if counting.mean() > 0.9 else "rating"


def _usage() -> str:
    sides = ReadOptions(first="NAME", second="NAME", outcome="NAME").as_call()
    return (
        "Use the headers user,item,rating or user,item,rank or winner,loser or task,item,chosen, "
        f"or name the columns, as in {option('--item-column', 'NAME')}. For two sides, give "
        f"{sides}. For one row a user and one column an item, give "
        f"{option('--item-columns', 'PATTERN')}, or {option('--layout', 'wide-ratings')}."
    )

"""A task in each row. It is read by giving each of its alternatives a row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from prefbench.data.observations import Observations
from prefbench.data.readers import cells
from prefbench.data.readers.attributes import NONE_WORDS
from prefbench.data.readers.headers import key_of, names_of, words_of
from prefbench.data.readers.layouts import choices
from prefbench.data.readers.layouts.blocks import Blocks, find_blocks, item_block, picks
from prefbench.data.readers.layouts.side_columns import ITEM_WORDS, TEXT_WORDS
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.table import Table
from prefbench.data.readers.text import listed, quoted
from prefbench.data.readers.vocabulary import is_tie

_NONE = "none"


def _pick_roles(reading: Reading) -> list[str]:
    return ["best", "worst"] if reading.has("best", "worst") else ["chosen"]


def has_wide_choices(reading: Reading) -> bool:
    table, roles = reading.table, _pick_roles(reading)
    if not reading.has(*roles) or reading.is_named("first"):
        return False
    if not (blocks := find_blocks(reading, roles)) or reading.options.layout:
        return bool(blocks)
    column = reading.roles[roles[0]]
    if reading.has("item") or choices.has_one_pick_a_task(reading.fresh()):
        return False
    if len(blocks.alternatives) > 2:
        return cells.seen(table, column) != {"0", "1"}
    # Two alternatives with ties, with texts, or with nothing but names are two sides.
    stems = [set(words_of(stem)) for stem in blocks.columns]
    has_ties = any(is_tie(x) and key_of(x) not in NONE_WORDS for x in cells.seen(table, column))
    has_numbers = any(cells.holds_numbers(table, columns[0]) for columns in blocks.full().values())
    is_described = any(stem - ITEM_WORDS for stem in stems) and (has_numbers or len(stems) > 1)
    return is_described and not has_ties and not any(stem & TEXT_WORDS for stem in stems)


def read_wide_choices(reading: Reading) -> Observations:
    roles = _pick_roles(reading)
    blocks = find_blocks(reading, roles)
    choices.has_tasks(reading)
    table, task = reading.table, reading.roles.get("task")
    _lengthen(
        reading, blocks, {role: picks(reading, reading.roles[role], blocks) for role in roles}
    )
    reading.notes.append(f"Each row is a task, with columns for {listed(blocks.alternatives)}.")
    choices.has_tasks(reading)
    data = (choices.read_choices if roles == ["chosen"] else choices.read_best_worst)(reading)
    if data.people is None or data.people.named:
        return data
    labels = _task_labels(table, task, list(map(int, data.people.labels)))
    return replace(data, people=replace(data.people, labels=labels))


def _task_labels(table: Table, column: int | None, rows: list[int]) -> list:
    """What the wide table calls these rows: by its column of tasks, or else by their numbers."""
    if column is None:
        return table.row_numbers[rows].tolist()
    [codes], labels = cells.labels(table, column)
    return ["" if code == cells.BLANK else labels[code] for code in codes[rows].tolist()]


def _lengthen(reading: Reading, blocks: Blocks, picked: dict[str, np.ndarray]) -> None:
    """Go on with a table in the choices layout, whose rows keep the places of the wide ones."""
    table, options = reading.table, reading.options
    has_none = any((place == len(blocks.alternatives)).any() for place in picked.values())
    alternatives = [*blocks.alternatives, *[_NONE] * has_none]
    spread = {column for block in blocks.columns.values() for column in block.values()}
    spread |= {reading.roles[role] for role in (*picked, "task") if reading.has(role)}
    tasks = np.flatnonzero(np.any([~cells.empty(table, column) for column in spread], axis=0))
    rows, place = np.tile(tasks, len(alternatives)), np.arange(len(alternatives)).repeat(len(tasks))

    keys = [key_of(options.available)] if options.available else names_of("available")
    available = next((stem for stem in blocks.columns if key_of(stem) in keys), None)
    item, filled = item_block(table, blocks), table.take(tasks)
    columns = {"task": pd.Series(rows)}
    columns |= {role: pd.Series(pick[rows] == place) for role, pick in picked.items()}
    for stem, block in blocks.columns.items():
        filler = "0" if cells.holds_numbers(table, min(block.values())) else None
        filler = "1" if stem == available else _NONE if stem == item else filler
        if filler == "0" and (lacking := [alt for alt in blocks.alternatives if alt not in block]):
            reading.notes.append(f"{quoted(stem)} is 0 for {listed(lacking)}.")
        columns[stem] = filled.stacked([block.get(alt) for alt in alternatives], filler)
    if item is None:
        names = [int(name) if table.typed and name.isdecimal() else name for name in alternatives]
        columns[item := "alternative"] = pd.Series(pd.Categorical.from_codes(place, names))

    rest = [c for c, name in enumerate(table.header) if c not in spread and name not in columns]
    long = table.with_columns(rest).take(rows)
    reading.reshape(
        replace(long, header=[*columns, *long.header], columns=[*columns.values(), *long.columns]),
        **dict.fromkeys(["chosen", "best", "worst", "item"]),
        task="task",
        available=options.available and available,
        none=None if has_none else options.none,
    )
    reading.roles["item"] = list(columns).index(item)

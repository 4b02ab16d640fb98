"""What a shown row says of its item: attributes, a "none" option, and whether it has a name."""

import string

import numpy as np
import pandas as pd

from prefbench.data.observations import Columns, Items
from prefbench.data.readers import cells
from prefbench.data.readers.answers import Answers, compact, joint, varies
from prefbench.data.readers.giveaways import gives_away
from prefbench.data.readers.headers import POSITIONS, column_named, key_of, words_of
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.table import cell_text
from prefbench.data.readers.text import listed, quoted
from prefbench.data.readers.vocabulary import DATE
from prefbench.errors import InputError, option

NONE_WORDS = {
    *("none", "noneofthese", "noneofthem", "noneoftheabove", "neither", "nochoice"),
    *("optout", "nopurchase", "nobuy", "outside", "outsidegood", "outsideoption"),
}
# Text with more values than this is a remark or an id, and no category.
_MOST_LEVELS = 200
# An attribute does not apply to an item that lacks it in all of at least this many rows.
_FEWEST_ROWS = 5


def described_items(
    reading: Reading, answers: Answers, rows: np.ndarray, labels: list
) -> tuple[Items, Columns]:
    """The items, and the attributes of `answers`, which are these `rows` of the table."""
    task = compact(answers.group)[0]
    found = _candidates(reading, task, answers.item, rows)
    none = _none(reading, answers.item, labels, [x for x in found.values() if _differs(task, x)])
    real = answers.item != none
    attributes, is_wanted = {}, reading.options.attributes is not None
    for column, values in found.items():
        if reading.known is None and gives_away(values, task, answers.value, is_wanted):
            raise reading.doubt_column(
                column,
                f"{reading.name(column)} gives the answer away: it alone tells the picked row "
                "from the others in every task, so it cannot be an attribute.",
            )
        filled = _filled(reading, column, values, answers.item, real, rows)
        if filled is not None:
            reading.used[column] = ""
            attributes[str(reading.table.header[column])] = filled
    if attributes:
        reading.notes.append(f"Attributes: {listed(list(attributes), 40)}.")
    if none >= 0:
        reading.notes.append(f"{quoted(labels[none])} is the option of choosing nothing.")
    if reading.known is not None:
        named = reading.known.named
    elif named := reading.has("item"):
        named = reading.is_named("item") or not attributes or not _is_position(labels, none)
        named = named or _position_matters(answers.take(real), attributes, real)
        if not named:
            reading.notes.append(
                "The alternatives are only numbered, so their attributes say what they are. If "
                "each number is a product of its own, name its column with "
                f"{option('--item-column')}."
            )
    return Items(labels, none=labels[none] if none >= 0 else None, named=named), attributes


def _candidates(
    reading: Reading, task: np.ndarray, item: np.ndarray, rows: np.ndarray
) -> dict[int, np.ndarray]:
    """The columns that the user named, or else those that vary within a task."""
    table, names = reading.table, reading.options.attributes
    if names is not None:
        if list(names) == ["none"] and "none" not in table.header:
            return {}
        columns = [column_named(table, name) for name in names]
        if taken := [column for column in columns if column in reading.used]:
            raise InputError(
                f"{reading.name(taken[0])} has another role. It is no {option('--attribute')}."
            )
        return {column: cells.measures(table, column)[rows] for column in columns}
    found = {}
    for column in reading.spare():
        name, numeric = table.header[column], cells.holds_numbers(table, column)
        if not numeric:
            codes, values = cells.encoded(table, column)
            if len(values) > _MOST_LEVELS or _is_date(reading, column):
                continue
        if reading.known is not None:
            found[column] = cells.measures(table, column)[rows]
            continue
        is_id = key_of(name) in {*POSITIONS, "timestamp"} or words_of(name)[-1:] == ["id"]
        if is_id or not (numeric or _adds_to(item, codes[rows] + 1)):
            continue
        values = cells.measures(table, column)[rows]
        # Beside each person's one ranking, a fixed fact about an item is a feature of it.
        is_feature = reading.has("rank") and not reading.has("task") and not _differs(item, values)
        if _differs(task, values) and not is_feature:
            found[column] = values
    return found


def _is_date(reading: Reading, column: int) -> bool:
    words = cells.seen(reading.table, column)
    return all(DATE.match(text) for text in words) and bool(words)


def _adds_to(item: np.ndarray, category: np.ndarray) -> bool:
    """Whether a category is more than a second name for the item, or a name for each row."""
    own_row = len(item) > 20 and not varies(category, np.arange(len(item)))
    return not own_row and (varies(item, category) or varies(category, item))


def _none(reading: Reading, item: np.ndarray, labels: list, columns: list[np.ndarray]) -> int:
    """The code of the option of choosing nothing, or -1. `columns` vary within tasks."""
    texts, wanted = list(map(cell_text, labels)), reading.options.none
    if wanted in texts:
        return texts.index(wanted)
    if wanted is not None and reading.known is None:
        raise InputError(f"{option('--none', wanted)} is no item. The items are {listed(labels)}.")
    empty = [cells.blanks(x) | (x == (0 if x.dtype == float else "0")) for x in columns]
    is_bare = np.logical_and.reduce(empty) if empty else np.ones(len(item), bool)
    if reading.known is not None and reading.known.none is None:
        return -1
    if reading.known is not None and (text := cell_text(reading.known.none)) in texts:
        if text.isdecimal() and not is_bare[item == texts.index(text)].all():
            raise InputError(
                f"{reading.source}: alternative {text} has attributes, but to this model it is "
                f"the option of choosing nothing. Renumber it, or confirm with "
                f"{option('--none', text)}."
            )
        return texts.index(text)
    for code, text in enumerate(texts):
        if key_of(text) in NONE_WORDS:
            return code
    # An alternative with nothing to it, not even what all the others have, such as a price.
    shown = np.bincount(item, minlength=len(labels))
    [bare] = np.nonzero((shown > 0) & (np.bincount(item, is_bare, len(labels)) == shown))
    if len(empty) > 1 and len(bare) == 1 and any(not x[item != bare[0]].any() for x in empty):
        return int(bare[0])
    return -1


def _differs(task: np.ndarray, values: np.ndarray) -> bool:
    return varies(task, np.nan_to_num(values, nan=np.inf) if values.dtype == float else values)


def _filled(
    reading: Reading,
    column: int,
    values: np.ndarray,
    item: np.ndarray,
    real: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray | None:
    """The values, with a neutral one wherever the attribute does not apply."""
    blank = cells.blanks(values)
    if not blank.any() and real.all():
        return values
    absent = (np.bincount(item, ~blank) == 0) & (np.bincount(item) >= _FEWEST_ROWS)
    if (wrong := blank & real & ~absent[item]).any() or (blank | ~real).all():
        if reading.options.attributes is None and (reading.known is not None or not wrong.any()):
            return None
        raise reading.table.error(
            rows[wrong if wrong.any() else blank | ~real].min(),
            f"the attribute {reading.name(column)} is blank. Fill it in, or leave it out with "
            f"{option('--ignore-column')}.",
        )
    neutral = 0.0 if values.dtype == float else min(pd.unique(values[real & ~blank]))
    if (blank & real).any():
        reading.notes.append(
            f"{reading.name(column)} is {cell_text(neutral)} for items that never have it."
        )
    return np.where(blank | ~real, neutral, values)


def _is_position(labels: list, none: int) -> bool:
    texts = [cell_text(label).upper() for code, label in enumerate(labels) if code != none]
    numbers = [str(place + 1) for place in range(len(texts))]
    return texts in (numbers, list(string.ascii_uppercase[: len(texts)]))


def _position_matters(answers: Answers, attributes: Columns, real: np.ndarray) -> bool:
    """Whether numbered alternatives differ in kind, as modes of travel do.

    Mere positions come in order, offer the same things, and are picked about equally often. A
    mistake in this direction only adds constants that are near 0.
    """
    task, item = compact(answers.group)[0], compact(answers.item)[0]
    sizes, shown = np.bincount(task), np.bincount(item)
    if (item >= sizes[task]).any():
        return True
    for values in (values[real] for values in attributes.values()):
        x = values / (abs(values).max() or 1) if values.dtype == float else values == values[0]
        if (np.bincount(item, x) / shown)[item].var() > x.var() / 4:
            return True
    picked = answers.value == answers.value.max()
    who = np.zeros_like(task) if answers.person is None else answers.person
    # How often two picks agree, among one person's and among everyone's.
    for group in (who[picked], np.zeros(picked.sum(), int)):
        same, every = (np.bincount(codes) for codes in (joint(group, item[picked]), group))
        by_chance = (every * (every - 1.0)).sum() * (1 / sizes).mean()
        if (same * (same - 1.0)).sum() > 1.1 * by_chance + 4 * np.sqrt(by_chance):
            return True
    return False

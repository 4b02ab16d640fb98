"""What the layouts with a row for each shown item share: whose row it is, and of which task."""

import numpy as np

from prefbench.data.observations import Groups, Kind, Observations, People
from prefbench.data.readers import cells
from prefbench.data.readers.answers import Answers, by_item, compact, joint, store, varies
from prefbench.data.readers.attributes import described_items
from prefbench.data.readers.headers import find_column, key_of
from prefbench.data.readers.options import FLAGS
from prefbench.data.readers.people import described_people, owners, refuse_unread_users
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.table import cell_text
from prefbench.data.readers.text import require_items
from prefbench.data.readers.vocabulary import word
from prefbench.errors import InputError, option

SECOND_ANSWER = "a second answer, which was not used"
_KEYS = ("user", "task", "item", "rating", "rank", "chosen", "best", "worst", "available")


def is_grouped(reading: Reading) -> bool:
    """Whether something says which rows belong together. An `id` that does so is the user."""
    column = find_column(reading.table, ["id"], reading.roles.values())
    if column is not None and not reading.has("user"):
        group = groups(reading, column)
        if np.median(np.bincount(group)) > 1:
            reading.roles["user"] = column
    return reading.has("user") or reading.has("task") or reading.known is not None


def groups(reading: Reading, *more: int) -> np.ndarray:
    """A code for each combination of user, task and these columns, for weighing evidence."""
    columns = [reading.roles[role] for role in ("user", "task") if reading.has(role)]
    codes = [cells.encoded(reading.table, column)[0] for column in (*columns, *more)]
    return joint(*codes) if codes else np.zeros(len(reading.table), int)


def coded(
    reading: Reading, value: np.ndarray, answered: np.ndarray, shown: bool = False
) -> tuple[Answers, list, People | None]:
    """Every row, coded. One that holds an answer must say whose it is and of what.

    With `shown`, so must one that only names an item.
    """
    table = reading.table
    cells.encode_together(table, map(reading.roles.__getitem__, filter(reading.has, _KEYS[:3])))
    if reading.has("item"):
        [item], labels = cells.labels(table, reading.take("item"))
        require_items(table.source, len(labels))
        cells.require_filled(table, reading.roles["item"], item, answered)
        needed = item != cells.BLANK if shown else answered
    else:
        needed = answered
        for role in filter(reading.has, ("user", "task")):
            needed = needed | (cells.labels(table, reading.roles[role])[0][0] != cells.BLANK)
    person, names = owners(reading, "user", needed)
    task, task_names = owners(reading, "task", needed)
    if person is not None and task is not None:
        group = joint(person, task)
    elif (owner := person if task is None else task) is not None:
        group = owner
    elif reading.known is not None:
        group = np.zeros(len(table), int)
    else:
        group = np.full(len(table), cells.BLANK)
        column = reading.roles.get("user", reading.roles.get("task", 0))
        cells.require_filled(table, column, group, needed)
    if not reading.has("item"):
        item, labels = _positions(reading, group, needed)
    elif shown:
        item, labels = _better_names(reading, item, labels, needed)
    person, people = described_people(reading, person, names or task_names, group, needed)
    _refuse_counts(reading, group, needed)
    refuse_unread_users(reading, group)
    return Answers(group, item, value, person), labels, people


def _positions(reading: Reading, group: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, list]:
    """Unnamed alternatives are numbered in the order of their rows."""
    item = np.full(len(group), cells.BLANK)
    item[rows] = Groups.of(group[rows]).places()
    numbers = range(1, int(item.max(initial=-1)) + 2)
    return item, list(numbers if reading.table.typed else map(str, numbers))


def _better_names(
    reading: Reading, item: np.ndarray, labels: list, rows: np.ndarray
) -> tuple[np.ndarray, list]:
    """Numbered alternatives take their names from a column of text that only repeats them."""
    numbered = list(map(cell_text, labels)) == [str(place + 1) for place in range(len(labels))]
    if not numbered or reading.is_named("item") or reading.known is not None:
        return item, labels
    for column in reading.spare(*_KEYS):
        described = reading.table.header[column] in (reading.options.attributes or ())
        if described or cells.holds_numbers(reading.table, column):
            continue
        if len(cells.encoded(reading.table, column)[1]) <= len(labels) + 1:
            [other], names = cells.labels(reading.table, column)
            if len(names) == len(labels) and not varies(item[rows], other[rows]):
                reading.used[reading.roles["item"]], reading.roles["item"] = "", column
                reading.take("item")
                return other, names
    return item, labels


def find_item(reading: Reading) -> None:
    """With no header for the items, take the one column that tells a task's rows apart."""
    table, spare = reading.table, reading.spare(*_KEYS)
    if reading.known is not None:
        wanted = set(map(word, reading.known.labels))
        ours = [reading.roles["item"]] if reading.has("item") else []
        if reading.known.named and not reading.is_named("item"):
            fitting = (c for c in ours + spare if set() < cells.seen(table, c) <= wanted)
            if (column := next(fitting, None)) is not None:
                reading.roles["item"] = column
        return
    if reading.has("item"):
        return
    task, varying = groups(reading), 0
    names: list[int] = []
    numbers: list[int] = []
    for column in (c for c in spare if table.header[c] not in (reading.options.attributes or ())):
        codes, values = cells.encoded(table, column)
        varying += varies(task, codes)
        if 1 < len(values) <= len(table) / 2 and joint(task, codes).max() + 1 >= 0.99 * len(table):
            is_position = len(values) <= np.bincount(task).max() + 1 and "1" in (
                words := cells.seen(table, column)
            )
            is_position = is_position and all(map(str.isdecimal, words))
            is_number = cells.holds_numbers(table, column) and not is_position
            (numbers if is_number else names).append(column)
    if len(names) == 1:
        reading.roles["item"] = names[0]
    elif varying == len(numbers) == 1 and all(map(str.isdecimal, cells.seen(table, numbers[0]))):
        raise reading.doubt(
            f"{reading.name(numbers[0])} may hold the items' ids. (If it is a quantity, name it "
            f"with {option('--attribute')}.)",
            item=table.header[numbers[0]],
        )


def on_offer(reading: Reading, answered: np.ndarray) -> np.ndarray:
    """The rows whose item was available."""
    table = reading.table
    if not reading.has("available") or not (
        reading.is_named("available") or cells.holds_marks(table, reading.roles["available"])
    ):
        return np.ones(len(table), bool)
    offered = cells.marks(table, column := reading.take("available"))
    if (wrong := answered & ~offered).any():
        raise table.error(
            wrong.argmax(),
            f"this row holds an answer, but {reading.name(column)} says that it was not "
            "available. Correct it; if the column means something else, name it with "
            f"{option('--attribute')} or {option('--ignore-column')}.",
        )
    reading.leave_out((~offered).sum(), "row", "whose item was not available")
    return offered


def once_each(reading: Reading, answers: Answers, keep: np.ndarray, verb: str) -> np.ndarray:
    """The rows to keep, by group and item. No group may hold an item twice."""
    order, repeats = by_item(answers.take(keep))
    rows = np.flatnonzero(keep)[order]
    if repeats.any():
        at = np.flatnonzero(repeats)[rows[repeats].argmin()]
        role = "user" if reading.has("task") else "task"
        hint = "" if reading.has(role) else f", or tell the sets apart with {option(FLAGS[role])}"
        raise reading.table.error(
            rows[at],
            f"{reading.table.cell(rows[at], reading.roles['item'])} is {verb} twice, here and on "
            f"{reading.table.place(rows[at - 1])}. Remove one of them{hint}.",
        )
    return rows


def refuse_hidden_sets(reading: Reading, top: np.ndarray, rows: np.ndarray, sign: str) -> None:
    """Where a group has several `top` rows, an unread column may split it into sets with one."""
    role = "user" if reading.has("task") else "task"
    spare = [] if reading.has(role) or not rows.any() else reading.spare(*_KEYS)
    if not spare or np.bincount(groups(reading)[rows], top[rows]).max() < 2:
        return
    fits = {}
    for column in spare:
        group = compact(groups(reading, column)[rows])[0]
        if np.median(np.bincount(group)) > 1:
            fits[column] = (np.bincount(group, top[rows]) == 1).mean()
    if fits and fits[column := max(fits, key=fits.__getitem__)] > 0.8:
        raise reading.doubt(
            f"{sign} for each {reading.name(column)}. (If that is chance, leave it out with "
            f"{option('--ignore-column')}.)",
            **{role: reading.table.header[column]},
        )


def store_shown(
    reading: Reading,
    kind: Kind,
    what: str,
    answers: Answers,
    rows: np.ndarray,
    labels: list,
    people: People | None,
) -> Observations:
    """The store for `answers`, which are these rows of the table, with their attributes."""
    items, attributes = described_items(reading, answers, rows, labels)
    if len(rows) and not attributes and not reading.has("item"):
        raise InputError(
            f"{reading.source}: nothing says what was shown. Name the items' column with "
            f"{option('--item-column')}, or add columns that describe them."
        )
    return store(reading, kind, what, answers, items, people, attributes)


def _refuse_counts(reading: Reading, group: np.ndarray, rows: np.ndarray) -> None:
    column = reading.roles.get("count")
    if column is None or column in reading.used or reading.known is not None:
        return
    if key_of(reading.table.header[column]) in ("count", "counts", "frequency", "freq") and (
        reading.has("rating")
        or not varies(group[rows], cells.encoded(reading.table, column)[0][rows])
    ):
        raise InputError(
            f"{reading.source}: only pairs can have a count. Repeat the rows for each user or "
            f"task that it stands for, or use it as {option('--weight-column')}, or leave it out "
            f"with {option('--ignore-column')}."
        )

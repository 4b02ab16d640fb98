"""Who gave each row, and what the table says of them: covariates and survey weights."""

import numpy as np

from prefbench.data.observations import People
from prefbench.data.readers import cells
from prefbench.data.readers.answers import varies
from prefbench.data.readers.headers import (
    PERSON_WORDS,
    column_named,
    find_column,
    key_of,
    words_of,
)
from prefbench.data.readers.labels import look_alikes
from prefbench.data.readers.reading import Absent, Reading
from prefbench.data.readers.text import listed
from prefbench.errors import option

WEIGHTS = ("weight", "weights", "wt", "wgt", "surveyweight", "sampleweight", "samplingweight")
_ID_WORDS = {
    *("id", "uuid", "name", "hash", "hashed", "anon", "anonymous", "index", "no", "num", "number"),
    *("code", "key", "address", "crowd", "human", "mturk", "prolific"),
}
_UNSTATED = "(blank)"


def owners(reading: Reading, role: str, needed: np.ndarray) -> tuple[np.ndarray | None, list]:
    """The codes and labels of the users or tasks, unless that column is absent or wholly blank."""
    if not reading.has(role):
        return None, []
    [codes], names = cells.labels(reading.table, column := reading.take(role))
    if not names:
        reading.used[column] = ""
        reading.notes.append(f"The {role} column is blank, so it was not used.")
        return None, []
    cells.require_filled(reading.table, column, codes, needed)
    reading.notes += look_alikes(names, role)
    return codes, names


def refuse_unread_users(reading: Reading, answer: np.ndarray) -> None:
    """Answers are not anonymous while an unread column may say whose they are.

    `answer` codes what a row is about: its task, or its pair of items.
    """
    for column in reading.spare() if reading.known is None and not reading.has("user") else ():
        name = reading.table.header[column]
        if name in reading.options.covariates:
            continue
        own = set(words_of(name)) - _ID_WORDS
        if key_of(name) == "id" or (own and own <= PERSON_WORDS):
            codes, values = cells.encoded(reading.table, column)
            if 1 < len(values) < len(codes) and varies(codes + 1, answer):
                raise reading.doubt(
                    f"{reading.name(column)} may say whose answer each row is. (If it does not, "
                    f"leave it out with {option('--ignore-column')}.)",
                    user=name,
                )


def described_people(
    reading: Reading,
    person: np.ndarray | None,
    labels: list,
    task: np.ndarray | None,
    rows: np.ndarray,
) -> tuple[np.ndarray | None, People | None]:
    """Each row's person, and the people. Only the rows in the mask `rows` count.

    With no `task`, each row is one. With no `person`, `labels` are the tasks', and each task gets
    an unnamed person if it has covariates or a weight to carry.
    """
    table, weighted = reading.table, _weight_column(reading, task, rows)
    if weighted is None and not reading.options.covariates:
        return person, None if person is None else People(labels)
    named = person is not None
    if person is None:
        person = np.arange(len(rows)) if task is None else task
        labels = labels or table.row_numbers.tolist()
    weight = None if weighted is None else _weights(reading, weighted, person, rows)
    covariates = {}
    for column in (column_named(table, name) for name in reading.options.covariates):
        reading.used[column] = ""
        values = cells.measures(table, column)
        covariates[str(table.header[column])] = _per_person(reading, column, values, person, rows)
    if covariates:
        reading.notes.append(f"Covariates: {listed(list(covariates), 40)}.")
    return person, People(labels, covariates, weight, named)


def _weights(reading: Reading, column: int, person: np.ndarray, rows: np.ndarray) -> np.ndarray:
    table = reading.table
    reading.used[column] = "weight"
    values = cells.numbers(table, column)
    if (negative := rows & (values < 0)).any():
        row = negative.argmax()
        message = "is below 0. Correct it, or write 0 to leave this user out."
        raise table.error(row, f"the weight {table.cell(row, column)} {message}")
    weight = _per_person(reading, column, values, person, rows)
    if (zero := values == 0).any():
        raise Absent(table, zero | np.isin(person, person[zero & rows]), "weight")
    return weight


def _weight_column(reading: Reading, task: np.ndarray | None, rows: np.ndarray) -> int | None:
    table, options = reading.table, reading.options
    if reading.has("weight") or reading.known is not None:
        return reading.roles.get("weight")
    column = find_column(table, WEIGHTS, reading.used)
    if column is None or table.header[column] in (*(options.attributes or ()), *options.covariates):
        return None
    # One that differs within a task says how heavy the item is.
    is_attribute = task is not None and varies(task[rows], cells.encoded(table, column)[0][rows])
    return None if is_attribute else column


def _per_person(
    reading: Reading, column: int, values: np.ndarray, owner: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """One value for each person, which need only stand in one of their rows."""
    table, stated = reading.table, rows & ~cells.blanks(values)
    row_of = np.full(int(owner.max(initial=0)) + 1, -1)
    row_of[owner[stated]] = np.flatnonzero(stated)
    if (differs := stated & (values != values[row_of[owner]])).any():
        row = differs.argmax()
        raise table.error(
            row,
            f"{reading.name(column)} is {table.cell(row, column)} here, but "
            f"{table.cell(row_of[owner[row]], column)} on {table.place(row_of[owner[row]])} for "
            "the same user. Give each user one value, or leave it out with "
            f"{option('--ignore-column')}.",
        )
    if values.dtype != float:
        return np.where(row_of < 0, _UNSTATED, values[row_of])
    if (absent := rows & (row_of[owner] < 0)).any():
        raise table.error(
            absent.argmax(), f"{reading.name(column)} is blank for this user. Fill it in."
        )
    return values[row_of]

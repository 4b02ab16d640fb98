"""What the layouts with a row for each person share: who that is, and the items' columns."""

from fnmatch import fnmatchcase

import numpy as np

from prefbench.data.observations import People
from prefbench.data.readers import cells
from prefbench.data.readers.headers import SUMMARIES, find_column, key_of
from prefbench.data.readers.labels import look_alikes
from prefbench.data.readers.people import described_people
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.text import listed, quoted
from prefbench.data.readers.vocabulary import DATE, is_number, place_of
from prefbench.errors import InputError, option

ID_KEYS = ("responseid", "id", "name", "unnamed0", "caseid", "ballotid", "email", "emailaddress")


def user_column(reading: Reading) -> int | None:
    table = reading.table
    if (column := reading.roles.get("user", find_column(table, ID_KEYS, reading.used))) is not None:
        return column
    # A spreadsheet's table may start in its second column.
    for column, name in enumerate(table.header[:2]):
        if (words := cells.seen(table, column)) and column not in reading.used:
            is_text = not any(place_of(x) or is_number(x) for x in words)
            if name == "" or (is_text and not any(map(DATE.match, words))):
                return column
        if name != "":
            break
    return None


def row_people(reading: Reading, answered: np.ndarray) -> tuple[np.ndarray, People | None]:
    """The person of each row, where no person has two."""
    table, user = reading.table, user_column(reading)
    count = find_column(table, ["count", "frequency", "freq", "votes"], reading.used)
    if count is not None and not reading.has("weight"):
        raise reading.doubt(
            f"{reading.name(count)} may say how many people a row stands for. (If it does not, "
            f"leave it out with {option('--ignore-column')}.)",
            weight=table.header[count],
        )
    if user is None:
        reading.notes.append("No column names the users, so each row is one.")
        person = np.arange(len(table))
        numbers = table.row_numbers.tolist()
        names = list(numbers if table.typed else map(str, numbers))
        return person, described_people(reading, person, names, None, answered)[1]
    reading.used[user] = "user"
    [person], names = cells.labels(table, user)
    summary = np.array([*(key_of(name) in SUMMARIES for name in names), True])[person] & answered
    if summary.any():
        raise table.error(
            row := summary.argmax(),
            f"the user is {table.cell(row, user)}. Name the user, or delete a row of totals.",
        )
    rows = np.flatnonzero(answered)
    first = np.unique(person[rows], return_index=True)[1]
    if len(first) < len(rows):
        raise table.error(
            row := np.delete(rows, first)[0],
            f"{table.cell(row, user)} has a second row, where a wide sheet has one a user. "
            "Merge the two rows.",
        )
    reading.leave_out((~answered & (person != cells.BLANK)).sum(), "user", "with no answer")
    reading.notes += look_alikes(names, "user")
    return person, described_people(reading, person, names, None, answered)[1]


def matching(reading: Reading) -> list[int]:
    """The columns that --item-columns names, in its order."""
    header, found = list(map(str, reading.table.header)), []
    for given in map(str, reading.options.item_columns):
        for pattern in [given] if given in header else map(str.strip, given.split(",")):
            # Brackets are common in headers, so only * and ? are special.
            wild = pattern.casefold().replace("[", "[[]")
            matches = [c for c, name in enumerate(header) if fnmatchcase(name.casefold(), wild)]
            if not matches:
                raise InputError(
                    f"{reading.source} has no column like {quoted(pattern)}. Its columns are "
                    f"{listed(header, 30)}."
                )
            found += [c for c in matches if c != reading.roles.get("user")]
    return list(dict.fromkeys(found))

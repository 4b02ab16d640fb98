"""A row for each person, with the item that they put first, second and so on."""

import re

import numpy as np

from prefbench.data.observations import Items, Observations
from prefbench.data.readers import cells
from prefbench.data.readers.answers import Answers, by_item, compact, store, unranked_last
from prefbench.data.readers.headers import words_of
from prefbench.data.readers.layouts.rows import matching, row_people
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.vocabulary import place_of, word
from prefbench.errors import as_flag, option

_NO_VOTE = {"skipped", "undervote", "overvote", "na", "n/a", "-"}


def has_places(reading: Reading) -> bool:
    if len(columns := _place_columns(reading)) < 2:
        return False
    if reading.options.layout:
        return True
    codes, labels = cells.labels(reading.table.sample, *columns)
    grid = np.sort(np.column_stack(_votes(codes, labels)))
    if ((grid[:, 1:] == grid[:, :-1]) & (grid[:, 1:] != cells.BLANK)).any(axis=1).mean() > 0.2:
        return False
    numbered = words_of(reading.table.header[columns[0]])[-1] == "1"
    if numbered and set(map(word, labels)) <= set(map(str, range(1, len(columns) + 1))):
        raise reading.doubt(
            f"{reading.name(columns[0])} may hold the item that came first. (If it holds the rank "
            f"of item 1, use {option('--layout', 'wide-ranks')}.)",
            layout="places",
        )
    return True


def _place_columns(reading: Reading) -> list[int]:
    """The columns that are named for the places 1, 2, 3, ..., in that order."""
    if reading.options.item_columns and reading.options.layout:
        return matching(reading)
    found, bare = {}, 0
    for column in matching(reading) if reading.options.item_columns else reading.spare():
        # As in "Mayor 1st choice".
        name = re.sub(r"^.+\W(?=\d+(st|nd|rd|th) choice$)", "", word(reading.table.header[column]))
        if (place := place_of(name)) and (reading.options.layout or not name.isdecimal()):
            found[int(place)] = column
            bare += name.isalpha() and name in ("first", "second")
    # "first" and "second" alone may be two sides.
    if sorted(found) != list(range(1, len(found) + 1)) or bare == len(found):
        return []
    return [found[place] for place in sorted(found)]


def _votes(codes: list[np.ndarray], labels: list) -> list[np.ndarray]:
    blank = np.array([*(word(label) in _NO_VOTE for label in labels), True])
    return [np.where(blank[column], cells.BLANK, column) for column in codes]


def read_places(reading: Reading) -> Observations:
    columns = _place_columns(reading)
    reading.used |= dict.fromkeys(columns, "")
    codes, labels = cells.labels(reading.table, *columns)
    grid = np.column_stack(_votes(codes, labels))
    words, missing = list(map(word, labels)), reading.options.missing
    if missing is None and ("0" in words or "-1" in words):
        code = "-1" if "-1" in words else "0"
        if ((grid == words.index(code)).sum(axis=1) > 1).any():
            raise reading.doubt(f"{code} looks like a code for no answer.", missing=code)
    grid[np.isin(grid, [c for c, x in enumerate(words) if x == word(missing)])] = cells.BLANK
    person, people = row_people(reading, (grid != cells.BLANK).any(axis=1))
    row, place = np.nonzero(grid != cells.BLANK)
    item, voted = compact(grid[row, place])
    answers = Answers(person[row], item, len(columns) - place, person[row])
    order, repeats = by_item(answers)
    reading.leave_out(repeats.sum(), "place", "whose item already had a better one")
    answers, items = answers.take(order[~repeats]), Items([labels[code] for code in voted])
    if reading.options.unranked == "last":
        answers = unranked_last(reading.source, answers, len(items))
    elif len(answers.item) < len(items) * len(np.unique(row)):
        reading.notes.append(
            f"Unranked items are unobserved ({as_flag('--unranked', 'last')} puts them last)."
        )
    return store(reading, "rankings", "a column for each place", answers, items, people)

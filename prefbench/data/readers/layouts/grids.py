"""Pairs that are spread over columns: a matrix of wins, and a column for each pair."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from prefbench.data.observations import Items, Observations
from prefbench.data.readers import cells
from prefbench.data.readers.answers import described
from prefbench.data.readers.headers import SUMMARIES, key_of
from prefbench.data.readers.labels import sorted_labels
from prefbench.data.readers.layouts import pairs
from prefbench.data.readers.layouts.outcomes import outcomes
from prefbench.data.readers.layouts.rows import matching, row_people
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.table import cell_text
from prefbench.data.readers.vocabulary import mark_of, word
from prefbench.errors import option

# The first of these is only ever put between two items.
_BETWEEN = (r"[ _.-]+(?:vs?|versus|or)[ _.-]+", " ?[:>|/] ?", " - ", "-", "_", r"\.")


def _matrix(reading: Reading) -> tuple[int, dict[int, int | None]] | None:
    """The column that names the rows, and the column of each row's own item, if it has one."""
    table = reading.table
    if len(table) > 2 * len(table.header) + 10:
        return None
    column_of = {same(x): c for same in (word, cell_text) for c, x in enumerate(table.header)}
    for corner in range(min(2, len(table.header))):
        own = {
            row: column_of.get(name, column_of.get(word(name)))
            for row, name in enumerate(cells.texts(table, corner))
            if name and key_of(name) not in SUMMARIES
        }
        shared = set(own.values()) - {None, corner}
        if len(shared) > max(1, len(own) / 2) and len({*own.values()} - {None}) == len(shared):
            return corner, own
    return None


def has_win_matrix(reading: Reading) -> bool:
    if not (found := _matrix(reading)) or reading.options.layout:
        return bool(found)
    table, (corner, own) = reading.table, found
    diagonal = {word(table.columns[c].iloc[row]) for row, c in own.items() if c is not None}
    if not all(mark_of(text) is False or text in ("0.5", "x", "*") for text in diagonal):
        return False
    if corner == reading.roles.get("user"):
        raise reading.doubt(
            "its rows and columns have the same names, as in a matrix of wins. (If people rated "
            f"each other, use {option('--layout', 'wide-ratings')}.)",
            layout="win-matrix",
        )
    return True


def read_win_matrix(reading: Reading) -> Observations:
    corner, own = _matrix(reading) or (0, {})
    table = reading.table.take(np.array(list(own)))
    [item], labels = cells.labels(table, corner)
    if len(labels) < len(table):
        row = pd.Series(item).duplicated().argmax()
        raise table.error(row, f"{table.cell(row, corner)} has a second row. Merge the two.")
    for column in set(reading.spare()) - {corner, *own.values()}:
        if key_of(table.header[column]) not in SUMMARIES and cells.holds_numbers(table, column):
            message = f"{reading.name(column)} has no row. (If it is an item, add its row.)"
            raise reading.doubt_column(column, message)
    wins = np.zeros((len(labels), len(labels)))
    for row, opponent in enumerate(own.values()):
        if opponent is not None:
            others = np.flatnonzero(np.arange(len(table)) != row)
            part = replace(reading, table=table.with_columns([opponent]).take(others))
            wins[item[others], item[row]] = pairs.counts(part, 0, others < 0, step=0.5)
    turned = (
        key_of(table.header[corner]).startswith("loser") or reading.options.direction == "lower"
    )
    wins = wins.T if turned else wins
    first, second = np.nonzero(np.triu(wins + wins.T))
    reading.table = table.with_columns([]).take(np.argsort(item)[first])
    reading.roles = {}
    rows, outcome, weight = pairs.from_wins(reading, wins[first, second], wins[second, first], 0)
    reading.table = reading.table.take(rows)
    what = f"a matrix of how often {'a column beat a row' if turned else 'a row beat a column'}"
    first, second = first[rows], second[rows]
    return pairs.store_pairs(reading, what, Items(labels), first, second, outcome, weight)


def _pair_columns(reading: Reading) -> dict[int, list[str]]:
    """The columns whose headers name two items."""
    spare = matching(reading) if reading.options.item_columns else reading.spare("user")
    for between in _BETWEEN:
        split = {c: re.split(between, str(reading.table.header[c])) for c in spare}
        found = {c: two for c, two in split.items() if len(two) == len({*two} - {""}) == 2}
        both = {a for a, _ in found.values()} & {b for _, b in found.values()}
        if both and between not in _BETWEEN[:2]:
            # With a mark that has other uses, keep the pairs around items that are on both sides.
            linked = {name for two in found.values() if both & {*two} for name in two}
            found = {column: two for column, two in found.items() if linked & {*two}}
        count = len({name for two in found.values() for name in two})
        # A few titles such as "Man vs. Wild" do not make a sheet one of pairs.
        is_main = 4 * len(found) >= len(spare) or 2 * len(found) >= count * (count - 1)
        is_shown = len(found) > 1 and is_main and (both or between == _BETWEEN[0])
        if is_shown or (found and reading.options.layout):
            return found
    return {}


def has_pair_columns(reading: Reading) -> bool:
    return bool(_pair_columns(reading))


def read_pair_columns(reading: Reading) -> Observations:
    table, columns = reading.table, _pair_columns(reading)
    reading.used |= dict.fromkeys(columns, "")
    labels = sorted_labels({name for two in columns.values() for name in two})
    answered = np.any([~cells.empty(table, column) for column in columns], axis=0)
    person, people = row_people(reading, answered)
    rows = np.tile(np.arange(len(table)), len(columns))
    codes = np.repeat([list(map(labels.index, two)) for two in columns.values()], len(table), 0)
    answers = table.stacked(list(columns))
    stacked = replace(table.with_columns([]).take(rows), header=["A:B"], columns=[answers])
    outcome = outcomes(replace(reading, table=stacked), 0, ["A", "B"], list(codes.T), labels)
    reading.leave_out((np.isnan(outcome) & answered[rows]).sum(), "pair", "with no answer")
    keep = np.flatnonzero(~np.isnan(outcome))
    keep = keep[np.argsort(person[rows[keep]], kind="stable")]
    first, second = codes[keep].T
    data = pairs.as_pairs(Items(labels), first, second, outcome[keep], person[rows[keep]], people)
    return described(reading, data, "a column for each pair")

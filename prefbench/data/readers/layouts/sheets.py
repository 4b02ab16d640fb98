"""A row for each person, and a column for each item."""

import re
from collections import defaultdict
from collections.abc import Iterator
from os.path import commonprefix

import numpy as np

from prefbench.data.observations import Items, Kind, Observations
from prefbench.data.readers import cells
from prefbench.data.readers.answers import Answers, store, unranked_last
from prefbench.data.readers.headers import SUMMARIES, find_column, key_of, words_of
from prefbench.data.readers.labels import sorted_labels
from prefbench.data.readers.layouts.rows import ID_KEYS, matching, row_people, user_column
from prefbench.data.readers.people import WEIGHTS
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.scales import graded
from prefbench.data.readers.text import listed, quoted, require_items
from prefbench.data.readers.vocabulary import is_number, place_of, word
from prefbench.errors import InputError, option

_ABOUT_PEOPLE = {
    *SUMMARIES,
    *("age", "id", "timestamp", "year", "duration", "count", "gender", "sex", "income"),
    *("progress", "finished", "status", "latitude", "longitude", "zip"),
}
_QUALTRICS = {
    *("status", "progress", "durationinseconds", "finished", "locationlatitude"),
    *("locationlongitude", "externalreference", "qrecaptchascore", "startdate", "enddate"),
    "recordeddate",
}
# What kind of values a sheet holds is judged on about this many rows.
_JUDGED_ROWS = 1000
_LONG_ROLES = ("item", "rating", "rank", "winner", "loser", "chosen")


def has_wide_ranks(reading: Reading) -> bool:
    if reading.options.layout:
        return True
    is_long = any(map(reading.has, _LONG_ROLES)) and not reading.options.item_columns
    if is_long or len(columns := _numeric(reading)) < 2:
        return False
    worded = (not any(map(is_number, cells.seen(reading.table, c))) for c in columns)
    if all(worded):
        return True
    # In a survey tool's export and under a header that says so, counting up means ranking.
    named = all({"rank", "ranking"} & {*words_of(reading.table.header[c])} for c in columns)
    if not (named or _is_export(reading)):
        return False
    return _looks_like_ranks(reading, _item_columns(reading))


def has_wide_ratings(reading: Reading) -> bool:
    options, table = reading.options, reading.table
    if options.layout:
        return True
    if not options.item_columns and any(map(reading.has, _LONG_ROLES)):
        return False
    user = user_column(reading)
    if len(_numeric(reading)) < 2 or (user is None and not options.item_columns):
        return False
    if user is not None and not options.item_columns:
        codes = cells.labels(table, user)[0][0]
        if np.bincount(codes[codes != cells.BLANK], minlength=1).max() > 1:
            return False
        is_unknown = not reading.has("user") and key_of(table.header[user]) not in ("", *ID_KEYS)
        if is_unknown and all(map(is_number, map(word, table.header[1:]))):
            return False  # The header is a row of data.
    is_shown = reading.has("user") or options.item_columns or _is_export(reading)
    clean = sum(isinstance(values, np.ndarray) for values in _numeric(reading).values())
    if not is_shown and 2 * clean < len(table.header):
        return False
    columns = _item_columns(reading)
    if _looks_like_ranks(reading, columns):
        raise reading.doubt(
            "the rows read 1, 2, 3, ... in some order, as ranks do. (If the highest is best, use "
            f"{option('--layout', 'wide-ratings')}.)",
            layout="wide-ranks",
        )
    if not is_shown:
        raise reading.doubt(
            f"{listed([table.header[c] for c in columns])} may be items, with one person's ratings "
            "in each row, but no header says so.",
            layout="wide-ratings",
        )
    return True


def read_sheet(reading: Reading, ranks: bool) -> Observations:
    table, options, columns = reading.table, reading.options, _item_columns(reading)
    if not columns:
        raise InputError(f"{table.source} has no column of numbers among {listed(table.header)}.")
    names = _item_names(reading, columns)
    labels = sorted_labels(set(names))
    if len(labels) < len(names):
        name = next(name for name in labels if names.count(name) > 1)
        raise InputError(f"{table.source} has two columns {quoted(name)}. Rename or delete one.")
    require_items(table.source, len(labels))
    reading.used |= dict.fromkeys(columns, "")
    column_of = dict(zip(names, columns, strict=True))
    grid = _grid(reading, [column_of[name] for name in labels])
    answered = ~np.isnan(grid)
    person, people = row_people(reading, answered.any(axis=1))
    row, item = np.nonzero(answered)
    answers, what = graded(reading, Answers(person[row], item, grid[answered], person[row]), ranks)
    if blanks := (~answered[answered.any(axis=1)]).sum():
        last = ranks and options.unranked == "last"
        reading.notes.append(
            f"Blank cells ({blanks:,}) are {'tied last' if last else 'unobserved'}."
        )
        answers = unranked_last(table.source, answers, len(labels)) if last else answers
    kind: Kind = "rankings" if ranks else "ratings"
    return store(reading, kind, f"a wide sheet of {what}", answers, Items(labels), people)


def _is_export(reading: Reading) -> bool:
    """Whether these are the columns of a Qualtrics export."""
    return None not in (find_column(reading.table, [key]) for key in ("responseid", "startdate"))


def _numeric(reading: Reading) -> dict[int, np.ndarray | InputError]:
    """The columns that could be items, each with its numbers or with what is wrong with them."""
    return reading.table.remember("grades", lambda: dict(_grades(reading)))


def _grades(reading: Reading) -> Iterator[tuple[int, np.ndarray | InputError]]:
    table, options = reading.table, reading.options
    keys = list(map(key_of, table.header))
    held = {
        user_column(reading),
        reading.roles.get("weight"),
        0 if table.header[:1] == [""] else None,
    }
    others = {*WEIGHTS, *map(key_of, options.covariates)}
    others |= _QUALTRICS if _is_export(reading) else set()
    columns = [c for c, key in enumerate(keys) if c not in held and key not in others]
    for column in matching(reading) if options.item_columns else columns:
        try:
            values = cells.numbers(table, column, options.missing, ranks=True)
            if not np.isnan(values).all():
                yield column, values
        except InputError as error:
            if any(
                is_number(x) or place_of(x) for x in map(word, cells.distinct(table, column)[1])
            ):
                yield column, error


def _grid(reading: Reading, columns: list[int], most_rows: int | None = None) -> np.ndarray:
    step, found = 1 + len(reading.table) // most_rows if most_rows else 1, []
    for values in map(_numeric(reading).__getitem__, columns):
        if isinstance(values, InputError):
            raise values
        found.append(values[::step])
    return np.column_stack(found)


def _item_columns(reading: Reading) -> list[int]:
    """The items' columns. Unless the user names them, they must look like one question."""
    table, columns = reading.table, list(_numeric(reading))
    if unnamed := [column for column in columns if table.header[column] == ""]:
        raise InputError(f"{table.source}: column {unnamed[0] + 1} has no header. Name its item.")
    if reading.options.item_columns or len(columns) < 2:
        return columns
    blocks = defaultdict(list)
    for column in columns:
        match = re.fullmatch(r"(.+ \[).+\]|(Q\w*?\d[\w.]*_)\d+", str(table.header[column]))
        blocks[match and (match[1] or match[2])].append(column)
    stem = max(blocks, key=lambda stem: len(blocks[stem]) if stem else 0)
    if stem and 1 < len(blocks[stem]) < len(columns):
        other = next(column for column in columns if column not in blocks[stem])
        raise reading.doubt(
            f"{reading.name(other)} and {reading.name(blocks[stem][0])} belong to different "
            "questions, and the items of one question are read.",
            item_columns=f"{stem}*",
        )
    odd = _off_scale(reading, columns)
    if not reading.options.layout:
        odd |= {c for c in columns if key_of(str(table.header[c]).split("(")[0]) in _ABOUT_PEOPLE}
    if odd:
        names = [table.header[column] for column in sorted(odd)]
        raise reading.doubt(
            f"{listed(names)} {'do' if len(odd) > 1 else 'does'} not look like the other items. "
            f"(To keep every column, name them with {option('--item-columns')}.)",
            ignore=(*reading.options.ignore, *names),
        )
    return columns


def _off_scale(reading: Reading, columns: list[int]) -> set[int]:
    """The columns whose values are far larger than most columns', or a mere 0 and 1 among them."""
    grid = np.ma.masked_invalid(np.abs(_grid(reading, columns, _JUDGED_ROWS)).clip(max=1e300))
    tops, enough = grid.max(axis=0).filled(0), grid.count(axis=0)
    top = np.sort(tops[enough > 0])[((enough > 0).sum() - 1) // 2] if enough.any() else 0
    large = (enough >= 5) & (np.ma.median(grid, axis=0).filled(0) > max(2 * top, 10))
    flag = (enough >= 20) & (top > 2) & (tops == 1) & (grid % 1 == 0).all(axis=0).filled(False)
    flag &= (grid == 0).any(axis=0).filled(False)
    return {columns[c] for c in np.flatnonzero(large | flag)}


def _item_names(reading: Reading, columns: list[int]) -> list:
    """The headers, or what differs between the columns' questions, as in "Rank these [Ivy]"."""
    names = [reading.table.header[column] for column in columns]
    texts = [reading.table.questions.get(name, str(name)) for name in names]
    start = commonprefix(texts)  # noqa: RUF071 (these are texts, not paths)
    for opening, closing in ((" [", "]"), (" - ", ""), (" – ", "")):
        if opening in start and all(text.endswith(closing) for text in texts):
            skipped = start.rindex(opening) + len(opening)
            short = [text[skipped:].removesuffix(closing).strip() for text in texts]
            is_question = closing or reading.table.questions
            if is_question and all(short) and len(set(short)) == len(short):
                return short
    return names


def _looks_like_ranks(reading: Reading, columns: list[int]) -> bool:
    """Do the rows count up from 0 or 1, skipping places after a tie or not?"""
    rows = [np.sort(row[~np.isnan(row)]) for row in _grid(reading, columns, _JUDGED_ROWS)]
    skipping, dense = [], []
    for row in (row for row in rows if len(row) > 1):
        below, upto = np.searchsorted(row, row), np.searchsorted(row, row, "right")
        forms = (below, below + 1, (below + upto + 1) / 2)
        skipping.append(any(np.array_equal(row, form) for form in forms))
        steps = np.diff(np.unique(row))
        dense.append(row[0] == 1 and (steps == 1).all() and 2 * (len(steps) + 1) > len(row))
    return bool(skipping) and bool(np.mean(skipping) > 0.5 or np.mean(dense) > 0.9)

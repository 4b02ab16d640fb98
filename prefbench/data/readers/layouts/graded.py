"""A rating or a rank in each row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from prefbench.data.observations import Items, Observations
from prefbench.data.readers import cells
from prefbench.data.readers.answers import Answers, by_item, store, unranked_last
from prefbench.data.readers.layouts import long
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.scales import graded
from prefbench.data.readers.table import cell_text
from prefbench.data.readers.text import counted
from prefbench.data.readers.vocabulary import word
from prefbench.errors import as_flag, option


def has_ratings(reading: Reading) -> bool:
    return (
        reading.has("item", "rating") and _is_meant(reading, "rating") and long.is_grouped(reading)
    )


def has_ranks(reading: Reading) -> bool:
    if not (reading.has("rank") and _is_meant(reading, "rank") and long.is_grouped(reading)):
        return False
    long.find_item(reading)
    return reading.has("item") or reading.has("task")


def _is_meant(reading: Reading, role: str) -> bool:
    """Beside both, an option settles which is read, or else a header that is the role's name."""
    if reading.options.layout or not reading.has("rating", "rank"):
        return True
    both = ("rating", "rank")
    exact = [r for r in both if word(reading.table.header[reading.roles[r]]) == r]
    if len(meant := list(filter(reading.is_named, both)) or exact) != 1:
        raise reading.doubt(
            "it has the columns of ratings and of ranks. (For the ratings, use "
            f"{option('--layout', 'ratings')}.)",
            layout="ranks",
        )
    return meant == [role]


def read_ratings(reading: Reading) -> Observations:
    if reading.has("user") and not reading.is_named("task"):
        reading.roles.pop("task", None)  # One person's ratings share a scale.
    value = cells.numbers(reading.table, reading.take("rating"), reading.options.missing)
    answers, labels, people = long.coded(reading, value, rated := ~np.isnan(value))
    reading.leave_out((~rated & (answers.item != cells.BLANK)).sum(), "row", "with no rating")
    answers, what = graded(reading, answers.take(rated), ranks=False)
    order, repeats = by_item(answers)
    answers = answers.take(order)
    if repeats.any():
        answers = _merged(reading, answers, repeats, np.flatnonzero(rated)[order])
    elif reading.is_named("time"):
        reading.take("time")
    return store(reading, "ratings", what, answers, Items(labels), people)


def _merged(reading: Reading, answers: Answers, repeats: np.ndarray, rows: np.ndarray) -> Answers:
    """One rating for each user and item: the latest, or the mean where time does not tell."""
    repeated = np.flatnonzero(repeats | np.append(repeats[1:], False))
    first, value = ~repeats[repeated], answers.value[repeated]
    runs, latest, how = np.cumsum(first) - 1, np.ones(len(value), bool), "Averaged"
    if reading.has("time"):
        times = _times(reading, rows[repeated])
        latest = times == np.maximum.reduceat(times, np.flatnonzero(first))[runs]
        how = how if latest.all() else "Kept the latest of"
    # Summing in order of size keeps the mean free of the order of the rows.
    rising = np.flatnonzero(latest)[np.argsort(value[latest])]
    merged = answers.value.copy()
    merged[repeated[first]] = np.bincount(runs[rising], value[rising]) / np.bincount(runs[latest])
    reading.notes.append(f"{how} {counted(first.sum(), 'rating')} given more than once.")
    return replace(answers, value=merged).take(~repeats)


def _times(reading: Reading, rows: np.ndarray) -> np.ndarray:
    """Numbers in the order of these rows' times."""
    table, column = reading.table.take(rows), reading.take("time")
    if cells.holds_numbers(table, column):
        readings = [pd.Series(cells.numbers(table, column))]
    else:
        codes, values = cells.distinct(table, column)
        texts = pd.Series(list(map(cell_text, values)))
        year_first = texts.str.match(r"\d{4}|$").all()
        forms = [{"format": "mixed"}] if year_first else [{"dayfirst": x} for x in (False, True)]
        readings = [cells.dates(texts, **form).iloc[codes] for form in forms]
    orders = [times.rank().to_numpy() for times in readings if times.notna().all()]
    if orders and np.array_equal(orders[0], orders[-1]):
        return orders[0]
    row = readings[0].isna().to_numpy().argmax()
    raise table.error(
        row,
        f"{table.cell(row, column)} under {reading.name(column)} does not say which of two "
        "ratings is the later. Write times as 2024-12-31 23:59, or average the ratings by "
        f"leaving the column out with {option('--ignore-column')}.",
    )


def read_ranks(reading: Reading) -> Observations:
    options, tasks = reading.options, reading.has("task")
    value = cells.numbers(reading.table, reading.take("rank"), options.missing, ranks=True)
    ranked = ~np.isnan(value)
    top = value == value[ranked].min(initial=np.inf)
    long.refuse_hidden_sets(reading, top, ranked, "the ranks start again")
    answers, labels, people = long.coded(reading, value, ranked)
    shown = (answers.item != cells.BLANK) & (answers.group != cells.BLANK)
    shown &= long.on_offer(reading, ranked)
    begun = np.isin(answers.group, answers.group[ranked])
    blank = len(np.unique(answers.group[shown & ~begun]))
    reading.leave_out(blank, "task" if tasks else "user", "with no rank filled in")
    if last := options.unranked == "last":
        where = "each task's blank ranks" if tasks else "each user's unranked items"
        reading.notes.append(f"Placed {where} last, as a tie.")
    else:
        reason = f"with no rank ({as_flag('--unranked', 'last')} puts such items last)"
        reading.leave_out((shown & begun & ~ranked).sum(), "row", reason)
    rows = long.once_each(reading, answers, shown & begun if last else ranked, "ranked")
    levels, what = graded(reading, answers.take(rows[ranked[rows]]), ranks=True)
    if last and not tasks and not options.attributes:
        levels = unranked_last(reading.source, levels, len(labels))
        return store(reading, "rankings", what, levels, Items(labels), people)
    if last:
        value = np.full(len(rows), levels.value.min(initial=1) - 1)
        value[ranked[rows]] = levels.value
        levels = replace(answers.take(rows), value=value)
    for role in filter(reading.has, ("rating", "chosen")):
        reading.used.setdefault(reading.roles[role], long.SECOND_ANSWER)
    what += " within each task" * tasks
    return long.store_shown(reading, "rankings", what, levels, rows, labels, people)

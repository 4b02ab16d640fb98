"""Two sides in each row, and how they fared: an outcome, scores, or the wins of each."""

import numpy as np

from prefbench.data.observations import Items, Observations
from prefbench.data.readers import cells
from prefbench.data.readers.headers import words_of
from prefbench.data.readers.layouts import pairs, rewards
from prefbench.data.readers.layouts.outcomes import outcomes
from prefbench.data.readers.layouts.side_columns import TEXT_WORDS, WINS
from prefbench.data.readers.reading import Absent, Reading
from prefbench.data.readers.rewards import text_columns

_SIDES = ("first", "second")
_TIES = {"tie", "ties", "tied", "draw", "draws"}


def read_sides(reading: Reading) -> Observations:
    table, has_texts = reading.table, _holds_responses(reading)
    labels: list = []
    if has_texts:
        items = [np.zeros(len(table), int)] * 2
    else:
        items, labels = pairs.sides_of(reading, *_SIDES)
    filled, rows, weight = items[0] != cells.BLANK, None, None
    if reading.has("outcome"):
        headers = [str(table.header[reading.roles[side]]) for side in _SIDES]
        outcome = outcomes(reading, reading.take("outcome"), headers, items, labels)
        if reading.has("tie") and cells.holds_marks(table, reading.roles["tie"]):
            outcome[cells.marks(table, reading.take("tie"))] = 0
    elif WINS.intersection(words_of(table.header[reading.roles["first tally"]])):
        rows, outcome, weight = _wins(reading)
    else:
        outcome = _by_score(reading)
    if rows is None and (blank := np.isnan(outcome)).any():
        rows, outcome = np.flatnonzero(~blank), outcome[~blank]
    if rows is not None:
        filled[rows] = False
        reading.leave_out(filled.sum(), "row", "with no outcome")
        reading.table, items = table.take(rows), [side[rows] for side in items]
    if has_texts:
        return rewards.store_responses(
            reading, "two responses and an outcome", _SIDES, outcome, weight
        )
    what = "two sides and an outcome"
    return pairs.store_pairs(reading, what, Items(labels), items[0], items[1], outcome, weight)


def _holds_responses(reading: Reading) -> bool:
    table, column = reading.table, reading.roles["first"]
    words = set(words_of(table.header[column]))
    if not words & TEXT_WORDS or "id" in words:
        return False
    has_prompt = reading.has("prompt") or "prompt" in text_columns(table)
    return has_prompt or any(" " in text for text in cells.seen(table, column))


def _by_score(reading: Reading) -> np.ndarray:
    columns = [reading.take(f"{side} tally") for side in _SIDES]
    ours, theirs = (cells.numbers(reading.table, c, reading.options.missing) for c in columns)
    direction = reading.options.direction or "higher"
    reading.notes.append(f"The side with the {direction} score won.")
    return np.sign(ours - theirs if direction == "higher" else theirs - ours)


def _wins(reading: Reading) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """One-hot columns are counts of wins too."""
    table, columns = reading.table, [reading.take(f"{side} tally") for side in _SIDES]
    ties = [c for c in reading.spare() if _TIES.intersection(words_of(table.header[c]))]
    reading.used |= dict.fromkeys(ties, "ties")
    first, second, *tied = (
        pairs.counts(reading, column, np.zeros(len(table), bool), step=0.5)
        if cells.holds_numbers(table, column)
        else cells.marks(table, column).astype(float)
        for column in (*columns, *ties)
    )
    if reading.has("count") and reading.roles["count"] not in reading.used:
        # Beside one-hot columns it is how often the row was seen; beside wins it is their total.
        total = first + second + sum(tied)
        times = pairs.counts(reading, reading.take("count"), total > 0) if total.max() <= 1 else 1
        if (zero := (total > 0) & (times == 0)).any():
            raise Absent(table, zero, "count")
        first, second, tied = first * times, second * times, [x * times for x in tied]
    return pairs.from_wins(reading, first, second, sum(tied))

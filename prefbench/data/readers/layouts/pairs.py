"""A winner and a loser in each row, and the store for every layout that holds pairs."""

from dataclasses import replace
from typing import Any

import numpy as np

from prefbench.data.observations import Items, Observations, People, code_type
from prefbench.data.readers import cells
from prefbench.data.readers.answers import compact, described, kept_items, kept_people, varies
from prefbench.data.readers.headers import find_column, key_of
from prefbench.data.readers.layouts.outcomes import side_of
from prefbench.data.readers.options import ReadOptions
from prefbench.data.readers.people import described_people, owners, refuse_unread_users
from prefbench.data.readers.reading import Absent, Reading
from prefbench.data.readers.text import counted, quoted, require_items
from prefbench.data.readers.vocabulary import is_tie, word
from prefbench.errors import as_flag, option

# Larger counts would not add up exactly.
_LARGEST_COUNT = 10**10
_PROMPTS = ("promptid", "questionid", "prompt", "instruction", "queryid", "query", "topic")
# Fewer prompts than this cannot be split or resampled.
_FEWEST_PROMPTS = 5
_JUDGED_ROWS = 2000
_GRADES = ("score", "rating", "reward", "points")


def read_pairs(reading: Reading) -> Observations:
    (winner, loser), labels = sides_of(reading, "winner", "loser")
    _refuse_outcomes_as_items(reading, winner, loser, labels)
    outcome = (~drawn(reading, "winner", "loser")).view(np.int8)
    what = "pairs of a winner and a loser"
    return store_pairs(reading, what, Items(labels), winner, loser, outcome)


def _refuse_outcomes_as_items(
    reading: Reading, winner: np.ndarray, loser: np.ndarray, labels: list
) -> None:
    """An "item" called tie, or left, that wins often and never loses is an outcome."""
    sides = ["first", str(reading.table.header[reading.roles["loser"]])]
    won, lost = (set(codes[:_JUDGED_ROWS].tolist()) - {cells.BLANK} for codes in (winner, loser))
    words = {code: word(labels[code]) for code in won - lost}
    is_sided = len(winner) >= 20 and len(won) > 1 and not won & lost
    is_sided = is_sided and all(side_of(text, sides) is not None for text in words.values())
    for code, text in words.items():
        if (is_sided or is_tie(text)) and code not in loser and (winner == code).sum() > 1:
            raise reading.table.error(
                (winner == code).argmax(),
                f"{quoted(labels[code])} under {reading.name(reading.roles['winner'])} is an "
                "outcome, and no item. Name both sides and the outcome: "
                f"{ReadOptions(first='NAME', second='NAME', outcome='NAME').as_call()}.",
            )


def sides_of(reading: Reading, *roles: str) -> tuple[list[np.ndarray], list]:
    """The two items of each row. Ids give way to the texts that stand beside them."""
    table = reading.table
    coded = filter(reading.has, (*roles, "user", "outcome"))
    prompt = find_column(table, _PROMPTS)
    cells.encode_together(
        table, [*map(reading.roles.__getitem__, coded), prompt or reading.roles[roles[0]]]
    )
    codes, labels = cells.labels(table, *map(reading.take, roles))
    require_items(table.source, len(labels))
    filled = (codes[0] != cells.BLANK) | (codes[1] != cells.BLANK)
    for role, side in zip(roles, codes, strict=True):
        cells.require_filled(table, reading.roles[role], side, filled)
    keys = [key_of(table.header[reading.roles[role]]).removesuffix("id") for role in roles]
    twins = [c for key in keys if (c := find_column(table, [f"{key}text"])) is not None]
    if len(twins) == 2 and not any(map(reading.is_named, roles)):
        texts, names = cells.labels(table, *twins)
        if len(names) == len(labels) and not varies(np.hstack(codes) + 1, np.hstack(texts)):
            reading.used |= dict.fromkeys(map(reading.roles.__getitem__, roles), "")
            reading.used |= zip(twins, roles, strict=True)
            return texts, names
    return codes, labels


def drawn(reading: Reading, winner: str, loser: str) -> np.ndarray:
    """The rows that a mark, a word or two equal scores show to be ties."""
    table = reading.table
    tied = np.zeros(len(table), bool)
    if reading.has("tie"):
        tied |= cells.marks(table, reading.take("tie"))
    column = reading.roles.get("outcome", find_column(table, ["outcome", "result"], reading.used))
    if column is not None:
        codes, values = cells.distinct(table, column)
        if (worded := np.array([is_tie(word(value)) for value in values])).any():
            reading.used[column] = "outcome"
            tied |= worded[codes]
    sides = [key_of(table.header[reading.roles[role]]) for role in (winner, loser)]
    for grade in _GRADES:
        found = [find_column(table, [grade + side, side + grade]) for side in sides]
        if len(columns := [column for column in found if column is not None]) == 2:
            reading.used |= dict.fromkeys(columns, grade)
            ours, theirs = (cells.numbers(table, column) for column in columns)
            tied |= ours == theirs
            if against := (ours < theirs).sum():
                reading.notes.append(
                    f"In {counted(against, 'row')} the loser has the higher {grade}; the winner "
                    "was kept as it is."
                )
    return tied


def counts(reading: Reading, column: int, needed: np.ndarray, step: float = 1) -> np.ndarray:
    """The column's counts, which the `needed` rows must have. Other blanks are 0."""
    table = reading.table
    count = cells.numbers(table, column, whole=True)
    count = np.where(np.isnan(count) & ~needed, 0, count)
    if (wrong := ~((count >= 0) & (count <= _LARGEST_COUNT) & (count % step == 0))).any():
        raise table.error(
            row := wrong.argmax(),
            f"the count {table.cell(row, column)} under {reading.name(column)} is not a whole "
            f"number from 0 to {_LARGEST_COUNT:,}. Correct it, or leave its column out with "
            f"{option('--ignore-column')}. For survey weights, use {option('--weight-column')}.",
        )
    return count


def store_pairs(
    reading: Reading,
    what: str,
    items: Items,
    first: np.ndarray,
    second: np.ndarray,
    outcome: np.ndarray,
    weight: np.ndarray | None = None,
    prompt: np.ndarray | None = None,
) -> Observations:
    """The table's rows as pairs. An outcome is 1 if the first won, -1 if the second, or 0."""
    keep = first != cells.BLANK
    person, names = owners(reading, "user", keep)
    if weight is None and reading.has("count") and reading.roles["count"] not in reading.used:
        weight = counts(reading, reading.take("count"), keep)
        if (zero := keep & (weight == 0)).any():
            raise Absent(reading.table, zero, "count")
    keep &= _valid(reading, keep)
    own = keep & (first == second)
    reason = (
        "with the same response on both sides"
        if items.responses
        else "in which an item meets itself"
    )
    reading.leave_out(np.count_nonzero(own), "row", reason)
    keep &= ~own
    prompt = _prompts(reading) if prompt is None else prompt
    person, people = described_people(reading, person, names, None, keep)
    if not reading.has("user") and reading.spare():
        low, high = np.minimum(first, second), np.maximum(first, second)
        refuse_unread_users(reading, high.astype(np.int64) * len(items) + low)

    def kept(values: Any) -> Any:
        return values if values is None or keep.all() else values[keep]

    data = as_pairs(items, kept(first), kept(second), kept(outcome), kept(person), people)
    reading.leave_out(len(items) - len(data.items), "item", "seen only in rows that were left out")
    data = replace(
        data,
        weight=None if weight is None else kept(weight).astype(np.int64),
        prompt=None if prompt is None else compact(kept(prompt))[0].astype(np.int32),
    )
    return described(reading, data, what)


def as_pairs(
    items: Items,
    first: np.ndarray,
    second: np.ndarray,
    outcome: np.ndarray,
    person: np.ndarray | None,
    people: People | None,
) -> Observations:
    """The winner comes first, and of a tie the lower code."""
    tied = outcome == 0
    if (swap := (outcome < 0) | (tied & (second < first))).any():
        shift = (second - first) * swap
        first, second = first + shift, second - shift
    item, level = np.empty(2 * len(tied), code_type(len(items))), np.ones(2 * len(tied), np.int8)
    item[::2], item[1::2], level[::2] = first, second, 2 - tied.view(np.int8)
    # Most items show in the first rows, which spares a pass over them all.
    if len(np.unique(item[: 20 * len(items)])) < len(items):
        codes, used = compact(item)
        item, items = codes.astype(code_type(len(used))), kept_items(items, used)
    offsets = np.arange(0, len(item) + 1, 2)
    return Observations("pairs", items, offsets, item, level, **kept_people(person, people))


def from_wins(
    reading: Reading, first: np.ndarray, second: np.ndarray, ties: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The table's row, the outcome and the count of each result. Two half wins are a tie."""
    if (odd := first % 1 != second % 1).any():
        raise reading.table.error(odd.argmax(), "only one side has half a win. Give both one.")
    results = np.column_stack([first // 1, second // 1, ties + 2 * (first % 1)])
    rows, kind = np.nonzero(results)
    count = results[rows, kind]
    return rows, np.array([1.0, -1, 0])[kind], None if (count == 1).all() else count


def _valid(reading: Reading, rows: np.ndarray) -> np.ndarray:
    """Rows that their maker marked as not valid stay, unless the user says otherwise."""
    table = reading.table
    if reading.is_named("available") and reading.has("available"):
        valid = cells.marks(table, column := reading.take("available"))
        reading.leave_out((rows & ~valid).sum(), "row", f"whose {reading.name(column)} is false")
        return valid
    flag = find_column(table, ["valid", "isvalid"], reading.used)
    if flag is not None and cells.holds_marks(table, flag):
        reading.used[flag] = ""
        if count := (rows & ~cells.marks(table, flag)).sum():
            reading.notes.append(
                f"Kept {counted(count, 'row')} whose {reading.name(flag)} is false. "
                f"{as_flag('--available-column')} {reading.name(flag)} leaves them out."
            )
    return rows


def _prompts(reading: Reading) -> np.ndarray | None:
    column = reading.roles.get("prompt", find_column(reading.table, _PROMPTS, reading.used))
    if column is None:
        return None
    codes, values = cells.encoded(reading.table, column)
    if len(values) < _FEWEST_PROMPTS and not reading.is_named("prompt"):
        return None
    reading.used[column] = "prompt"
    # A row with no prompt shares it with no other.
    blank = cells.empty(reading.table, column)
    return np.where(blank, len(values) + np.cumsum(blank), codes) if blank.any() else codes

"""A row for each shown item, with a mark on the chosen one, or on the best and the worst."""

from dataclasses import replace

import numpy as np

from prefbench.data.observations import Kind, Observations
from prefbench.data.readers import cells
from prefbench.data.readers.answers import compact, kept_people, one_each, varies
from prefbench.data.readers.attributes import described_items
from prefbench.data.readers.headers import find_column
from prefbench.data.readers.layouts import long
from prefbench.data.readers.layouts.outcomes import named_codes
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.text import quoted
from prefbench.data.readers.vocabulary import NO_ANSWER, word
from prefbench.errors import InputError, option

# Headers that stand for a task only beside a choice.
_TASKS = """obs obsnum observation situation scenario choicetask occasion ques qes case block round
    session"""
_TASK_KEYS = [name + ending for name in _TASKS.split() for ending in ("", "id")]
_PICK_KEYS = ("value", "response", "answer", "bw", "bestworst", "maxdiff", "pick", "selection")
_PICKS = {
    **dict.fromkeys(["1", "+1", "best", "most", "b"], 1),
    **dict.fromkeys(["-1", "worst", "least", "w"], -1),
    **dict.fromkeys(["0", "neither", *NO_ANSWER], 0),
}


def has_tasks(reading: Reading) -> bool:
    if not reading.has("task"):
        column = find_column(reading.table, _TASK_KEYS, reading.roles.values())
        reading.roles |= {} if column is None else {"task": column}
    return long.is_grouped(reading)


def has_choices(reading: Reading) -> bool:
    if not (reading.has("chosen") and has_tasks(reading)):
        return False
    if reading.is_named("chosen") or reading.options.layout:
        return True
    # Beside a rating or a rank, a mark is the answer only if it picks one item of a set.
    if reading.has("rating") or reading.has("rank"):
        if reading.is_named("rating") or reading.is_named("rank") or _is_top_rank(reading):
            return False
        return has_one_pick_a_task(reading)
    return reading.has("item") or cells.holds_marks(reading.table, reading.roles["chosen"])


def _is_top_rank(reading: Reading) -> bool:
    """Whether the marks only repeat the first places of a whole ranking."""
    table, rank, chosen = reading.table, reading.roles.get("rank"), reading.roles["chosen"]
    if rank is None or not (cells.holds_numbers(table, rank) and cells.holds_marks(table, chosen)):
        return False
    return np.array_equal(cells.numbers(table, rank) == 1, cells.marks(table, chosen))


def has_one_pick_a_task(reading: Reading) -> bool:
    table, column = reading.table, reading.roles.get("chosen")
    if column is None or not (has_tasks(reading) and cells.holds_marks(table, column)):
        return False
    task = long.groups(reading)
    is_set = np.median(np.bincount(task)) > 1
    return bool(is_set and np.bincount(task, cells.marks(table, column)).max() == 1)


def has_best_worst(reading: Reading) -> bool:
    if reading.has("best", "worst") or reading.is_named("best"):
        return has_tasks(reading)
    table, roles, pick_of = reading.table, reading.roles, _meanings(reading)
    scored = (
        roles.get("rating") if reading.options.layout or not reading.is_named("rating") else None
    )
    for column in (roles.get("chosen"), find_column(table, _PICK_KEYS), scored):
        if column is None or not (words := cells.seen(table, column)) <= pick_of.keys():
            continue
        if {1, -1} <= {pick_of[text] for text in words} and has_tasks(reading):
            codes, values = cells.distinct(table, column)
            picks = np.array([pick_of.get(word(value), 0) for value in values])[codes]
            task = long.groups(reading)
            best, worst = (np.bincount(task, picks == end) for end in (1, -1))
            # Marks of 1 and -1 with no 0 between them are a yes and a no.
            if ((best == 1) & (worst == 1)).mean() > 0.8 or (column != scored and 0 in picks):
                reading.roles = {r: c for r, c in roles.items() if c != column} | {"best": column}
                return True
    return False


def _meanings(reading: Reading) -> dict[str, int]:
    given = named_codes(reading).items()
    return _PICKS | {code: _PICKS[word(name)] for code, name in given if word(name) in _PICKS}


def read_choices(reading: Reading) -> Observations:
    return _read(reading, "choices", "one choice from each shown set", {1: "chosen"})


def read_best_worst(reading: Reading) -> Observations:
    what = "the best and the worst of each shown set"
    return _read(reading, "best-worst", what, {1: "best", -1: "worst"})


def _read(reading: Reading, kind: Kind, what: str, picks: dict[int, str]) -> Observations:
    table = reading.table
    if kind == "best-worst" and not reading.has("worst"):
        value = _signed_picks(reading)
    else:
        long.find_item(reading)
        marked = [_picked(reading, role) for role in picks.values()]
        if len(marked) > 1 and (both := marked[0] & marked[1]).any():
            raise table.error(both.argmax(), "one item is both best and worst. Correct it.")
        value = np.select(marked, list(picks))
    value = value.astype(np.int8)
    long.refuse_hidden_sets(reading, value == 1, np.ones(len(table), bool), "one item is picked")
    long.find_item(reading)
    answers, labels, people = long.coded(reading, value, value != 0, shown=True)
    shown = (answers.item != cells.BLANK) & long.on_offer(reading, value != 0)
    rows = long.once_each(reading, answers, shown, "shown")
    task = compact(answers.group[rows])[0]
    counts = [np.bincount(task, value[rows] == level) for level in picks]
    for (level, name), count in zip(picks.items(), counts, strict=True):
        if (count > 1).any():
            first, second = np.sort(rows[(value[rows] == level) & (task == count.argmax())])[:2]
            raise table.error(
                second,
                f"a second item is {name} in this task, after {table.place(first)}. Mark one item "
                f"a task, name the tasks with {option('--task-column')}, or give ranks with ties "
                "instead.",
            )
    whole = np.all(counts, axis=0) if reading.known is None else np.any(counts, axis=0)
    lack = "with nothing chosen" if kind == "choices" else "without both a best and a worst"
    reading.leave_out((~whole).sum(), "task", lack)
    rows = rows[whole[task]]
    if reading.has("chosen") and reading.options.layout and _is_top_rank(reading):
        reading.used[reading.roles["rank"]] = long.SECOND_ANSWER
    return long.store_shown(reading, kind, what, answers.take(rows), rows, labels, people)


def _picked(reading: Reading, role: str) -> np.ndarray:
    """The marked rows. A task's rows may instead all name the item that was picked."""
    table, column = reading.table, reading.take(role)
    if reading.has("item"):
        names = cells.seen(table, column)
        if len(names) > 1 or not cells.holds_marks(table, column):
            (pick, item), _ = cells.labels(table, column, reading.roles["item"])
            if np.isin(pick, item).mean() > 0.5 and not varies(long.groups(reading), pick):
                return (pick == item) & (pick != cells.BLANK)
    return cells.marks(table, column)


def _signed_picks(reading: Reading) -> np.ndarray:
    table, column = reading.table, reading.take("best")
    for code, name in named_codes(reading).items():
        if _PICKS.get(code) and word(name) not in _PICKS:
            raise InputError(f"In {option('--codes')}, {quoted(name)} is neither best nor worst.")
    codes, values = cells.distinct(table, column)
    picks = list(map(_meanings(reading).get, map(word, values)))
    if None in picks:
        raise table.error(
            row := (codes == picks.index(None)).argmax(),
            f"{table.cell(row, column)} under {reading.name(column)} is no pick. Write 1 for the "
            "best, -1 for the worst and 0 for the rest, or give "
            f"{option('--codes', '1=best,2=worst')}.",
        )
    return np.array(picks)[codes]


def read_shown(reading: Reading) -> tuple[Observations, np.ndarray]:
    """Shown sets with no answer, and the store's row for each of the table's, or -1."""
    has_tasks(reading)
    for role in filter(reading.has, ("chosen", "best", "worst", "weight")):
        reading.take(role)
    # Every set gets an answer, whatever its weight.
    reading.roles.pop("weight", None)
    long.find_item(reading)
    nothing = np.zeros(len(reading.table), bool)
    unplaced = not any(map(reading.has, ("user", "task", "item")))
    answers, labels, people = long.coded(reading, nothing.view(np.int8), nothing | unplaced, True)
    shown = (answers.item != cells.BLANK) & long.on_offer(reading, nothing)
    rows = long.once_each(reading, answers, shown, "shown")
    answers = answers.take(rows)
    items, attributes = described_items(reading, answers, rows, labels)
    task = compact(answers.group)[0]
    person = None if answers.person is None else one_each(task, answers.person)
    fields = {"attributes": attributes, **kept_people(person, people)}
    data = Observations.from_rows("choices", items, task, answers.item, answers.value, **fields)
    row = np.full(len(shown), -1)
    row[rows] = np.arange(len(rows))
    return replace(data, notes=tuple(reading.notes)), row

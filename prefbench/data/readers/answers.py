"""From coded rows to the store: what is left out, what is refused, and the notes that say so."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from prefbench.data.observations import ORDERED_KINDS, Columns, Items, Kind, Observations, People
from prefbench.data.readers.labels import look_alikes
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.text import counted, require_cells, require_items
from prefbench.errors import InputError, as_flag, option


@dataclass(frozen=True)
class Answers:
    """One value for an item in each row. Values compare within a group."""

    group: np.ndarray
    item: np.ndarray
    value: np.ndarray
    person: np.ndarray | None

    def take(self, rows: np.ndarray) -> Self:
        if rows.dtype == bool and rows.all():
            return self
        group = self.group[rows]
        if self.person is None or self.person is self.group:
            person = None if self.person is None else group
        else:
            person = self.person[rows]
        return type(self)(group, self.item[rows], self.value[rows], person)


def compact(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same codes without gaps, in the same order, and the old code of each new one."""
    if not len(codes) or codes.max() > 4 * len(codes):
        return pd.factorize(codes, sort=True)
    present = np.zeros(int(codes.max()) + 1, bool)
    present[codes] = True
    new = codes if present.all() else (np.cumsum(present) - 1)[codes]
    return new, np.flatnonzero(present)


def joint(*codes: np.ndarray) -> np.ndarray:
    """One code without gaps for each combination of these codes, which may be BLANK."""
    key = codes[0].astype(np.int64) + 1
    for more in codes[1:]:
        key = key * (int(more.max(initial=0)) + 2) + more + 1
    return compact(key)[0]


def by_item(answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """The order of rows by group and item, and which rows then repeat the one before."""
    key = answers.group * np.int64(answers.item.max(initial=0) + 1)
    key += answers.item
    bits = len(key).bit_length()
    if int(key.max(initial=0)).bit_length() + bits < 64:
        # Sorting words that hold the position is several times faster than an indirect sort.
        order = np.arange(len(key))
        key <<= bits
        key |= order
        key.sort()
        np.bitwise_and(key, (1 << bits) - 1, out=order)
        key >>= bits
    else:
        key = key[order := np.argsort(key, kind="stable")]
    return order, np.append(False, key[1:] == key[:-1])[: len(key)]


def one_each(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each group's code, the value of one of its rows."""
    found = np.zeros(int(group.max(initial=-1)) + 1, values.dtype)
    found[group] = values
    return found


def varies(group: np.ndarray, values: np.ndarray) -> bool:
    """Whether some group holds two values."""
    return bool((one_each(group, values)[group] != values).any())


def unranked_last(source: str, answers: Answers, item_count: int) -> Answers:
    """Give each group every item, those that it lacked tied below the others."""
    group, groups = compact(answers.group)
    require_cells(
        f"{source}, users times items",
        len(groups) * item_count,
        f"Drop {option('--unranked', 'last')}.",
    )
    value = np.full((len(groups), item_count), answers.value.min(initial=1) - 1)
    value[group, answers.item] = answers.value
    owner, item = np.indices(value.shape, np.int32).reshape(2, -1)
    person = None if answers.person is None else one_each(group, answers.person)[owner]
    return Answers(owner, item, value.ravel(), person)


def store(
    reading: Reading,
    kind: Kind,
    what: str,
    answers: Answers,
    items: Items,
    people: People | None = None,
    attributes: Columns | None = None,
) -> Observations:
    """The groups that compare something. Tied rows keep their order, so sort them by item first."""
    sizes, attributes = np.bincount(answers.group), attributes or {}
    if (sizes == 1).any():
        reading.leave_out((sizes == 1).sum(), "answer", "with no other to be compared with")
        answers = answers.take(keep := sizes[answers.group] > 1)
        attributes = {name: values[keep] for name, values in attributes.items()}
    group = compact(answers.group)[0]
    item, used = compact(answers.item)
    reading.leave_out(len(items) - len(used), "item", "that nobody compared with another")
    person = None if answers.person is None else one_each(group, answers.person)
    data = Observations.from_rows(
        kind,
        kept_items(items, used),
        group,
        item,
        answers.value,
        attributes=attributes,
        **kept_people(person, people),
    )
    return described(reading, data, what)


def kept_items(items: Items, used: np.ndarray) -> Items:
    items = items if len(used) == len(items) else items.take(used.tolist())
    return items if items.none is None or items.none in items.labels else replace(items, none=None)


def kept_people(person: np.ndarray | None, people: People | None) -> dict[str, Any]:
    """The store's fields for the people who still have an answer."""
    if person is None:
        return {}
    person, used = compact(person)
    if people is not None and len(used) < len(people):
        people = people.take(used)
    return {"person": person.astype(np.int32), "people": people}


def described(reading: Reading, data: Observations, what: str) -> Observations:
    """`data` with notes: first what was read, then the reader's own."""
    require_items(reading.source, len(data.items))
    data = replace(data, separate=_is_separate(reading, data))
    if reading.known is not None:
        return replace(data, notes=tuple(reading.notes))
    if not len(data):
        cause = f"{reading.source} holds no comparison of two items."
        raise InputError(" ".join([cause, *reading.notes, "Check that the answers are filled in."]))
    amount = {
        "ratings": counted(len(data.item), "rating"),
        "rankings": counted(len(data), "ranking"),
        "pairs": counted(len(data) if data.weight is None else data.weight.sum(), "comparison"),
        "choices": counted(len(data), "choice"),
        "best-worst": counted(len(data), "task"),
    }[data.kind]
    who = "with no user ids"
    if not data.is_anonymous:
        who = f"by {counted(data.person_count, 'user')}"
    if data.prompt is not None:
        who += f", on {counted(data.prompt.max() + 1, 'prompt')}"
    among = counted(len(data.items), "item" if data.items.named else "unnamed alternative")
    first = [f"Read {what}: {amount} of {among}, {who}."]
    if data.kind == "pairs":
        first += _drawn(reading.source, data)
    elif data.kind in ("ratings", "rankings"):
        first += _ties(reading.source, data)
    last = [] if data.items.responses else look_alikes(data.items.labels, "item")
    return replace(data, notes=(*first, *reading.notes, *last))


def _is_separate(reading: Reading, data: Observations) -> bool:
    """Whether answers are from separate occasions: as the store found, unless an option says."""
    wanted = reading.options.occasions
    if data.kind not in ORDERED_KINDS or data.attributes:
        if wanted and reading.known is None:
            what = "answers with attributes" if data.attributes else data.kind
            raise InputError(
                f"{reading.source} holds {what}, which are always separate answers. "
                f"Drop {option('--occasions')}."
            )
        return True
    if wanted:
        return wanted == "separate"
    if data.separate:
        reading.notes.append(
            f"A user's tasks are separate answers ({as_flag('--occasions', 'one')} takes each as "
            "their one order)."
        )
    return bool(data.separate)


def _drawn(source: str, data: Observations) -> list[str]:
    tied = data.level[::2] == data.level[1::2]
    if tied.all():
        raise InputError(
            f"{source}: every comparison is a tie, so nothing is preferred. "
            "Check that the right column holds the outcome."
        )
    count = np.count_nonzero(tied) if data.weight is None else data.weight[tied].sum()
    return [f"Kept {counted(count, 'tie')}, each as half a win for both sides."] * bool(count)


def _ties(source: str, data: Observations) -> list[str]:
    tied = data.level[1:] == data.level[:-1]
    tied[data.offsets[1:-1] - 1] = False
    if not tied.any():
        return ["There are no ties."]
    noun = "user" if data.kind == "ratings" and not data.is_anonymous else "ranking"
    with_ties = np.logical_or.reduceat(tied, data.offsets[:-1]).sum()
    alike = (data.level[data.offsets[:-1]] == data.level[data.offsets[1:] - 1]).sum()
    if alike == len(data):
        raise InputError(
            f"{source}: every {noun} has all items tied, so nothing is preferred. "
            "Check that the right column holds the answers."
        )
    kept = [f"Kept {counted(alike, noun)} with all items tied."] if alike else []
    return [f"There are ties in {with_ties:,} of {counted(len(data), noun)}.", *kept]

"""Reward-model data: prompts with ranked responses, or with a chosen and a rejected one."""

from statistics import median
from typing import Any

import numpy as np

from prefbench.data.observations import Items, Observations
from prefbench.data.readers import cells, rewards
from prefbench.data.readers.answers import compact, described, kept_people
from prefbench.data.readers.headers import find_column, key_of
from prefbench.data.readers.layouts.pairs import drawn, store_pairs
from prefbench.data.readers.people import described_people, owners, refuse_unread_users
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.table import cell_text
from prefbench.data.readers.text import require_items
from prefbench.errors import InputError, option

_GRADES = ("ranks", "ranking", "rankings", "scores", "rewards", "ratings")
_ITEM_NOTE = "An item is a prompt with one response."
# An item, and a row's items in the row's order.
Response = tuple[str, str]
Shown = dict[int, list[Response]]


def has_rewards(reading: Reading) -> bool:
    """Bare labels under chosen and rejected are pairs; texts that answer something are not."""
    table, options = reading.table, reading.options
    found = rewards.text_columns(table)
    found.pop("response", None)
    for ours, role in (("prompt", "prompt"), ("chosen", "winner"), ("rejected", "loser")):
        if reading.is_named(role) and (role == "prompt" or options.layout):
            found[ours] = reading.roles[role]
    if not ("responses" in found or found.keys() >= {"chosen", "rejected"}):
        return False
    if not options.layout and (options.winner or {"item", "winner"} & {*table.header}):
        return False
    reading.roles |= found
    if options.layout or options.prompt or "responses" in found:
        return True
    if "prompt" in found and key_of(table.header[found["prompt"]]) in ("prompt", "instruction"):
        return True
    sample = [table.sample.columns[found[role]].tolist() for role in ("chosen", "rejected")]
    if any(rewards.is_list(cell) or rewards.TURN in str(cell) for cell in sample[0]):
        return True
    pairs = {(a, b) for a, b in zip(*(map(cell_text, x) for x in sample), strict=True) if a or b}
    if not pairs:
        return False
    # Items meet many others, where a response meets only the few that share its prompt.
    rare = len({text for pair in pairs for text in pair}) > len({*map(frozenset, pairs)})
    if "prompt" in found:
        asked = median(map(_length, cells.seen(table, found["prompt"]) or [""])) > 1
        return median(_length(a) for a, _ in pairs) > 5 or (asked and rare and len(pairs) > 2)
    return median(_length(rewards.shared_start(pair)) for pair in pairs) >= (2 if rare else 4)


def _length(text: str) -> int:
    return len(rewards.WORD.findall(text))


def read_rewards(reading: Reading) -> Observations:
    if reading.has("responses"):
        return _read_ranked(reading)
    outcome = np.where(drawn(reading, "chosen", "rejected"), 0, 1)
    return store_responses(
        reading, "chosen and rejected responses", ("chosen", "rejected"), outcome
    )


def store_responses(
    reading: Reading,
    what: str,
    sides: tuple[str, str],
    outcome: np.ndarray,
    weight: np.ndarray | None = None,
) -> Observations:
    """Pairs of the responses in the columns of these two roles."""
    columns = dict(zip(("chosen", "rejected"), map(reading.take, sides), strict=True))
    shown = _shown(reading, columns)
    items, code_of = _items(reading, shown, list(columns.values()))
    codes = np.full((len(reading.table), 2), cells.BLANK)
    for row, pair in shown.items():
        codes[row] = [code_of[response] for response in pair]
    # Sorted, so that the order of the file's rows plays no part in a split.
    order = np.lexsort((outcome, *codes.T[::-1]))
    prompt = _prompts(reading, shown)[order]
    reading.table = reading.table.take(order)
    first, second = codes[order].T
    weight = None if weight is None else weight[order]
    return store_pairs(reading, what, items, first, second, outcome[order], weight, prompt)


def _read_ranked(reading: Reading) -> Observations:
    table = reading.table
    if (grades := find_column(table, _GRADES)) is not None:
        raise InputError(
            f"{table.source} has {reading.name(grades)} beside its responses, but only their "
            f"order is read. Sort each list best first, and then use "
            f"{option('--ignore-column', table.header[grades])}."
        )
    roles = list(filter(reading.has, ("responses", "chosen", "rejected")))
    tied = np.zeros(len(table), bool)
    if reading.has("chosen", "rejected"):
        tied = drawn(reading, "chosen", "rejected")
    shown = _shown(reading, {role: reading.take(role) for role in roles})
    repeats = sum(len(ranked) - len(set(ranked)) for ranked in shown.values())
    reading.leave_out(repeats, "response", "that repeated a better one word for word")
    kept = {row: ranked for row, ranked in shown.items() if len(set(ranked)) > 1}
    reading.leave_out(len(shown) - len(kept), "record", "without two different responses")
    items, code_of = _items(reading, kept, [reading.roles["responses"]])
    orders = {row: [code_of[item] for item in dict.fromkeys(kept[row])] for row in kept}
    rows = sorted(orders, key=orders.__getitem__)
    needed = np.isin(np.arange(len(table)), rows)
    person, people = described_people(reading, *owners(reading, "user", needed), None, needed)
    refuse_unread_users(reading, prompt := _prompts(reading, kept))
    levels = [1 if tied[row] else level for row in rows for level in range(len(orders[row]), 0, -1)]
    data = Observations.from_rows(
        "rankings",
        items,
        np.repeat(np.arange(len(rows)), np.array([len(orders[row]) for row in rows], int)),
        np.array([code for row in rows for code in orders[row]], int),
        np.array(levels, int),
        prompt=compact(prompt[rows])[0],
        **kept_people(None if person is None else person[rows], people),
    )
    return described(reading, data, "ranked responses (first is best)")


def _shown(reading: Reading, columns: dict[str, int]) -> Shown:
    if not reading.has("prompt"):
        column = find_column(reading.table, rewards.KEYS["prompt"], reading.used)
        reading.roles |= {} if column is None else {"prompt": column}
    if reading.has("prompt"):
        columns = {"prompt": reading.take("prompt"), **columns}
    found = rewards.records(reading.table, columns)
    return {row: [(prompt, text) for text in responses] for row, prompt, responses in found}


def _items(reading: Reading, shown: Shown, columns: list[int]) -> tuple[Items, dict[Response, int]]:
    found = sorted({item for items in shown.values() for item in items})
    require_items(reading.source, len(found))
    reading.notes.append(_ITEM_NOTE)
    details: dict[str, list[Any]] = {
        "text": [rewards.item_text(*item) for item in found],
        "prompt": [prompt for prompt, _ in found],
        "response": [response for _, response in found],
    }
    if id_of := _own_ids(reading, shown, columns):
        details["id"] = [id_of.get(item, "") for item in found]
    items = Items([rewards.item_label(*item) for item in found], details, responses=True)
    return items, {item: code for code, item in enumerate(found)}


def _own_ids(reading: Reading, shown: Shown, columns: list[int]) -> dict[Response, str]:
    """The user's id of each response, from columns such as chosen_id or response_ids."""
    table, found = reading.table, []
    for key in (key_of(table.header[column]) for column in columns):
        keys = ["responseids", "ids"] if len(columns) == 1 else [f"{key}id", f"id{key}"]
        keys += [f"id{key[-1:]}", f"{key[:-1]}id{key[-1:]}"]
        if (column := find_column(table, keys, reading.used)) is None:
            return {}
        found.append(column)
    reading.used |= dict.fromkeys(found, "response id")
    values = [table.columns[column].tolist() for column in found]
    id_of: dict[Response, str] = {}
    for row, items in shown.items():
        ids = rewards.as_list(values[0][row]) if len(found) == 1 else [x[row] for x in values]
        if not rewards.is_list(ids) or len(ids) != len(items):
            raise table.error(row, f"{reading.name(found[0])} needs one id for each response.")
        for item, own in zip(items, map(cell_text, ids), strict=True):
            id_of[item] = min(own, id_of.get(item) or own)
    return id_of


def _prompts(reading: Reading, shown: Shown) -> np.ndarray:
    """For each row, one code for all that a shared prompt or a shared conversation connects."""
    keys = {row: items[0][0] for row, items in shown.items() if len(set(items)) > 1}
    code_of = {key: code for code, key in enumerate(sorted(set(keys.values())))}
    prompt = np.full(len(reading.table), len(code_of))
    prompt[list(keys)] = [code_of[key] for key in keys.values()]
    column = find_column(reading.table, ["conversation", "conversationid"], reading.used)
    if column is None:
        return prompt
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    reading.used[column] = "conversation"
    [conversation], names = cells.labels(reading.table, column)
    known = (conversation != cells.BLANK) & (prompt < len(code_of))
    ends, size = (
        (prompt[known], conversation[known] + len(code_of) + 1),
        len(code_of) + len(names) + 1,
    )
    graph = coo_array((np.ones(known.sum()), ends), shape=(size, size))
    return connected_components(graph, directed=False)[1][prompt]

"""Kamishima's sushi survey: everyone ranks the ten of set A, and ten of the hundred of set B."""

import math
import re
from dataclasses import replace

import numpy as np

from prefbench import limits
from prefbench.data.observations import Items, Observations, People
from prefbench.data.sources.archives import Copy, Member
from prefbench.data.sources.layouts.naming import unique_labels

# Set A has ids of its own. These are the rows of sushi3.idata that its 0 to 9 stand for.
SET_A = {
    **{0: "ebi", 1: "anago", 2: "maguro", 3: "ika", 4: "uni"},
    **{6: "ikura", 7: "tamago", 8: "toro", 26: "tekka_maki", 29: "kappa_maki"},
}
_ORDERS = {"a": "sushi3a.5000.10.order", "b": "sushi3b.5000.10.order"}
_TABLE, _USERS, _README = "sushi3.idata", "sushi3.udata", "README-en.txt"
_CATEGORIES = ("style", "major_group", "minor_group")
_NUMBERS = ("heaviness", "frequency_eaten", "price", "frequency_sold")


def read(copy: Copy, encoding: str) -> dict[str, Observations]:
    needed = [*_ORDERS.values(), _TABLE]
    files = {}
    for member in copy.members("|".join(map(re.escape, [*needed, _USERS, _README]))):
        limits.require_within(member.size, 2**25, f"Bytes in {member.where}", "Check the file.")
        # Only the README's ASCII names are used, and Latin-1 accepts any other bytes.
        lines = member.lines("latin-1" if member.name == _README else encoding)
        files[member.name] = member, list(lines)
    if missing := [name for name in needed if name not in files]:
        raise copy.lacks(", ".join(missing))
    readme = [line for _, line in files[_README][1]] if _README in files else []
    set_b = _items(*files[_TABLE], _romanised("\n".join(readme)))
    set_a = replace(set_b.take(list(SET_A)), labels=list(SET_A.values()))
    parts = {}
    for part, items in (("a", set_a), ("b", set_b)):
        data = _orders(*files[_ORDERS[part]], items)
        # A slice of the orders may come with all of the users, or with none.
        ids = _user_ids(*files[_USERS]) if _USERS in files else []
        people = People(ids if len(ids) == len(data) else range(1, len(data) + 1))
        parts[part] = replace(data, person=np.arange(len(data)), people=people)
    return parts


def _user_ids(member: Member, lines: list[tuple[int, str]]) -> list[int]:
    """Line n of this table is the user who gave order n."""
    ids = []
    for number, line in lines:
        if not (match := re.match(r"(\d{1,9})\s", line)):
            raise member.fault(number, "expected a user's id, and then their features")
        ids.append(int(match[1]))
    return ids


def _romanised(readme: str) -> dict[int, str]:
    listing = readme.partition("ID for the item set B")[2].partition("###")[0]
    names = re.findall(r"^ ?(\d\d?):([^({\n]+)", listing, re.MULTILINE)
    return {int(id): re.sub(r"[- ]", "_", name.strip()) for id, name in names} | SET_A


def _items(member: Member, lines: list[tuple[int, str]], romanised: dict[int, str]) -> Items:
    names: list[str] = []
    attributes: dict[str, list] = {name: [] for name in _CATEGORIES + _NUMBERS}
    for number, line in lines:
        if line.startswith("#"):
            continue
        try:
            id, name, *cells = line.rstrip().split("\t")
            numbers = [float(cell) for cell in cells[3:]]
            if int(id) != len(names) or not all(map(math.isfinite, numbers)):
                raise ValueError(line)
            for column, value in zip(attributes.values(), [*cells[:3], *numbers], strict=True):
                column.append(value)
        except ValueError as error:
            cause = f"expected the id {len(names)}, a name and seven attributes, between tabs"
            raise member.fault(number, cause) from error
        # Before 2016 the table had Japanese names, and only the README had romanised ones.
        names.append(name if name.isascii() else romanised.get(len(names), name))
    if len(names) <= max(SET_A):
        raise member.fault(len(lines) + 1, "the table ends too soon")
    texts = [name.replace("_", " ") for name in names]
    return Items(unique_labels(names, range(len(names))), {"text": texts}, attributes)


def _orders(member: Member, lines: list[tuple[int, str]], items: Items) -> Observations:
    if len(lines) < 2 or not re.fullmatch(r"\d+\s+1", lines[0][1].strip()):
        raise member.fault(1, "expected a header such as '10 1', and then orders")
    codes = {str(code): code for code in range(len(items))}
    orders = []
    for number, line in lines[1:]:
        words = line.split()
        order = [codes[word] for word in words[2:] if word in codes]
        if words[:2] != ["0", "10"] or len(words) != 12 or len(set(order)) != 10:
            raise member.fault(number, f"expected '0 10' and ten different ids below {len(items)}")
        orders.append(order)
    data = Observations.from_orders(items, np.array(orders))
    return data.keep_items(data.item_counts > 0)

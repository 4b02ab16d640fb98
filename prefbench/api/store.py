"""`prefbench.store`."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, TypedDict, get_args

from prefbench.disk import home
from prefbench.errors import InputError
from prefbench.render.result import as_result
from prefbench.render.stored import contents_sheet

Kind = Literal["results", "models", "features", "data"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Stored(TypedDict):
    kind: str
    name: str
    count: int
    bytes: int


class Contents(TypedDict):
    home: str
    stored: list[Stored]
    cleared: int


def store(*, clear: Kind | Sequence[Kind] = (), name: str | None = None) -> Contents:
    """What is stored, after deleting the kinds in `clear`. `name` picks one data set's entries."""
    from prefbench.runner.inventory import inventory

    clear = [clear] if isinstance(clear, str) else clear
    if unknown := [kind for kind in clear if kind not in KINDS]:
        raise InputError(f"Nothing is stored as '{unknown[0]}'. Choose from: {', '.join(KINDS)}.")
    entries = [entry for entry in inventory() if name in (None, entry.name)]
    if name and not entries:
        raise InputError(f"Nothing is stored for '{name}'. `prefbench store` lists the names.")
    totals: dict[tuple[str, str], Stored] = {}
    for entry in entries:
        if entry.kind in clear:
            entry.remove()
            continue
        empty = Stored(kind=entry.kind, name=entry.name, count=0, bytes=0)
        total = totals.setdefault((entry.kind, entry.name), empty)
        total["count"] += 1
        total["bytes"] += entry.size
    cleared = sum(entry.kind in clear for entry in entries)
    stored = [totals[key] for key in sorted(totals)]
    contents = Contents(home=str(home()), stored=stored, cleared=cleared)
    return as_result(contents, partial(contents_sheet, was_cleared=bool(clear)))

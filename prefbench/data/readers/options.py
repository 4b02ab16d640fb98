"""What a user can say about a file where its headers do not say it."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, field, fields
from typing import Any, Literal, TypedDict, get_args

from prefbench.errors import InputError, names_flags

LayoutName = Literal[
    "ratings",
    "ranks",
    "pairs",
    "sides",
    "choices",
    "best-worst",
    "rewards",
    "wide-choices",
    "win-matrix",
    "pair-columns",
    "places",
    "wide-ratings",
    "wide-ranks",
]
Direction = Literal["higher", "lower"]
Unranked = Literal["unobserved", "last"]
Occasions = Literal["one", "separate"]
Names = str | Sequence[str]

PARQUET = (".parquet", ".pq")
CHOICES: dict[str, tuple[str, ...]] = {
    "layout": get_args(LayoutName),
    "direction": get_args(Direction),
    "unranked": get_args(Unranked),
    "occasions": get_args(Occasions),
}


class ReadKeywords(TypedDict, total=False):
    """The keywords of ReadOptions, for the functions that pass them on."""

    user: str | None
    item: str | None
    rating: str | None
    rank: str | None
    task: str | None
    winner: str | None
    loser: str | None
    count: str | None
    chosen: str | None
    best: str | None
    worst: str | None
    first: str | None
    second: str | None
    outcome: str | None
    prompt: str | None
    available: str | None
    weight: str | None
    time: str | None
    ignore: Names
    item_columns: Names
    attributes: Names | None
    attribute: Names | None
    covariates: Names
    covariate: Names | None
    layout: LayoutName | None
    sheet: str | None
    encoding: str
    direction: Direction | None
    unranked: Unranked
    occasions: Occasions | None
    missing: str | float | None
    none: str | int | None
    codes: str | Mapping[Any, str] | None


def _role(holds: str) -> Any:
    """A field for the header of the column that plays a role."""
    return field(default=None, metadata={"holds": holds})


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    user: str | None = _role("who answered")
    task: str | None = _role("which shown set a row belongs to")
    item: str | None = _role("what was rated, ranked or shown")
    rating: str | None = _role("ratings")
    rank: str | None = _role("ranks")
    chosen: str | None = _role("what was chosen")
    best: str | None = _role("the best pick, or both picks as 1 and -1")
    worst: str | None = _role("the worst pick")
    winner: str | None = _role("the item that won")
    loser: str | None = _role("the item that lost")
    first: str | None = _role("the item on the first side")
    second: str | None = _role("the item on the second side")
    outcome: str | None = _role("which side won")
    count: str | None = _role("how often a pair was seen")
    prompt: str | None = _role("what both sides responded to")
    available: str | None = _role("whether a row was on offer")
    weight: str | None = _role("each person's survey weight")
    time: str | None = _role("when a rating was given")
    # Headers of columns to leave out.
    ignore: Names = ()
    layout: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    # Which numbers are better; by default, higher ratings and lower ranks.
    direction: str | None = None
    unranked: str = "unobserved"
    # A value that stands for "no answer"; "none" says that no number does.
    missing: Any = None
    # Headers, or patterns such as "Q1_*", of a wide sheet's items.
    item_columns: Names = ()
    # By default, every column that varies within a task.
    attributes: Names | None = None
    covariates: Names = ()
    # The label of the option of choosing nothing.
    none: Any = None
    # What the values of a choice or outcome column stand for, as in "1=train,2=car".
    codes: Any = None
    # Whether a ranking is its user's one order, or one of their separate answers. By default, it
    # is separate where any user gave several.
    occasions: str | None = None
    attribute: InitVar[Names | None] = None
    covariate: InitVar[Names | None] = None

    def __post_init__(self, attribute: Names | None, covariate: Names | None) -> None:
        # JSON gives back a list, one name may come bare, and a value may come as a number.
        plain: dict[str, Any] = {
            "ignore": _names(self.ignore),
            "item_columns": _names(self.item_columns),
            "covariates": _names(self.covariates) + _names(covariate),
        }
        if self.attributes is not None or attribute is not None:
            plain["attributes"] = _names(self.attributes) + _names(attribute)
        if isinstance(self.codes, Mapping):
            plain["codes"] = ",".join(f"{code}={name}" for code, name in self.codes.items())
        for name in ("missing", "none"):
            if (value := getattr(self, name)) is not None:
                plain[name] = str(value)
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        for name, allowed in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"{value!r} is no {name}. Choose from: {', '.join(allowed)}.")

    def as_call(self) -> str:
        """These options as the caller types them: as flags, or from Python as keywords."""
        values = {name: getattr(self, name) for name in FLAGS}
        given = {name: value for name, value in values.items() if value != getattr(DEFAULTS, name)}
        if not names_flags():
            return ", ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in given.items())
        pairs = ((FLAGS[k], str(one)) for k, v in given.items() for one in _names(v) or ["none"])
        return shlex.join(word for pair in pairs for word in pair)


def _names(names: Any) -> tuple:
    return () if names is None else (names,) if isinstance(names, str | int) else tuple(names)


DEFAULTS = ReadOptions()
# What a column in each role holds.
ROLES = {role.name: role.metadata["holds"] for role in fields(ReadOptions) if role.metadata}
# The flag of each field of ReadOptions.
FLAGS = {
    "layout": "--layout",
    **{role: f"--{role}-column" for role in ROLES},
    "item_columns": "--item-columns",
    "ignore": "--ignore-column",
    "attributes": "--attribute",
    "covariates": "--covariate",
    "codes": "--codes",
    "none": "--none",
    "direction": "--better",
    "unranked": "--unranked",
    "occasions": "--occasions",
    "missing": "--missing",
    "sheet": "--sheet",
    "encoding": "--encoding",
}

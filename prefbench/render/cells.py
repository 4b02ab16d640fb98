"""What a sheet's cells may hold. Each keeps its value, so that every form can show it its way."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Number:
    """Rounded by `form` for readers, and whole in CSV. With no value, readers see `absent`."""

    value: float | None
    form: str = ".3f"
    absent: str = ""


@dataclass(frozen=True)
class Interval:
    """`[low, high]` for readers, and two columns in CSV. With no ends it is blank."""

    low: float | None = None
    high: float | None = None
    form: str = ".3f"


class Strong(str):
    """Text to emphasise, in the forms that can."""


@dataclass(frozen=True)
class Marked:
    """A cell with footnotes. CSV has them in words, in a last column named `remarks`."""

    cell: "Plain"
    remarks: Sequence[str] = ()
    # What a star on this cell means, if it has one. A starred cell is also emphasised.
    star: str = ""


class Heading(str):
    """A heading for readers, with the name that CSV gives the column."""

    key: str

    def __new__(cls, heading: str, key: str) -> "Heading":
        column = super().__new__(cls, heading)
        column.key = key
        return column


Plain = str | int | Number | Interval | None
Cell = Plain | Marked


def rounded(value: float, form: str) -> str:
    """A number as readers see it: never as minus zero."""
    text = format(value, form)
    return format(abs(value), form) if not text.strip("-0.%") else text


def worded(cell: Plain) -> str:
    match cell:
        case str():
            return cell
        case None:
            return ""
        case bool():
            return "yes" if cell else "no"
        case Number(value, form, absent):
            return absent if value is None else rounded(value, form)
        case Interval(low, high, form):
            if low is None or high is None:
                return ""
            return f"[{rounded(low, form)}, {rounded(high, form)}]"
    return f"{cell:,}"

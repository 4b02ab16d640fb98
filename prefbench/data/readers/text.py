"""Files as lines, text as labels, the limits on a table, and the wording that all readers share."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prefbench import limits
from prefbench.data.readers.streams import decoded, long_line, read_bytes

NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_GUARDED = re.compile(r"'[' ]*[-=+@\t\r]")
_SHOWN_CHARACTERS = 60


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """The file's text, with every line ending in a line feed."""
    text = decoded(path, read_bytes(path), encoding)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def content_lines(path: Path, text: str) -> Iterator[tuple[int, str]]:
    """Each line that holds something, with its number. A chat's code fence holds nothing."""
    require_rows(path, text.count("\n"))
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > limits.LINE_BYTES:
            raise long_line(path, number)
        if (line := line.strip()) and not is_fence(line):
            yield number, line


def is_fence(line: str) -> bool:
    return line.startswith("```") and (line[3:].isalpha() or len(line) == 3)


def require_rows(source: object, count: float) -> None:
    limits.require_within(count, limits.ROWS, f"{source}, rows", "Use a sample of them.")


def require_cells(what: str, count: float, remedy: str) -> None:
    """Where a small file can stand for a great many values, the limit is lower than on rows."""
    limits.require_within(count, limits.ROWS // 5, what, remedy)


def require_items(source: object, count: float) -> None:
    limits.require_within(count, limits.ITEMS, f"{source}, items", "Leave out the rarest.")


def tidy(text: str) -> str:
    """A label without what nobody sees: outer spaces, padding, and how an accent is stored."""
    text = text.strip().strip("\0\ufeff\u200b").strip()
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    if text.isascii():
        return text
    # Full-width digits are digits; any other label keeps its look.
    return unicodedata.normalize("NFKC" if text.isdecimal() else "NFC", text).replace("\xa0", " ")


def unguarded(text: str) -> str:
    """Undo the apostrophe that our CSV output puts before text that looks like a formula."""
    return text[1:] if _GUARDED.match(text) and not NUMBER.fullmatch(text[1:]) else text


def quoted(value: object) -> str:
    text = str(value)
    return f'"{text[:_SHOWN_CHARACTERS]}..."' if len(text) > _SHOWN_CHARACTERS else f'"{text}"'


def listed(values: list, most: int = 8) -> str:
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest


def counted(count: Any, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def left_out(count: float, noun: str, reason: str) -> list[str]:
    """A note on what was left out, if anything was."""
    return [f"Left out {counted(count, noun)} {reason}."] if count else []

"""Which of two sides won, from the many ways in which people write that."""

import re

import numpy as np

from prefbench.data.readers import cells
from prefbench.data.readers.headers import key_of, words_of
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.table import cell_text
from prefbench.data.readers.text import NUMBER, listed, quoted
from prefbench.data.readers.vocabulary import NO_ANSWER, is_tie, word
from prefbench.errors import InputError, as_flag, option

# What the first and the second side are called, in headers and in outcomes.
TAGS = (
    ("a", "b"),
    ("left", "right"),
    ("first", "second"),
    ("1", "2"),
    ("one", "two"),
    ("home", "away"),
    ("white", "black"),
    ("x", "y"),
    ("l", "r"),
    ("0", "1"),
    ("i", "j"),
)
_FILLER = re.compile(
    r"is|was|the|much|slightly|somewhat|clearly|significantly|strongly|marginally|definitely|far"
    r"|better|best|wins?|won|winner|prefer(red|s)?|strong|slight|model|response|answer|output"
    r"|option|side|vote|player|team|item|assistant"
)
_FROM_THE_FIRST = {
    **dict.fromkeys(["win", "won", "w", "better", ">"], 1),
    **dict.fromkeys(["loss", "lose", "lost", "l", "worse", "<"], -1),
    **dict.fromkeys(["d", "t"], 0),
}
_MEANINGS = {"first": 1, "second": -1, "tie": 0}
_SCORE = re.compile(r"(\d+) ?[-:–] ?(\d+)")


def named_codes(reading: Reading) -> dict[str, str]:
    """What --codes says that each value stands for. Bare names are the codes 1, 2, 3, ..."""
    entries = [entry.rpartition("=") for entry in (reading.options.codes or "").split(",")]
    return {
        word(code) if sign else str(place): name.strip()
        for place, (code, sign, name) in enumerate(entries, 1)
        if name.strip()
    }


def outcomes(
    reading: Reading, column: int, sides: list[str], items: list[np.ndarray], labels: list
) -> np.ndarray:
    """For each row, 1 if the first side won, -1 if the second, 0 for a tie, and NaN for no answer.

    `sides` are the two columns' headers, and `items` their codes among `labels`.
    """
    table, given = reading.table, named_codes(reading)
    codes, values = cells.distinct(table, column)
    words = [word(value) for value in values]
    blank = (NO_ANSWER | {word(reading.options.missing)}) - given.keys()
    asked = np.array([text not in blank for text in words])[codes] & (items[0] != cells.BLANK)
    if not given and (named := _by_name(reading, column, asked, items, labels)) is not None:
        return np.where(asked, named, np.nan)
    if given:
        meaning = {code: _side(name, sides) for code, name in given.items()}
    else:
        present = np.flatnonzero(np.bincount(codes[asked]))
        meaning = _meanings(reading, column, sides, {words[code] for code in present})
    found = np.array([meaning.get(text) for text in words], np.float32)[codes]
    _require_known(reading, column, asked & np.isnan(found), "no side, item or tie")
    return np.where(asked, found, np.nan)


def _by_name(
    reading: Reading, column: int, asked: np.ndarray, items: list[np.ndarray], labels: list
) -> np.ndarray | None:
    """The outcomes, if the column holds the winning items' own names."""
    codes, values = cells.distinct(reading.table, column)
    words = [word(value) for value in values]
    exact = {cell_text(label): code for code, label in enumerate(labels)}
    loose = {word(label): code for code, label in enumerate(labels)}
    ties = {text for text in words if is_tie(text)} | ({"0"} - exact.keys())
    decided = set(words) - ties - NO_ANSWER
    if not decided & loose.keys() or (decided <= {"0", "1", "-1"} and len(labels) > 2):
        return None
    texts = zip(map(cell_text, values), words, strict=True)
    named = np.array([exact.get(text, loose.get(low, -2)) for text, low in texts])[codes]
    first, second = named == items[0], named == items[1]
    asked = asked & ~np.array([text in ties for text in words])[codes]
    # Two codes, such as 1 and 2, match some items by chance; names match all but slips.
    if (first | second)[asked].sum() <= (0.9 if len(decided) <= 2 else 0.5) * asked.sum():
        return None
    _require_known(reading, column, asked & ~first & ~second, "neither of its row's items")
    return first.astype(np.int8) - second


def _require_known(reading: Reading, column: int, unknown: np.ndarray, what: str) -> None:
    if unknown.any():
        raise reading.table.error(
            row := unknown.argmax(),
            f"{reading.table.cell(row, column)} under {reading.name(column)} is {what}. Correct "
            f"it, name it with {option('--missing')}, or say what every value means, as in "
            f"{option('--codes', '1=first,2=second,0=tie')}.",
        )


def _meanings(reading: Reading, column: int, sides: list[str], words: set[str]) -> dict:
    truths = {"true": "1", "yes": "1", "false": "0", "no": "0"}
    plain = {text: truths.get(text, text).replace(",", ".") for text in words}
    numbers = {text: float(x) for text, x in plain.items() if NUMBER.fullmatch(x)}
    found = {text: side_of(text, sides) for text in words - numbers.keys()}
    if not numbers or any(side and text[0].isalpha() for text, side in found.items()):
        return found
    ties = {text: side for text, side in found.items() if side == 0}
    return ties | _numbered(reading, column, sides, numbers)


def side_of(text: str, sides: list[str]) -> int | None:
    """The side that words such as "model_a", "B is slightly better" or "A>>B" favour."""
    if key_of(text) in (keys := list(map(key_of, sides))) and key_of(text):
        return 1 - 2 * keys.index(key_of(text))
    if is_tie(text.removeprefix("winner").strip("_ ")):
        return 0
    if score := _SCORE.fullmatch(text):
        return int(np.sign(int(score[1]) - int(score[2])))
    tags = _tags(sides)
    if relation := re.fullmatch(r"(.+?)(>+|<+|=|\bthan\b)(.+)", text):
        left, right = side_of(relation[1], sides), side_of(relation[3], sides)
        if not left or right != -left:
            return None
        return {"=": 0, "<": -left}.get(relation[2][0], left)
    shared = set(words_of(sides[0])) & set(words_of(sides[1]))
    rest = [
        w
        for w in words_of(re.sub(r"vote|\ba (bit|little|lot)\b", " ", text))
        if not (w in shared or _FILLER.fullmatch(w))
    ]
    # "a1" is short for "arg1".
    if len(rest) == 2 and rest[1].isdecimal() and any(w.startswith(rest[0]) for w in shared):
        rest = rest[1:]
    if len(rest) == 1 and rest[0] in tags:
        return tags[rest[0]]
    return _FROM_THE_FIRST.get(text)


def _side(name: str, sides: list[str]) -> int:
    if (side := _MEANINGS.get(name.lower(), side_of(name.lower(), sides))) is None:
        raise InputError(
            f"In {option('--codes')}, {quoted(name)} is not one of {listed(list(_MEANINGS))}."
        )
    return side


def _tags(sides: list[str]) -> dict[str, int]:
    """Each short name of a side. Those in the two headers overrule the usual ones."""
    ours, theirs = (set(words_of(side)) for side in sides)
    own = dict.fromkeys(ours - theirs, 1) | dict.fromkeys(theirs - ours, -1)
    turn = -1 if any(own.get(a) == -1 and own.get(b) == 1 for a, b in TAGS) else 1
    usual = {tag: turn * side for pair in TAGS[:5] for tag, side in zip(pair, (1, -1), strict=True)}
    initials = {tag[0]: side for tag, side in own.items() if tag.isalpha()}
    if not any(own.get(a, 0) * own.get(b, 0) == -1 for a, b in TAGS):
        initials = {}
    return usual | initials | own


def _numbered(reading: Reading, column: int, sides: list[str], numbers: dict[str, float]) -> dict:
    """Numbers are the sides' own, or lie on a scale whose middle is a tie."""
    values, name, tags = set(numbers.values()), reading.name(column), _tags(sides)
    low, high, direction = min(values), max(values), reading.options.direction
    header = word(" ".join(words_of(reading.table.header[column])))
    stated = side_of(header, sides)
    if (
        not direction
        and not stated
        and all(f"{value:g}" in tags for value in values)
        and (2 in values or "0" in tags)
    ):
        return {text: tags[f"{value:g}"] for text, value in numbers.items()}
    if not direction and values in ({0, 1, 2}, {1, 2, 3}):
        raise reading.doubt(
            f"{name} holds {low:g} to {high:g}, and nothing says which of them is a tie.",
            codes=f"1=first,2=second,{0 if low == 0 else 3}=tie",
        )
    middle = 0 if low < 0 else 0.5 if high <= 1 else (low + high) / 2
    if (
        not direction
        and not stated
        and not (-1 in values and values <= {-1, 0, 1})
        and values != {0, 0.5, 1}
    ):
        likely, other = ("higher", "lower") if middle <= 0.5 else ("lower", "higher")
        raise reading.doubt(
            f"{name} holds numbers from {low:g} to {high:g}, and the {likely} ones probably "
            f"favour {quoted(sides[0])}. (If not, use {option('--better', other)}.)",
            direction=likely,
        )
    sign = {"higher": 1, "lower": -1}.get(direction or "", stated or 1)
    reading.notes.append(
        f"Under {name}, a number {'above' if sign > 0 else 'below'} {middle:g} is a win for "
        f"{quoted(sides[0])}. ({as_flag('--better', 'lower' if sign > 0 else 'higher')} turns "
        "that round.)"
    )
    return {text: sign * np.sign(value - middle) for text, value in numbers.items()}

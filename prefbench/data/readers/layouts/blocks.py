"""Headers such as price_A, pf1 or TRAIN_TT as attributes of alternatives, and which was picked."""

import re
import string
from collections import defaultdict
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from prefbench.data.readers import cells
from prefbench.data.readers.attributes import NONE_WORDS
from prefbench.data.readers.headers import key_of, words_of
from prefbench.data.readers.layouts.outcomes import named_codes
from prefbench.data.readers.layouts.side_columns import ITEM_WORDS
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.table import Table
from prefbench.data.readers.text import listed
from prefbench.data.readers.vocabulary import NO_ANSWER, word
from prefbench.errors import option

NO_PICK = -1
_UNKNOWN = -2
_MARK = "[._: -]"
_PATTERNS = (
    rf"(?P<stem>.*?[^\d._: -]){_MARK}?(?P<alt>\d+)",
    rf"(?P<stem>.+)(?:{_MARK}|(?<=[a-z])(?=[A-Z]$))(?P<alt>[^._: -]+)",
    rf"(?P<alt>[^._: -]+){_MARK}(?P<stem>.+)",
)
_CODE = re.compile(r"-?\d{1,9}")
_NO_ALTERNATIVES = {"av", "avail", "available", "price", "cost", "time", "tt"}


@dataclass(frozen=True)
class Blocks:
    """The column of each attribute for each alternative that has it."""

    alternatives: list[str]
    columns: dict[str, dict[str, int]]

    def __len__(self) -> int:
        return sum(map(len, self.columns.values()))

    def full(self) -> dict[str, list[int]]:
        """The attributes that every alternative has, with their columns in that order."""
        return {
            stem: [block[alt] for alt in self.alternatives]
            for stem, block in self.columns.items()
            if len(block) == len(self.alternatives)
        }


def find_blocks(reading: Reading, roles: list[str]) -> Blocks:
    """The way of splitting the headers that best explains them, and the picks in these roles."""
    answers = cells.seen(reading.table, reading.roles[roles[0]])
    picked = sum(not text.startswith(("0", "-")) for text in answers)
    answers |= set(map(str.lower, named_codes(reading).values()))
    # The answers show the names, which may themselves hold a mark, as red_bus does.
    names = "|".join(map(re.escape, sorted(answers, key=len)[::-1][:100])) or "$^"
    patterns = (
        *_PATTERNS,
        rf"(?i)(?P<stem>.+?){_MARK}(?P<alt>{names})",
        rf"(?i)(?P<alt>{names}){_MARK}(?P<stem>.+)",
    )
    headers = {
        c: str(reading.table.header[c]) for c in reading.spare("user", "task", "weight", *roles)
    }
    headers = {c: name for c, name in headers.items() if name not in reading.options.covariates}
    found = [_split(headers, pattern) for pattern in patterns]
    most = max(map(len, found))

    def likeness(blocks: Blocks) -> tuple:
        hits = len(answers & {x for alt in blocks.alternatives for x in _spellings(alt)})
        # A few questions q1, q2, q3 match the codes 1, 2, 3 by chance.
        is_main = 2 * len(blocks) > most or not all(map(str.isdecimal, blocks.alternatives))
        return (
            hits * (is_main and (hits > 1 or len(answers) == 1)),
            2 * len(blocks) > most,
            not _NO_ALTERNATIVES.intersection(map(key_of, blocks.alternatives)),
            -abs(len(blocks.alternatives) - picked),
            len(blocks),
        )

    return max(found, key=likeness)


def _split(headers: dict[int, str], pattern: str) -> Blocks:
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for column, name in headers.items():
        if match := re.fullmatch(pattern, name):
            found[match["stem"]][match["alt"]] = column
    shared = dict.fromkeys(alt for block in found.values() if len(block) > 1 for alt in block)
    # SM_SEATS belongs to SM alone, but a lone q1 is no attribute of alternative 1.
    fewest = 2 if all(map(str.isdecimal, shared)) else 1
    kept = {stem: {a: block[a] for a in block if a in shared} for stem, block in found.items()}
    return Blocks(list(shared), {stem: kept[stem] for stem in kept if len(kept[stem]) >= fewest})


def _spellings(alternative: str) -> set[str]:
    """The alternative Alt2 is also called 2."""
    return {alternative.lower(), *words_of(alternative)[-1:]}


def item_block(table: Table, blocks: Blocks) -> str | None:
    """The attribute, such as item_1 to item_3, that says which item stood in each place."""
    for stem, columns in blocks.full().items():
        if set(words_of(stem)) <= ITEM_WORDS:
            shown = np.sort(cells.labels(table.sample, *columns)[0], axis=0)
            if ((shown[1:] == shown[:-1]) & (shown[1:] != cells.BLANK)).mean() < 0.01:
                return stem
    return None


def picks(reading: Reading, column: int, blocks: Blocks) -> np.ndarray:
    """The place of each row's pick among the alternatives: one past them for none, or NO_PICK."""
    table, count = reading.table, len(blocks.alternatives)
    codes, values = cells.distinct(table, column)
    words = list(map(word, values))
    found = np.array(_places(reading, words, blocks.alternatives))[codes]
    # The answer may instead be the item or the brand that was shown in some place.
    item = item_block(table, blocks)
    for stem, columns in () if reading.options.codes else blocks.full().items():
        if stem == item or ((found == _UNKNOWN).any() and not cells.holds_numbers(table, column)):
            (pick, *shown), _ = cells.labels(table, column, *columns)
            match = (np.array(shown) == pick) & (pick != cells.BLANK)
            if ((match.sum(axis=0) == 1) | (found == NO_PICK) | (found == count)).all():
                return np.where(match.any(axis=0), match.argmax(axis=0), found)
    if (found == _UNKNOWN).any():
        _refuse_unknown(reading, column, blocks, np.array(words)[codes], found)
    return found


def _places(reading: Reading, words: list[str], alternatives: list[str]) -> list[int]:
    names, given = [name.lower() for name in alternatives], named_codes(reading)
    place_of = dict.fromkeys(NO_ANSWER, NO_PICK)
    place_of |= dict.fromkeys([*NONE_WORDS, word(reading.options.none) or "none"], len(names))
    place_of |= {x: place for place, name in enumerate(alternatives) for x in _spellings(name)}
    if sorted(names) == list(letters := string.ascii_lowercase[: len(names)]):
        place_of |= {str(number): names.index(x) for number, x in enumerate(letters, 1)}
    place_of |= {name: place for place, name in enumerate(names)}

    def place(text: str) -> int:
        if text == word(reading.options.missing) and text != "none":
            return NO_PICK
        text = given.get(text, text).lower()
        # As in "None of these" and "Option 2".
        forms = [text] if _CODE.fullmatch(text) else [text, key_of(text), *words_of(text)[-1:]]
        return next((place_of[form] for form in forms if form in place_of), _UNKNOWN)

    return list(map(place, words))


def _refuse_unknown(
    reading: Reading, column: int, blocks: Blocks, words: np.ndarray, found: np.ndarray
) -> NoReturn:
    table, options, names = reading.table, reading.options, blocks.alternatives
    unknown, name = np.unique(words[found == _UNKNOWN]).tolist(), reading.name(column)
    if all(map(_CODE.fullmatch, unknown)):
        from_zero = set(words[found != NO_PICK]) == set(map(str, range(len(names))))
        if not options.codes and (from_zero or (found < 0).all()):
            order = _likely_order(table, blocks, words, start := int(not from_zero))
            raise reading.doubt(
                f"{name} holds numbers, and nothing says which of {listed(order)} each stands for.",
                codes=",".join(f"{code}={alt}" for code, alt in enumerate(order, start)),
            )
        if (code := unknown[0]) == str(len(names) + 1) and not options.none:
            message = (
                "may be the option of choosing nothing. (If it is no answer, use "
                f"{option('--missing')}.)"
            )
            raise reading.doubt(f"{code} under {name} {message}", none=code)
        if len(unknown) <= 2 and not options.missing:
            message = (
                f"looks like a code for no answer. (If nothing was chosen, use {option('--none')}.)"
            )
            raise reading.doubt(f"{code} under {name} {message}", missing=code)
    example = f"1={names[0]},2={names[1]}"
    raise table.error(
        row := (found == _UNKNOWN).argmax(),
        f"{table.cell(row, column)} under {name} is none of {listed(names)}. Correct it, or say "
        f"what each value means, as in {option('--codes', example)}.",
    )


def _likely_order(table: Table, blocks: Blocks, words: np.ndarray, start: int) -> list[str]:
    """The commonest order of the columns, of those in which no pick is of an empty alternative."""
    orders = [list(blocks.columns[stem]) for stem in blocks.full()]
    picked = [words == str(start + place) for place in range(len(blocks.alternatives))]
    absent = {}
    for alt in blocks.alternatives:
        columns = [block[alt] for block in blocks.columns.values() if alt in block]
        absent[alt] = np.all([np.isin(cells.texts(table, c), ["", "0"]) for c in columns], axis=0)

    def likeness(order: list[str]) -> tuple[int, int]:
        clashes = sum((rows & absent[alt]).sum() for rows, alt in zip(picked, order, strict=True))
        return -clashes, orders.count(order)

    return max(orders or [blocks.alternatives], key=likeness)

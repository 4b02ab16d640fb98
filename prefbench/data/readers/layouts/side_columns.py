"""Which two columns are the sides of a comparison, and which say how they fared."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prefbench.data.readers import cells
from prefbench.data.readers.headers import find_column, key_of, words_of
from prefbench.data.readers.layouts.outcomes import TAGS, side_of
from prefbench.data.readers.options import ReadOptions
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.vocabulary import is_number, is_tie, word
from prefbench.errors import InputError, option

ITEM_WORDS = {
    *("model", "player", "team", "item", "system", "candidate", "option", "alternative", "alt"),
    *("product", "object", "stimulus", "image", "agent", "bot", "contestant", "name", "id"),
}
TEXT_WORDS = {
    *("response", "completion", "answer", "output", "summary", "reply", "generation", "text"),
    *("conversation", "result"),
}
WINS = {"winner", "win", "wins", "won", "votes", "count", "n", "preferred", "chosen"}
_SCORES = {"score", "scores", "goals", "points", "pts"}
_OUTCOME_WORDS = {
    "win",
    "wins",
    "won",
    "better",
    "preferred",
    "preference",
    "winner",
    "outcome",
    "labels",
}
_OUTCOMES = (
    *("winner", "outcome", "preference", "preferred", "overallpreference", "result", "choice"),
    *("chosen", "selected", "verdict", "judgement", "judgment", "decision", "vote", "label"),
    *("winnerid", "winnername", "better", "win", "won", "value", "response", "answer", "y"),
)
_RIVALS = (("player", "opponent"), ("team", "opponent"), ("model", "opponent"))
_NEXT_TAG = {"b": "c", "1": "2", "2": "3", "second": "third", "y": "z"}
# How well a column's values fit two sides: they are numbers, name some side, or name these.
_CODED, _WORDED, _EXACT = 1, 2, 3
# Sides that no header shows are sought among this many columns.
_MOST_COLUMNS = 40


class Twins(NamedTuple):
    """Two columns, and the words that their headers share."""

    shared: set[str]
    first: int
    second: int


def has_sides(reading: Reading) -> bool:
    """Give the roles first and second, and outcome or else first tally and second tally."""
    roles, twins = reading.roles, _twins(reading)
    if reading.has("first") != reading.has("second"):
        raise InputError(f"Name both sides: {ReadOptions(first='NAME', second='NAME').as_call()}.")
    named = [Twins(set(), roles["first"], roles["second"])] if reading.has("first") else []
    tallies = [pair for pair in twins if _is_tally(reading, pair)]
    results = _outcome_columns(reading, twins)
    candidates = named or [pair for pair in twins if pair not in tallies]
    if not (found := _best(reading, candidates, results)) or (not named and not found[2]):
        found = _best(reading, _named_by_outcome(reading, results), results) or found
    if not found:
        return False
    sides, outcome, fit = found
    roles |= {"first": sides.first, "second": sides.second}
    if tallies and fit < _WORDED and not reading.is_named("outcome"):
        _, *columns = min(tallies, key=lambda pair: not pair.shared & WINS)
        tags = _words(reading, columns[0]) - _words(reading, columns[1])
        turned = side_of(" ".join(tags), _headers(reading, sides)) == -1
        roles["first tally"], roles["second tally"] = columns[::-1] if turned else columns
        return True
    if outcome is not None and (fit or named or outcome == roles.get("winner")):
        roles["outcome"] = outcome
        return True
    for column in reading.spare("user")[:_MOST_COLUMNS] if sides.shared <= ITEM_WORDS else ():
        if _fit(reading, column, sides) >= _WORDED and not reading.is_named("outcome"):
            message = f"{reading.name(column)} may say which side won."
            raise reading.doubt(message, outcome=reading.table.header[column])
    if named:
        raise InputError(
            f"{reading.source}: nothing says which side won. Add {option('--outcome-column')}."
        )
    return False


def has_pairs(reading: Reading) -> bool:
    """A winner and a loser, unless the table shows one of them to be merely a side."""
    if not reading.has("winner", "loser") or reading.is_named("first"):
        return False
    ours = {reading.roles["winner"], reading.roles["loser"]}
    trial = reading.fresh()
    if reading.roles["winner"] not in {c for _, *pair in _twins(reading) for c in pair}:
        trial.roles["outcome"] = reading.roles["winner"]
        trial.options = replace(reading.options, outcome="")
    else:
        trial.options = replace(reading.options, winner=None)
    try:
        if len(reading.table.header) < 3 or not has_sides(trial):
            return True
    except InputError:
        return True
    found = {r: trial.roles[r] for r in ("first", "second", "outcome") if trial.has(r)}
    if not ours & {found["first"], found["second"]}:
        return True
    raise reading.doubt(
        f"{reading.name(found['first'])} and {reading.name(found['second'])} are two sides, of "
        "which either may win, so neither is the winner or the loser.",
        **dict.fromkeys(["winner", "loser", "layout"]),
        **{role: reading.table.header[column] for role, column in found.items()},
    )


def _words(reading: Reading, column: int) -> set[str]:
    return set(words_of(reading.table.header[column]))


def _headers(reading: Reading, sides: Twins) -> list[str]:
    return [str(reading.table.header[column]) for column in sides[1:]]


def _twins(reading: Reading) -> list[Twins]:
    """The columns whose headers differ only in a side's name, with no third like them."""
    column_of = {tuple(words_of(name)): c for c, name in enumerate(reading.table.header)}
    found = []
    for words, column in column_of.items():
        for place, tag in enumerate(words):
            before, after = words[:place], words[place + 1 :]
            for other in (second for first, second in (*TAGS, *_RIVALS) if first == tag):
                twin = column_of.get((*before, other, *after))
                if twin is not None and (*before, _NEXT_TAG.get(other), *after) not in column_of:
                    found.append(Twins({*before, *after}, column, twin))
    return found


def _is_counted(reading: Reading, column: int) -> bool:
    return cells.holds_numbers(reading.table, column) or cells.holds_marks(reading.table, column)


def _is_tally(reading: Reading, pair: Twins) -> bool:
    return bool(pair.shared & (WINS | _SCORES)) and _is_counted(reading, pair.first)


def _outcome_columns(reading: Reading, twins: list[Twins]) -> list[int]:
    for role in filter(reading.is_named, ("outcome", "winner", "chosen")):
        return [reading.roles[role]]
    found = [find_column(reading.table, [key]) for key in _OUTCOMES]
    # As in "a_wins", with no "b_wins" beside it.
    twinned = {column for _, *pair in twins for column in pair}
    found += [
        c for c in reading.spare() if c not in twinned and _words(reading, c) & _OUTCOME_WORDS
    ]
    return [column for column in dict.fromkeys(found) if column is not None]


def _best(
    reading: Reading, candidates: list[Twins], results: list[int]
) -> tuple[Twins, int | None, int] | None:
    """The likeliest sides, their outcome and its fit. Names beat ids, and both beat texts."""
    ranked = []
    for sides in candidates:
        fits = {c: _fit(reading, c, sides) for c in results if c not in sides[1:]}
        outcome = max(fits, key=fits.__getitem__, default=None)
        fit = max(fits.values(), default=0)
        is_item, is_text = sides.shared <= ITEM_WORDS, bool(sides.shared & TEXT_WORDS)
        is_name = not _is_counted(reading, sides.first)
        if is_item or is_text or is_name or fit == _EXACT:
            ranked.append(((not is_text, fit == _EXACT, is_item, is_name), (sides, outcome, fit)))
    return max(ranked, key=lambda entry: entry[0])[1] if ranked else None


def _named_by_outcome(reading: Reading, results: list[int]) -> list[Twins]:
    """Two columns of which an outcome always holds the header or the cell of one."""
    table = reading.table.sample
    for result in results:
        won = cells.texts(table, result)
        decided = np.array([bool(text) and not is_tie(text.lower()) for text in won])
        hits = {
            column: ((won == cells.texts(table, column)) | (won == table.header[column]))[decided]
            for column in reading.spare("user")[:_MOST_COLUMNS]
            if column != result and decided.any()
        }
        partial = [column for column, hit in hits.items() if hit.any() and not hit.all()]
        pair = sorted(sorted(partial, key=lambda column: -hits[column].sum())[:2])
        is_pair = len(pair) == 2 and (hits[pair[0]] ^ hits[pair[1]]).mean() > 0.9
        if is_pair and not cells.holds_marks(table, result):
            return [Twins(set(), *pair)]
    return []


def _fit(reading: Reading, column: int, sides: Twins) -> int:
    table, headers = reading.table, _headers(reading, sides)
    words = cells.seen(table, column) - {word(reading.options.missing)}
    decided = {text for text in words if not is_tie(text)}
    if column in sides[1:] or not words:
        return 0
    if set(map(key_of, decided)) & set(map(key_of, headers)):
        return _EXACT
    won, first, second = (cells.texts(table.sample, c) for c in (column, *sides[1:]))
    asked = np.array([word(text) in decided for text in won])
    named = ((won == first) | (won == second))[asked]
    is_coded = all(map(is_number, decided)) or cells.holds_marks(table, column)
    if decided and named.mean() > 0.9 and (len(decided) > 2 or not is_coded):
        return _EXACT
    worded = [side_of(text, headers) is not None for text in decided if not is_number(text)]
    if not decided or (worded and 2 * sum(worded) >= len(worded)):
        return _WORDED
    return _CODED * bool(is_coded or named.any() or reading.options.codes)

"""Files with one order a line: PrefLib's four ordinal types, and sushi-style `.order` files.

PrefLib is by Mattei and Walsh (2013); the `.order` layout is that of Kamishima's sushi data (2003).
"""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from prefbench.data.observations import Items, Observations, People, offsets_of, ranges
from prefbench.data.readers.answers import Answers, store, unranked_last
from prefbench.data.readers.labels import sorted_labels
from prefbench.data.readers.options import ReadOptions
from prefbench.data.readers.reading import Reading
from prefbench.data.readers.streams import suffix_of
from prefbench.data.readers.table import Table
from prefbench.data.readers.text import (
    content_lines,
    counted,
    left_out,
    quoted,
    read_text,
    require_cells,
    require_items,
    tidy,
)
from prefbench.errors import InputError, as_flag

PREFLIB = (".soc", ".soi", ".toc", ".toi")

_ID = r"\s*+[0-9]{1,18}\s*+"
_PLACE = rf"(?:{_ID}|\s*+\{{(?:{_ID}(?:,{_ID})*+|\s*+)\}}\s*+)"
_VOTE = re.compile(rf"({_ID}):({_PLACE}(?:,{_PLACE})*+)?")
_NAME = re.compile(r"ALTERNATIVE NAME ([0-9]{1,18})")
# How many people gave an order, its items best first, and each item's place from 0.
_Vote = tuple[int, list[str], list[int]]


def read_preflib(path: Path, options: ReadOptions) -> Observations:
    header, lines = {}, []
    for number, line in content_lines(path, read_text(path, options.encoding)):
        if line.startswith("#"):
            key, _, value = line[1:].partition(":")
            header[tidy(key).upper()] = tidy(value)
        else:
            lines.append((number, line))
    names = _names(header)
    require_items(path, len(names))
    suffix = suffix_of(path)
    votes = []
    for number, line in lines:
        votes.append(vote := _vote(f"{path}, line {number}", line, names))
        if suffix.endswith("c") and len(vote[1]) < len(names):
            raise InputError(
                f"{path}, line {number}: {len(vote[1])} of {len(names)} alternatives are ranked, "
                f"and a {suffix} file ranks all. If it is not cut short, name it {suffix[:-1]}i."
            )
    voters = sum(count for count, _, _ in votes)
    if (stated := header.get("NUMBER VOTERS")) and stated != str(voters):
        raise InputError(
            f"{path} holds {counted(voters, 'voter')}, but its NUMBER VOTERS is {quoted(stated)}. "
            "Get the whole file, or correct that line."
        )
    notes = []
    if header.get("MODIFICATION TYPE", "").lower() == "imbued" and suffix.endswith("c"):
        notes.append(
            "PrefLib completed this file by putting unranked items last, and it was read so. "
            "The .soi or .toi file of the same name holds only what the voters said."
        )
    return _store(path, votes, set(names.values()), f"a PrefLib {suffix} file", notes, options)


def _names(header: dict[str, str]) -> dict[int, str]:
    """Each alternative's label: its name, with its number if another has that name too."""
    found = ((_NAME.fullmatch(key), name) for key, name in header.items())
    names = {int(match[1]): name or match[1] for match, name in found if match}
    while len(uses := Counter(names.values())) < len(names):
        names = {i: name if uses[name] == 1 else f"{name} ({i})" for i, name in names.items()}
    return names


def _vote(where: str, line: str, names: dict[int, str]) -> _Vote:
    if not (match := _VOTE.fullmatch(line)):
        raise InputError(
            f"{where}: {quoted(line)} is not a count and an order, as in 3: 1,{{2,4}},3. "
            "Correct it; for a file in PrefLib's older layout, get its current version."
        )
    ids: list[int] = []
    places: list[int] = []
    for place in re.findall(r"\{[^}]*\}|[0-9]+", match[2] or ""):
        tied = re.findall("[0-9]+", place) if place[0] == "{" else [place]
        places += [len(ids)] * len(tied)
        ids += map(int, tied)
    if names and (unknown := set(ids).difference(names)):
        raise InputError(
            f"{where}: there is no alternative {min(unknown)}. Add its ALTERNATIVE NAME line."
        )
    items = _once_each(where, [names[i] if names else str(i) for i in ids])
    return int(match[1].strip()), items, places


def read_order_file(path: Path, options: ReadOptions) -> Observations:
    """After a header of two numbers, each line is 0, a count, and that many ids, best first."""
    votes: list[_Vote] = []
    for position, (number, line) in enumerate(
        content_lines(path, read_text(path, options.encoding))
    ):
        words = line.split()
        if position == 0 and len(words) == 2:
            continue
        if len(words) < 2 or words[1] != str(len(words) - 2):
            raise InputError(
                f"{path}, line {number}: {quoted(line)} is not 0, a count and that many ids, as in "
                "0 3 7 1 4. Correct it, or get the whole file."
            )
        items = _once_each(f"{path}, line {number}", words[2:])
        votes.append((1, items, list(range(len(items)))))
    return _store(path, votes, set(), "an order file", [], options)


def _once_each(where: str, items: list[str]) -> list[str]:
    if len(set(items)) < len(items):
        twice = Counter(items).most_common(1)[0][0]
        raise InputError(f"{where}: {quoted(twice)} is ranked twice. Remove one of them.")
    return items


def _store(
    path: Path, votes: list[_Vote], named: set, what: str, notes: list[str], options: ReadOptions
) -> Observations:
    """One person and one ranking for each voter."""
    labels = sorted_labels(named.union(*(items for _, items, _ in votes)))
    code_of = {label: code for code, label in enumerate(labels)}
    notes += left_out(sum(n for n, items, _ in votes if not items), "voter", "who ranked nothing")
    votes = [(count, items, places) for count, items, places in votes if count and items]
    last = options.unranked == "last"
    expanded = sum(count * len(labels if last else items) for count, items, _ in votes)
    require_cells(f"{path}, ranked items over all voters", expanded, "Use a sample of the voters.")
    counts = np.array([count for count, _, _ in votes], int)
    lengths = np.array([len(items) for _, items, _ in votes], int)
    item = np.array([code_of[label] for _, items, _ in votes for label in items], np.int32)
    place = np.array([place for _, _, places in votes for place in places], np.int32)
    by_item = np.lexsort((item, np.repeat(np.arange(len(votes)), lengths)))

    sizes = np.repeat(lengths, counts)
    voter = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    rows = by_item[ranges(np.repeat(offsets_of(lengths)[:-1], counts), sizes)]
    answers = Answers(voter, item[rows], place.max(initial=0) + 1 - place[rows], voter)
    if partial := (sizes < len(labels)).sum():
        unobserved = f"are unobserved ({as_flag('--unranked', 'last')} puts them last)"
        fate = "are tied last" if last else unobserved
        notes.append(f"Items left unranked by {counted(partial, 'voter')} {fate}.")
        answers = unranked_last(str(path), answers, len(labels)) if last else answers
    reading = Reading(Table(str(path), [], [], pd.RangeIndex(0)), options, {}, notes=notes)
    voters = People(range(1, len(sizes) + 1))
    return store(reading, "rankings", f"{what} (first is best)", answers, Items(labels), voters)

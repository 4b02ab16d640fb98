"""Jester 1: sheets with a row for each user, and a web page for each joke."""

import html
import io
import re

import numpy as np
from python_calamine import CalamineWorkbook

from prefbench.data.observations import Items, Observations
from prefbench.data.sources.archives import Copy, Member
from prefbench.data.sources.catalog import WHOLE
from prefbench.data.sources.layouts.ratings import RatingRows
from prefbench.errors import InputError

_UNRATED = 99


def read(copy: Copy, encoding: str) -> dict[str, Observations]:
    sheets, jokes = {}, {}
    for member in copy.members(r"jester-data-\d\.xls|init\d{1,4}\.html"):
        if member.name.endswith(".xls"):
            sheets[member.name] = _sheet(member)
        else:
            jokes[int(member.name[4:-5])] = _joke(member, encoding)
    if not sheets:
        raise copy.lacks("jester-data-*.xls")
    ratings, users = RatingRows(copy), 0
    for _, sheet in sorted(sheets.items()):
        row, column = np.nonzero(sheet != _UNRATED)
        # Users have no ids, so they are numbered from 1 through the sheets.
        ratings.add(row + users + 1, column + 1, sheet[row, column])
        users += len(sheet)

    def describe(ids: list[int]) -> Items:
        texts = {"text": [jokes[id] for id in ids]} if jokes.keys() >= set(ids) else {}
        return Items([f"joke {id}" for id in ids], texts)

    return {WHOLE: ratings.by_user(describe)}


def _sheet(member: Member) -> np.ndarray:
    """Users by jokes. The file's first column, a count of the user's ratings, is left out."""
    content = io.BytesIO(member.whole())
    try:
        rows = (
            CalamineWorkbook.from_filelike(content)
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python()
        )
    except (KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # calamine's panics are not Exceptions.
        raise InputError(f"{member.where} is not a sound Excel file. Get it again.") from error
    if not rows:
        raise member.fault(1, "the sheet is empty")
    for number, row in enumerate(rows, 1):
        if not set(map(type, row)) <= {int, float}:
            raise member.fault(number, "a cell is empty or is not a number")
    sheet = np.array(rows, float)[:, 1:]
    wrong = ~(np.abs(sheet) <= 10) & (sheet != _UNRATED)
    if wrong.any():
        cause = f"{sheet[wrong][0]:g} is neither a rating from -10 to 10 nor {_UNRATED}"
        raise member.fault(int(wrong.any(axis=1).argmax()) + 1, cause)
    return sheet.astype(np.float32)


def _joke(member: Member, encoding: str) -> str:
    page = " ".join(line for _, line in member.lines(encoding))
    joke = page.partition("<!--begin of joke")[2].partition("-->")[2].partition("<!--end of")[0]
    if not (text := " ".join(html.unescape(re.sub(r"<[^<>]*>", " ", joke)).split())):
        raise member.fault(1, "the page has no joke")
    return text

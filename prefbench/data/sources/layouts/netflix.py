"""The Netflix Prize: a line `MOVIE:`, then that movie's `user,rating,date` lines.

The prize has one file for each movie, and Kaggle's copy joins them into four.
"""

import re
import zlib
from collections.abc import Iterator

import numpy as np

from prefbench import limits
from prefbench.data.observations import Observations
from prefbench.data.sources.archives import Copy, Member
from prefbench.data.sources.catalog import WHOLE
from prefbench.data.sources.layouts.naming import Movie, add_movie, movie_items
from prefbench.data.sources.layouts.ratings import RatingRows, StarLines

_LINES = StarLines(["user", "rating", "date"], ",")
_HEADING = re.compile(rb"(?:\xef\xbb\xbf)?(\d{1,8}):\r?(?:\n|\Z)")
_TITLE = re.compile(r"(\d+),(\d{4}|NULL|),(.*)")


def read(copy: Copy, encoding: str) -> dict[str, Observations]:
    ratings, movies = RatingRows(copy), dict[int, Movie]()
    checks: dict[int, int] = {}
    headings = 0
    for member in copy.members(r"mv_\d+\.txt|combined_data_\d+\.txt|movie_titles\.(txt|csv)"):
        if member.name.startswith("movie_titles"):
            _read_titles(member, encoding, movies)
            continue
        for line, movie, user, level in _movies(member):
            # A folder may hold both the prize's files and Kaggle's.
            check = zlib.crc32(level.data, zlib.crc32(user.data))
            if movie not in checks:
                ratings.add(user, np.broadcast_to(np.int32(movie), len(user)), level)
            if checks.setdefault(movie, check) != check:
                raise member.fault(line, f"movie {movie} came before, with other ratings")
            headings += 1
            limits.require_within(headings, limits.ITEMS, f"Movies in {copy}", "Use fewer.")
    if not checks:
        raise copy.lacks("mv_*.txt or combined_data_*.txt")
    if not movies:
        raise copy.lacks("movie_titles.txt or movie_titles.csv")
    return {WHOLE: ratings.by_user(lambda ids: movie_items(copy, ids, movies, {}))}


def _read_titles(member: Member, encoding: str, movies: dict[int, Movie]) -> None:
    for number, line in member.lines(encoding):
        if not (match := _TITLE.fullmatch(line)):
            raise member.fault(number, "expected 'id,year,title'")
        year = int(match[2]) if match[2].isdecimal() else None
        add_movie(movies, match[1], Movie(match[3].strip(), year), member, number)


def _movies(member: Member) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
    """Each movie's first line, id, users and ratings."""
    heading: tuple[int, int] | None = None
    pieces: list[list[np.ndarray]] = []
    for line, movie, text in _stretches(member):
        if movie is not None:
            if heading:
                yield *heading, *_joined(pieces)
            heading, pieces = (line - 1, movie), []
        if heading:
            pieces.append(_LINES.parse(member, line, text))
            rows = sum(len(user) for user, _ in pieces)
            limits.require_within(rows, limits.ROWS, f"Ratings in {member.where}", "Use fewer.")
        elif text.strip():
            raise member.fault(line, "expected a movie's id and a colon, such as '1:'")
    if heading:
        yield *heading, *_joined(pieces)


def _joined(pieces: list[list[np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    users, levels = zip(*pieces, strict=True)
    return np.concatenate(users), np.concatenate(levels)


def _stretches(member: Member) -> Iterator[tuple[int, int | None, bytes]]:
    """The text between headings: its first line, and the movie if a heading came just before."""
    for line, block in member.blocks():
        start, movie = 0, None
        while (colon := block.find(b":", start)) >= 0:
            end = block.rfind(b"\n", 0, colon) + 1
            yield line, movie, block[start:end]
            line += block.count(b"\n", start, end)
            if not (match := _HEADING.match(block, end)):
                raise member.fault(line, "a line with a colon must be a movie's id, such as '1:'")
            start, movie, line = match.end(), int(match[1]), line + 1
        yield line, movie, block[start:]

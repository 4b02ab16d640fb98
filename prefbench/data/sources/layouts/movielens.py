"""MovieLens in its three layouts: tabs (100k), `::` (1M and 10M) and CSV (the later releases)."""

import csv
import re
from collections.abc import Iterator
from itertools import compress

from prefbench import limits
from prefbench.data.observations import Observations
from prefbench.data.sources.archives import Copy, Member
from prefbench.data.sources.catalog import WHOLE
from prefbench.data.sources.layouts.naming import Movie, add_movie, movie_items
from prefbench.data.sources.layouts.ratings import RatingRows, StarLines

_COLUMNS = ["user", "movie", "rating", "timestamp"]
# The genre flags of u.item, which follow one for "unknown".
_FLAGS = (
    *("Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama"),
    *("Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller"),
    *("War", "Western"),
)


def read(
    ratings_file: str, movies_file: str, delimiter: str, copy: Copy, encoding: str
) -> dict[str, Observations]:
    ratings, movies, tmdb = RatingRows(copy), dict[int, Movie](), dict[int, int | None]()
    names = [ratings_file, movies_file, *(["links.csv"] if delimiter == "," else [])]
    for member in copy.members("|".join(map(re.escape, names))):
        if member.name == ratings_file:
            _read_ratings(member, delimiter, ratings)
        elif member.name == movies_file:
            for line, id, name, genres in _movie_rows(member, encoding):
                add_movie(movies, id, _movie(name, genres), member, line)
        else:
            tmdb = _read_links(member, encoding)
    if not ratings.count:
        raise copy.lacks(f"{ratings_file} with ratings in it")
    if not movies:
        raise copy.lacks(movies_file)
    return {WHOLE: ratings.by_user(lambda ids: movie_items(copy, ids, movies, tmdb))}


def _read_ratings(member: Member, delimiter: str, ratings: RatingRows) -> None:
    lines = StarLines(_COLUMNS, delimiter)
    for line, block in member.blocks():
        if line == 1 and delimiter == ",":
            header, _, block = block.partition(b"\n")
            _require_header(member, header.decode("utf-8-sig", "replace"), "userId,movieId,rating")
            line, lines = 2, StarLines(_COLUMNS[: header.count(b",") + 1], delimiter)
        ratings.add(*lines.parse(member, line, block))


def _require_header(member: Member, found: str, expected: str) -> None:
    if not found.replace('"', "").startswith(expected):
        raise member.fault(1, f"expected the header to start with {expected!r}")


def _csv_rows(member: Member, encoding: str, header: str) -> Iterator[tuple[int, list[str]]]:
    lines = member.lines(encoding)
    _require_header(member, next(lines, (1, ""))[1], header)
    for number, line in lines:
        try:
            (fields,) = csv.reader([line])
        except csv.Error as error:
            raise member.fault(number, "it is not a line of CSV") from error
        if len(fields) != 3:
            raise member.fault(number, f"expected {header!r}")
        yield number, fields


def _movie_rows(member: Member, encoding: str) -> Iterator[tuple[int, str, str, list[str]]]:
    if member.name == "movies.csv":
        for number, (id, name, genres) in _csv_rows(member, encoding, "movieId,title,genres"):
            yield number, id, name, genres.split("|")
        return
    for number, line in member.lines(encoding):
        if member.name == "u.item" and len(fields := line.split("|")) == 6 + len(_FLAGS):
            flags = (flag == "1" for flag in fields[6:])
            yield number, fields[0], fields[1], list(compress(_FLAGS, flags))
        elif member.name == "movies.dat" and len(fields := line.split("::")) >= 3:
            yield number, fields[0], "::".join(fields[1:-1]), fields[-1].split("|")
        else:
            raise member.fault(number, "expected a movie's id, title and genres")


def _movie(name: str, genres: list[str]) -> Movie:
    genres = [genre for genre in genres if genre not in ("", "(no genres listed)")]
    if match := re.fullmatch(r"(.+)\((\d{4})\)", name.strip()):
        return Movie(match[1].strip(), int(match[2]), genres)
    return Movie(name.strip(), None, genres)


def _read_links(member: Member, encoding: str) -> dict[int, int | None]:
    links = {}
    for number, (id, _, tmdb) in _csv_rows(member, encoding, "movieId,imdbId,tmdbId"):
        # A table that has been through pandas has 862.0 for 862.
        if not (match := re.fullmatch(r"(\d{1,9}),(?:(\d{1,9})(?:\.0)?)?", f"{id},{tmdb}")):
            raise member.fault(number, "its ids are not whole numbers")
        links[int(id)] = int(match[2]) if tmdb else None
        limits.require_within(len(links), limits.ITEMS, f"Movies in {member.where}", "Use fewer.")
    return links

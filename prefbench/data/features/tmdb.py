"""Overviews of movies from The Movie Database, by version 3 of its API."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import requests
from requests.adapters import HTTPAdapter, Retry

from prefbench import progress
from prefbench.data.features.memo import expire, remembered
from prefbench.errors import InputError, PrefbenchError

API = "https://api.themoviedb.org/3"
# This honours a 429's Retry-After, and otherwise waits longer each time.
RETRY = Retry(6, connect=2, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))
NOTICE = (
    "This product uses TMDB and the TMDB APIs but is not endorsed, certified, or otherwise "
    "approved by TMDB. Its terms restrict use for machine learning: read "
    "https://www.themoviedb.org/api-terms-of-use, or give texts of your own with %s."
)
# TMDB's terms allow a cache for six months.
KEEP_SECONDS = 180 * 86_400
_THREADS = 4
_KEEP_EVERY = 40
_PAGES = 10
# Among namesakes, an entry with this many times the votes of any other is the one meant.
_CLEAR_LEAD = 10
_SEASON = re.compile(r"(.+?): (?:The Complete \w+ Season|Season \d+|Series \d+)\b.*")
_EDITION = re.compile(r"(.+?)(?:: [^:]*\b(?:Edition|Version|Cut|Anniversary))+")
_ARTICLE = re.compile(r"(.+), (The|An?|L[ae]s?|L'|Il|El|Los|Der|Die|Das)")
_LATER = "Run again later: earlier answers are kept. Or unset TMDB_TOKEN to do without overviews."
_REFUSED = (
    "Set TMDB_TOKEN to the API Read Access Token from your TMDB settings (not the API key), "
    "or unset it to do without overviews."
)


class TmdbEntry(NamedTuple):
    id: int
    names: frozenset[str]
    year: int | None
    votes: int
    overview: str


def overviews(
    token: str, titles: Sequence[str], years: Sequence[int | None], ids: Sequence[int | None]
) -> list[str | None]:
    """Each movie's overview, or None where there is no clear match. Answers are kept."""

    def look_up(new: list[str]) -> Iterator[dict[str, bytes]]:
        client = Client(token)
        with (
            client.session,
            ThreadPoolExecutor(_THREADS) as pool,
            progress.task("Asking TMDB", len(new)) as advance,
        ):
            for start in range(0, len(new), _KEEP_EVERY):
                batch = new[start : start + _KEEP_EVERY]
                entries = pool.map(lambda movie: find(client, *json.loads(movie)), batch)
                yield {
                    movie: json.dumps(entry.overview if entry else False).encode()
                    for movie, entry in zip(batch, entries, strict=True)
                }
                advance(len(batch))

    movies = [json.dumps(movie) for movie in zip(titles, years, ids, strict=True)]
    forget_old_answers()
    try:
        # A null is a miss by a matcher that knew fewer spellings.
        answers = remembered("tmdb", movies, look_up, doubted=b"null")
    finally:
        forget_old_answers()  # This dates a new cache.
    return [None if answer == b"false" else json.loads(answer) for answer in answers]


def forget_old_answers() -> None:
    expire("tmdb", KEEP_SECONDS)


class Client:
    """The token travels only in a header, and so is in no address, log or error."""

    def __init__(self, token: str) -> None:
        if not re.fullmatch(r"[\w.~+/=-]+", token, re.ASCII):
            raise InputError(f"TMDB_TOKEN has characters that no token has. {_REFUSED}")

        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        self.session = requests.Session()
        self.session.auth = sign  # A plain header would lose to an entry in ~/.netrc.
        self.session.mount(API, HTTPAdapter(max_retries=RETRY.new(raise_on_status=False)))

    def movie(self, id: int) -> TmdbEntry | None:
        answer = self._get(f"movie/{id}", "id")
        return _entry(answer) if answer else None

    def search(self, kind: str, query: str, **filters: int | None) -> list[TmdbEntry]:
        """The results in TMDB's order of relevance, up to a few hundred."""
        entries: list[TmdbEntry] = []
        for page in range(1, _PAGES + 1):
            answer = self._get(f"search/{kind}", "results", query=query, page=page, **filters)
            entries += map(_entry, answer["results"])
            if page >= answer.get("total_pages", 1):
                break
        return entries

    def _get(self, path: str, needed: str, **query: Any) -> dict[str, Any]:
        try:
            response = self.session.get(f"{API}/{path}", params=query, timeout=30)
        except requests.RequestException as error:
            raise PrefbenchError(f"TMDB cannot be reached. {_LATER}") from error
        status = response.status_code
        if status == 401:
            raise InputError(f"TMDB refuses the token. {_REFUSED}")
        with suppress(ValueError, TypeError):
            answer = dict(response.json())
            if status == 200 and needed in answer:
                return answer
            # A proxy's 404 must not be kept as "no such movie", so TMDB's own code is required.
            if status == 404 and needed == "id" and answer.get("status_code") in (6, 34):
                return {}
        raise PrefbenchError(f"TMDB gave an unusable answer, with status {status}. {_LATER}")


def find(client: Client, title: str, year: int | None, id: int | None) -> TmdbEntry | None:
    """The one entry that this movie or series clearly is: as written, or less its edition."""
    entry = _find(client, _spellings(title), year, id)
    if not entry and (edition := _EDITION.fullmatch(_spellings(title)[0])):
        return _find(client, _spellings(edition[1]), year, None)
    return entry


def _find(
    client: Client, spellings: list[str], year: int | None, id: int | None
) -> TmdbEntry | None:
    title, names = spellings[-1], _forms(spellings)

    def near(entry: TmdbEntry) -> bool:
        # Festivals and other countries often put a release in the year before or after.
        return year is None or (entry.year is not None and abs(entry.year - year) <= 1)

    # Series have ids of their own, so the id of one may also be an unrelated movie's.
    entry = client.movie(id) if id else None
    if entry and (entry.names & names or (year and near(entry))):
        return entry
    if season := _SEASON.fullmatch(title):
        shows = [
            show for show in client.search("tv", season[1]) if show.names & _forms([season[1]])
        ]
        return _clear([s for s in shows if year is None or (s.year or year) <= year], None)
    for kind, by_year in (("movie", "primary_release_year"), ("tv", "first_air_date_year")):
        namesakes = {
            entry.id: entry
            for released in ((year, year - 1, year + 1) if year else (None,))
            for entry in client.search(kind, spellings[0], **{by_year: released})
            if entry.names & names and near(entry)
        }
        if namesakes:
            return _clear(list(namesakes.values()), year)
    return None


def _clear(namesakes: list[TmdbEntry], year: int | None) -> TmdbEntry | None:
    most = max((entry.votes for entry in namesakes), default=0)
    rivals = [entry for entry in namesakes if _CLEAR_LEAD * max(entry.votes, 1) > most]
    if len(rivals) > 1:
        rivals = [entry for entry in rivals if year and entry.year == year]
    return rivals[0] if len(rivals) == 1 else None


def _spellings(title: str) -> list[str]:
    """'Postman, The (Postino, Il)' is 'The Postman' or 'Il Postino', or else just as written."""
    outside = re.sub(r"\([^()]*\)", "", title)
    inside = re.findall(r"\((?:a\.k\.a\. )?([^()]*)\)", title)
    names = [name.strip() for name in (outside, *inside) if name.strip()]
    return [*(f"{m[2]} {m[1]}" if (m := _ARTICLE.fullmatch(n)) else n for n in names), title]


def _forms(spellings: list[str]) -> set[str]:
    """The plain names to accept. Netflix often drops a leading "The"."""
    return {start + name for name in map(_plain, spellings) if name for start in ("", "the")}


def _plain(title: str) -> str:
    """A title without its case, accents, spaces and punctuation."""
    letters = unicodedata.normalize("NFKD", title.replace("&", "and")).casefold()
    return "".join(filter(str.isalnum, letters))


def _entry(record: dict[str, Any]) -> TmdbEntry:
    fields = ("title", "original_title", "name", "original_name")
    year = (record.get("release_date") or record.get("first_air_date") or "")[:4]
    return TmdbEntry(
        record["id"],
        frozenset(_plain(record[field]) for field in fields if record.get(field)),
        int(year) if year.isdecimal() else None,
        record.get("vote_count") or 0,
        record.get("overview") or "",
    )

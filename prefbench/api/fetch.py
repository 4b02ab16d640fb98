"""`prefbench.fetch`."""

from dataclasses import asdict
from pathlib import Path
from typing import TypedDict, cast

from prefbench.data.sources import catalog
from prefbench.errors import InputError, PrefbenchError
from prefbench.render.result import as_result
from prefbench.render.stored import sources_sheet


class FetchedSource(TypedDict):
    name: str
    users: int
    items: int
    ratings: int
    # Its archives matched their published checksums.
    official: bool
    complete: bool
    stand_in: bool
    digest: str
    terms: str
    citation: str


class FetchResult(TypedDict):
    sources: list[FetchedSource]


class PartlyFetchedError(PrefbenchError):
    """Some of several sources failed. `result` has the others."""

    def __init__(self, errors: list[PrefbenchError], result: FetchResult) -> None:
        super().__init__("\n".join(error.args[0] for error in errors))
        self.result, self.exit_code = result, max(error.exit_code for error in errors)


def source_names() -> list[str]:
    return list(catalog.sources())


def fetch(*sources: str, origin: str | Path | None = None) -> FetchResult:
    """Download published data, or read it from `origin`: an archive, or a folder.

    One host's failure does not stop the other sources. It is raised once they are stored.
    """
    from prefbench.data.sources.fetch import fetch as fetch_one

    if not sources:
        raise InputError(f"Name a source to fetch: {', '.join(source_names())}.")
    wanted = {source.name: source for source in map(catalog.find_source, sources)}
    result = as_result(FetchResult(sources=[]), sources_sheet)
    errors = []
    for name, source in wanted.items():
        try:
            copy = asdict(fetch_one(name, None if origin is None else Path(origin).expanduser()))
        except PrefbenchError as error:
            errors.append(error)
        else:
            credit = {"terms": source.terms, "citation": source.citation}
            result["sources"].append(cast(FetchedSource, copy | credit))
    if errors:
        raise errors[0] if len(wanted) == 1 else PartlyFetchedError(errors, result)
    return result

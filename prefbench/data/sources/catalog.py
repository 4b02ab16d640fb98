"""The sources and named data sets of datasets.yaml."""

import re
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any

import yaml

from prefbench.errors import InputError, option

WHOLE = "all"  # The part's name, in a source that has only one.


@dataclass(frozen=True)
class Source:
    name: str
    layout: str
    # Folders on the web, in the order to try. Each holds all of `files`.
    addresses: list[str]
    # Each archive's name, and its checksum as ALGORITHM:HEX.
    files: dict[str, str]
    expected: dict[str, int]
    terms: str
    citation: str
    movies: bool = False
    encoding: str = "utf-8-sig"


@dataclass(frozen=True)
class Dataset:
    source: str
    part: str = WHOLE
    min_ratings: int = 0


@cache
def _catalog() -> dict[str, Any]:
    return yaml.safe_load(resources.files("prefbench").joinpath("datasets.yaml").read_bytes())


def sources() -> dict[str, Source]:
    return {name: Source(name, **entry) for name, entry in _catalog()["sources"].items()}


def find_source(name: str) -> Source:
    """The source with this name or alias."""
    known = sources()
    if source := known.get(_catalog()["aliases"].get(name, name)):
        return source
    if release := _release_called(name):
        raise InputError(f"There is no source '{name}'. That release is called {release}.")
    if dataset := _catalog()["datasets"].get(name):
        raise InputError(f"'{name}' is a data set, not a source. Use {dataset['source']}.")
    raise InputError(f"There is no source '{name}'. Choose from: {', '.join(known)}.")


def dataset_names() -> list[str]:
    return list(_datasets())


def find_dataset(name: str) -> Dataset | None:
    """The data set with this name. A name that could be taken for one is an error."""
    datasets = _datasets()
    if name in datasets:
        return datasets[name]
    if parts := [other for other, dataset in datasets.items() if dataset.source == name]:
        raise InputError(f"'{name}' is a source. Name one of its data sets: {', '.join(parts)}.")
    release = _release_called(name)
    if match := re.fullmatch(r"([a-z]+-)(\d{1,9})([km])", name):
        prefix, threshold = match[1], int(match[2]) * {"k": 10**3, "m": 10**6}[match[3]]
        for sibling, dataset in datasets.items():
            if dataset.min_ratings and sibling.startswith(prefix):
                raise InputError(
                    f"'{name}' is {'ambiguous' if release else 'not a named data set'}: in names "
                    f"such as {sibling} the number is a threshold on {dataset.source}. "
                    + (f"For the release {name}.zip, write {release}. " if release else "")
                    + f"For the threshold, write {dataset.source} "
                    + f"{option('--min-ratings', threshold)}."
                )
    if release:
        raise InputError(f"There is no data set '{name}'. That release is called {release}.")
    return None


def _datasets() -> dict[str, Dataset]:
    known = sources()
    named = {name: Dataset(**entry) for name, entry in _catalog()["datasets"].items()}
    whole = {name: name for name in known} | _catalog()["aliases"]
    return named | {name: Dataset(source) for name, source in whole.items() if known[source].movies}


def _release_called(name: str) -> str | None:
    """The source whose makers call it `name`, as GroupLens does with ml-1m."""
    return next((s.name for s in sources().values() if f"{name}.zip" in s.files), None)

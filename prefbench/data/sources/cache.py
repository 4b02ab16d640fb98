"""Fetched sources on disk. Describing one imports no array library.

A source has a place for an official copy and one for an unverified copy. The second is used
when it is there, so that fetching it never costs the first.
"""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from prefbench.data.sources import container
from prefbench.data.sources.catalog import WHOLE, find_source, sources
from prefbench.disk import PARTIAL_SUFFIX, explaining_write_errors, home
from prefbench.errors import InputError, PrefbenchError, UnavailableError, option

if TYPE_CHECKING:
    from prefbench.data.observations import Observations

_ARRAYS = ("offsets", "item", "level")
_USERS, _ID_TYPE = "users", "<i4"
log = logging.getLogger("prefbench")


@dataclass(frozen=True)
class Fetched:
    name: str
    users: int
    items: int
    ratings: int
    # Its archives matched their published checksums.
    official: bool
    # Its counts are the published ones; those of a slice are not.
    complete: bool
    # It was generated to measure speed, and its accuracies mean nothing.
    stand_in: bool
    digest: str


def folder(source: str) -> Path:
    return home() / "data" / find_source(source).name


def copy_path(source: str, official: bool) -> Path:
    return folder(source) / ("official.data" if official else "unverified.data")


def describe(source: str) -> Fetched:
    with _opened(source) as reader:
        return Fetched(**reader.facts)


def load(source: str, part: str = WHOLE, digest: str | None = None) -> "Observations":
    """Map one part into memory, read-only. With `digest`, only that content will do."""
    import numpy as np

    from prefbench.data.observations import Items, Observations, People

    with _opened(source) as reader:
        if digest not in (None, reader.facts["digest"]):
            raise PrefbenchError(f"{source} was fetched anew during this run. Run it again.")
        if f"{part}/about" not in reader.places:
            raise InputError(f"{source} has no part '{part}'. Correct its entry in datasets.yaml.")
        about = json.loads(bytes(reader.section(f"{part}/about")))
        offsets, item, level = (
            np.frombuffer(reader.section(f"{part}/{name}"), about["types"][name])
            for name in _ARRAYS
        )
        person = np.arange(len(offsets) - 1)
        if _has_user_ids(reader):
            ids = np.frombuffer(reader.section(f"{part}/{_USERS}"), _ID_TYPE)
        else:
            ids = person + 1
            log.warning(
                "This copy of %s was stored without user ids, so its users are numbered from 1. "
                "Fetching it again, in the same way, brings any ids that it has.",
                source,
            )
    items = Items(**about["items"])
    people = People(ids.tolist())
    return Observations(about["kind"], items, offsets, item, level, person, people=people)


def _has_user_ids(reader: container.Reader) -> bool:
    """Copies that earlier releases stored have none."""
    return any(name.endswith(f"/{_USERS}") for name in reader.places)


def fetched() -> list[Fetched]:
    """Every source that is ready for use. A damaged one is noted and left out."""
    ready = []
    for name in sources():
        try:
            ready.append(describe(name))
        except UnavailableError:
            pass
        except InputError as error:
            log.warning("%s", error)
    return ready


def stored_bytes(source: str) -> int:
    """The size of the source's copies and downloads."""
    total = 0
    for path in folder(source).rglob("*"):
        with suppress(FileNotFoundError):  # A fetch may be renaming it.
            total += path.stat().st_size if path.is_file() else 0
    return total


def remove(source: str) -> None:
    if folder(source).exists():
        with locked(source), explaining_write_errors(folder(source)):
            shutil.rmtree(folder(source))


@contextmanager
def locked(source: str) -> Iterator[None]:
    """Be the only writer of this source, and clear away what a killed writer left."""
    from filelock import FileLock, Timeout

    place = folder(source)
    lock = FileLock(place.with_name(f".{place.name}.lock"))
    with ExitStack() as held:
        with explaining_write_errors(place):
            try:
                held.enter_context(lock.acquire(blocking=False))
            except Timeout:
                log.info("Waiting for another fetch of %s.", source)
                held.enter_context(lock)
            place.mkdir(exist_ok=True)
            for leftover in place.glob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()
        yield


def store(source: str, parts: dict[str, "Observations"], official: bool, stand_in: bool) -> Fetched:
    """Write the parts into the official or the unverified place. The caller holds the lock."""
    import numpy as np

    sections = {}
    for part, data in parts.items():
        arrays = {name: getattr(data, name) for name in _ARRAYS}
        types = {name: array.dtype.str for name, array in arrays.items()}
        items = {name: getattr(data.items, name) for name in ("labels", "details", "attributes")}
        about = {"kind": data.kind, "items": items, "types": types}
        sections[f"{part}/about"] = memoryview(json.dumps(about).encode())
        sections |= {f"{part}/{name}": array.data for name, array in arrays.items()}
    content = hashlib.sha256()
    for section in sections.values():
        content.update(section)
    # Ids stay out of the digest, so that fetching them leaves a model's data the same data.
    for part, data in parts.items():
        assert data.people is not None
        sections[f"{part}/{_USERS}"] = np.array(data.people.labels, _ID_TYPE).data
    entry, found = find_source(source), counts(parts)
    result = Fetched(
        entry.name,
        **found,
        official=official,
        complete=found == entry.expected,
        stand_in=stand_in,
        digest=content.hexdigest()[:32],
    )
    container.write(copy_path(source, official), asdict(result), sections)
    return result


def counts(parts: dict[str, "Observations"]) -> dict[str, int]:
    """A source's size. Its parts are further answers of the same people on the same items."""
    return {
        "users": max(len(data) for data in parts.values()),
        "items": max(len(data.items) for data in parts.values()),
        "ratings": sum(len(data.item) for data in parts.values()),
    }


def needs_no_download(source: str) -> bool:
    """Whether the official copy is sound.

    One without user ids will do only for going back to from an unverified one.
    """
    try:
        with copy_path(source, official=True).open("rb") as file:
            reader = container.Reader(file)
            for name in reader.places:
                reader.section(name)
    except (OSError, container.DamagedError):
        return False
    return _has_user_ids(reader) or copy_path(source, official=False).exists()


@contextmanager
def _opened(source: str) -> Iterator[container.Reader]:
    command = f"prefbench fetch {find_source(source).name}"
    for path in (copy_path(source, official=False), copy_path(source, official=True)):
        try:
            with path.open("rb") as file:
                yield container.Reader(file)
            return
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise PrefbenchError(f"Cannot open {path}: {error.strerror}.") from error
        except container.DamagedError as error:
            raise InputError(
                f"{path} is damaged: {error}. Run again, with {option('--from')} if you used it: "
                f"{command}"
            ) from error
    raise UnavailableError(f"{source} is not fetched. Run: {command}")

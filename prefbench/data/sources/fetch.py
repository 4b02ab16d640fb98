"""Get a source from the web or from a local copy, parse it once, and store it."""

import logging
from contextlib import suppress
from pathlib import Path

from prefbench.data.sources import cache
from prefbench.data.sources.archives import Copy
from prefbench.data.sources.cache import Fetched
from prefbench.data.sources.catalog import Source, find_source, sources
from prefbench.disk import explaining_write_errors, file_digest
from prefbench.errors import InputError, option

log = logging.getLogger("prefbench")


def fetch(source: str, origin: Path | None = None) -> Fetched:
    """Make `source` ready for use, from `origin` if given. A failure changes no stored copy."""
    entry = find_source(source)
    if origin is not None and not origin.exists():
        raise InputError(
            f"{origin} does not exist. Give {option('--from')} an archive or a folder."
        )
    unverified = cache.copy_path(source, official=False)
    if origin is None and not unverified.exists() and cache.needs_no_download(source):
        log.info("%s is already fetched.", entry.name)
        return cache.describe(source)

    with cache.locked(source):
        before = None
        with suppress(InputError):
            before = cache.describe(source)
        if origin is not None:
            paths = _choose(entry, origin)
            official = _verify(entry, paths)
            _parse_and_store(entry, Copy(paths), official)
        else:
            official = True
            if not cache.needs_no_download(source):
                from prefbench.data.sources.download import download

                archives = download(entry, cache.folder(source) / "downloads")
                _parse_and_store(entry, Copy(archives), official)
        if official:
            with explaining_write_errors(unverified):
                unverified.unlink(missing_ok=True)
        result = cache.describe(source)
    _note_changes(entry, before, result)
    return result


def _choose(source: Source, origin: Path) -> list[Path]:
    """Within a folder, prefer what bears the published names: it may hold other data too."""
    if not origin.is_dir():
        return [origin]
    for place in (origin, *sorted(origin.glob("*/"))):
        if all((place / name).is_file() for name in source.files):
            return [place / name for name in source.files]
    for name in (*(file.partition(".")[0] for file in source.files), source.name):
        if len(source.files) == 1 and (origin / name).is_dir():
            return [origin / name]
    return [origin]


def _verify(source: Source, paths: list[Path]) -> bool:
    if len(paths) != len(source.files) or not all(path.is_file() for path in paths):
        return False
    for path, checksum in zip(paths, source.files.values(), strict=True):
        algorithm, _, expected = checksum.partition(":")
        try:
            found = file_digest(path, algorithm)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        if found != expected:
            log.info("%s has %s %s; the official file has %s.", path, algorithm, found, expected)
            return False
    return True


def _parse_and_store(source: Source, copy: Copy, official: bool) -> None:
    from prefbench.data.sources.layouts import LAYOUTS

    parts = LAYOUTS[source.layout](copy, source.encoding)
    found = cache.counts(parts)
    for other in sources().values():
        if found == other.expected != source.expected:
            raise InputError(
                f"{copy} holds {other.name}, not {source.name}. "
                f"Run: prefbench fetch {other.name} --from PATH"
            )
    cache.store(source.name, parts, official, copy.stand_in)


def _note_changes(source: Source, before: Fetched | None, now: Fetched) -> None:
    name = source.name
    if now.stand_in:
        log.warning("%s is a generated stand-in: its accuracies say nothing of real people.", name)
    elif not now.official:
        log.warning("No checksum confirms this copy of %s: results mark it as unverified.", name)
    if not now.complete:
        expected = ", ".join(f"{count:,} {what}" for what, count in source.expected.items())
        log.warning("This copy of %s differs in size from the published %s.", name, expected)
    if before and before.official and not now.official:
        log.warning("The official copy is kept. To go back to it, run: prefbench fetch %s", name)
    elif before and before.digest != now.digest:
        log.warning("It replaces an earlier copy, which had %s ratings.", f"{before.ratings:,}")

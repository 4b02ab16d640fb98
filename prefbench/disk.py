"""Where prefbench keeps its files, and the one way in which it writes them."""

import hashlib
import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import platformdirs

from prefbench.errors import PrefbenchError

PARTIAL_SUFFIX = ".partial"


def home() -> Path:
    """The folder of fetched data, models and results."""
    chosen = os.environ.get("PREFBENCH_HOME")
    return Path(chosen).expanduser() if chosen else platformdirs.user_data_path("prefbench")


@contextmanager
def explaining_write_errors(path: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into a message with a remedy."""
    try:
        yield
    except OSError as error:
        elsewhere = "set PREFBENCH_HOME to" if path.is_relative_to(home()) else "choose"
        raise PrefbenchError(
            f"Cannot write {path}: {error.strerror or error}. "
            f"Free some space, or {elsewhere} a folder that you can write to."
        ) from error


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Open a binary file that takes the name `path` only once it is whole."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with explaining_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def require_writable(folder: Path) -> None:
    """Fail before long work whose results could not be kept."""
    with explaining_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def json_digest(value: Any) -> str:
    """A name for a JSON value that changes whenever the value does."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]

"""Where prefbench keeps its files, and the one way in which it writes them."""

import errno
import hashlib
import json
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import platformdirs

from prefbench.errors import InputError, PrefbenchError, option

if TYPE_CHECKING:
    import pyarrow

PARTIAL_SUFFIX = ".partial"
# In the metadata of the figures and Parquet files that prefbench writes.
STAMP = "Made by prefbench"
_HEAD_BYTES = 4096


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
        remedy = ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = f" Free some space, or {elsewhere} a folder on another disk."
        elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST):
            remedy = f" {elsewhere[0].upper()}{elsewhere[1:]} a folder that you can write to."
        raise PrefbenchError(f"Cannot write {path}: {error.strerror or error}.{remedy}") from error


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


@dataclass(frozen=True)
class Output:
    """A kind of file that commands write where the user says, and how one is recognised."""

    noun: str
    suffixes: tuple[str, ...]
    recognise: Callable[[IO[bytes]], bool]


def _is_model(file: IO[bytes]) -> bool:
    """A zip archive's first member is named from byte 30."""
    head = file.read(64)
    return head.startswith(b"PK") and head[30:].startswith(b"header_json")


def _is_figure(file: IO[bytes]) -> bool:
    head = file.read(_HEAD_BYTES)
    if not head.startswith(b"%PDF"):
        return head.startswith((b"\x89PNG", b"<?xml")) and STAMP.encode() in head
    # A paper that includes one of our figures has its stamp too, but does not start this way.
    return head.startswith(b"%PDF-1.4\n%\xac\xdc \xab\xba") and STAMP.encode() in head + file.read()


def _is_report(file: IO[bytes]) -> bool:
    return b"<title>prefbench report" in file.read(_HEAD_BYTES)


def _is_parquet(file: IO[bytes]) -> bool:
    import pyarrow.parquet as pq

    with suppress(ValueError, OSError):
        return STAMP.encode() in (pq.read_metadata(file.name).metadata or {})
    return False


def _is_blank_survey(file: IO[bytes]) -> bool:
    """A sheet that someone has filled in may be the only copy of its answers."""
    is_sheet = _first_line(file) == "user,task,item,rank"
    return is_sheet and all(line.strip()[-1:] in (b"", b",") for line in file)


def _first_line(file: IO[bytes]) -> str:
    return file.readline(_HEAD_BYTES).decode("utf-8-sig", errors="replace").strip()


MODEL = Output("a prefbench model", (), _is_model)
FIGURE = Output("a figure that prefbench drew", (".png", ".svg", ".pdf"), _is_figure)
REPORT = Output("a prefbench report", (".html", ".htm"), _is_report)
PARQUET = Output("a Parquet file that prefbench wrote", (".parquet",), _is_parquet)
SURVEY = Output("a blank survey sheet", (".csv",), _is_blank_survey)


def csv_table(*columns: str) -> Output:
    """A CSV file whose header starts with these columns: name enough to tell it from data."""
    start = ",".join(columns) + ","
    noun = f"a table of {', '.join(columns)}"
    return Output(noun, (".csv",), lambda file: f"{_first_line(file)},".startswith(start))


def require_replaceable(path: Path, kind: Output) -> None:
    """Fail unless `path` is free, empty or holds this kind of output. Call it before long work."""
    if kind.suffixes and path.suffix.lower() not in kind.suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(kind.suffixes)}.")
    with explaining_write_errors(path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Give {option('--out')} a file's name.")
        if path.exists() and path.stat().st_size:
            with path.open("rb") as file:
                if not kind.recognise(file):
                    raise InputError(
                        f"{path} exists and is not {kind.noun}, so it is not overwritten. Move "
                        f"it, or choose another {option('--out')}."
                    )
    require_writable(path.parent)


@contextmanager
def writing(path: Path, kind: Output) -> Iterator[IO[bytes]]:
    """`atomic_write`, for a path that the user chose."""
    require_replaceable(path, kind)
    with atomic_write(path) as file:
        yield file


def write_output(path: Path, kind: Output, text: str) -> None:
    with writing(path, kind) as file:
        file.write(text.encode())


def write_parquet(path: Path, table: "pyarrow.Table") -> None:
    import pyarrow.parquet as pq

    with writing(path, PARQUET) as file, pq.ParquetWriter(file, table.schema) as writer:
        writer.write_table(table)
        # Not in the schema, which would carry the stamp into the user's own derived files.
        writer.add_key_value_metadata({STAMP: ""})


def keys_file(path: Path) -> Path:
    """Where the keys of an .npy file's rows are listed."""
    return path.with_suffix(".keys.txt")


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def json_digest(value: Any) -> str:
    """A name for a JSON value that changes whenever the value does."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]

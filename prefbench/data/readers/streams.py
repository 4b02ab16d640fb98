"""A file's bytes, unpacked and within the limits."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa

from prefbench import limits
from prefbench.errors import InputError, option

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_BLOCK_BYTES = 2**24


def suffix_of(path: Path) -> str:
    """The extension that tells the format, which a compressed file has before its own."""
    suffix = path.suffix.lower()
    return path.with_suffix("").suffix.lower() if suffix in CODECS else suffix


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Refuse what is no file or too large a one, and explain a failure to read it."""
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file. Check the path.")
        require_size(path, path.stat().st_size)
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def require_size(path: Path, size: int) -> None:
    limits.require_within(size, limits.UNPACKED_BYTES, f"{path}, bytes", "Use a sample of it.")


def owned(content: bytes) -> pa.Buffer:
    """A copy in Arrow's own memory."""
    copy = pa.BufferOutputStream()
    copy.write(content)
    return copy.getvalue()


def read_bytes(path: Path) -> pa.Buffer:
    with opening(path), pa.input_stream(path, CODECS.get(path.suffix.lower())) as file:
        if file.seekable():
            return file.read_buffer()
        unpacked = pa.BufferOutputStream()
        while block := file.read_buffer(_BLOCK_BYTES):
            require_size(path, unpacked.tell() + len(block))
            unpacked.write(block)
        return unpacked.getvalue()


def decoded(path: Path, data: pa.Buffer, encoding: str) -> str:
    try:
        return str(data, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
    except LookupError as error:
        raise InputError(f"{encoding!r} is no encoding. Try cp1252 or utf-16.") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}, line {line_at(error.object, error.start)}: this is not {encoding} text. "
            "Save it as UTF-8, or name the encoding of a data file, as in "
            f"{option('--encoding', 'cp1252')}, or {option('--encoding', 'utf-16')}."
        ) from error


def read_utf8(path: Path, encoding: str) -> pa.Buffer:
    """The file's text as UTF-8, in Arrow's own memory."""
    data = read_bytes(path)
    if encoding == "utf-8":
        ends = pa.array([0, len(data)], pa.int64()).buffers()[1]
        with suppress(pa.ArrowInvalid):  # Python's decoder says where the fault is.
            pa.LargeStringArray.from_buffers(1, ends, data).validate(full=True)
            return data[3:] if data[:3] == codecs.BOM_UTF8 else data
    return owned(decoded(path, data, encoding).encode(errors="replace"))


def require_short_lines(path: Path, data: pa.Buffer) -> None:
    last_end, start = re.compile(rb"(?s).{0,%d}[\r\n]" % limits.LINE_BYTES), 0
    while len(data) - start > limits.LINE_BYTES:
        if not (match := last_end.match(data, start)):
            raise long_line(path, line_at(data, start))
        start = match.end()


def line_at(data: pa.Buffer | bytes, position: int) -> int:
    before = bytes(data[:position])
    return before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n") + 1


def long_line(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: its length is past the limit of {limits.LINE_BYTES:,} characters. "
        "Put one record on each line."
    )

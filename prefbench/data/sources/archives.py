"""Stream the files of folders and of zip and tar archives, nested or not.

Nothing is unpacked to disk, so a member's name or link has nowhere to point.
"""

import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from prefbench import limits, progress
from prefbench.errors import InputError, option

STAND_IN_MARKER = "prefbench-stand-in.txt"
WHOLE_FILE_BYTES = 256 * 2**20
BLOCK_BYTES = 4 * 2**20
_NESTING = 3
_ARCHIVE = re.compile(r".*\.(zip|tar|tgz|tar\.gz)", re.IGNORECASE)
_NOT_THE_DATA = "Check that this is the published data."
_READ_FAILURES = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile),
)


@contextmanager
def _reading(where: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _READ_FAILURES as error:
        raise InputError(
            f"Cannot read {where}: {str(error) or 'it ends too soon'}. "
            "If it is damaged or cut short, get it again."
        ) from error


class Member:
    """One file of a copy. It can be read once, before the next is asked for."""

    def __init__(self, where: str, size: int, stream: IO[bytes]) -> None:
        self.where, self.size, self._stream = where, size, stream
        self.name = PurePosixPath(where).name
        self.crc = 0

    def whole(self) -> bytes:
        limits.require_within(self.size, WHOLE_FILE_BYTES, f"Bytes in {self.where}", _NOT_THE_DATA)
        return self.read(self.size)

    def read(self, size: int) -> bytes:
        with _reading(self.where):
            data = self._stream.read(size)
        self.crc = zlib.crc32(data, self.crc)
        return data

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Runs of whole lines, each with the number of its first line."""
        line, rest = 1, b""
        while more := self.read(BLOCK_BYTES):
            limits.require_within(
                len(rest) + len(more.partition(b"\n")[0]),
                limits.LINE_BYTES,
                f"{self.where}, line {line}, in bytes",
                _NOT_THE_DATA,
            )
            data = rest + more
            end = data.rfind(b"\n") + 1
            block, rest = data[:end], data[end:]
            if block:
                yield line, block
                line += block.count(b"\n")
        if rest:
            yield line, rest

    def lines(self, encoding: str) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, with their numbers."""
        for first, block in self.blocks():
            with _reading(self.where):
                text = block.decode(encoding)
            for number, line in enumerate(text.split("\n"), first):
                if line.strip():
                    yield number, line.rstrip("\r")

    def fault(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.where}, line {line}: {cause}. Mend it, or get the file again.")


class Copy:
    """Someone's copy of a source, made of the given archives and folders."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self.stand_in = False
        self._unpacked = 0
        self._entries = 0

    def __str__(self) -> str:
        return str(self.paths[0] if len(self.paths) == 1 else self.paths[0].parent)

    def lacks(self, what: str) -> InputError:
        return InputError(
            f"{self} has no {what}. Give {option('--from')} this source's archive, a folder of "
            "its archives, or its unpacked folder."
        )

    def members(self, pattern: str) -> Iterator[Member]:
        """The files whose names match. One that is there twice, packed and unpacked, comes once."""
        wanted = re.compile(pattern).fullmatch
        seen: dict[str, Member] = {}
        for member in self._walk(lambda name: bool(wanted(name)) or name == STAND_IN_MARKER):
            first = seen.setdefault(member.name, member)
            if member.name == STAND_IN_MARKER:
                self.stand_in = True
            elif first is member:
                yield member
            else:
                while member.size == first.size and member.read(BLOCK_BYTES):
                    pass
                if (member.size, member.crc) != (first.size, first.crc):
                    raise InputError(
                        f"{first.where} and {member.where} differ. Give {option('--from')} just "
                        "one copy."
                    )

    def _walk(self, wanted: Callable[[str], bool]) -> Iterator[Member]:
        files = [
            file
            for path in self.paths
            for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
            if (file in self.paths or wanted(file.name) or _is_archive(file.name))
            and file.is_file()
        ]
        sizes = [file.stat().st_size for file in files]
        with progress.task(f"Reading {self}", sum(sizes)) as advance:
            for file, size in zip(files, sizes, strict=True):
                with _reading(str(file)), io.BufferedReader(_Watched(file, advance)) as stream:
                    if wanted(file.name):
                        self._count(str(file), [size])
                        yield Member(file.as_posix(), size, stream)
                    else:
                        yield from self._unpack(file.as_posix(), stream, wanted, 0)

    def _unpack(
        self, where: str, stream: IO[bytes], wanted: Callable[[str], bool], depth: int
    ) -> Iterator[Member]:
        limits.require_within(depth, _NESTING, f"Archives around {where}", "Unpack it first.")
        zipped = where.lower().endswith(".zip") if depth else zipfile.is_zipfile(stream)
        entries = self._zip_entries if zipped else self._tar_entries
        with _reading(where):
            for name, size, open_entry in entries(where, stream):
                inner, base = f"{where}/{name}", PurePosixPath(name).name
                if not (wanted(base) or _is_archive(base)):
                    continue
                with open_entry() as entry:
                    if wanted(base):
                        yield Member(inner, size, entry)
                    elif base.lower().endswith(".zip"):
                        # A zip is read from its end, and a stream cannot go back cheaply.
                        held = io.BytesIO(Member(inner, size, entry).whole())
                        yield from self._unpack(inner, held, wanted, depth + 1)
                    else:
                        yield from self._unpack(inner, entry, wanted, depth + 1)

    def _zip_entries(self, where: str, stream: IO[bytes]) -> Iterator[tuple[str, int, Callable]]:
        with zipfile.ZipFile(stream) as archive:
            self._count(where, [entry.file_size for entry in archive.infolist()])
            for entry in archive.infolist():
                if not entry.filename.endswith("/"):
                    yield entry.filename, entry.file_size, lambda e=entry: archive.open(e)

    def _tar_entries(self, where: str, stream: IO[bytes]) -> Iterator[tuple[str, int, Callable]]:
        stream.seek(0)
        if not tarfile.is_tarfile(stream):
            raise InputError(
                f"{where} is not a whole zip or tar archive. It may be cut short, or be an error "
                "page saved under that name: get it again. For unpacked files, give their folder."
            )
        with tarfile.open(fileobj=stream) as archive:
            for entry in archive:
                self._count(where, [abs(entry.size)])
                if entry.isfile():
                    yield entry.name, entry.size, lambda e=entry: archive.extractfile(e)
            # tarfile takes a bad header for the end, and stops short of gzip's own checksum.
            ending = archive.fileobj.read(2**20)[: tarfile.BLOCKSIZE]
            if not ending or ending.strip(b"\0"):
                raise tarfile.ReadError("its list of files breaks off")

    def _count(self, where: str, sizes: list[int]) -> None:
        self._unpacked += sum(sizes)
        self._entries += len(sizes)
        limits.require_within(
            self._unpacked, limits.UNPACKED_BYTES, f"Unpacked bytes in {where}", _NOT_THE_DATA
        )
        limits.require_within(self._entries, limits.ITEMS, f"Files in {where}", _NOT_THE_DATA)


class _Watched(io.FileIO):
    """A file that reports how much of it has been read."""

    def __init__(self, path: Path, advance: progress.Advance) -> None:
        super().__init__(path)
        self._advance = advance

    def readinto(self, buffer, /) -> int:  # type: ignore[no-untyped-def]
        count = super().readinto(buffer)
        self._advance(count)
        return count


def _is_archive(name: str) -> bool:
    # macOS puts a ._NAME of its own beside each file.
    return bool(_ARCHIVE.fullmatch(name)) and not name.startswith("._")

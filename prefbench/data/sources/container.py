"""The file that holds a fetched source: one line of JSON, then sections of raw bytes.

It is one file so that one rename replaces it, and a reader that has it open keeps the old one.
"""

import json
import mmap
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from prefbench.disk import atomic_write, json_digest
from prefbench.errors import InputError

FORMAT_VERSION = 1
# Windows cannot replace or delete a file that is mapped, so there a section is read instead.
MAPS = os.name != "nt"
_ALIGNMENT = 64
_HEADER_BYTES = 2**16


class DamagedError(Exception):
    pass


def write(path: Path, facts: dict[str, Any], sections: Mapping[str, memoryview]) -> None:
    places, size = {}, 0
    for name, data in sections.items():
        places[name] = {"start": size, "bytes": data.nbytes, "crc32": zlib.crc32(data)}
        size += _padded(data.nbytes)
    header = {"format_version": FORMAT_VERSION, "facts": facts, "sections": places, "bytes": size}
    line = json.dumps(header | {"check": json_digest(header)})
    with atomic_write(path) as file:
        file.write(line.ljust(_padded(len(line) + 1) - 1).encode() + b"\n")
        for data in sections.values():
            file.write(data)
            file.write(bytes(_padded(data.nbytes) - data.nbytes))


class Reader:
    """An open container. Its header and length are checked at once, a section when it is read."""

    def __init__(self, file: IO[bytes]) -> None:
        line = file.readline(_HEADER_BYTES)
        try:
            header = json.loads(line)
            is_newer = header["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise DamagedError("its header cannot be read") from error
        if is_newer:
            raise InputError(
                f"{file.name} has format version {header['format_version']}, newer than this "
                f"prefbench's {FORMAT_VERSION}. Upgrade prefbench, or delete that file and fetch "
                "again."
            )
        check = header.pop("check", None)
        if check != json_digest(header):
            raise DamagedError("its header has been changed")
        if os.fstat(file.fileno()).st_size != len(line) + header["bytes"]:
            raise DamagedError("it is not as long as it was written")
        self.facts: dict[str, Any] = header["facts"]
        self.places: dict[str, dict[str, int]] = header["sections"]
        self._file, self._start = file, len(line)

    def section(self, name: str) -> memoryview:
        """The file must still be open, though the section outlives it."""
        place = self.places[name]
        start = self._start + place["start"]
        if MAPS:
            whole = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
            data = memoryview(whole)[start : start + place["bytes"]]
        else:
            self._file.seek(start)
            data = memoryview(self._file.read(place["bytes"]))
        if zlib.crc32(data) != place["crc32"]:
            raise DamagedError("its content has been changed")
        return data


def _padded(size: int) -> int:
    return size + -size % _ALIGNMENT

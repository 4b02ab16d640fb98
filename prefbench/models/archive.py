"""The model file: a NumPy .npz archive of plain arrays, one of which is a JSON header."""

import json
import zipfile
import zlib
from collections import UserList
from pathlib import Path
from typing import Any

import numpy as np

from prefbench import disk, limits
from prefbench.errors import InputError

FORMAT_VERSION = 3
GROUPS = "item_groups"
_HEADER = "header_json"
_UNSOUND = (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError, RuntimeError)


def write(path: Path, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    try:
        text = json.dumps({"format_version": FORMAT_VERSION, **header}, default=_listed)
    except TypeError as error:
        raise InputError(f"Only text and numbers can be saved as item labels: {error}.") from error
    contents: dict[str, Any] = {_HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}
    if any(array.dtype.hasobject for array in arrays.values()):
        raise InputError("A model's arrays must hold numbers, not Python objects.")
    # A damaged model in the store must be replaceable; a user's own file must not be lost.
    is_stored = path.is_relative_to(disk.home() / "models")
    with disk.atomic_write(path) if is_stored else disk.writing(path, disk.MODEL) as file:
        np.savez(file, **contents)


def _listed(value: object) -> list[Any]:
    """A record may hold a list that is only worked out when it is needed."""
    if not isinstance(value, UserList):
        raise TypeError(f"a {type(value).__name__} is neither")
    return value.data


def damaged(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} is not a sound prefbench model ({cause}). Train it again with `prefbench train`."
    )


def is_model_file(path: Path) -> bool:
    """Whether the file is, or began as, a model. The header is always the first member."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(30 + len(_HEADER))
    return path.suffix == ".npz" or (start.startswith(b"PK") and start.endswith(_HEADER.encode()))


def read(path: Path, *, header_only: bool = False) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `prefbench train --out` writes one.")
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.require_within(size, limits.UNPACKED_BYTES, f"{path}, in bytes", "It is no model.")
        with np.load(path, allow_pickle=False) as archive:
            header = json.loads(archive[_HEADER].tobytes())
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {header['format_version']}, and this prefbench "
                    f"reads up to {FORMAT_VERSION}. Upgrade prefbench."
                )
            names = [] if header_only else [name for name in archive.files if name != _HEADER]
            return header, {name: archive[name] for name in names}
    except InputError:
        raise
    except _UNSOUND as error:
        raise damaged(path, error) from error
    except (zipfile.BadZipFile, zlib.error) as error:
        raise damaged(path, "it is cut short or corrupt") from error

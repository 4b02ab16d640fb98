"""Stored results and models, each in a file of its own under its key."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from prefbench.disk import atomic_write, home, json_digest
from prefbench.errors import InputError
from prefbench.models.code import package_digest
from prefbench.runner.results import RunRecord

FORMAT_VERSION = 2
Fact = TypeVar("Fact")

log = logging.getLogger("prefbench")


def results_folder() -> Path:
    return home() / "results"


def models_folder() -> Path:
    return home() / "models"


def facts_folder() -> Path:
    return home() / "facts"


def result_path(key: str) -> Path:
    return results_folder() / f"{key}.json"


def model_path(family: str, fit_key: str) -> Path:
    return models_folder() / f"{family}-{fit_key}.npz"


def write_result(key: str, record: RunRecord) -> None:
    _write(result_path(key), record)


def read_result(path: Path) -> RunRecord | None:
    """The stored record, or None if there is none that can be trusted."""
    record: RunRecord | None = _read(path)
    return record


def remembered(question: Any, answer: Callable[[], Fact]) -> Fact:
    """A small fact that decides which results to look for, and would take an import to find."""
    path = facts_folder() / f"{json_digest([package_digest(), question])}.json"
    fact: Fact | None = _read(path)
    if fact is None:
        _write(path, fact := answer())
    return fact


def _write(path: Path, record: Any) -> None:
    checksum = json_digest([path.stem, record])
    document = {"format_version": FORMAT_VERSION, "checksum": checksum, "record": record}
    with atomic_write(path) as file:
        file.write(json.dumps(document, allow_nan=False).encode())


def _read(path: Path) -> Any:
    try:
        document = json.loads(path.read_bytes())
        version, record = int(document["format_version"]), document.get("record")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError):
        version, record = FORMAT_VERSION, None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this prefbench reads up to "
            f"{FORMAT_VERSION}. Upgrade prefbench, or set PREFBENCH_HOME to another folder."
        )
    if record is None or document.get("checksum") != json_digest([path.stem, record]):
        log.warning("%s is damaged or was edited, so it is not used.", path)
        return None
    return record

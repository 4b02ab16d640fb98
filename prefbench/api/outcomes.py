"""What the commands that fit models say of their runs, beside their tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from prefbench.errors import PrefbenchError, UnsupportedError


def what_was_read(rows: Iterable[Mapping[str, Any]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"{row['data']}: {text}" for row in rows for text in row["notes"]))


def cells_of(rows: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    return [cell for row in rows for cell in row["cells"].values()]


def failure_of(outcomes: Sequence[Mapping[str, Any]]) -> str:
    """Empty if none failed."""
    failed = [outcome for outcome in outcomes if outcome["status"] == "failed"]
    return f"{len(failed)} of the results failed. {failed[0]['reason']}" if failed else ""


def no_result(outcomes: Sequence[Mapping[str, Any]]) -> PrefbenchError:
    """When no model at all has a result, the reason is the answer."""
    failed = [outcome for outcome in outcomes if outcome["status"] == "failed"]
    return (PrefbenchError if failed else UnsupportedError)((failed or outcomes)[0]["reason"])


def require_any(outcomes: Sequence[Mapping[str, Any]]) -> None:
    if all(outcome["status"] != "ok" for outcome in outcomes):
        raise no_result(outcomes)

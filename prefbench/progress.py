"""Long work reports its progress here; whoever wants to show it installs a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[float], None]
Display = Callable[[str, float | None], AbstractContextManager[Advance]]


@contextmanager
def silent(description: str, total: float | None) -> Iterator[Advance]:
    yield lambda amount: None


display: Display = silent


def task(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """`with task("Reading", total) as advance:`, then call `advance(amount)` as work is done."""
    return display(description, total)

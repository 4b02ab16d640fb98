"""The largest input that prefbench accepts. docs/own-data.md states the same figures."""

from prefbench.errors import InputError

ITEMS = 1_000_000
ROWS = 250_000_000
LINE_BYTES = 16 * 2**20
UNPACKED_BYTES = 16 * 2**30
CONTEXT_ITEMS = 128
REVISITED_ITEMS = 5000
QUERIES = 10_000_000


def require_within(amount: float, limit: int, what: str, remedy: str) -> None:
    """Refuse `amount` of `what` when it is past `limit`."""
    if amount > limit:
        raise InputError(f"{what}: {amount:,.0f} is past the limit of {limit:,}. {remedy}")

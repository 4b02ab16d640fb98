"""One attempt to read a table in one layout: the columns that it took, and what it has to say."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from prefbench.data.observations import Items
from prefbench.data.readers.headers import find_roles
from prefbench.data.readers.options import ReadOptions
from prefbench.data.readers.table import Table
from prefbench.data.readers.text import left_out, quoted
from prefbench.errors import InputError


class Doubt(InputError):
    """The table could mean two things. `likely` holds the options for the likelier one."""

    def __init__(self, message: str, **likely: Any) -> None:
        super().__init__(message)
        self.likely = likely


class Absent(Exception):
    """Rows that count for nothing. The table is read again without them, so they leave no trace."""

    def __init__(self, table: Table, rows: np.ndarray, what: str) -> None:
        self.row_numbers = table.row_numbers[rows]
        self.reason = f"with a {what} of 0"


@dataclass
class Reading:
    table: Table
    options: ReadOptions
    # The column that could play each role.
    roles: dict[str, int]
    # A fitted model's items, where the table is a question for that model. However few or odd its
    # answers are, they are then all kept.
    known: Items | None = None
    notes: list[str] = field(default_factory=list)
    # The columns that were read, and the role of each that has one.
    used: dict[int, str] = field(default_factory=dict)

    @property
    def source(self) -> str:
        return self.table.source

    def fresh(self) -> Self:
        return replace(self, roles=dict(self.roles), notes=[], used={})

    def reshape(self, table: Table, **options: Any) -> None:
        """Go on with the same answers in another shape."""
        self.table, self.options = table, replace(self.options, **options)
        self.roles, self.used = find_roles(table, self.options), {}

    def has(self, *roles: str) -> bool:
        return all(role in self.roles for role in roles)

    def is_named(self, role: str) -> bool:
        """Whether an option names this role's column."""
        return getattr(self.options, role, None) is not None

    def take(self, role: str) -> int:
        self.used[self.roles[role]] = role
        return self.roles[role]

    def spare(self, *reserved: str) -> list[int]:
        """The columns that have a header, are unread, and have none of these roles."""
        held = {*self.used, *(self.roles.get(role) for role in reserved)}
        return [c for c, name in enumerate(self.table.header) if c not in held and name != ""]

    def name(self, column: int) -> str:
        return quoted(self.table.header[column])

    def leave_out(self, count: Any, noun: str, reason: str) -> None:
        self.notes += left_out(count, noun, reason)

    def doubt(self, message: str, **likely: Any) -> Doubt:
        return Doubt(f"{self.source}: {message}", **likely)

    def doubt_column(self, column: int, message: str) -> Doubt:
        """A doubt that is best settled by leaving the column out."""
        return self.doubt(message, ignore=(*self.options.ignore, self.table.header[column]))

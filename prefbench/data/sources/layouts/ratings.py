"""From lines of ratings to one observation per user, in time and memory linear in the ratings."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from pyarrow import csv

from prefbench import limits
from prefbench.data.observations import (
    Items,
    Observations,
    People,
    code_type,
    narrowed,
    offsets_of,
    sort_best_first,
)
from prefbench.data.readers.streams import owned
from prefbench.data.sources.archives import Copy, Member
from prefbench.errors import InputError

LARGEST_ID = 100_000_000  # Ids index a look-up table.
_TYPES = {"user": pa.int32(), "movie": pa.int32(), "rating": pa.float32()}
_RANGES = {"user": (0, LARGEST_ID), "movie": (0, LARGEST_ID), "rating": (0.5, 5)}


class StarLines:
    """A parser of lines with these `columns`, of which it keeps user, movie and rating."""

    def __init__(self, columns: Sequence[str], delimiter: str) -> None:
        self._shape = delimiter.join(columns)
        self._kept = [name for name in _TYPES if name in columns]
        # Arrow's delimiter is one character, so "::" has an empty column inside it.
        self._options = (
            csv.ReadOptions(column_names=self._shape.split(delimiter[0]), use_threads=False),
            csv.ParseOptions(delimiter=delimiter[0]),
            csv.ConvertOptions(column_types=_TYPES, include_columns=self._kept, null_values=[]),
        )

    def parse(self, member: Member, first_line: int, block: bytes) -> list[np.ndarray]:
        try:
            return self._columns(block)
        except ValueError as error:
            lines = block.split(b"\n")
            while len(lines) > 1:  # Arrow does not say where, so halve the block until it is clear.
                half = len(lines) // 2
                try:
                    self._columns(b"\n".join(lines[:half]))
                    lines, first_line = lines[half:], first_line + half
                except ValueError:
                    lines = lines[:half]
            raise member.fault(
                first_line,
                f"expected {self._shape!r}, with ids up to {LARGEST_ID:,} and 0.5 to 5 stars, "
                f"but found {lines[0][:60].decode(errors='replace')!r}",
            ) from error

    def _columns(self, block: bytes) -> list[np.ndarray]:
        table = csv.read_csv(pa.BufferReader(owned(block + b"\n")), *self._options)
        columns = []
        for name in self._kept:
            values, (low, high) = table[name].to_numpy(), _RANGES[name]
            if len(values) and not low <= values.min() <= values.max() <= high:
                raise ValueError(f"{name} is out of range")
            columns.append(narrowed(values) if name == "rating" else values.copy())
        return columns


class RatingRows:
    """Rows of (user id, item id, level), gathered in any order."""

    def __init__(self, copy: Copy) -> None:
        self._copy = copy
        self._pieces: tuple[list[np.ndarray], ...] = ([], [], [])
        self.count = 0

    def add(self, user: np.ndarray, item: np.ndarray, level: np.ndarray) -> None:
        self.count += len(user)
        limits.require_within(self.count, limits.ROWS, f"Ratings in {self._copy}", "Use fewer.")
        if len(user):
            for pieces, piece in zip(self._pieces, (user, item, level), strict=True):
                pieces.append(piece)

    def by_user(self, describe: Callable[[list[int]], Items]) -> Observations:
        """Group the rows, using them up. `describe` gives the items that have these ids."""
        from scipy import sparse

        if not self.count:
            raise self._copy.lacks("ratings")
        user_ids, user = _coded(self._pieces[0], self.count)
        item_ids, item = _coded(self._pieces[1], self.count)
        limits.require_within(len(item_ids), limits.ITEMS, f"Items in {self._copy}", "Use fewer.")
        items = describe(item_ids.tolist())
        # Converting to CSR is a counting sort by user. It also merges repeats, which shows them.
        table = sparse.coo_array((np.concatenate(self._pieces[2]), (user, item))).tocsr()
        self._pieces[2].clear()
        if table.nnz < self.count:
            who = np.argmax(offsets_of(np.bincount(user))[1:] != table.indptr[1:])
            twice = item_ids[np.bincount(item[user == who]).argmax()]
            raise InputError(
                f"{self._copy}: user {user_ids[who]} rates item {twice} more than once, which the "
                "published data never does. Remove the repeat, or get the data again."
            )
        del user, item
        offsets, item = table.indptr.astype(np.int64), table.indices.astype(code_type(len(items)))
        sort_best_first(offsets, item, table.data)
        people = People(user_ids.tolist())
        person = np.arange(len(people))
        return Observations("ratings", items, offsets, item, table.data, person, people=people)


def _coded(pieces: list[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids in order, and each row's place among them. It empties `pieces`."""
    present = np.zeros(max(int(piece.max()) for piece in pieces) + 1, bool)
    for piece in pieces:
        present[piece] = True
    ids = np.flatnonzero(present)
    code_of = np.zeros(len(present), np.int32)
    code_of[ids] = np.arange(len(ids))
    codes = np.empty(count, np.int32)
    while pieces:
        piece = pieces.pop()
        codes[count - len(piece) : count] = code_of.take(piece)
        count -= len(piece)
    return ids, codes

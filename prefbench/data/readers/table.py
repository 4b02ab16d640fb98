"""A table's columns as they were stored, and where each of its rows came from."""

import datetime
import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from prefbench.data.readers.text import quoted, tidy, unguarded
from prefbench.errors import InputError

Found = TypeVar("Found")

_SAMPLE_ROWS, _SAMPLE_RUNS = 2000, 4


@dataclass(frozen=True)
class Table:
    source: str
    header: list[Any]
    columns: list[pd.Series]
    # What the user calls each row: a line or row number, or a DataFrame's index.
    # Lines are only worked out when a message needs them.
    origins: pd.Index | Callable[[], pd.Index]
    place_name: str = "line"
    # A DataFrame's labels stay as they are; a file's become tidy text.
    typed: bool = False
    notes: list[str] = field(default_factory=list)
    # The wording of the question behind each header, where a survey tool gives it.
    questions: dict[str, str] = field(default_factory=dict)
    # Where these rows stood before any were taken out, repeated or moved.
    taken: pd.Index | None = None

    _remembered: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.columns[0] if self.columns else self.places)

    @cached_property
    def places(self) -> pd.Index:
        return self.origins() if callable(self.origins) else self.origins

    @property
    def row_numbers(self) -> pd.Index:
        """Each row's number in the whole table, from 1. Unlike `places`, no two rows share one."""
        return pd.RangeIndex(1, len(self) + 1) if self.taken is None else self.taken

    def remember(self, key: Hashable, work: Callable[[], Found]) -> Found:
        """Each layout looks at the same columns, so what is costly is worked out only once."""
        if key not in self._remembered:
            self._remembered[key] = work()
        return self._remembered[key]

    def place(self, row: Any) -> str:
        return f"{self.place_name} {self.places[int(row)]}"

    def error(self, row: Any, message: str) -> InputError:
        return InputError(f"{self.source}, {self.place(row)}: {message}")

    def cell(self, row: Any, column: int) -> str:
        """One cell, quoted for a message."""
        return quoted(cell_text(self.columns[column].iloc[int(row)]))

    def with_columns(self, keep: Sequence[int]) -> Self:
        header, columns = [self.header[c] for c in keep], [self.columns[c] for c in keep]
        return replace(self, header=header, columns=columns)

    def take(self, rows: np.ndarray | slice) -> Self:
        columns = [column.iloc[rows] for column in self.columns]
        taken = self.row_numbers[rows]
        return replace(self, columns=columns, origins=lambda: self.places[rows], taken=taken)

    def stacked(self, columns: Sequence[int | None], filler: str | None = None) -> pd.Series:
        """These columns, one below another. None stands for a column full of `filler`."""
        parts: dict = {c: self.columns[c] for c in columns if c is not None}
        dtypes = {part.dtype for part in parts.values()}
        if all(map(pd.api.types.is_numeric_dtype, dtypes)) and (filler or "0").isdecimal():
            dtype = dtypes.pop() if len(dtypes) == 1 and None not in columns else float
        else:
            dtype = dtypes.pop() if len(dtypes) == 1 else object
            dtype = dtype if pd.api.types.is_string_dtype(dtype) else object
        absent = pd.Series(filler, range(len(self) * (None in columns)), object)
        return pd.concat([parts.get(c, absent).astype(dtype) for c in columns], ignore_index=True)

    @cached_property
    def sample(self) -> Self:
        """Rows from all over the table, enough to show what kind of values a column holds."""
        if len(self) <= _SAMPLE_ROWS:
            return self
        # Slices, since picking single rows would first join the chunks of an Arrow column.
        starts = range(0, len(self), len(self) // _SAMPLE_RUNS)
        runs = [self.take(slice(start, start + _SAMPLE_ROWS // _SAMPLE_RUNS)) for start in starts]
        columns = [pd.concat(parts) for parts in zip(*(run.columns for run in runs), strict=True)]
        origins = pd.RangeIndex(sum(map(len, runs)))
        return replace(self, columns=columns, origins=origins, taken=None)


def cell_text(value: Any) -> str:
    """A cell as a person would type it. A spreadsheet stores the label 7 as the number 7.0."""
    if isinstance(value, str):
        return tidy(unguarded(value.lstrip(" ")))
    if isinstance(value, list | dict | np.ndarray):
        return json.dumps(value, default=list, ensure_ascii=False)
    if is_blank(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return tidy(value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value))


def is_blank(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True

"""Attributes and covariates, whether numbers or categories, as standardised columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prefbench import limits
from prefbench.data.observations import Columns, Observations
from prefbench.errors import InputError, option

MOST_COLUMNS = 300


@dataclass(frozen=True)
class Column:
    """(value − centre) / scale, where the value is a number, or 1 for one level of a category."""

    source: str
    level: str | None = None
    # The level that the others are measured against.
    base: str | None = None
    centre: float = 0.0
    scale: float = 1.0
    # The least and the greatest value of an attribute in training.
    low: float | None = None
    high: float | None = None

    @property
    def name(self) -> str:
        return self.source if self.level is None else f"{self.source}: {self.level} vs {self.base}"


def columns_of(table: Columns) -> tuple[tuple[Column, ...], dict[str, list[str]]]:
    """Each number, and each level of a category but the first in alphabetical order."""
    levels = {name: sorted(set(x.tolist())) for name, x in table.items() if x.dtype.kind in "OUT"}
    columns: list[Column] = []
    for name in table:
        known = levels.get(name)
        columns += (
            [Column(name, level, known[0]) for level in known[1:]] if known else [Column(name)]
        )
    remedy = f"Name the columns to use with {option('--attribute')}, or merge rare levels."
    limits.require_within(len(columns), MOST_COLUMNS, "Numbers and levels of categories", remedy)
    return tuple(columns), levels


def values_of(
    columns: Sequence[Column], levels: dict[str, list[str]], table: Columns, count: int
) -> np.ndarray:
    values = np.zeros((len(columns), count))
    seen: dict[str, np.ndarray] = {}
    for out, column in zip(values, columns if count else (), strict=False):
        name = column.source
        if column.level is not None and column.name in table:
            # The share of people who have this level, where one row stands for several.
            out[:] = (table[column.name] - column.centre) / column.scale
            continue
        if name not in table:
            needed = ", ".join(dict.fromkeys(column.source for column in columns))
            raise InputError(f"The column '{name}' is missing. The model was fitted with {needed}.")
        given = table[name]
        if column.level is None and given.dtype.kind in "OUT":
            raise InputError(f"The column '{name}' must hold numbers, as it did in training.")
        if column.level is None:
            out[:] = (given - column.centre) / column.scale
            continue
        given = given if given.dtype.kind in "OUT" else given.astype(str)
        if name not in seen:
            seen[name] = np.any([given == level for level in levels[name]], axis=0)
        out[:] = ((given == column.level) - column.centre) / column.scale * seen[name]
    return np.ascontiguousarray(values.T)


def standardised(
    column: Column, values: np.ndarray, real: np.ndarray, data: Observations, *, centred: bool
) -> Column:
    """Scaled by its standard deviation within a set, which is all that a choice can feel."""
    owner, weight = data.owners(), data.weights("likelihood")
    centre = float(np.average(values[real], weights=weight[owner][real])) if centred else 0.0
    moved = (values - centre) * real
    moved -= (np.bincount(owner, moved) / np.bincount(owner).clip(min=1))[owner]
    deviation = np.sqrt(weight[owner] @ np.square(moved) / (weight @ (data.sizes - 1).clip(min=0)))
    low, high = float(values[real].min()), float(values[real].max())
    scale = scale_of(values[real], deviation)
    return replace(column, centre=centre, scale=scale, low=low, high=high)


def scale_of(values: np.ndarray, deviation: float) -> float:
    """Two values are scaled as if equally common, or a rare level would escape every prior."""
    low, high = values.min(), values.max()
    two_valued = high > low and ((values == low) | (values == high)).all()
    return float((high - low) / 2 if two_valued else deviation)

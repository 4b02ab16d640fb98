"""The one utility specification: an item's constant, plus its attributes times coefficients.

A vector of *tastes* holds the items' constants, if there are any, and then a weight for each
column of the design. Families fit standardised weights, so no result depends on a unit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from prefbench.data.observations import Columns, Observations
from prefbench.errors import InputError
from prefbench.models.choice_sets import ChoiceSets
from prefbench.models.columns import Column, columns_of, scale_of, standardised, values_of
from prefbench.numerics.identification import independent_columns, unbounded, within_set_gram
from prefbench.numerics.newton import MOST_EXACT
from prefbench.numerics.quantisation import quantised

NONE = "none"
# Answers for each weight in the sample that is searched first for separating columns.
_SAMPLED_ANSWERS = 60
# Dense products are quicker than sparse ones up to about this many constants for each attribute.
_DENSE_CONSTANTS = 5
# A question about no one in particular is answered for each of this many profiles of covariates.
_MOST_PROFILES = 128


@dataclass(frozen=True)
class Coding:
    item_count: int
    constants: bool = True
    # The item whose constant is reported as 0, and the option of choosing nothing, as codes.
    base: int = 0
    none: int | None = None
    columns: tuple[Column, ...] = ()
    # Whether the design ends in a column that is 1 for "none".
    none_column: bool = False
    covariate_columns: tuple[Column, ...] = ()
    # Every level that each category had in training.
    levels: dict[str, list[str]] = field(default_factory=dict)
    # The tastes that would add 1 to every utility but that of "none", by their place among all.
    # Centring a column moves these.
    anchor: tuple[tuple[int, float], ...] = ()
    # Columns that were left out, as the others already say all that they do.
    collinear: tuple[str, ...] = ()
    # Columns that, alone or together, no answer went against: only a prior bounds them.
    separating: tuple[str, ...] = ()
    # Profiles that stand for the training people: each one's share, then its standard covariates.
    population: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def of(cls, data: Observations, constants: bool | None = None, base: Any = None) -> "Coding":
        """The coding of training data. By default items get constants if they have names."""
        items = data.items
        constants = (items.named or not data.attributes) if constants is None else constants
        if not (constants or data.attributes):
            raise InputError("With constants=false and no attributes, there is nothing to fit.")
        none = items.labels.index(items.none) if items.none in items.labels else None
        coding = cls(len(items), constants, _base_item(data, base, none), none)
        return coding._with_attributes(data)._with_separating(data)._with_covariates(data)

    def _with_attributes(self, data: Observations) -> "Coding":
        real = self._real(data)
        if not data.attributes or not real.any():
            return self
        columns, levels = columns_of({name: x[real] for name, x in data.attributes.items()})
        has_none = not real.all()
        raw = replace(
            self, columns=columns, levels=levels, none_column=has_none and not self.constants
        )
        design = raw.design(data)
        item = data.item if self.constants else None
        kept, combination = independent_columns(*within_set_gram(design, data.offsets, item))
        none_column, anchor = bool(raw.none_column and kept[-1]), []
        kept_columns = np.flatnonzero(kept[: len(columns)])
        if has_none and self.constants:
            anchor = [(self.none, -1.0)]
        elif none_column:
            anchor = [(len(kept_columns), -1.0)]
        elif has_none:
            # Columns such as one for each brand already tell every product from "none".
            parts = enumerate(-combination[-1, kept_columns])
            anchor = [(k, float(part)) for k, part in parts if abs(part) > 1e-9]
        uncentred = {k for k, _ in anchor if not self.constants}
        standard = tuple(
            standardised(columns[j], design[:, j], real, data, centred=k not in uncentred)
            for k, j in enumerate(kept_columns)
        )
        return replace(
            raw,
            columns=standard,
            none_column=none_column,
            anchor=tuple(anchor),  # type: ignore[arg-type]
            collinear=tuple(c.name for c, keep in zip(columns, kept, strict=False) if not keep),
        )

    def _with_separating(self, data: Observations) -> "Coding":
        if not self.names:
            return self
        coding = self if self.size <= MOST_EXACT else replace(self, constants=False)
        pinned = 1.0 * (np.arange(coding.size) == coding.base) * coding.constants
        # What a part of the data bounds, the whole does too.
        step = max(1, len(data) // (_SAMPLED_ANSWERS * coding.size))
        for stride in dict.fromkeys([step, 1]):
            part = data.take(np.arange(0, len(data), stride))
            contrasts = ChoiceSets.of(part).contrasts(coding.taste_design(part))
            free = unbounded(contrasts, pinned)[coding.constant_count :]
            if not free.any():
                return self
        return replace(self, separating=tuple(np.array(self.names)[free].tolist()))

    def _with_covariates(self, data: Observations) -> "Coding":
        if not data.covariates:
            return self
        heads = np.bincount(data.respondent, data.weights("score"))
        present = np.flatnonzero(heads)
        traits = {name: values[present] for name, values in data.covariates.items()}
        columns, levels = columns_of(traits)
        values = values_of(columns, levels, traits, len(present))
        kept, _ = independent_columns(*within_set_gram(values, np.array([0, len(present)])))
        centres = np.average(values, 0, heads[present])
        deviations = np.sqrt(np.average(np.square(values - centres), 0, heads[present]))
        standard = tuple(
            replace(
                columns[k], centre=float(centres[k]), scale=scale_of(values[:, k], deviations[k])
            )
            for k in np.flatnonzero(kept)
        )
        values = values_of(standard, levels, traits, len(present))
        profiles, shares = quantised(values, heads[present], _MOST_PROFILES)
        population = np.column_stack([shares, profiles]).tolist() if standard else []
        dropped = (column.name for column, keep in zip(columns, kept, strict=True) if not keep)
        return replace(
            self,
            covariate_columns=standard,
            population=tuple(map(tuple, population)),
            levels=self.levels | levels,
            collinear=(*self.collinear, *dropped),
        )

    @property
    def names(self) -> list[str]:
        """The design's columns."""
        return [column.name for column in self.columns] + [NONE] * self.none_column

    @property
    def covariate_names(self) -> list[str]:
        return [column.name for column in self.covariate_columns]

    @property
    def constant_count(self) -> int:
        return self.item_count if self.constants else 0

    @property
    def size(self) -> int:
        """The length of a vector of tastes."""
        return self.constant_count + len(self.columns) + self.none_column

    @property
    def parts(self) -> int:
        """The mean tastes, and a vector of shifts for each covariate."""
        return 1 + len(self.covariate_columns)

    def taste_names(self, items: Sequence[Any]) -> list[Any]:
        return [*items[: self.constant_count], *self.names]

    @property
    def caveats(self) -> list[str]:
        said = {
            "left out, as constant or collinear with other columns": self.collinear,
            "no answer goes against these columns, so their size is unknown": self.separating,
        }
        return [f"{why}: {', '.join(names)}" for why, names in said.items() if names]

    def _real(self, data: Observations) -> np.ndarray:
        return np.ones(len(data.item), bool) if self.none is None else data.item != self.none

    def design(self, data: Observations) -> np.ndarray:
        """(rows, columns), standardised. A level that training never saw is an average one."""
        design = values_of(self.columns, self.levels, data.attributes, len(data.item))
        if self.none is None:
            return design
        is_none = data.item == self.none
        design[is_none] = 0
        return np.column_stack([design, is_none]) if self.none_column else design

    def taste_design(self, data: Observations) -> Any:
        """What multiplies the mean tastes, and then each covariate's shifts, to give utilities.

        It is sparse where it is mostly items' constants.
        """
        design, rows = self.design(data), np.arange(len(data.item) + 1)
        dense = self.constant_count <= _DENSE_CONSTANTS * design.shape[1]
        if self.constants:
            items = csr_array(
                (np.ones(len(design)), data.item, rows), (len(design), self.item_count)
            )
            design = (
                np.hstack([items.toarray(), design])
                if dense
                else hstack([items, csr_array(design)], "csr")
            )
        if not self.covariate_columns:
            return design
        traits = np.zeros((len(data.item), len(self.covariate_columns)))
        if data.person is not None:
            traits = self.covariates(data)[data.person].repeat(data.sizes, 0)
        parts = [design, *(diags_array(trait) @ design for trait in traits.T)]
        return np.hstack(parts) if dense else hstack(parts, "csr")

    def utilities(self, data: Observations, tastes: np.ndarray) -> np.ndarray:
        """`taste_design(data) @ tastes`, without that matrix. Further axes are more tastes."""
        design, n = self.design(data), self.constant_count

        def of(part: np.ndarray) -> np.ndarray:
            if not n:
                return design @ part
            constants = part.take(data.item, 0)
            return constants + design @ part[n:] if self.names else constants

        mean, *shifts = tastes.reshape(self.parts, self.size, *tastes.shape[1:])
        utility = of(mean)
        if data.covariates:
            covariates = self.covariates(data)[data.respondent].repeat(data.sizes, 0)
            for covariate, shift in zip(covariates.T, shifts, strict=True):
                utility = utility + (of(shift).T * covariate).T
        return utility

    def covariates(self, data: Observations) -> np.ndarray:
        """(person codes, covariates), standardised. Someone with no traits is an average person."""
        if not data.covariates:
            return np.zeros((data.person_count, len(self.covariate_columns)))
        return values_of(self.covariate_columns, self.levels, data.covariates, data.person_count)

    def profiles(self) -> tuple[Columns, np.ndarray]:
        """The population as a table of covariates, by column, and each row's share of people."""
        shares, *standard = np.array(self.population).T
        columns = zip(self.covariate_columns, standard, strict=True)
        return {column.name: column.centre + column.scale * x for column, x in columns}, shares

    def require_known(self, data: Observations) -> None:
        """Refuse a level that training never saw. This is for users' questions, not test folds."""
        attributes = {name: x[self._real(data)] for name, x in data.attributes.items()}
        for name, values in (attributes | data.covariates).items():
            if name in self.levels and (new := set(values.astype(str)) - set(self.levels[name])):
                known = ", ".join(self.levels[name])
                raise InputError(f"The model never saw {name} '{min(new)}'. It knows {known}.")

    def in_units(self, tastes: np.ndarray) -> np.ndarray:
        """Standardised tastes, along the first axis, in the user's units. The map is linear."""
        tastes = np.array(tastes, dtype=float)
        weights = tastes[self.constant_count :][: len(self.columns)].T
        weights /= [column.scale for column in self.columns]
        shift = (weights @ np.array([column.centre for column in self.columns])).T
        for place, part in self.anchor:
            tastes[place] -= part * shift
        return tastes

    def centred(self, tastes: np.ndarray) -> np.ndarray:
        """`in_units`, with the items' constants summing to 0."""
        tastes, n = self.in_units(tastes), self.constant_count
        tastes[:n] -= tastes[:n].sum(0) / max(n, 1)
        return tastes

    def coefficient_names(self, items: Sequence[Any]) -> list[str]:
        """The average person's tastes but the base's constant; then each covariate's shifts."""
        names = [str(name) for name in self.taste_names(items)]
        names = [name for k, name in enumerate(names) if k != self.base or not self.constants]
        return names + [f"{name} × {trait}" for trait in self.covariate_names for name in names]

    def coefficients(self, tastes: np.ndarray) -> np.ndarray:
        """What `coefficient_names` names, from standardised tastes along the first axis.

        Those are the mean tastes, followed by as many shifts for each covariate. The map is
        linear: applied to a covariance and then to the transpose, it gives the coefficients' own.
        """
        scales, parts = [1.0] + [column.scale for column in self.covariate_columns], []
        for part, scale in zip(np.split(tastes, len(scales)), scales, strict=True):
            part = self.in_units(part) / scale
            if self.constants:
                part[: self.item_count] -= part[self.base].copy()
                part = np.delete(part, self.base, 0)
            parts.append(part)
        return np.concatenate(parts)


def _base_item(data: Observations, label: Any, none: int | None) -> int:
    """The named item, or the one most often best, against which errors are smallest."""
    if label is not None:
        labels = [str(item) for item in data.items.labels]
        if str(label) not in labels:
            raise InputError(f"base={label} is not an item. Choose from {', '.join(labels[:20])}.")
        return labels.index(str(label))
    some = np.arange(0, len(data), 1 + len(data) // 100_000)
    some = some[data.sizes[some] > 0]
    counts = None if data.weight is None else data.weight[some]
    wins = np.bincount(data.item[data.offsets[some]], counts, len(data.items))
    return int(np.argmax(np.where(np.arange(len(wins)) == none, -1, wins)))

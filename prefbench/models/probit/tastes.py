"""A population's normal tastes, and the comparisons that people's answers make between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import Observations, offsets_of
from prefbench.models.coding import Coding
from prefbench.numerics.comparisons import TIE_NOISE
from prefbench.numerics.utilities import look_up
from prefbench.optim.draws import as_tensor

# Entries of covariance in one batch: a CPU is quickest when a few such arrays fit its cache.
_WORKING_FLOATS = 1 << 18
# Each batch costs about as much to launch as this many entries cost to compute.
_LAUNCH_FLOATS = 1 << 15
# People's scales on the means are N(1, κ²). What they multiply is fixed beforehand, and κ bounded,
# or this would be a shared factor by another name. Very unequal noise can need a κ above 1.
_LARGEST_SCALE_DEVIATION = 1.5


def scale_deviation(parameter: Tensor) -> Tensor:
    """κ, from a free parameter."""
    return _LARGEST_SCALE_DEVIATION * parameter.tanh()


@dataclass(frozen=True)
class Tastes:
    """Rows are the items, then the attributes. A person's tastes are normal, and last.

    Their mean is mean + shift·covariates, and their covariance factor·factorᵀ + diag(stable).
    """

    mean: Tensor
    shift: Tensor
    factor: Tensor
    stable: Tensor
    # For each item: the variance of the noise that it gains afresh on every occasion.
    fresh: Tensor


@dataclass(frozen=True, eq=False)
class Comparisons:
    """(B, D) winners less losers: one line for each part of a person's answers.

    A line is padded with comparisons of a row with itself.
    """

    person: Tensor
    # (2, B, D): the winner's and the loser's row in the data, and their items.
    row: Tensor
    item: Tensor
    tied: Tensor
    # (B, D, attributes) and (B, covariates).
    design: Tensor
    covariates: Tensor
    weight: Tensor

    def of(self, columns: Tensor) -> Tensor:
        """(B, D, c): the difference that each comparison makes to each column of tastes."""
        items = len(columns) - self.design.shape[2]
        winner, loser = look_up(columns[:items], self.item)
        return (
            winner - loser + self.design @ columns[items:]
            if self.design.shape[2]
            else winner - loser
        )

    def transposed(self, values: Tensor, tastes: int) -> Tensor:
        """The transpose of `of`: from (B, D, c) to (tastes, c)."""
        values, design = values.flatten(0, 1), self.design.flatten(0, 1)
        items = values.new_zeros((tastes - design.shape[1], values.shape[1]))
        items.index_add_(0, self.item[0].flatten(), values)
        items.index_add_(0, self.item[1].flatten(), values, alpha=-1)
        return torch.cat([items, design.T @ values])

    @cached_property
    def _overlaps(self) -> list[Tensor]:
        """(B, D, D): where each winner's and loser's item, and then row, enters each comparison."""
        return [
            (side[..., None] == codes[0][:, None]).char()
            - (side[..., None] == codes[1][:, None]).char()
            for codes in (self.item, self.row)
            for side in codes
        ]

    def moments(self, tastes: Tastes) -> tuple[Tensor, Tensor]:
        """The comparisons' means and covariances. A tie's variance includes its tolerance."""
        n, traits = len(tastes.fresh), self.covariates.shape[1]
        columns = self.of(torch.column_stack([tastes.mean, tastes.shift, tastes.factor]))
        mean, shift, loading = columns.split([1, traits, tastes.factor.shape[1]], 2)
        if traits:
            mean = mean + shift @ self.covariates[..., None]
        if self.design.shape[2]:
            loading = torch.cat([loading, self.design * tastes.stable[n:].sqrt()], 2)
        covariance = loading @ loading.mT
        stable, fresh = look_up(tastes.stable[:n], self.item), look_up(tastes.fresh, self.item)
        for variance, sign, overlap in zip(
            [*stable, *fresh], (1, -1) * 2, self._overlaps, strict=True
        ):
            covariance = covariance.addcmul(variance[..., None], overlap.to(mean.dtype), value=sign)
        absent = self.row[0] == self.row[1]
        extra = absent + self.tied * TIE_NOISE * fresh.sum(0)
        # What is absent is certain, and independent of the rest.
        return mean[..., 0] + 8 * absent, covariance + torch.diag_embed(extra)


def batches(
    data: Observations,
    part: np.ndarray,
    coding: Coding,
    dtype: torch.dtype,
    device: str,
    weight: np.ndarray | None = None,
) -> Iterator[Comparisons]:
    """Observations with the same `part` share a line. Lines of like length share a batch."""
    winners, losers, tied = data.comparisons()
    observation = data.owners()[winners]
    order = np.argsort(part[observation], kind="stable")
    lengths = np.bincount(part[observation])
    starts = offsets_of(lengths)
    design, covariates = coding.design(data), coding.covariates(data)
    person = data.unit if data.person is None else data.person
    for lines in _like_lengths(lengths, 1 if device == "cpu" else 64):
        place = np.arange(lengths[lines[0]])
        present = place < lengths[lines, None]
        index = order[starts[lines, None] + place * present]
        row = np.stack([winners[index], np.where(present, losers[index], winners[index])])
        first = observation[index[:, 0]]
        traits = np.zeros((len(lines), 0)) if data.person is None else covariates[person[first]]
        reals = (
            design[row[0]] - design[row[1]],
            traits,
            np.ones(len(lines)) if weight is None else weight[first],
        )
        yield Comparisons(
            as_tensor(person[first], device).long(),
            as_tensor(row, device),
            as_tensor(data.item[row], device).long(),
            as_tensor(tied[index] & present, device),
            *(as_tensor(values, device).to(dtype) for values in reals),
        )


def _like_lengths(lengths: np.ndarray, enlarged: int) -> Iterator[np.ndarray]:
    """Lines, longest first, cut where a batch is full or padding would cost more than a launch."""
    lines = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    while len(lines):
        area = int(lengths[lines[0]]) ** 2
        fitting = lines[: max(1, enlarged * _WORKING_FLOATS // area)]
        waste = np.cumsum(area - lengths[fitting] ** 2)
        count = int(np.searchsorted(waste, enlarged * _LAUNCH_FLOATS, "right"))
        yield lines[:count]
        lines = lines[count:]

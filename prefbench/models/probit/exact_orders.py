"""A probit's chances, given that utilities on this very occasion fall in some order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import Observations
from prefbench.models.probit.tastes import Tastes
from prefbench.numerics import orthant
from prefbench.numerics.utilities import Utilities, look_up
from prefbench.optim.draws import as_tensor

_WORKING_FLOATS = 1 << 18
_LEAST_BATCH = 64
# For each row of a larger set. A share is then within about 0.002.
_POINTS_PER_ROW, _MOST_POINTS = 1 << 12, 1 << 17


def _batch_size(slots: int, device: torch.device) -> int:
    size = max(_LEAST_BATCH, _WORKING_FLOATS // (slots + 2) ** 2)
    return size if device.type == "cpu" else size * orthant.GPU_BATCH_FACTOR


@dataclass(frozen=True, eq=False)
class ExactOrders:
    """Some people whose answers have one shape. The batch is the last axis."""

    people: np.ndarray
    utilities: Utilities
    # (items, covariates) and (people, covariates).
    shift: Tensor
    covariates: Tensor
    # (slots, people), and the slots of each comparison.
    item: Tensor
    winners: Tensor
    losers: Tensor

    @classmethod
    def batches(
        cls, tastes: Tastes, covariates: np.ndarray, given: Observations, is_wanted: np.ndarray
    ) -> Iterator["ExactOrders"]:
        device, lookups = tastes.mean.device, len(given.item) + 2 * given.person_count
        utilities = Utilities(tastes.mean, tastes.factor, tastes.stable, lookups)
        for people, item, winners, losers in given.by_pattern():
            wanted, step = np.flatnonzero(is_wanted[people]), _batch_size(len(item), device)
            sides = as_tensor(winners, device), as_tensor(losers, device)
            for start in range(0, len(wanted), step):
                some = wanted[start : start + step]
                theirs = as_tensor(covariates[people[some]], device)
                slots = as_tensor(item.take(some, 1), device).long()
                yield cls(people[some], utilities, tastes.shift, theirs, slots, *sides)

    def _means(self, item: Tensor, line: Tensor | slice) -> Tensor:
        mean = look_up(self.utilities.mean, item)
        if self.shift.shape[1]:
            return mean + (look_up(self.shift, item) * self.covariates[line]).sum(2)
        return mean

    def _differences(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.winners) - values.index_select(0, self.losers)

    @cached_property
    def _orthant(self) -> orthant.Orthant:
        half = self._differences(self.utilities.covariances(self.item, self.item))
        covariance = self._differences(half.transpose(0, 1))
        mean = self._differences(self._means(self.item, slice(None)))
        return orthant.Orthant.of(mean, covariance, orthant.sweeps_for(len(mean)))

    def log_likelihoods(self) -> np.ndarray:
        return self._orthant.fit.log_probability(self._orthant.mean).cpu().numpy()

    def chances(self, sets: np.ndarray, line: np.ndarray) -> np.ndarray:
        """For the items in (rows, sets), which are shown to the people in these places."""
        device, found = self.item.device, []
        step = _batch_size(len(self.item) + len(sets) - 2, device)
        for start in range(0, len(line), step):
            part = slice(start, start + step)
            # Mostly each person has one question, and copying would cost as much as answering.
            is_in_turn = np.array_equal(line[part], np.arange(len(self.people)))
            whose = slice(None) if is_in_turn else as_tensor(line[part], device)
            found.append(self._chances(as_tensor(sets[:, part], device).long(), whose))
        return torch.cat(found, 1).cpu().numpy()

    def _chances(self, item: Tensor, line: Tensor | slice) -> Tensor:
        given = self._orthant if isinstance(line, slice) else self._orthant.take(line)
        mean, within = self._means(item, line), self.utilities.covariances(item, item)
        cross = self._differences(self.utilities.covariances(self.item[:, line], item))
        within = within[1:] - within[:1]
        # Each other row's lead over the first.
        leads = orthant.Coordinates(
            mean[1:] - mean[:1], within[:, 1:] - within[:, :1], cross[:, 1:] - cross[:, :1]
        )
        if len(item) == 2:
            second = given.is_positive(leads)
            return torch.stack([1 - second, second])
        points = _POINTS_PER_ROW << (len(item) - 1).bit_length()
        return given.largest_shares(leads, min(points, _MOST_POINTS))

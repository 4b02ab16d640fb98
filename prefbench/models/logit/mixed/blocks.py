"""People's choice sets as dense blocks, so that everyone in a block is worked on at once."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import Groups, Observations
from prefbench.evaluation.hashing import mixed
from prefbench.models.choice_sets import ChoiceSets
from prefbench.models.coding import Coding

# Utilities in a block: its rivals times their points. They about fill a processor's cache.
BLOCK_UTILITIES = 1 << 18
# The points for each choice, in each pass of a fit.
POINTS = 32
# A panel of more sets than this takes more care.
_LONG = 16
# Single precision sums this many log-likelihoods to about 0.001. More are summed in double.
_MOST_IN_SINGLE = 10_000
# Utilities are cut here, which keeps products of exponentials within single precision.
_LARGEST_UTILITY = 30.0


@dataclass(frozen=True)
class ChoiceBlock:
    """Each person's sets, padded to one shape. A set is its first row against its rivals."""

    people: Tensor
    # (people, sets, rivals, tastes): a rival's design less the first row's.
    design: Tensor
    # (people, sets, rivals, 1): 0, or a very low utility for padding.
    absent: Tensor
    # (people, sets): how many times the choice was made; 0 for padding.
    weight: Tensor

    @property
    def is_long(self) -> bool:
        """This holds for all of a block's people or for none."""
        return self.design.shape[1] > _LONG

    def repeated(self, times: int) -> "ChoiceBlock":
        parts = (self.people, self.design, self.absent, self.weight)
        people, design, absent, weight = (part.repeat_interleave(times, 0) for part in parts)
        return ChoiceBlock(people, design, absent, weight)

    def utility(self, coefficients: Tensor) -> Tensor:
        """Each rival's, less the first row's, from (people, tastes, points)."""
        rivals = torch.baddbmm(self.absent.flatten(1, 2), self.design.flatten(1, 2), coefficients)
        return rivals.view(*self.design.shape[:3], -1)


def rival_odds(utility: Tensor) -> tuple[Tensor, Tensor]:
    """Overwrite the rivals' utilities with their odds against the first row; give 1 + the sum."""
    odds = utility.clamp_(-_LARGEST_UTILITY, _LARGEST_UTILITY).exp_()
    return odds, odds.sum(-2, True).add_(1)


def with_constants(coding: Coding, item: np.ndarray, attributes: np.ndarray) -> np.ndarray:
    """What multiplies the tastes, for rows in an array of any shape."""
    if not coding.constants:
        return attributes
    return np.concatenate([np.eye(coding.item_count, dtype=np.float32)[item], attributes], -1)


def answer_blocks(
    data: Observations, person: np.ndarray, coding: Coding, device: str
) -> Iterator[ChoiceBlock]:
    """`person` is the code of each answer's giver. People who made no choice are in no block."""
    attributes = coding.design(data).astype(np.float32)
    features = list(attributes.view(np.uint32).T)
    if coding.constants:
        features.append(data.item)
    sets = ChoiceSets.of(data, data.repeats)
    sets = _merged(sets, person[sets.observation], _hashed(features))
    return _padded(data, sets, person[sets.observation], coding, attributes, device)


def _merged(sets: ChoiceSets, person: np.ndarray, row_hash: np.ndarray) -> ChoiceSets:
    """A person's identical choices as one, with their weights summed.

    Copies then give just what a count gives. And one site for a power of the likelihood is nearer
    the exact posterior than a site for each copy, which makes it too narrow.
    """
    offered = np.add.reduceat(row_hash[sets.row], sets.offsets[:-1])
    key = _hashed([offered, row_hash[sets.picked], sets.sign < 0, person])
    _, first, copy_of = np.unique(key, return_index=True, return_inverse=True)
    summed = replace(sets, weight=np.bincount(first[copy_of], sets.weight, len(sets)))
    kept = np.sort(first)
    return ChoiceSets(*(getattr(summed, field.name)[kept] for field in fields(sets)))


def _hashed(columns: list[np.ndarray]) -> np.ndarray:
    words = np.ones(len(columns[0]), np.uint64)
    for column in columns:
        words = mixed(words + column.astype(np.uint64))
    return words


def _padded(
    data: Observations,
    sets: ChoiceSets,
    person: np.ndarray,
    coding: Coding,
    attributes: np.ndarray,
    device: str,
) -> Iterator[ChoiceBlock]:
    """`person` is the code of each set's chooser."""
    by_person = Groups.of(person)
    counts = by_person.sizes
    widest = np.zeros(len(counts), np.int64)
    np.maximum.at(widest, person, sets.sizes)
    is_heavy = np.bincount(person, sets.weight) > _MOST_IN_SINGLE
    # Padding to someone else's width would change a person's points, and so their answer.
    kind = (counts > _LONG) + 2 * is_heavy + 4 * widest
    for people in _alike(counts, widest, kind, coding.size, BLOCK_UTILITIES // POINTS):
        dtype = torch.float64 if is_heavy[people[0]] else torch.float32
        tensor = partial(torch.as_tensor, dtype=dtype, device=device)
        place, slot = np.arange(counts[people].max()), np.arange(widest[people].max())
        real = place < counts[people, None]
        own = by_person.order[by_person.offsets[people, None] + place * real]
        present = real[..., None] & (slot < sets.sizes[own][..., None])
        rows = sets.row[sets.offsets[own][..., None] + slot * present]
        # Rivals go in the order of their items, so that one answer always meets the same points.
        item = np.where(present, data.item[rows], np.inf)[:, :, 1:]
        rows[:, :, 1:] = np.take_along_axis(rows[:, :, 1:], item.argsort(2, kind="stable"), 2)
        design = with_constants(coding, data.item[rows], attributes[rows])
        design = (design[:, :, 1:] - design[:, :, :1]) * sets.sign[own][..., None, None]
        absent = np.where(present[:, :, 1:], 0, -_LARGEST_UTILITY)[..., None]
        yield ChoiceBlock(
            torch.as_tensor(people, device=device),
            tensor(design),
            tensor(absent),
            tensor(sets.weight[own] * real),
        )


def _alike(
    counts: np.ndarray, widest: np.ndarray, kind: np.ndarray, tastes: int, rows: int
) -> Iterator[np.ndarray]:
    """Groups of people of one `kind`, with about as many sets, so that little is padding."""
    people = np.lexsort((counts, kind))
    people = people[counts[people] > 0]
    while len(people):
        first = people[:rows]
        first = first[kind[first] == kind[first[0]]]
        each = np.maximum(counts[first] * (widest[first] - 1), tastes)
        padded, needed = each * np.arange(1, len(first) + 1), each.cumsum()
        fits = (padded <= rows) & (padded - needed <= rows // 8)
        size = max(1, int(fits.cumprod().sum()))
        yield people[:size]
        people = people[size:]

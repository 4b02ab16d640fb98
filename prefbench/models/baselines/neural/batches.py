"""People's answers as padded batches: drawn at random to train on, or whole to predict from."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import Observations, offsets_of
from prefbench.models.baselines.neural.network import Rows
from prefbench.models.coding import Coding
from prefbench.optim.draws import Sampler, as_tensor

# How much is given in a training batch: items of one order, or separate answers.
_GIVEN_ITEMS, _GIVEN_ANSWERS = (2, 4, 6, 8, 12, 16, 24), (1, 2, 4, 6, 10, 16)
# What is then predicted: this many groups of so many items, or so many answers.
_GROUPS, _GROUP_SIZE, _ANSWERS = 4, 12, 12
_LONGEST_ANSWER = 64
# The network must also work when it is not told that people chose their items.
_ASKED_SHARE = 0.2
# Floats in a batch's table of comparisons.
_TRAINING_FLOATS, _SERVING_FLOATS = 1 << 19, 1 << 20
_MOST_SERVED = 1024

Batch = tuple[Rows, Tensor, Rows]


def rows_of(data: Observations, coding: Coding, tastes: np.ndarray, device: str) -> Rows:
    """All of the data's rows, and a spare one, so that padding has something to point at."""
    parts = data.item, data.level, coding.utilities(data, tastes.ravel()), coding.design(data)
    spared = (np.concatenate([x, np.zeros((1, *x.shape[1:]), x.dtype)]) for x in parts)
    item, level, base, design = (as_tensor(x, device) for x in spared)
    return Rows(item.long(), level.float(), base.float(), design.float())


class Draws:
    """Batches of what some people said, whether they chose the items, and what else they said."""

    def __init__(self, data: Observations, rows: Rows, seed: int, device: str) -> None:
        self._rows, self._separate = rows, bool(data.separate)
        parts = data
        if data.separate:
            parts, answers = _answers_as_rows(data)
            self._offsets, self._answers = (
                as_tensor(data.offsets, device),
                as_tensor(answers, device),
            )
        self._size = min(int(data.sizes.max()), _LONGEST_ANSWER)
        # So many parts are always kept to be predicted.
        self._kept, usual = (1, _GIVEN_ANSWERS) if data.separate else (2, _GIVEN_ITEMS)
        self._most = int(parts.sizes.max())
        # A longer context would leave too little to learn from.
        longest = min(self._most - self._kept, self._most * 2 // 3)
        lengths = {min(length, longest) for length in usual}
        self._lengths = cycle(sorted(lengths))
        self._sampler = Sampler(parts, self._kept, seed, device)

    @property
    def most_people(self) -> int:
        """How many people a batch has room for."""
        per_person = self._size**2 * min(self._most, _ANSWERS) if self._separate else 1
        return max(8, _TRAINING_FLOATS // per_person)

    def __call__(self, count: int) -> Batch:
        sampler, given, kept = self._sampler, next(self._lengths), self._kept
        wanted = min(self._most, given + (_ANSWERS if self._separate else _GROUPS * _GROUP_SIZE))
        picks, available = sampler.rows(sampler.observations(count), wanted)
        picks = picks.T.masked_fill(torch.arange(wanted).to(picks) >= available[:, None], -1)
        told = _widened(picks[:, kept : kept + given], max(given, 1))
        asked = torch.cat([picks[:, :kept], picks[:, kept + given :]], 1)
        chose = sampler.uniform(count) > _ASKED_SHARE
        if self._separate:
            return self._whole(told), chose, self._whole(asked)
        size = min(asked.shape[1], _GROUP_SIZE)
        asked = _widened(asked, -(-asked.shape[1] // size) * size).view(count, -1, size)
        # As in a test query, tied items are put in a random order.
        order = self._rows.at(told[:, None])
        place = (-order.level).argsort(stable=True).argsort()
        return replace(order, level=order.level * 0 - place), chose, self._rows.at(asked)

    def _whole(self, picks: Tensor) -> Rows:
        """These answers' rows. A very long one keeps its ends and evenly spaced rows between."""
        answer = self._answers[picks.clamp(min=0)][..., None]
        start, place = self._offsets[answer], torch.arange(self._size).to(picks)
        size = (self._offsets[answer + 1] - start) * (picks >= 0)[..., None]
        spaced = place * (size - 1).clamp(min=self._size - 1) // (self._size - 1)
        return self._rows.at((start + spaced).masked_fill(place >= size, -1))


def _widened(index: Tensor, width: int) -> Tensor:
    return torch.nn.functional.pad(index, (0, width - index.shape[1]), value=-1)


def _answers_as_rows(data: Observations) -> tuple[Observations, np.ndarray]:
    """Each person as one observation with a row for each answer, and the answer of each row."""
    by_person, nothing = data.by_person, np.zeros(len(data), np.int8)
    person = np.flatnonzero(by_person.sizes)
    offsets = offsets_of(by_person.sizes[person])
    parts = Observations(
        "rankings", data.items, offsets, nothing, nothing, person, people=data.people
    )
    return parts, by_person.order


def padded_answers(given: Observations) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Groups of people who said about as much, and the (people, answers, size) rows of each."""
    answers, size = given.by_person.sizes, np.ones(given.person_count, int)
    np.maximum.at(size, given.respondent, given.sizes)
    shape = np.frexp(answers)[1] * 64 + np.frexp(size)[1]
    for alike in (np.flatnonzero(shape == value) for value in np.unique(shape)):
        most, widest = max(answers[alike].max(), 1), size[alike].max()
        step = int(np.clip(_SERVING_FLOATS // (most * widest**2), 1, _MOST_SERVED))
        for people in np.split(alike, range(step, len(alike), step)):
            theirs = given.by_person.members(people)
            sizes = np.zeros((len(people), most), int)
            sizes[np.arange(most) < answers[people, None]] = given.sizes[theirs]
            index = np.full((*sizes.shape, widest), -1)
            index[np.arange(widest) < sizes[..., None]] = given.rows_of(theirs)
            yield people, index

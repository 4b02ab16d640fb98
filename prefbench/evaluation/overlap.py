"""Whether test data repeats the answers that a model learned from, in whatever order or format.

All of one user's answers make one fingerprint. A model keeps the lowest few fingerprints with
their counts, which samples any two sets of data alike, and holds no one's label or answers.
"""

import math
import zlib
from collections import UserList
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from prefbench.data.observations import Observations, chunks
from prefbench.evaluation.hashing import mixed

_KEPT = 4096
_BITS = 48
# Two samples' counts differ by 0.6 standard deviations on average, with each gap capped at 1.
_SAME_BELOW = 0.1
# Shared users are found where chance would give as many this rarely, which takes ten of them.
_CHANCE = 1e-3

# Rising fingerprints, and how many users had each.
Sketch = list[list[int]]


def sketch(data: Observations) -> Sketch:
    prints, counts = _counted(data)
    return [prints[:_KEPT].tolist(), counts[:_KEPT].tolist()]


class LaterSketch(UserList[list[int]]):
    """A sketch that is made when first read. It can take longer than a fit, and most go unread."""

    def __init__(self, observations: Observations) -> None:
        self._observations = observations

    @cached_property
    def data(self) -> Sketch:  # type: ignore[override]
        made = sketch(self._observations)
        del self._observations
        return made

    def __reduce__(self) -> tuple[type, tuple[Sketch]]:
        """A copy or a pickle of a model must not carry people's answers."""
        return list, (self.data,)


def repeats(trained: Sequence[list[int]], test: Observations) -> bool:
    """Whether `test` is more like the sketched data than other people's answers would be."""
    known, (found, counts) = np.array(trained[0], np.int64), _counted(test)
    if len(known) == _KEPT:
        found, counts = found[found <= known[-1]], counts[found <= known[-1]]
    if not len(found) or not len(known):
        return False
    either = np.union1d(known, found)
    ours, theirs = np.zeros((2, len(either)))
    ours[either.searchsorted(known)], theirs[either.searchsorted(found)] = trained[1], counts
    gap = np.minimum(1, np.abs(ours - theirs) / np.sqrt(ours + theirs))
    if min(gap[ours > 0].mean(), gap[theirs > 0].mean()) < _SAME_BELOW:
        return True
    if test.person is None and test.prompt is None:
        # A design may show every pair once in each month, so that lone answers do recur.
        return False
    # Two users who merely agree are one from each side at most half of the time.
    twice, across = int((ours + theirs == 2).sum()), int(((ours == 1) & (theirs == 1)).sum())
    return sum(math.comb(twice, k) for k in range(across, twice + 1)) / 2**twice < _CHANCE


def _counted(data: Observations) -> tuple[np.ndarray, np.ndarray]:
    answers = _answer_prints(data)
    counts = np.ones(len(data), np.int64) if data.weight is None else data.weight.astype(np.int64)
    if data.person is not None or data.prompt is not None:
        totals = np.zeros(int(data.unit.max(initial=-1)) + 1, np.uint64)
        np.add.at(totals, data.unit, answers * counts.astype(np.uint64))
        answers = mixed(totals[totals != 0])
        counts = np.ones(len(answers), np.int64)
    prints, place = np.unique((answers >> (64 - _BITS)).astype(np.int64), return_inverse=True)
    return prints, np.bincount(place, counts).astype(np.int64)


def _answer_prints(data: Observations) -> np.ndarray:
    """Sums of their rows' hashes, so that the order of the rows plays no part."""
    items = data.items
    names = items.details.get("text", items.labels) if items.responses else items.labels
    by_item = _of_texts(names) * np.uint64(items.named)
    columns = [_of_values(name, values) for name, values in data.attributes.items()]
    sums = [np.zeros(0, np.uint64)]
    for bounds, rows in chunks(data.offsets):
        level = data.level[rows]
        if data.kind == "pairs":
            # Only who won counts, whatever numbers a layout uses for that.
            level = level > level.reshape(-1, 2)[:, ::-1].ravel()
        hashes = by_item.take(data.item[rows]) ^ _bits(level)
        hashes += sum((column[rows] for column in columns), np.uint64(0))
        running = np.zeros(len(hashes) + 1, np.uint64)
        np.cumsum(mixed(hashes), out=running[1:])
        sums.append(np.diff(running[bounds]))
    return mixed(np.concatenate(sums))


def _of_values(name: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        return mixed(_bits(values) ^ _of_texts([name]))
    distinct, place = np.unique(values, return_inverse=True)
    return _of_texts([f"{name}={value}" for value in distinct])[place]


def _of_texts(texts: Sequence[Any]) -> np.ndarray:
    codes = [zlib.crc32(str(text).encode(errors="replace")) + 1 for text in texts]
    return mixed(np.array(codes, np.uint64))


def _bits(numbers: np.ndarray) -> np.ndarray:
    # Adding 0 turns −0 into 0.
    return np.add(numbers, 0.0, dtype=np.float64).view(np.uint64)

"""People's answers, made ready for a panel probit's fit: in parts, and with no ties."""

from dataclasses import replace

import numpy as np

from prefbench.data.observations import Observations, offsets_of, ranges
from prefbench.models.probit.tastes import comparison_counts
from prefbench.seeds import generator

# A person's answers are cut into parts, as a part costs the square of its comparisons. Parts are as
# long as this many entries of covariance in all allow, within these bounds.
_ENTRIES, _SHORTEST, _LONGEST = 600_000, 16, 64


def without_ties(data: Observations, seed: int) -> list[Observations]:
    """The answers with each tie won by one side, and where that is noisy, again by the other.

    As an observed 0, a tie would reward any factor that makes tied pairs differ little.
    """
    first = data.offsets[:-1][data.sizes == 2]
    first = first[data.level[first] == data.level[first + 1]]
    if not len(first):
        return [data]
    # The ties of one pair of items go each way in turn, so that they leave its mean alone.
    one, other = data.item[first], data.item[first + 1]
    order = np.lexsort(
        (generator(seed, "ties").random(len(first)), np.minimum(one, other), np.maximum(one, other))
    )
    turned = (order.argsort() % 2 == 0) ^ (one < other)
    pairs = len(np.unique(np.sort([one, other], axis=0), axis=1).T)
    is_noisy = len(first) < 4 * pairs and len(data) * _SHORTEST < _ENTRIES
    copies = []
    for turn in (turned, ~turned)[: 1 + is_noisy]:
        rows, level = np.arange(len(data.item)), data.level.astype(np.float32)
        rows[first], rows[first + 1] = first + turn, first + ~turn
        level[first] += 1
        copies.append(replace(data.take_rows(rows, data.sizes), level=level))
    return copies


def parts_of(data: Observations, seed: int, longest: float | None = None) -> np.ndarray:
    """A part for each observation: a person's shuffled answers, in runs of about equal length."""
    if data.person is None or not data.separate:
        return np.arange(len(data))
    counts, answers = comparison_counts(data), np.bincount(data.person)
    longest = longest or np.clip(_ENTRIES / counts.sum(), _SHORTEST, _LONGEST)
    # Only two answers together can show what lasts from one to the next.
    runs = np.minimum(np.ceil(np.bincount(data.person, counts) / longest), answers // 2).clip(min=1)
    order = np.lexsort((generator(seed, "parts").random(len(data)), data.person))
    person, part = data.person[order], np.empty(len(data), np.int64)
    place = ranges(np.zeros_like(answers), answers)
    part[order] = (
        offsets_of(runs.astype(np.int64))[person] + place * runs[person] // answers[person]
    )
    return part

"""The likelihood of all the answers at once: in parts, and with no ties."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import Observations, offsets_of, ranges
from prefbench.models.coding import Coding
from prefbench.models.probit.tastes import Comparisons, Tastes, batches, comparison_counts
from prefbench.models.settings import Settings
from prefbench.numerics.comparisons import Posterior, Sites, log_probability
from prefbench.optim.backend import FullBatch
from prefbench.seeds import generator

# A person's answers are cut into parts, as a part costs the square of its comparisons. Parts are as
# long as this many entries of covariance in all allow, within these bounds.
_ENTRIES, _SHORTEST, _LONGEST = 600_000, 16, 64
# Gains in log-likelihood per pair at which to stop: first roughly, and then for good.
_ROUGH, _FINE = 3e-3, 5e-5
# However many items lose, a choice is worth about two pairs.
_PAIRS_IN = {"choices": 2, "best-worst": 4}
# Sites that are this close change the log-likelihood by its square.
_SETTLED = 0.015


class WholeAnswers:
    """Every step passes over all the answers, and keeps their sites for the next."""

    def __init__(self, data: Observations, coding: Coding, settings: Settings) -> None:
        parts, copies = parts_of(data, settings.seed), without_ties(data, settings.seed)
        weight = data.weights("fit")
        self._batches = [
            (said, Sites(said.tied))
            for copy in copies
            for said in batches(
                copy, parts, coding, torch.float32, settings.device, weight / len(copies)
            )
        ]
        # What the answers are worth in pairs.
        pairs = comparison_counts(data).clip(max=_PAIRS_IN.get(data.kind, np.inf))
        self.total = float(pairs @ weight)
        # A step costs far more on large sets, whose last small gains are within EP's own error.
        is_choices = data.kind == "choices"
        self._coarseness = max(1.0, float(data.sizes.mean()) / 8) ** 1.5 if is_choices else 1.0

    def solver(self, *, rough: bool) -> FullBatch:
        return FullBatch(None, (_ROUGH if rough else _FINE) * self._coarseness)

    def log_likelihoods(self, tastes: Tastes, _: None) -> Iterator[Tensor]:
        """Terms that add up to the log-likelihood."""
        for said, sites in self._batches:
            yield said.weight @ log_probability(*said.moments(tastes), sites, _SETTLED)

    def posteriors(self, tastes: Tastes) -> list[tuple[Comparisons, Posterior]]:
        return [
            (said, sites.settle(*said.moments(tastes), _SETTLED)) for said, sites in self._batches
        ]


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

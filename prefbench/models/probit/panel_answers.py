"""The likelihood of all the answers at once: in parts, and with no ties."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import Groups, Observations, offsets_of
from prefbench.models.coding import Coding
from prefbench.models.probit.tastes import Comparisons, Tastes, batches
from prefbench.models.settings import Settings
from prefbench.numerics.comparisons import SitePosterior, Sites, log_probability
from prefbench.optim.backend import FullBatch
from prefbench.seeds import generator

# A person's answers are cut into parts, as a part costs the square of its comparisons. Parts are as
# long as this many entries of covariance in all allow, within these bounds.
_ENTRIES, _SHORTEST, _LONGEST = 600_000, 16, 64
# Past this many copies of one person's answers, a sample stands in.
MOST_COPIES = 10_000
# Gains in log-likelihood per pair at which to stop: first roughly, and then for good.
_ROUGH, _FINE = 3e-3, 5e-5
# However many items lose, a choice is worth about two pairs.
_PAIRS_IN = {"choices": 2, "best-worst": 4}
# Sites that are this close change the log-likelihood by its square.
_SETTLED = 0.015


class WholeAnswers:
    """Every step passes over all the answers, and keeps their sites for the next.

    A batch's `person` is the data's `respondent`. Orders must have no ties.
    """

    def __init__(
        self,
        data: Observations,
        coding: Coding,
        settings: Settings,
        dtype: torch.dtype = torch.float32,
        longest_part: int | None = None,
    ) -> None:
        self.seed = settings.seed
        weight = data.person_weights("fit")
        # By respondent: who is independent of whom; how many different people they stand for; and
        # the weight of one answer by one person.
        self.unit = np.zeros(len(weight), np.int64)
        self.unit[data.respondent] = data.unit
        self.head_count, self.own_weight = np.ones((2, len(weight)))
        if data.stranger_counts is not None:
            self.head_count[data.respondent] = data.stranger_counts
        self.own_weight[data.respondent] = data.weights("fit") / data.counts

        answers = data.one_by_one(generator(self.seed, "copies"), MOST_COPIES)
        # Where a sample stands in for a person's copies, it has the weight of them all.
        given = np.bincount(data.respondent, data.repeats, len(weight))
        weight *= given / np.bincount(answers.respondent, None, len(weight)).clip(min=1)
        part = _parts(answers, self.seed, longest_part)
        answers, part, share = _without_ties(answers, part, self.seed)
        weight = weight[answers.respondent] * share
        self._batches = [
            (said, Sites(said.tied))
            for said in batches(answers, part, coding, dtype, settings.device, weight)
        ]

        lengths = answers.comparison_counts
        # What the answers are worth in pairs, and in parts of equal length.
        self.total = float(lengths.clip(max=_PAIRS_IN.get(data.kind, np.inf)) @ weight)
        weighted = np.bincount(part, lengths * weight)
        self.part_count = float(weighted.sum() ** 2 / (weighted @ np.bincount(part, lengths)))
        # A step costs far more on large sets, whose last small gains are within EP's own error.
        is_choices = data.kind == "choices"
        self._coarseness = max(1.0, float(data.sizes.mean()) / 8) ** 1.5 if is_choices else 1.0

    def solver(self, *, rough: bool) -> FullBatch:
        return FullBatch(None, (_ROUGH if rough else _FINE) * self._coarseness)

    def log_likelihoods(self, tastes: Tastes, _batch: None) -> Iterator[Tensor]:
        for said, sites in self._batches:
            yield said.weight @ log_probability(*said.moments(tastes), sites, _SETTLED)

    def posteriors(
        self, tastes: Tastes, tolerance: float = _SETTLED
    ) -> Iterator[tuple[Comparisons, SitePosterior]]:
        for said, sites in self._batches:
            yield said, sites.settle(*said.moments(tastes), tolerance)


def _without_ties(
    data: Observations, part: np.ndarray, seed: int
) -> tuple[Observations, np.ndarray, np.ndarray]:
    """The answers with each tie won by one side, their parts, and their shares of their weight.

    Where that is noisy, a part with ties comes again with them won by the other side. As an
    observed 0, a tie would reward any factor that makes tied pairs differ little.
    """
    data = replace(data, person=data.respondent)
    ties = np.flatnonzero(data.is_tie)
    if not len(ties):
        return data, part, np.ones(len(data))
    # The ties of one pair of items go each way in turn, so that they leave its mean alone.
    one, other = data.item[data.offsets[ties]], data.item[data.offsets[ties] + 1]
    pair = np.sort([one, other], axis=0)
    order = np.lexsort((generator(seed, "ties").random(len(ties)), *pair))
    turned = np.zeros(len(data), bool)
    turned[ties] = (order.argsort() % 2 == 0) ^ (one < other)
    # That takes several ties of each pair, which are alike in attributes and in weight.
    are_alike = not data.attributes and not np.ptp(data.weights("likelihood")[ties])
    cancel = are_alike and len(ties) >= 4 * np.unique(pair, axis=1).shape[1]
    is_noisy = not cancel and len(data) * _SHORTEST < _ENTRIES
    is_doubled = np.isin(part, part[ties]) & is_noisy

    source = np.append(np.arange(len(data)), np.flatnonzero(is_doubled))
    data = data.take(source)
    first = data.offsets[:-1][data.is_tie]
    turned = np.append(turned, ~turned[is_doubled])[data.is_tie]
    rows, level = np.arange(len(data.item)), data.level.astype(np.float32)
    rows[first], rows[first + 1] = first + turned, first + ~turned
    level[first] += 1
    return (
        replace(data.take_rows(rows, data.sizes), level=level),
        np.append(part, part[is_doubled] + part.max() + 1),
        np.where(is_doubled[source], 0.5, 1),
    )


def _parts(data: Observations, seed: int, longest: float | None) -> np.ndarray:
    """A part for each observation: a person's shuffled answers, in runs of about equal length."""
    if data.is_anonymous or not data.separate:
        return np.arange(len(data))
    lengths, person = data.comparison_counts, data.respondent
    longest = longest or np.clip(_ENTRIES / lengths.sum(), _SHORTEST, _LONGEST)
    answers = np.bincount(person)
    # Only two answers together can show what lasts from one to the next.
    runs = np.minimum(np.ceil(np.bincount(person, lengths) / longest), answers // 2)
    runs = runs.clip(min=1).astype(np.int64)
    shuffled = generator(seed, "parts").random(len(data)).argsort()
    place = np.empty(len(data), np.int64)
    place[shuffled] = Groups.of(person[shuffled]).places()
    return offsets_of(runs)[person] + place * runs[person] // answers[person]

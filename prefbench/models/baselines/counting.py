"""What `direct` and `matrix-completion` share: they answer by counting training users."""

import math
from collections.abc import Iterator
from itertools import product
from typing import ClassVar, Self

import numpy as np

from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.errors import UnsupportedError
from prefbench.evaluation.questions import Forecast
from prefbench.evaluation.scores import METRICS, Predicted
from prefbench.models.base import Model
from prefbench.models.posterior import Abilities, Posterior
from prefbench.models.tuning import validation_set
from prefbench.numerics.belief import Belief
from prefbench.numerics.matching import count_matches

BLOCK_USERS = 8192
_PSEUDO_COUNTS = 2.0 ** np.arange(-2, 9)
_TRUST = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)
# Laplace's rule, for when no validation user can be asked.
_UNTUNED = (2.0, 1.0)
_TUNING_QUERIES = 15_000
_COMPARISONS_AT_ONCE = 256


class CountingPosterior(Posterior):
    """The training users who agree with all that a person said."""

    model: "CountingModel"

    def __init__(self, model: "CountingModel", given: Observations) -> None:
        super().__init__(model, given)
        if given.separate and len(given):
            raise UnsupportedError("A counting model needs a context that is one person's order.")

    @classmethod
    def abilities(cls, family: type[Model]) -> Abilities:
        return Abilities(distributions=False, noise=False, certainty=True)

    def choice(self, shown: Observations) -> np.ndarray:
        return self.forecast(shown).probability

    def forecast(self, shown: Observations) -> Forecast:
        chances, unmatched = np.ones(len(shown.item)), np.zeros(len(shown), bool)
        for alike, rows in shown.by_size():
            if len(rows) == 2:
                wins, matches = self.count(shown.select(shown.sizes == 2))
                first = self.model.smoothed(wins, matches)
                chances[rows], unmatched[alike] = (first, 1 - first), matches == 0
            elif len(rows) > 2:
                for person, own in zip(shown.respondent[alike], rows.T, strict=True):
                    chances[own] = self._shares(person, shown.item[own])
        return Forecast(chances, unmatched)

    def count(self, pairs: Observations) -> np.ndarray:
        """For each pair: the matching users who prefer its first item, and all who match."""
        counts, by_person = np.zeros((2, len(pairs)), np.int64), pairs.by_person
        for people, item, winners, losers in self.given.by_pattern():
            if len(asked := by_person.members(people)):
                item = item.repeat(by_person.sizes[people], 1)
                first, second = pairs.item.reshape(-1, 2).take(asked, 0).T
                sides = np.stack([[*item[winners], first], [*item[losers], second]])
                counts[:, asked] = self._count(sides)
        return np.stack([counts[0], counts.sum(0)])

    def _count(self, sides: np.ndarray) -> np.ndarray:
        """From (2, comparisons, questions) winners and losers, of which the last is asked."""
        in_order = np.sort(sides.reshape(-1, sides.shape[2]), axis=0)
        fewest_items = 1 + int((in_order[1:] != in_order[:-1]).sum(0).min())
        used = np.bincount(sides.ravel()) > 0
        sides = (np.cumsum(used) - 1).take(sides)
        counts = np.zeros((2, sides.shape[2]), np.int64)
        for ranks in self.model.rank_blocks(np.flatnonzero(used), fewest_items):
            counts += count_matches(ranks, *sides)
        return counts

    def _matching(self, person: int) -> Iterator[np.ndarray]:
        """The ranks of the users who agree with this person."""
        answers = self.given.of_people([person])
        winners, losers, tied = answers.comparisons()
        sides = answers.item[np.stack([winners, losers])[:, ~tied]]
        for ranks in self.model.rank_blocks(np.arange(len(self.model.items))):
            for start in range(0, sides.shape[1], _COMPARISONS_AT_ONCE):
                above, below = ranks[sides[:, start : start + _COMPARISONS_AT_ONCE]]
                ranks = ranks[:, ((above > below) & (below > 0)).all(0)]
            yield ranks

    def _shares(self, person: int, offered: np.ndarray) -> np.ndarray:
        pseudo_count, trust = self.model.arrays["smoothing"]
        chosen = np.full(len(offered), pseudo_count / len(offered))
        for ranks in self._matching(person):
            ranks = ranks[offered]
            chosen += np.bincount(ranks[:, ranks.all(0)].argmax(0), minlength=len(offered))
        return trust * chosen / chosen.sum() + (1 - trust) / len(offered)

    def beliefs(self) -> Iterator[Belief]:
        """Each item's smoothed mean percentile, less ½, among the matching users."""
        for person in range(self.given.person_count):
            total, count = np.zeros((2, len(self.model.items)))
            for ranks in self._matching(person):
                total += (ranks / (ranks.max(0, initial=0) + 1.0)).sum(1)
                count += (ranks > 0).sum(1)
            yield Belief.of_mean(self.model.smoothed(total, count) - 0.5)


class CountingModel(Model):
    """Its array `smoothing` holds a pseudo-count, and how far a share's lead over ½ is trusted."""

    learns_from: ClassVar = ORDERED_KINDS
    holds_ratings: ClassVar = True
    Posterior: ClassVar = CountingPosterior

    @staticmethod
    def require_orders(data: Observations) -> None:
        if data.separate:
            raise UnsupportedError(
                "Counting needs one order from each person, and these people gave several "
                "separate answers. Use probit-ranking."
            )

    def rank_blocks(self, items: np.ndarray, least: int = 0) -> Iterator[np.ndarray]:
        """(items, users) ranks, a block of users at a time. Higher is better; 0 is unrated.

        Users with fewer than `least` ratings may be left out.
        """
        raise NotImplementedError

    def check(self) -> None:
        pseudo_count, trust = self.arrays["smoothing"]
        if not (pseudo_count > 0 and 0 <= trust <= 1):
            raise ValueError("its smoothing is out of range")

    def smoothed(self, wins: np.ndarray, matches: np.ndarray) -> np.ndarray:
        pseudo_count, trust = self.arrays["smoothing"].tolist()
        return 0.5 + trust * (wins - matches / 2) / (matches + pseudo_count)

    def tune_smoothing(
        self, validation: Observations, seed: int, trusts: tuple[float, ...] = _TRUST
    ) -> float:
        """Choose the smoothing on users whom this model does not count, and give its log-loss."""
        self.arrays["smoothing"] = np.array(_UNTUNED)
        if (test_set := validation_set(validation, seed, 4, _TUNING_QUERIES)) is None:
            return math.inf
        questions, place, _ = test_set.questions.distinct
        counts = CountingPosterior(self, questions.given).count(questions.shown)[:, place]
        # Single precision tells the settings apart, in half of the time.
        wins, matches = counts.astype(np.float32)
        outcome = test_set.outcome.reshape(-1, 2).T.astype(np.float32, order="C")

        def loss_at(smoothing: tuple[float, float]) -> float:
            self.arrays["smoothing"] = np.array(smoothing)
            first = self.smoothed(wins, matches)
            pairs = Predicted(np.stack([first, 1 - first]), outcome)
            return float(METRICS["log_loss"].of(pairs).mean())

        best = min(product(_PSEUDO_COUNTS, trusts), key=loss_at) if matches.any() else _UNTUNED
        self.record.tuned |= {"pseudo_count": float(best[0]), "trust": best[1]}
        return loss_at(best)

    def counting(self, data: Observations) -> Self:
        """Say what a count of these users leaves out."""
        if data.survey_weight is not None:
            self.record.caveats.append("every user is counted once, whatever their survey weight")
        return self


def rank_type(largest: int) -> np.dtype:
    """The narrowest type for ranks, with one value to spare."""
    return np.min_scalar_type(largest + 1)

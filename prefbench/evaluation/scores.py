"""How good a set of predictions is, and how sure that figure is."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from prefbench.evaluation.hashing import mixed
from prefbench.evaluation.questions import TestSet

LEVEL = 0.95
# With fewer effective people than this, an interval leans too much on their being normal.
FEW_USERS = 25
# People are summed in this many groups, which keeps a result small and widens an interval by 1%.
GROUPS = 200
# One impossible prediction would otherwise make the mean log-loss infinite.
_SUREST = 1e-6
_EQUAL_WITHIN = 1e-12
_CALIBRATION_BINS = 20

# For each group of people: its questions' "weight", and the weighted total of each paired metric.
# A person is in the same group for every model and seed, so sums can be added and subtracted.
Sums = dict[str, list[float]]


@dataclass(frozen=True)
class Predicted:
    """Equally large sets, as (rows, sets)."""

    probability: np.ndarray
    outcome: np.ndarray
    # Whether every set of the whole test is a pair.
    is_binary: bool = True


def _accuracy(sets: Predicted) -> np.ndarray:
    """A tie scores ½, and a prediction that likes several rows equally gets their mean."""
    likeliest = sets.probability >= sets.probability.max(0) - _EQUAL_WITHIN
    return (sets.outcome * likeliest).sum(0) / likeliest.sum(0)


def _log_loss(sets: Predicted) -> np.ndarray:
    return -(sets.outcome * np.log(sets.probability.clip(_SUREST, 1 - _SUREST))).sum(0)


def _brier(sets: Predicted) -> np.ndarray:
    """By custom, the score of two rows counts one of them, and that of more counts all."""
    return np.square(sets.probability - sets.outcome).sum(0) / (2 if sets.is_binary else 1)


@dataclass(frozen=True)
class Metric:
    of: Callable[[Predicted], np.ndarray]
    # Whether it gets intervals and paired differences, and the most that it can be.
    paired: bool = False
    largest: float = math.inf


# Every score, stored result, table cell and frame has each of these.
METRICS = {
    "accuracy": Metric(_accuracy, paired=True, largest=1),
    "log_loss": Metric(_log_loss, paired=True),
    "brier": Metric(_brier),
}
PAIRED_METRICS = tuple(name for name, metric in METRICS.items() if metric.paired)


@dataclass(frozen=True)
class Marks:
    """How each question went."""

    by_metric: dict[str, np.ndarray]
    # The probability that the model gave to its likeliest row.
    confidence: np.ndarray
    tied: np.ndarray
    user: np.ndarray
    weight: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Marks"]) -> "Marks":
        by_metric = {name: np.concatenate([x.by_metric[name] for x in parts]) for name in METRICS}
        others = ((x.confidence, x.tied, x.user, x.weight) for x in parts)
        return cls(by_metric, *map(np.concatenate, zip(*others, strict=True)))

    def mean(self, metric: str) -> float:
        return float(self.by_metric[metric] @ self.weight / self.weight.sum())


def mark(probability: np.ndarray, test_set: TestSet) -> Marks:
    shown = test_set.questions.shown
    by_metric = {name: np.empty(len(shown)) for name in METRICS}
    confidence, tied = np.empty(len(shown)), np.empty(len(shown), bool)
    for alike, rows in shown.by_size():
        sets = Predicted(probability.take(rows), test_set.outcome.take(rows), shown.width == 2)
        for name, metric in METRICS.items():
            by_metric[name][alike] = metric.of(sets)
        confidence[alike] = sets.probability.max(0)
        tied[alike] = sets.outcome.max(0) < 1
    return Marks(by_metric, confidence, tied, test_set.user, test_set.weight)


@dataclass(frozen=True)
class Scores:
    means: dict[str, float]
    tied_share: float
    # How many equally often asked users the questions are worth.
    effective_users: float
    sums: Sums
    # For each band of confidence: questions, mean confidence, and accuracy.
    calibration: list[list[float]]

    def as_stored(self) -> dict[str, Any]:
        return self.means | {name: x for name, x in vars(self).items() if name != "means"}

    @property
    def accuracy(self) -> float:
        return self.means["accuracy"]

    @property
    def log_loss(self) -> float:
        return self.means["log_loss"]


def score(marks: Marks) -> Scores:
    weight, group = marks.weight, _groups(marks.user)
    summed = {"weight": weight} | {name: weight * marks.by_metric[name] for name in PAIRED_METRICS}
    by_person = np.bincount(np.unique(marks.user, return_inverse=True)[1], weight)
    return Scores(
        means={name: marks.mean(name) for name in METRICS},
        tied_share=float(np.average(marks.tied, weights=weight)),
        effective_users=_effective_count(by_person),
        sums={name: np.bincount(group, x, GROUPS).tolist() for name, x in summed.items()},
        calibration=calibration_bands(
            weight / weight.mean(), marks.confidence, marks.by_metric["accuracy"]
        ),
    )


def calibration_bands(
    count: np.ndarray, confidence: np.ndarray, accuracy: np.ndarray
) -> list[list[float]]:
    """Gather queries, or bands of them, by confidence."""
    band = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    sums = np.stack([np.bincount(band, count * x) for x in (1, confidence, accuracy)], axis=1)
    return [[total, sure / total, right / total] for total, sure, right in sums.tolist() if total]


def _groups(person: np.ndarray) -> np.ndarray:
    """The first people get a group each. The rest are scattered by a hash.

    Dealing them in turn would make the groups of a sorted file alike, and intervals too narrow.
    """
    scattered = mixed(person.astype(np.uint64)) % np.uint64(GROUPS)
    return np.where(person < GROUPS, person, scattered.astype(np.int64))


def _effective_count(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())


@dataclass(frozen=True, eq=False)
class Estimate:
    """A mean over people. Estimates from the same people subtract, to a paired difference."""

    value: float
    # Each group's part in the error of `value`.
    errors: np.ndarray
    # How many equally weighted groups it rests on.
    groups: float

    @classmethod
    def pooled(cls, seeds: Sequence[Sums], metric: str) -> "Estimate":
        """Over all the seeds' queries. Someone who is tested under several still counts once."""
        weight, total = (np.sum([sums[x] for sums in seeds], axis=0) for x in ("weight", metric))
        value, share = float(total.sum() / weight.sum()), weight / weight.sum()
        # A heavy group draws the mean toward itself, which hides this much of its own error.
        errors = (total - value * weight) / weight.sum() / np.sqrt((1 - share).clip(min=1e-9))
        return cls(value, errors, _effective_count(weight))

    def __sub__(self, other: "Estimate") -> "Estimate":
        groups = min(self.groups, other.groups)
        return Estimate(self.value - other.value, self.errors - other.errors, groups)

    def reach(self, among: int = 1) -> float:
        """Half the interval's width. `among` such intervals all hold at once (Bonferroni)."""
        quantile = student_quantile(1 - (1 - LEVEL) / (2 * among), self.groups - 1)
        return quantile * float(np.linalg.norm(self.errors))

    def interval(self, among: int = 1) -> list[float]:
        reach = self.reach(among)
        return [self.value - reach, self.value + reach]


def student_quantile(probability: float, freedom: float) -> float:
    """Student's t, within 1% from 3 degrees of freedom, so that a stored table needs no SciPy.

    This is Fisher's expansion (Abramowitz and Stegun 26.7.5).
    """
    z, freedom = NormalDist().inv_cdf(probability), max(freedom, 1)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + math.fsum(term / freedom**power for power, term in enumerate(terms, 1))


def log_loss_gain(better: Scores, worse: Scores) -> Estimate:
    """How far the first's log-loss is below the second's, on the same queries."""
    return Estimate.pooled([worse.sums], "log_loss") - Estimate.pooled([better.sums], "log_loss")

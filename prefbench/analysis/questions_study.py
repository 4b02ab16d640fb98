"""How fast chosen questions, and random ones, teach a model about held-out people."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import TypedDict

import numpy as np

from prefbench import progress
from prefbench.analysis.questions import choose_question, gains_for
from prefbench.data.observations import Observations, People
from prefbench.errors import UnsupportedError, option
from prefbench.evaluation.questions import TestSet
from prefbench.evaluation.scores import Scores, log_loss_gain, mark, score
from prefbench.models.base import Model
from prefbench.numerics.belief import Belief
from prefbench.optim.backend import repeatable
from prefbench.seeds import generator

_COUNTS = (0, 1, 2, 4, 6, 8, 12, 16, 20, 24, 32, 40, 48, 64)
_HELD_OUT_SHARE, _MOST_SCORED_PAIRS = 0.25, 300


class Quality(TypedDict):
    accuracy: float
    log_loss: float


class Point(TypedDict):
    questions: int
    chosen: Quality
    random: Quality
    # The chosen questions' log-loss less the random ones', with a 95% interval over people.
    difference: float
    difference_interval: list[float]
    # How many random questions predict as well; None if more than were tried.
    worth: float | None


@dataclass(frozen=True)
class _Ranker:
    """Someone with one order, who can be asked about any items in its `askable` rows."""

    item: np.ndarray
    # Best first, with ties in a random order.
    askable: np.ndarray
    # The rows of the pairs to predict.
    scored: np.ndarray

    @classmethod
    def of(cls, data: Observations, own: np.ndarray, rng: np.random.Generator) -> "_Ranker":
        rows = rng.permutation(data.rows_of(own[[data.sizes[own].argmax()]]))
        held, askable = np.split(rows, [max(2, round(len(rows) * _HELD_OUT_SHARE))])
        pairs = np.array(list(combinations(np.sort(held[:_MOST_SCORED_PAIRS]), 2)))
        best_first = askable[np.argsort(-data.level[askable].astype(float), kind="stable")]
        return cls(data.item, best_first, rng.permutation(pairs)[:_MOST_SCORED_PAIRS])

    def chosen(self, belief: Belief, size: int, asked: list[np.ndarray]) -> np.ndarray:
        among, answered = self.item[self.askable], [self.item[rows] for rows in asked]
        return self.askable[np.isin(among, choose_question(belief, size, among, None, answered))]

    def random(self, rng: np.random.Generator, size: int, count: int) -> list[np.ndarray]:
        """Different questions, as far as there are any."""
        drawn = np.sort(rng.random((4 * count, len(self.askable))).argsort()[:, :size])
        return [self.askable[list(x)] for x in dict.fromkeys(map(tuple, drawn))][:count]


@dataclass(frozen=True)
class _Voter:
    """Someone who judged separate pairs, and can be asked each of the `askable` ones once."""

    item: np.ndarray
    askable: np.ndarray
    scored: np.ndarray

    @classmethod
    def of(cls, data: Observations, own: np.ndarray, rng: np.random.Generator) -> "_Voter":
        pairs = data.rows_of(rng.permutation(own)).reshape(-1, 2)
        held, askable = np.split(pairs, [max(1, round(len(pairs) * _HELD_OUT_SHARE))])
        return cls(data.item, askable[:_MOST_SCORED_PAIRS], held[:_MOST_SCORED_PAIRS])

    def chosen(self, belief: Belief, size: int, asked: list[np.ndarray]) -> np.ndarray:
        left = self.askable[~np.isin(self.askable[:, 0], [rows[0] for rows in asked])]
        # Sorted sides keep any trace of who won out of the choice.
        gains = gains_for(belief, None, self.item[np.array(asked, int)].ravel())
        return left[gains.of_pairs(*np.sort(self.item[left]).T).diagonal().argmax()]

    def random(self, rng: np.random.Generator, size: int, count: int) -> list[np.ndarray]:
        return list(rng.permutation(self.askable)[:count])


def eligible(data: Observations, size: int, least: int, seed: int) -> Observations:
    """The answers of the people who judged `least` items or pairs, and enough to be studied."""
    if data.attributes or (data.separate and (data.kind != "pairs" or size != 2)):
        raise UnsupportedError(
            "Each question must be one that the person answered, so this study takes one order "
            f"or set of ratings from each user, or pairs with {option('--size', 2)}; and no "
            "attributes."
        )
    data = data.one_by_one(generator(seed, "copies"), 4 * _MOST_SCORED_PAIRS)
    judged = np.bincount(data.unit)[data.unit] if data.separate else data.sizes
    keep = (judged >= max(least, size + 3)) & (not (data.is_anonymous and data.separate))
    if not keep.any():
        what = "pairs" if data.separate else "items"
        raise UnsupportedError(
            f"No test user is known to have judged {max(least, size + 3)} {what}."
        )
    return data.select(keep)


def question_curves(
    model: Model, data: Observations, size: int, most: int, people: int, seed: int
) -> tuple[list[Point], int]:
    """Quality after each number of questions, and how many of the `eligible` people were asked.

    A quarter of what each person judged is never asked about, and is predicted. Someone who runs
    out of questions keeps the answers that they have.
    """
    rng = generator(seed, "questions")
    who = np.sort(rng.permutation(np.unique(data.unit))[:people])
    data = data.select(np.isin(data.unit, who))
    person = np.searchsorted(who, data.unit)
    known = People(range(len(who)), {name: x[who] for name, x in data.covariates.items()})
    weight = np.bincount(person, data.weights("score"))
    data = replace(data, person=person, people=known, asked=True)
    owns = np.split(data.by_person.order, data.by_person.offsets[1:-1])
    subjects = [(_Voter if data.separate else _Ranker).of(data, own, rng) for own in owns]
    test_set = _test_set(data, np.concatenate([x.scored for x in subjects]), weight)

    def answers(asked: list[list[np.ndarray]], count: int) -> Observations:
        rows = np.array([x for own in asked for x in own[:count]], np.int64).reshape(-1, size)
        given = data.take_rows(rows.ravel(), np.full(len(rows), size))
        strict = np.tile(np.arange(size, 0, -1), len(rows))
        return given if data.separate else replace(given, kind="rankings", level=strict)

    def scores(asked: list[list[np.ndarray]], count: int) -> Scores:
        questions = replace(test_set.questions, given=answers(asked, count))
        return score(mark(model.answer(questions), test_set))

    random = [subject.random(rng, size, most) for subject in subjects]
    most = max(map(len, random))
    chosen: list[list[np.ndarray]] = [[] for _ in subjects]
    with repeatable(model.device), progress.task("Asking", most) as advance:
        for count in range(most):
            beliefs = model.condition(answers(chosen, count)).beliefs()
            for subject, belief, own, drawn in zip(subjects, beliefs, chosen, random, strict=True):
                if count < len(drawn):
                    own.append(subject.chosen(belief, size, own))
            advance(1)
    counts = [count for count in _COUNTS if count < most] + [most]
    found = [(scores(chosen, count), scores(random, count)) for count in counts]
    return _points(counts, found), len(who)


def _test_set(data: Observations, pairs: np.ndarray, weight: np.ndarray) -> TestSet:
    answered = data.take_rows(pairs.ravel(), np.full(len(pairs), 2))
    user = answered.respondent
    return TestSet.of(data.take(user[:0]), answered, user, (weight / np.bincount(user))[user])


def _points(counts: list[int], found: list[tuple[Scores, Scores]]) -> list[Point]:
    # Random questions get the benefit of any luck: their best log-loss up to each count.
    running_minimum = np.minimum.accumulate([random.log_loss for _, random in found])

    def worth(loss: float) -> float | None:
        if loss < running_minimum[-1]:
            return None
        place = int(np.argmax(running_minimum <= loss))
        around = [place, max(place - 1, 0)]
        return float(np.interp(loss, running_minimum[around], np.array(counts)[around]))

    points: list[Point] = []
    for count, (chosen, random) in zip(counts, found, strict=True):
        difference = log_loss_gain(random, chosen)
        points.append(
            {
                "questions": count,
                "chosen": {"accuracy": chosen.accuracy, "log_loss": chosen.log_loss},
                "random": {"accuracy": random.accuracy, "log_loss": random.log_loss},
                "difference": difference.value,
                "difference_interval": difference.interval(),
                "worth": worth(chosen.log_loss),
            }
        )
    return points

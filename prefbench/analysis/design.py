"""A survey of triples: what to ask, of whom, and how many answers a wanted error takes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import numpy as np

from prefbench import limits, progress
from prefbench.errors import InputError, option
from prefbench.models.probit.model import Probit
from prefbench.models.probit.moments import FEWEST_ANSWERS, triples_to_ask
from prefbench.numerics import moments
from prefbench.numerics.moments_triples import design_triples, order_probabilities
from prefbench.seeds import generator

MOST_ITEMS = 1000
MOST_SHEET_ROWS = 10_000_000
_PILOT_ANSWERS = 1000
_MOST_RUNS = 20
# Large surveys average over their own entries, and need fewer runs.
_TRIPLES_PER_FORECAST = 6000


class ErrorForecast(TypedDict):
    """The estimator's errors with this many answers to each triple: medians over simulations."""

    answers_per_triple: int
    answers: int
    # Root mean square, and largest, over the entries of the normalised covariance.
    error: float
    largest_error: float
    mean_error: float
    # The share of simulations in which some pair was too one-sided to estimate anything.
    refused: float


class SurveyPlan(TypedDict):
    items: list[Any]
    triples: list[list[Any]]
    # The sheet, if one was written.
    path: str | None
    wanted_error: float
    # None, with no forecasts, where there are more items than the estimator takes.
    answers_per_triple: int | None
    forecasts: list[ErrorForecast]


def plan_survey(items: Sequence[Any], wanted_error: float, seed: int = 0) -> SurveyPlan:
    n = len(items)
    if n < 3:
        raise InputError(
            f"A triple takes three items, and the list has {n}. Write one on each line."
        )
    limits.require_within(n, MOST_ITEMS, "Items to survey", "Triples grow as n²; choose fewer.")
    plan = SurveyPlan(
        items=list(items),
        triples=[[items[code] for code in triple] for triple in triples_to_ask(items).tolist()],
        path=None,
        wanted_error=wanted_error,
        answers_per_triple=None,
        forecasts=[],
    )
    if n > moments.MOST_ITEMS:
        return plan
    with progress.task("Simulating surveys"):
        # Error falls as one over the root of the answers. The guess is then checked, and raised.
        answers = _scaled(forecast(n, _PILOT_ANSWERS, seed), wanted_error)
        needed = forecast(n, answers, seed)
        while needed["error"] > wanted_error or needed["refused"] > 0.05:
            answers = max(_scaled(needed, wanted_error), _rounded_up(1.1 * answers))
            needed = forecast(n, answers, seed)
        fewer = [forecast(n, answers // 4, seed)] if answers >= 4 * FEWEST_ANSWERS else []
        forecasts = [*fewer, needed, forecast(n, 4 * answers, seed)]
    usable = [found for found in forecasts if math.isfinite(found["error"])]
    return plan | {"answers_per_triple": answers, "forecasts": usable}


def _scaled(found: ErrorForecast, wanted_error: float) -> int:
    factor = (found["error"] / wanted_error) ** 2 if math.isfinite(found["error"]) else 2
    return _rounded_up(max(found["answers_per_triple"] * factor, 2 * FEWEST_ANSWERS))


def _rounded_up(amount: float) -> int:
    """To two digits: a simulation supports no more."""
    step = 10 ** max(0, math.floor(math.log10(amount)) - 1)
    return math.ceil(amount / step) * step


def typical_population(n: int, rng: np.random.Generator) -> Probit:
    """Means with a standard deviation of 0.4, and half of the variance in three shared tastes."""
    tastes = Probit(np.zeros(n), factor=rng.normal(0, 3**-0.5, (n, 3)), diagonal=np.ones(n))
    return Probit(rng.normal(0, 0.4, n), tastes.covariance)


def simulate_answers(
    truth: Probit, triples: np.ndarray, answers: int, rng: np.random.Generator
) -> np.ndarray:
    """The counts of each triple's orders, when `answers` people rank each."""
    chances = order_probabilities(truth.mean, truth.covariance, triples)
    return rng.multinomial(answers, chances / chances.sum(1, keepdims=True))


def errors(truth: Probit, mean: np.ndarray, covariance: np.ndarray) -> tuple[float, float, float]:
    """The covariance's root mean square and largest error, and the means' root mean square."""
    wrong, shifted = covariance - truth.covariance, mean - truth.mean
    return math.sqrt((wrong**2).mean()), float(np.abs(wrong).max()), math.sqrt((shifted**2).mean())


def forecast(n: int, answers: int, seed: int) -> ErrorForecast:
    triples, found = design_triples(n), []
    for run in range(min(_MOST_RUNS, -(-_TRIPLES_PER_FORECAST // len(triples)))):
        rng = generator(seed, "survey", run)
        truth = typical_population(n, rng)
        counts = simulate_answers(truth, triples, answers, rng)
        usable = moments.pair_wins(n, triples, counts).all()
        found.append(
            errors(truth, *moments.estimate(n, triples, counts)) if usable else [np.inf] * 3
        )
    error, largest, mean_error = np.median(found, axis=0).tolist()
    return ErrorForecast(
        answers_per_triple=answers,
        answers=answers * len(triples),
        error=error,
        largest_error=largest,
        mean_error=mean_error,
        refused=float(np.isinf(found).mean()),
    )


def assignments(
    plan: SurveyPlan, answers: int, per_person: int | None, seed: int = 0
) -> Iterator[tuple[int, int, list[Any]]]:
    """Person, task and its three items, until each triple is asked `answers` times.

    A task's number is its triple's. Nobody meets a triple twice, and tasks and items come in
    random order, so that a liking for whatever is shown first favours no item.
    """
    count, rng, person = len(plan["triples"]), generator(seed, "sheet"), 0
    limits.require_within(
        3 * count * answers,
        MOST_SHEET_ROWS,
        "Rows of the sheet",
        f"Lower {option('--answers')}, and copy it.",
    )
    for _ in range(answers):
        shown = rng.permuted(np.tile(np.arange(3), (count, 1)), axis=1).tolist()
        for tasks in np.array_split(rng.permutation(count), -(-count // (per_person or count))):
            person += 1
            for task in tasks.tolist():
                yield person, task + 1, [plan["triples"][task][place] for place in shown[task]]

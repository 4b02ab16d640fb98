"""What pairs and triples can tell of a known covariance, and how fast the error falls."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.special import ndtr

from prefbench import progress
from prefbench.analysis.design import errors, simulate_answers, typical_population
from prefbench.data.observations import Items, Observations
from prefbench.data.sources import synthetic
from prefbench.errors import PrefbenchError
from prefbench.models.probit.model import Probit
from prefbench.models.registry import FAMILIES
from prefbench.models.settings import Settings
from prefbench.models.training import fit_model
from prefbench.numerics.moments_triples import (
    FIRST_WINS,
    ORDERS,
    design_triples,
    difference_variances,
    order_probabilities,
)
from prefbench.runner.engines import Failure, Task, run_tasks
from prefbench.seeds import derive_seed, generator

TRUTHS = ("synthetic-0-I", "synthetic-0-bin")
LEARNERS = ("probit-pairwise", "probit-best-of-three")
ESTIMATORS = ("probit-moments", "probit-best-of-three")
ANSWERS, ITEMS = (100, 300, 1000, 3000, 10_000), (4, 8, 16, 24)
# What stays fixed while the other varies.
USUAL_ITEMS, USUAL_ANSWERS = 8, 300


@dataclass(frozen=True)
class Learned:
    """One unshrunk fit to a known truth, from one random start."""

    truth: str
    model: str
    start: int
    covariance: np.ndarray
    # The largest errors in the covariance, and in any pair's probability.
    covariance_error: float
    pair_error: float
    converged: bool


@dataclass(frozen=True)
class ErrorPoint:
    model: str
    items: int
    answers_per_triple: int
    answers: int
    # Quartiles over runs of the covariance's root mean square error, and the means' median one.
    error: list[float]
    mean_error: float
    converged: bool


@dataclass(frozen=True)
class Twin:
    """One of several probits on the items A, B and C that no pair can tell apart."""

    correlation: float
    # P(A beats B), P(B beats C), P(A beats C); then each item's chance of being the best.
    pairs: list[float]
    best: list[float]


@dataclass(frozen=True)
class Recovery:
    truths: dict[str, np.ndarray]
    learned: list[Learned]
    by_answers: list[ErrorPoint]
    by_items: list[ErrorPoint]
    twins: list[Twin]

    @property
    def slopes(self) -> dict[str, float]:
        """Each estimator's slope of log error against log answers. Theory says −½."""
        slopes = {}
        for model in ESTIMATORS:
            points = [(p.answers, p.error[1]) for p in self.by_answers if p.model == model]
            if len(points) > 1:
                answers, error = np.log(points).T
                slopes[model] = float(np.polyfit(answers, error, 1)[0])
        return slopes


def recover(
    starts: int = 2,
    runs: int = 10,
    seed: int = 0,
    answers: Sequence[int] = ANSWERS,
    items: Sequence[int] = ITEMS,
    *,
    jobs: int | None = 1,
    scheduler: str | None = None,
) -> Recovery:
    fits = list(product(TRUTHS, LEARNERS, range(1, starts + 1)))
    by_answers = [(m, USUAL_ITEMS, count) for m, count in product(ESTIMATORS, sorted({*answers}))]
    by_items = [(m, n, USUAL_ANSWERS) for m, n in product(ESTIMATORS, sorted({*items}))]
    tasks: dict[Any, Task] = {key: Task(learn, (*key, seed)) for key in fits}
    tasks |= {key: Task(error_point, (*key, runs, seed)) for key in by_answers + by_items}
    keys, results = list(tasks), dict[Any, Any]()
    with progress.task("Fitting", len(tasks)) as advance:
        for index, result in run_tasks(list(tasks.values()), jobs=jobs, scheduler=scheduler):
            if isinstance(result, Failure):
                raise PrefbenchError(f"The fit {keys[index]} failed. {result.reason}")
            results[keys[index]] = result
            advance(1)
    return Recovery(
        {name: synthetic.truth(name)[1] for name in TRUTHS},
        [results[key] for key in fits],
        [results[key] for key in by_answers],
        [results[key] for key in by_items],
        twins(),
    )


def _pair_probabilities(model: Probit) -> np.ndarray:
    first, second = np.triu_indices(len(model.mean), 1)
    deviation = np.sqrt(difference_variances(model.covariance)[first, second])
    return ndtr((model.mean[first] - model.mean[second]) / deviation)


def _unshrunk(name: str, data: Observations, seed: int) -> Probit:
    family = FAMILIES[name].with_options(unanchored=True) if name in LEARNERS else FAMILIES[name]
    model = fit_model(family, data, Settings(seed))
    assert isinstance(model, Probit)
    return model


def learn(truth: str, family: str, start: int, seed: int) -> Learned:
    model = _unshrunk(family, synthetic.generate(truth), derive_seed(seed, "start", start))
    known = Probit(*synthetic.truth(truth))
    pair_error = np.abs(_pair_probabilities(model) - _pair_probabilities(known)).max()
    error = errors(known, model.mean, model.covariance)[1]
    return Learned(
        truth, family, start, model.covariance, error, float(pair_error), model.converged
    )


def error_point(family: str, n: int, answers: int, runs: int, seed: int) -> ErrorPoint:
    """Every family meets the same truths, and the same answers. Nothing is shrunk."""
    triples, found, converged = design_triples(n), [], True
    for run in range(runs):
        truth = typical_population(n, generator(seed, "truth", n, run))
        counts = simulate_answers(truth, triples, answers, generator(seed, n, answers, run))
        orders = np.repeat(triples[:, ORDERS].reshape(-1, 3), counts.ravel(), axis=0)
        data = Observations.from_orders(Items(list(range(n))), orders)
        model = _unshrunk(family, data, derive_seed(seed, run))
        found.append(errors(truth, model.mean, model.covariance))
        converged &= model.converged
    error, _, mean_error = np.transpose(found)
    quartiles = np.quantile(error, [0.25, 0.5, 0.75]).tolist()
    typical = float(np.median(mean_error))
    return ErrorPoint(family, n, answers, answers * len(triples), quartiles, typical, converged)


def twins() -> list[Twin]:
    """Three-item probits with the same pair probabilities (Theorem 3.2).

    Pairs fix each gap between means in units of its own standard deviation. The two short gaps
    must add up to the long one, which leaves the ratio of their standard deviations free.
    """
    found = []
    for ratio in (0.25, 1.0, 4.0):
        gaps = 0.3 * np.array([ratio, 1])
        # The covariance of A − B, of 0 and of C − B.
        shared = (ratio**2 + 1 - (gaps.sum() / 0.45) ** 2) / 2
        covariance = [[ratio**2, 0, shared], [0, 0, 0], [shared, 0, 1]]
        model = Probit([gaps[0], 0, -gaps[1]], covariance)
        (chances,) = order_probabilities(model.mean, model.covariance, np.array([[0, 1, 2]]))
        correlation = model.covariance[0, 1] / np.sqrt(model.covariance.diagonal()[:2].prod())
        pairs, best = (chances @ FIRST_WINS)[[2, 0, 1]], np.bincount(ORDERS[:, 0], chances)
        found.append(Twin(float(correlation), pairs.tolist(), best.tolist()))
    return found

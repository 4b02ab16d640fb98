"""Whether the extreme pairs are listed again when a model is fitted on half of its people."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prefbench import progress
from prefbench.analysis.correlations.population import Correlations, Pair, Population
from prefbench.data.observations import Observations
from prefbench.errors import UnsupportedError
from prefbench.evaluation.splits import split_users
from prefbench.models.registry import Family
from prefbench.models.settings import Settings
from prefbench.models.training import fit_model
from prefbench.runner.engines import Failure, Task, run_tasks
from prefbench.seeds import derive_seed

# The most correlated pairs, and the least.
Extremes = tuple[list[Pair], list[Pair]]


def listed_again(
    extremes: Extremes,
    family: Family,
    train: Observations,
    settings: Settings,
    refits: int,
    jobs: int,
) -> tuple[np.ndarray, int]:
    """The share of refits that list each pair on its side, and how many did not converge."""
    tasks = [Task(_refit, (family, train, settings, n, extremes)) for n in range(refits)]
    found, unconverged = [], 0
    with progress.task("Refitting", refits) as advance:
        for _, result in run_tasks(tasks, jobs=1 if family.given_class else jobs):
            if isinstance(result, Failure):
                raise UnsupportedError(f"A refit on half of the people failed. {result.reason}")
            found.append(result[0])
            unconverged += not result[1]
            advance(1)
    return np.mean(found, axis=0), unconverged


def _refit(
    family: Family, train: Observations, settings: Settings, number: int, extremes: Extremes
) -> tuple[Sequence[bool], bool]:
    seed = derive_seed(settings.seed, "refit", number)
    model = fit_model(family, split_users(train, seed, 0.5)[0], replace(settings, seed=seed))
    population = Population.of(model)
    assert population is not None
    has_factors = population.has_shared_tastes
    again = Correlations(population).extremes(len(extremes[0])) if has_factors else ([], [])
    sides = [{(pair.first, pair.second) for pair in side} for side in again]
    listed = [
        (pair.first, pair.second) in theirs
        for ours, theirs in zip(extremes, sides, strict=True)
        for pair in ours
    ]
    return listed, model.converged

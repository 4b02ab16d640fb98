"""How far each aggregation method's order lies from the truth, as coarsened samples grow."""

from typing import Any

import numpy as np

from prefbench import progress
from prefbench.aggregation import aggregate_each
from prefbench.aggregation.coarsening import (
    MOST_ENUMERATED,
    Coarsening,
    draw_counts,
    position_pairs,
)
from prefbench.aggregation.orders import inversions
from prefbench.errors import PrefbenchError, option
from prefbench.limits import require_within
from prefbench.papers.coarsening_design import Block, Design, Findings
from prefbench.runner.engines import Failure, Task, run_tasks

# The name, in a setting's place, of the mean over all position pairs.
MEAN = "mean"


def relabelled(counts: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Counts (..., runs, K, K) in which each run's item i is the old `items[run, i]`."""
    run = np.arange(len(items))[:, None, None]
    return counts[..., run, items[:, :, None], items[:, None]]


def draw_setting(
    design: Design, block: Block, coarsening: Coarsening
) -> tuple[np.ndarray, np.ndarray]:
    """Counts (sample sizes, runs, K, K), and each item's true position (runs, K)."""
    generator = block.generator(design.seed, design.runs)
    random = block.random(design.seed, str(coarsening))
    counts = draw_counts(generator, coarsening, design.sample_sizes, design.runs, random)
    # Ties go to the lower index, so the labels must say nothing about the truth.
    items = random.random((design.runs, block.size)).argsort()
    position = np.atleast_2d(generator.true_order().argsort())
    return relabelled(counts, items), np.take_along_axis(position, items, axis=-1)


def count_inversions(
    design: Design, block: Block, coarsening: Coarsening, methods: list[str]
) -> np.ndarray:
    """Kendall distances to the truth, of shape (methods, sample sizes, runs)."""
    counts, position = draw_setting(design, block, coarsening)
    results = aggregate_each(counts, methods)
    for name, result in results.items():
        if not result.converged.all():
            raise PrefbenchError(f"{name} did not converge. Use smaller {option('--sizes')}.")
    run = np.arange(design.runs)[:, None]
    return np.stack([inversions(position[run, result.order]) for result in results.values()])


def simulate(design: Design, *, jobs: int | None = None, scheduler: str | None = None) -> Findings:
    """Each method's mean error at each sample size, for every setting of the design."""
    matrices = design.runs * len(design.sample_sizes)
    for block in design.blocks:
        _require_affordable(design, block)
    methods = {block: design.feasible_methods(block, matrices) for block in design.blocks}
    cells = [(block, setting) for block in design.blocks for setting in design.settings(block)]
    # The longest first, so that no worker is left alone with one at the end.
    queue = sorted(cells, key=lambda cell: -cell[0].size)
    tasks = [Task(count_inversions, (design, *cell, methods[cell[0]])) for cell in queue]

    def rows_of(block: Block, setting: str, distances: np.ndarray) -> list[dict[str, Any]]:
        error = distances / (block.size * (block.size - 1) / 2)
        mean, spread = error.mean(axis=-1), error.std(axis=-1, ddof=1) / np.sqrt(design.runs)
        return [
            block.fields()
            | {"setting": setting, "n": n, "method": method}
            | {"mean": float(mean[m, s]), "standard_error": float(spread[m, s])}
            for s, n in enumerate(design.sample_sizes)
            for m, method in enumerate(methods[block])
        ]

    rows, failures = {}, []
    # Runs share θ across settings, so the mean's standard error needs each run's own total.
    totals: dict[Block, Any] = dict.fromkeys(design.blocks, 0)
    with progress.task("Simulating", len(tasks)) as advance:
        for index, distances in run_tasks(tasks, jobs=jobs, scheduler=scheduler):
            block, setting = queue[index]
            if isinstance(distances, Failure):
                failures.append(f"{block.title}, λ {setting}: {distances.reason}")
            else:
                rows[block, str(setting)] = rows_of(block, str(setting), distances)
                totals[block] += distances * (len(setting.chances) == 1)
            advance(1)

    ordered = {}
    for block in design.blocks:
        pairs = position_pairs(block.size)
        if all((block, str(pair)) in rows for pair in pairs):
            ordered[block, MEAN] = rows_of(block, MEAN, totals[block] / len(pairs))
        for setting in design.settings(block):
            if (key := (block, str(setting))) in rows:
                ordered[key] = rows[key]
    return Findings(design, ordered, sorted(failures))


def _require_affordable(design: Design, block: Block) -> None:
    per_run = len(design.sample_sizes) * block.size**2
    if block.draws_theta and block.size <= MOST_ENUMERATED:
        per_run += block.size * 2**block.size  # The exact probabilities of that run's θ.
    require_within(
        design.runs * per_run,
        20_000_000,
        f"Numbers held for one setting at K = {block.size}",
        f"Use fewer {option('--runs')} or {option('--sizes')}.",
    )
    if block.size > MOST_ENUMERATED:
        require_within(
            design.runs * design.sample_sizes[-1],
            10**8,
            f"Rankings to sample for one setting at K = {block.size}",
            f"Use fewer {option('--runs')}, smaller {option('--sizes')}, or {option('--limit')}.",
        )

"""The order that each method returns from an infinite sample, and so whether it is consistent."""

from typing import Any

import numpy as np

from prefbench import progress
from prefbench.aggregation import aggregate_each
from prefbench.aggregation.coarsening import Coarsening, observation_probabilities
from prefbench.aggregation.generators import PlackettLuce
from prefbench.aggregation.orders import inversions
from prefbench.errors import option
from prefbench.limits import require_within
from prefbench.papers.coarsening import relabelled
from prefbench.papers.coarsening_design import Block, Design, Findings
from prefbench.runner.engines import Failure, Task, run_tasks

# From best to worst. Where θ is drawn, a setting gets the worst verdict of any draw.
VERDICTS = ("consistent", "unresolved", "tied", "inconsistent")


def find_limits(
    design: Design, *, jobs: int | None = None, scheduler: str | None = None
) -> Findings:
    """One row for each setting and method."""
    methods = {}
    for block in design.blocks:
        draws = design.runs if block.draws_theta else 1
        require_within(
            block.size, 16, "Items for an exact limit", f"Drop {option('--limit')} to simulate."
        )
        require_within(
            draws * 2**block.size,
            2**19,
            f"Sets of items to sum over for {draws:,} draws of θ at K = {block.size}",
            f"Give {option('--theta')}, or fewer {option('--runs')}.",
        )
        methods[block] = design.feasible_methods(block, 2 * draws)
    cells = [(block, setting) for block in design.blocks for setting in design.settings(block)]
    tasks = [Task(limit_rows, (design, *cell, methods[cell[0]])) for cell in cells]
    outcomes = {}
    with progress.task("Finding limits", len(tasks)) as advance:
        for index, outcome in run_tasks(tasks, jobs=jobs, scheduler=scheduler):
            outcomes[index] = outcome
            advance(1)
    findings = Findings(design, {}, [])
    for index, (block, setting) in enumerate(cells):
        if isinstance(outcomes[index], Failure):
            findings.failures.append(f"{block.title}, λ {setting}: {outcomes[index].reason}")
        else:
            findings.rows[block, str(setting)] = outcomes[index]
    return findings


def limit_rows(
    design: Design, block: Block, coarsening: Coarsening, methods: list[str]
) -> list[dict[str, Any]]:
    generator = block.generator(design.seed, design.runs)
    truth = np.atleast_2d(generator.true_order())
    q = observation_probabilities(generator, coarsening).reshape(-1, block.size, block.size)
    counts, resolved = _as_counts(relabelled(q, truth))
    # Labelled in true order, ties fall in the truth's favour; labelled in reverse, against it.
    results = aggregate_each(np.stack([counts, counts[:, ::-1, ::-1]]), methods)
    rows = []
    for method, result in results.items():
        favoured, opposed = inversions(result.order[0]), inversions(-result.order[1])
        known = resolved & result.converged.all(axis=0)
        verdict = np.select([~known, favoured > 0, opposed > 0], [1, 3, 2])
        worst = verdict.argmax()
        row = block.fields() | {
            "setting": str(coarsening),
            "method": method,
            "verdict": VERDICTS[verdict[worst]],
            "share_consistent": float(np.mean(verdict == 0)),
            "order": (truth[worst, result.order[0, worst]] + 1).tolist() if known[worst] else None,
            "true_order": (truth[worst] + 1).tolist(),
        }
        if isinstance(generator, PlackettLuce) and block.draws_theta:
            row["theta"] = generator.theta[worst].tolist()
        rows.append(row)
    return rows


def _as_counts(q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Counts in proportion to q, and whether floating point can tell each q's limit."""
    apart = ~np.eye(q.shape[-1], dtype=bool)
    wins, losses = q[:, apart], q.swapaxes(1, 2)[:, apart]
    resolved = ((wins > 1e-90) & (np.abs(wins - losses) > 1e-13 * wins)).all(axis=1)
    q = np.where(resolved[:, None, None], q, apart)
    # Even the rarest outcome is then frequent, so that no cost of fas falls within a tie.
    return 1e6 * q / q[:, apart].min(axis=1)[:, None, None], resolved

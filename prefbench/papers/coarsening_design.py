"""What the coarsening study runs: blocks of rankings, ways to coarsen them, and methods."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from prefbench import seeds
from prefbench.aggregation import feedback_arcs
from prefbench.aggregation.aggregating import require_feasible
from prefbench.aggregation.coarsening import FULL_BREAKING, Coarsening, position_pairs
from prefbench.aggregation.generators import Generator, Mallows, PlackettLuce
from prefbench.aggregation.methods import FEEDBACK_ARC_METHODS, METHODS
from prefbench.errors import InputError, option
from prefbench.limits import require_within

log = logging.getLogger("prefbench")

SAMPLE_SIZES = (10, 20, 50, 100, 200, 300, 400, 600, 800, 1000, 1250, 1500, 1750, 2000)
MOST_ITEMS = 50
# Past this many subsets for one setting (K = 12 in a default simulation), the feedback-arc-set
# methods run only if they are named.
_QUICK_SUBSETS = 30_000_000


@dataclass(frozen=True)
class Block:
    """Mallows if there is a φ, else Plackett-Luce, with a new θ in each run if none is set."""

    size: int
    phi: float | None = None
    theta: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if not 2 <= self.size <= MOST_ITEMS:
            raise InputError(f"K is {self.size}. The study takes 2 to {MOST_ITEMS} items.")
        self.generator(seed=0, runs=1).true_order()

    @property
    def draws_theta(self) -> bool:
        return self.phi is None and self.theta is None

    @property
    def family(self) -> str:
        """The blocks that differ only in K share this name."""
        if self.phi is not None:
            return f"Mallows, φ = {self.phi:.12g}"
        theta = ", ".join(f"{value:.12g}" for value in self.theta or ())
        return f"Plackett-Luce, θ = ({theta})" if theta else "Plackett-Luce, random θ"

    @property
    def title(self) -> str:
        return f"{self.family}, K = {self.size}"

    def fields(self) -> dict[str, Any]:
        model = "plackett-luce" if self.phi is None else "mallows"
        return {"model": model, "phi": self.phi, "theta": self.theta, "k": self.size}

    def random(self, seed: int, purpose: str) -> np.random.Generator:
        """A stream that depends on nothing else that is run."""
        return seeds.generator(seed, "coarsening", self.size, self.phi, self.theta, purpose)

    def generator(self, seed: int, runs: int) -> Generator:
        if self.phi is not None:
            return Mallows(self.size, self.phi)
        return PlackettLuce(self.theta or 1 - self.random(seed, "theta").random((runs, self.size)))


def choose_blocks(
    generator: str | None = None,
    sizes: Sequence[int] = (),
    thetas: Sequence[Sequence[float]] = (),
    phis: Sequence[float] = (),
) -> list[Block]:
    """The paper's blocks, with whichever parts are given replaced."""
    if (generator == "mallows" and thetas) or (generator == "plackett-luce" and phis):
        raise InputError(
            f"{option('--theta')} is for plackett-luce and {option('--phi')} for mallows. Drop "
            f"{option('--generator')}."
        )
    blocks = [Block(len(theta), theta=tuple(map(float, theta))) for theta in thetas]
    if sizes and not phis and any(block.size not in sizes for block in blocks):
        raise InputError(
            f"{option('--theta')} has one number for each item, and so sets K. Drop "
            f"{option('--items')}."
        )
    usual = not thetas and not phis
    if usual and generator != "mallows":
        blocks += [Block(size) for size in sizes or (3, 4, 5, 7)]
    if usual and generator != "plackett-luce":
        blocks += [Block(size, 0.1) for size in sizes or (3, 4, 5, 7)]
        blocks += [Block(size, 0.5) for size in sizes or (4, 5, 7)]
    blocks += [Block(size, float(phi)) for phi in phis for size in sizes or (3, 4, 5, 7)]
    return list(dict.fromkeys(blocks))


@dataclass(frozen=True)
class Design:
    blocks: Sequence[Block]
    # With none, every position pair and full breaking.
    coarsenings: Sequence[Coarsening] = ()
    # With none, every method that can finish.
    methods: Sequence[str] = ()
    sample_sizes: Sequence[int] = SAMPLE_SIZES
    runs: int = 500
    seed: int = 0

    def __post_init__(self) -> None:
        if self.runs < 2:
            raise InputError(f"A standard error needs {option('--runs')} of 2 or more.")
        if not self.sample_sizes or any(a >= b for a, b in pairwise([0, *self.sample_sizes])):
            raise InputError(f"{option('--sizes')} must be positive and rising, as in 10,100,1000.")
        require_within(
            self.sample_sizes[-1], 10**15, "Sample size", f"Use {option('--limit')} instead."
        )
        for block in self.blocks:
            for coarsening in self.coarsenings:
                coarsening.matrix(block.size)

    def settings(self, block: Block) -> list[Coarsening]:
        return list(dict.fromkeys(self.coarsenings)) or [*position_pairs(block.size), FULL_BREAKING]

    def feasible_methods(self, block: Block, matrices: int) -> list[str]:
        """The methods to run on a setting of this many matrices."""
        methods = list(dict.fromkeys(self.methods or METHODS))
        quick = block.size <= feedback_arcs.MOST_ITEMS and matrices << block.size <= _QUICK_SUBSETS
        if not self.methods and not quick:
            log.info("%s: fas, fas-r and fas-b are slow here, and run only if named.", block.title)
            methods = [name for name in methods if name not in FEEDBACK_ARC_METHODS]
        require_feasible(methods, block.size, matrices)
        return methods


@dataclass(frozen=True)
class Findings:
    """A study's table. A setting that failed has a sentence in `failures`, and no rows."""

    design: Design
    # For each block and setting, its rows.
    rows: dict[tuple[Block, str], list[dict[str, Any]]]
    failures: list[str]

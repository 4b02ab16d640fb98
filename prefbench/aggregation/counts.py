"""A stack of count matrices, and the matrices that the methods derive from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prefbench.aggregation.graphs import set_diagonal, strongly_connected, transposed
from prefbench.errors import option
from prefbench.limits import require_within

# A matrix of this many items takes 200 MB, and a method holds several.
MOST_ITEMS = 5_000
REPAIR = 0.01


def require_dense(items: int) -> None:
    require_within(
        items,
        MOST_ITEMS,
        "Items to aggregate",
        f"Every method holds an items × items matrix. Keep fewer items ({option('--min-ratings')} "
        "does so for ratings and rankings), or fit btl's likelihood without that matrix: "
        "prefbench train DATA --model logit --holdout 0",
    )


def repair(weights: np.ndarray, needed: np.ndarray, amount: float = REPAIR) -> np.ndarray:
    """Add `amount` to every off-diagonal cell of the matrices where it is `needed`."""
    return set_diagonal(weights + amount * needed, 0) if needed.any() else weights


def light_repair(items: int) -> float:
    """At most one made-up win for an item. At 0.01 a pair, 1,000 items would get ten each."""
    return min(REPAIR, 1 / items)


@dataclass(frozen=True, eq=False)
class Counts:
    """`wins[i, j, b]` is how often i beat j in matrix b."""

    wins: np.ndarray

    @cached_property
    def losses(self) -> np.ndarray:
        return np.ascontiguousarray(transposed(self.wins))

    @cached_property
    def seen(self) -> np.ndarray:
        return (self.wins > 0) | (self.losses > 0)

    @cached_property
    def rates(self) -> np.ndarray:
        """Win rates, with ½ for an unseen pair."""
        unseen = ~self.seen
        rates = self.wins + 0.5 * unseen
        rates /= self.wins + self.losses + unseen
        return set_diagonal(rates, 0)

    @cached_property
    def wins_need_repair(self) -> np.ndarray:
        """Whether some item fails to beat another, even by way of others."""
        return ~strongly_connected(self.wins > 0)

    @cached_property
    def rates_need_repair(self) -> np.ndarray:
        return ~strongly_connected(self.rates > 0)

    @cached_property
    def repaired_seen_rates(self) -> np.ndarray:
        """Win rates, with 0 for an unseen pair, repaired."""
        return repair(self.rates * self.seen, self.wins_need_repair)

    def repaired_rates(self) -> np.ndarray:
        return repair(self.rates, self.rates_need_repair)

    def odds(self) -> np.ndarray:
        """Wins over losses, after adding ½ to both where either is 0. The diagonal is 1."""
        smoothing = 0.5 * ((self.wins == 0) | (self.losses == 0))
        odds = self.wins + smoothing
        smoothing += self.losses
        odds /= smoothing
        return odds

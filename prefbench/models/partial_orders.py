"""What several answers say for certain, if they are all parts of one order."""

from dataclasses import dataclass

import numpy as np

from prefbench import limits
from prefbench.data.observations import Observations


@dataclass(frozen=True)
class PartialOrder:
    items: np.ndarray
    # The transitive closure, by place in `items`.
    beats: np.ndarray
    # False if some answers went in a circle. Those are left out.
    consistent: bool

    @classmethod
    def of(cls, answers: Observations) -> "PartialOrder":
        items, codes = np.unique(answers.item, return_inverse=True)
        limits.require_within(len(items), limits.CONTEXT_ITEMS, "Given items", "Give fewer.")
        winners, losers, tied = answers.comparisons()
        said = np.zeros((len(items), len(items)), bool)
        said[codes[winners[~tied]], codes[losers[~tied]]] = True
        beats = _closure(said)
        if not beats.diagonal().any():
            return cls(items, beats, True)
        return cls(items, _closure(said & ~beats.T), False)

    def chains(self) -> list[list[int]]:
        """The transitive reduction, as orders of items: the same preferences, each said once."""
        orders: list[list[int]] = []
        steps = np.argwhere(self.beats & ~(self.beats @ self.beats))
        for step in sorted(steps, key=lambda step: self.beats[:, step[0]].sum()):
            winner, loser = self.items[step].tolist()
            if order := next((order for order in orders if order[-1] == winner), None):
                order.append(loser)
            else:
                orders.append([winner, loser])
        return orders

    def beaten(self, offered: np.ndarray) -> np.ndarray:
        """Which of these items is known to lose to another of them."""
        is_named = offered[:, None] == self.items
        return is_named @ self.beats[is_named.any(0)].any(0)


def _closure(beats: np.ndarray) -> np.ndarray:
    """Warshall's algorithm."""
    beats = beats.copy()
    for middle in range(len(beats)):
        beats |= beats[:, middle, None] & beats[middle]
    return beats

"""The protocol's draw: an observation in proportion to its size, then its items uniformly.

Training tuples and test queries both come from here. Draws run along the last axis.
"""

import warnings

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import Observations

NO_ITEM = -1


def as_tensor(array: np.ndarray, device: torch.device | str) -> Tensor:
    """A tensor that shares the array's memory where it can. Nobody may write to it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.as_tensor(np.ascontiguousarray(array), device=device)


def draw_weights(data: Observations, least: int) -> np.ndarray:
    """How often, relatively, each observation is drawn when `least` items are needed."""
    weights = data.sizes * (data.sizes >= least)
    return weights if data.influence is None else weights * data.influence


class Sampler:
    """Draws from the observations that have `least` items or more."""

    def __init__(
        self, data: Observations, least: int, seed: int, device: torch.device | str = "cpu"
    ) -> None:
        self.data, self.device = data, device
        self._generator = torch.Generator(device).manual_seed(seed)
        self._cumulative = as_tensor(np.cumsum(draw_weights(data, least), dtype=float), device)
        self._offsets, self._item = as_tensor(data.offsets, device), as_tensor(data.item, device)
        self._deck: Tensor | None = None
        self._dealt = 0
        # Within an observation, equal tiers are ties and a lower tier is better.
        self.tier = as_tensor(data.row_tiers(), device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator, device=self.device)

    def observations(self, count: int) -> Tensor:
        """Evenly spaced from a random start, which has less noise and reads memory in order."""
        if self._deck is None or self._deck.shape[0] != count or self._dealt == self._deck.shape[1]:
            # Spacing costs a pass over all observations, so enough is spaced for many calls.
            hands = max(1 if self._deck is None else 16, len(self._cumulative) // count)
            marks = self._cumulative * (hands * count / self._cumulative[-1]) + self.uniform(1)
            marks[self._cumulative == self._cumulative[-1]] = hands * count
            copies = marks.long().clamp_(max=hands * count).diff(prepend=marks.new_zeros(1).long())
            deck = torch.repeat_interleave(copies, output_size=hands * count)
            self._deck, self._dealt = deck.view(count, hands)[:, self.uniform(hands).argsort()], 0
        self._dealt += 1
        return self._deck[:, self._dealt - 1].contiguous()

    def _distinct(self, among: Tensor, size: int, *, zero_first: bool) -> Tensor:
        """`size` distinct numbers below each of `among`, in random order; junk past `among`."""
        left = among.float() - torch.arange(size, device=self.device)[:, None]
        picks = self.uniform(size, len(among)).mul_(left).int()
        if zero_first:
            picks[0] = 0
        for taken in range(size - 2, -1, -1):
            # The sign bit is −1 exactly where a later pick must step over this one.
            picks[taken + 1 :] -= (picks[taken] - 1 - picks[taken + 1 :]) >> 31
        return picks

    def rows(self, observations: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """Distinct rows of each observation in random order, and how many it has to give.

        In a choice, the chosen item's row is always the first.
        """
        start = self._offsets.index_select(0, observations)
        available = self._offsets[1:].index_select(0, observations) - start
        picks = self._distinct(available, size, zero_first=self.data.kind == "choices")
        return start + picks, available

    def items_at(self, rows: Tensor) -> Tensor:
        return self._item.index_select(0, rows.flatten()).view(rows.shape).long()

    def dense_tiers(self, observations: Tensor) -> Tensor:
        """(observations, all items): tiers from each one's best, and infinity if unrated."""
        start = self._offsets[observations]
        sizes = self._offsets[observations + 1] - start
        owner, n = torch.repeat_interleave(sizes), len(self.data.items)
        rows = (start + sizes - sizes.cumsum(0)).index_select(0, owner)
        rows += torch.arange(len(rows), device=self.device)
        tier = self.tier.index_select(0, rows) - self.tier[start].index_select(0, owner)
        dense = torch.full((len(observations) * n,), torch.inf, device=self.device)
        return dense.scatter_(0, owner * n + self.items_at(rows), tier.float()).view(-1, n)

    def pivots(self, observations: Tensor, count: int) -> Tensor:
        """(observations, count) items, evenly spaced through each order from a random start."""
        start = self._offsets[observations, None]
        sizes = self._offsets[observations + 1, None] - start
        marks = torch.arange(count, device=self.device) + self.uniform(len(observations), 1)
        return self.items_at(start + (marks / count * sizes).long().minimum(sizes - 1))

    def best_first(self, rows: Tensor, absent: Tensor | None = None) -> Tensor:
        """The rows' items in order. Ties stay as drawn, and absent rows become NO_ITEM, last."""
        if absent is not None:
            rows = rows.masked_fill(absent, 0)
        place = torch.arange(len(rows), device=self.device)[:, None]
        words = self.tier.index_select(0, rows.flatten()).view(rows.shape).long()
        words = words.bitwise_left_shift_(32).add_((place << 22) + 1).add_(self.items_at(rows))
        if absent is not None:
            words.masked_fill_(absent, 1 << 62)
        # A sorting network: for a few rows it is many times faster than `torch.sort`.
        lines = list(words)
        for sweep in range(len(lines)):
            for i in range(sweep % 2, len(lines) - 1, 2):
                lines[i : i + 2] = lines[i].minimum(lines[i + 1]), lines[i].maximum(lines[i + 1])
        return torch.stack(lines).bitwise_and_((1 << 22) - 1).sub_(1)

    def orders(self, count: int, size: int) -> Tensor:
        """(size, count) items, best first. `size` must be no more than `least`."""
        return self.best_first(self.rows(self.observations(count), size)[0])

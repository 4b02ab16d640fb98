"""Gaussian utilities with a low-rank plus diagonal covariance, and the differences between them."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor


def normalised(
    mean: np.ndarray, factor: np.ndarray, diagonal: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same choices, with mean and factor centred and the centred covariance's trace n."""
    n, factor = len(mean), factor - factor.mean(0, dtype=float)
    variance = (np.square(factor).sum() + diagonal.sum(dtype=float) * (1 - 1 / n)) / n
    scale = np.sqrt(variance)
    return (mean - mean.mean(dtype=float)) / scale, factor / scale, diagonal / variance


def look_up(values: Tensor, index: Tensor) -> Tensor:
    """`values[index]`, by a route that is several times faster in both directions."""
    return values.index_select(0, index.flatten()).view(*index.shape, *values.shape[1:])


class Utilities:
    """`lookups` says how many items will be looked up; enough of them pay for an n × n table."""

    def __init__(self, mean: Tensor, factor: Tensor, diagonal: Tensor, lookups: int) -> None:
        self.mean, self.factor, self.diagonal = mean, factor, diagonal
        worthwhile = len(mean) ** 2 <= min(lookups * factor.shape[1] // 4, 1 << 24)
        self._gram = factor @ factor.T if worthwhile else None

    def difference_variances(self, items: Tensor) -> Tensor:
        """Var(X_i − X_j) for the pair in a (2, B) batch, or pairs 01, 12 and 20 of a (3, B) one."""
        count = 1 if len(items) == 2 else 3
        first, second = items[:count], items.roll(-1, 0)[:count]
        if self._gram is None:
            total = look_up(self.factor.square().sum(1) + self.diagonal, items)
            products = _NeighbourProducts.apply(self.factor, items)[:count]
            return (total + total.roll(-1, 0))[:count].sub(products, alpha=2).clamp(min=1e-7)
        return look_up(self.variance_table.flatten(), second.add(first, alpha=len(self.mean)))

    @cached_property
    def variance_table(self) -> Tensor:
        """Var(X_i − X_j) for all pairs."""
        gram = self.factor @ self.factor.T if self._gram is None else self._gram
        total = gram.diagonal() + self.diagonal
        return (total[:, None] + total).sub(gram, alpha=2).clamp(min=1e-7)

    def covariances(self, first: Tensor, second: Tensor) -> Tensor:
        """(a, b, B), between the items in (a, B) and those in (b, B)."""
        if self._gram is None:
            left, right = look_up(self.factor, first.T), look_up(self.factor, second.T)
            shared = (left @ right.mT).permute(1, 2, 0)
        else:
            shared = look_up(self._gram.flatten(), first[:, None] * len(self._gram) + second)
        return (first[:, None] == second) * look_up(self.diagonal, second) + shared

    def differences(
        self,
        slots: Tensor,
        winners: list[int],
        losers: list[int],
    ) -> tuple[Tensor, Tensor]:
        """Mean (D, B) and covariance (D, D, B) of winner less loser, for the items in `slots`.

        A difference whose loser is absent (negative) is made certain to be positive.
        """
        items = slots.clamp(min=0)
        if self._gram is None:
            shared = _AllProducts.apply(look_up(self.factor, items.T))
        else:
            shared = look_up(self._gram.flatten(), items[:, None] * len(self._gram) + items)
        own = (items[:, None] == items) * look_up(self.diagonal, items)

        contrast = self.mean.new_zeros((len(winners), len(slots)))
        contrast[range(len(winners)), winners] = 1
        contrast[range(len(winners)), losers] = -1
        mean = contrast @ look_up(self.mean, items)
        half = (contrast @ (own + shared).flatten(1)).unflatten(1, slots.shape).transpose(0, 1)
        covariance = (contrast @ half.flatten(1)).unflatten(1, mean.shape)
        absent = slots[losers] < 0
        if absent.any():
            mean = mean.masked_fill(absent, 12)
            covariance = covariance * ~(absent[:, None] | absent)
            covariance = covariance + torch.diag_embed(absent.T.to(mean.dtype)).permute(1, 2, 0)
        return mean, covariance


class _AllProducts(torch.autograd.Function):
    """From rows (B, K, r) to their dot products (K, K, B), in the layout that each side needs."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        ctx.save_for_backward(rows)
        return (rows @ rows.mT).flatten(1).T.contiguous().unflatten(0, (rows.shape[1], -1))

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        both = (upstream + upstream.transpose(0, 1)).flatten(0, 1).T.contiguous()
        return both.unflatten(1, (len(upstream), -1)) @ ctx.saved_tensors[0]


class _NeighbourProducts(torch.autograd.Function):
    """The dot product of each item's row with the next item's, around each tuple."""

    @staticmethod
    def forward(ctx: Any, factor: Tensor, items: Tensor) -> Tensor:
        rows = look_up(factor, items)
        ctx.save_for_backward(items, rows, factor)
        size, ones = len(items), factor.new_ones(factor.shape[1])
        return torch.stack([(rows[k] * rows[(k + 1) % size]) @ ones for k in range(size)])

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        items, rows, factor = ctx.saved_tensors
        slope = torch.zeros_like(factor)
        for k in range(len(items)):
            gradient = rows[(k + 1) % len(items)] * upstream[k, :, None]
            gradient.addcmul_(rows[k - 1], upstream[k - 1, :, None])
            slope.scatter_add_(0, items[k, :, None].expand_as(gradient), gradient)
        return slope, None

"""The exact minimum feedback arc set: the order that contradicts the least weight of wins."""

import numpy as np

from prefbench.aggregation.graphs import transposed
from prefbench.aggregation.orders import TIE
from prefbench.limits import require_within

MOST_ITEMS = 22
MOST_STEPS = 10**10
_TABLE_CELLS = 1 << 18


def require_solvable(items: int, matrices: int) -> None:
    remedy = "Its cost doubles with each item. Use copeland, which is consistent too, or btl."
    require_within(items, MOST_ITEMS, "Items for an exact feedback arc set", remedy)
    require_within(
        matrices * items * 2**items,
        MOST_STEPS,
        f"Steps for exact feedback arc sets of {matrices:,} matrices of {items} items",
        remedy,
    )


def cheapest_orders(weights: np.ndarray) -> np.ndarray:
    """The lexicographically first optimal order, (K, B), of each matrix of a stack."""
    # Every order pays at least the lighter side of each pair, so only the excess matters.
    excess = (weights - transposed(weights)).clip(min=0)
    at_once = max(1, _TABLE_CELLS >> len(weights))
    starts = range(0, weights.shape[-1], at_once)
    return np.hstack([_solve(excess[..., start : start + at_once]) for start in starts])


def order_costs(weights: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """The weight of the wins that each order contradicts."""
    place = np.empty_like(orders)
    np.put_along_axis(place, orders, np.arange(len(orders))[:, None], axis=0)
    return (weights * (place[:, None] > place)).sum(axis=(0, 1))


def _subset_sums(rows: np.ndarray) -> np.ndarray:
    """`sums[i, S]` adds up `rows[j, i]` over the bits j of S."""
    sums = np.zeros((rows.shape[1], 1 << len(rows), rows.shape[2]))
    for bit, row in enumerate(rows):
        sums[:, 1 << bit : 2 << bit] = sums[:, : 1 << bit] + row[:, None]
    return sums


def _solve(weights: np.ndarray) -> np.ndarray:
    """Dynamic programming over subsets: `least[S]` is the cost of the best order of S."""
    size, _, count = weights.shape
    # The cost of putting an item ahead of a subset comes from two tables, one for each half of
    # the subset's bits: one whole table would be K times the size of `least`.
    half = size // 2
    low, high = _subset_sums(weights[:half]), _subset_sums(weights[half:])
    low_bits = (1 << half) - 1

    least = np.full((1 << size, count), np.inf)
    least[0] = 0
    members = np.bitwise_count(np.arange(1 << size))
    for layer_size in range(size):
        layer = np.flatnonzero(members == layer_size)
        for item in range(size):
            rest = layer[layer & (1 << item) == 0]
            cost = least.take(rest, axis=0)
            cost += low[item].take(rest & low_bits, axis=0)
            cost += high[item].take(rest >> half, axis=0)
            whole = rest | (1 << item)
            least[whole] = np.minimum(least.take(whole, axis=0), cost, out=cost)

    orders = np.empty((size, count), np.intp)
    items, matrix = np.arange(size)[:, None], np.arange(count)
    left, slack = np.full(count, (1 << size) - 1), np.full(count, TIE)
    for place in range(size):
        rest = left & ~(1 << items)
        # The same additions as above, so that the best item's regret is exactly 0.
        regret = least.take(rest * count + matrix)
        regret += low.take(((items << half) + (rest & low_bits)) * count + matrix)
        regret += high.take(((items << (size - half)) + (rest >> half)) * count + matrix)
        regret -= least.take(left * count + matrix)
        orders[place] = first = ((regret <= slack) & (rest != left)).argmax(axis=0)
        slack -= regret[first, matrix]
        left ^= 1 << first
    return orders

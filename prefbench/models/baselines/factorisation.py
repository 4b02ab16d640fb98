"""Matrix factorisation with user and item biases and the Huber loss (Koren et al. 2009).

Each observation is one user, and its levels must be `standardised`.
"""

import itertools
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag, huber_loss, softshrink

from prefbench.data.observations import Observations
from prefbench.numerics.utilities import look_up
from prefbench.optim.backend import (
    Minibatches,
    Parameters,
    Problem,
    Stopping,
    iterate,
    minimise,
    normal_start,
)
from prefbench.optim.draws import as_tensor
from prefbench.seeds import derive_seed

_PAPER_RANK, _PAPER_START_DEVIATION = 128, 0.1
# Each step goes this far past its own optimum. Any value below 2 still descends; by trial, this
# one halves the sweeps.
_OVERSHOOT = 1.5
# A variance below this, where the ratings' is 1, counts as this.
_LEAST_VARIANCE = 1e-3
_POWER_STEPS = 6
# Converged when a sweep's squared change to the fit is below this share of the squared residuals.
_STOPPING = Stopping(tolerance=0.006, most_steps=50)


def standardised(data: Observations) -> Observations:
    """Levels whose unit and origin change nothing, with each observation as its own user."""
    level = (data.level - data.level.mean(dtype=float)) / (data.level.std(dtype=float) or 1)
    return replace(data, person=np.arange(len(data)), people=None, level=level.astype(np.float32))


@dataclass(frozen=True)
class Factors:
    """A row for each user and for each item: its bias, then its factors."""

    users: Tensor
    items: Tensor
    steps: int = 0
    converged: bool = True

    @property
    def rank(self) -> int:
        return self.items.shape[1] - 1

    def sides(self) -> tuple[Tensor, Tensor]:
        """Rows whose products are the predicted ratings."""
        users, items = self.users, self.items
        return (
            torch.column_stack([torch.ones_like(users[:, 0]), users]),
            torch.column_stack([items[:, 0], torch.ones_like(items[:, 0]), items[:, 1:]]),
        )

    def predict(self, user: Tensor, item: Tensor) -> Tensor:
        users, items = self.sides()
        return (look_up(users, user) * look_up(items, item)).sum(1)


@dataclass(frozen=True)
class _Lists:
    """The ratings by user or by item. List k's other sides are `other[offsets[k]:offsets[k+1]]`."""

    offsets: Tensor
    other: Tensor
    # The ridge on these lists' biases: the variance within a list, over that between lists.
    bias_ridge: float

    @classmethod
    def of(cls, offsets: np.ndarray, other: np.ndarray, value: Tensor) -> "_Lists":
        bounds, others = (as_tensor(x, value.device).int() for x in (offsets, other))
        totals = torch.segment_reduce(value, "sum", offsets=bounds)
        counts, total = bounds.diff(), len(value)
        lists, squares = (
            int(counts.count_nonzero()),
            float(totals.square() @ (1 / counts.clamp(min=1))),
        )
        within = (float(value @ value) - squares + 1) / (total - lists + 1)
        # In rankings, every user has the same mean.
        between = max((squares - lists * within) / total, _LEAST_VARIANCE)
        return cls(bounds, others, within / between)

    def sums(self, rows: Tensor, weights: Tensor | None = None) -> Tensor:
        return embedding_bag(
            self.other, rows, self.offsets[:-1], mode="sum", per_sample_weights=weights
        )

    def regress(self, target: Tensor, others: Tensor, ridge: float) -> Tensor:
        """Each list's bias and factors by ridge regression, with the other side's held fixed."""
        size = others.shape[1]
        # The other side's bias comes last, so one pass over the ratings also sums its products.
        columns = torch.column_stack([torch.ones_like(others[:, 0]), others.roll(-1, 1)])
        first, second = torch.triu_indices(size, size + 1, device=others.device)
        place = first.new_empty((size + 1, size + 1))
        place[first, second] = place[second, first] = torch.arange(len(first), device=first.device)
        products = self.sums((columns.T[first] * columns.T[second]).T.contiguous())
        gram = products.gather(1, place[:size, :size].reshape(1, -1).expand(len(products), -1))
        gram = gram.view(-1, size, size)
        gram.diagonal(dim1=1, dim2=2).add_(ridge)
        # A small ridge says that little is left unexplained, which frees the biases too.
        gram[:, 0, 0] += min(self.bias_ridge, self.bias_ridge * ridge / 2) - ridge
        moments = self.sums(columns[:, :size].contiguous(), target)
        return torch.linalg.solve_ex(gram, moments - products[:, place[size, :size]]).result


class Ratings:
    """Ratings to fit by alternating least squares."""

    def __init__(self, data: Observations, device: str) -> None:
        rows, self.shape = np.arange(len(data.item), dtype=np.int32), (len(data), len(data.items))
        item, offsets = data.item.astype(np.int32), data.offsets.astype(np.int32)
        turned = csr_array((rows, item, offsets), self.shape).tocsc()
        # Where each rating in the items' lists is in the users' lists.
        self._row = as_tensor(turned.data, device).long()
        self.value = as_tensor(data.level, device).float()
        self._by_item_value = self.value.index_select(0, self._row)
        self.by_user = _Lists.of(offsets, item, self.value)
        self.by_item = _Lists.of(turned.indptr, turned.indices, self._by_item_value)

    def noise_edge(self) -> float:
        """The spectral norm of noise of variance 1: a ridge that would leave none of it fitted."""
        counts = (lists.offsets.diff().count_nonzero() for lists in (self.by_user, self.by_item))
        return sum((len(self.value) / int(count)) ** 0.5 for count in counts)

    def _residuals(self, factors: Factors) -> Tensor:
        """In the order of the items' lists."""
        lists, (users, items) = self.by_item, factors.sides()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
            matrix = torch.sparse_csr_tensor(
                lists.offsets, lists.other, self._by_item_value, self.shape[::-1]
            )
        return torch.sparse.sampled_addmm(matrix, items, users.T, alpha=-1).values()

    def _in_user_order(self, values: Tensor) -> Tensor:
        return torch.empty_like(values).scatter_(0, self._row, values)

    def biases(self, ridge: float) -> Factors:
        """A first fit, with no factors."""
        users = self.value.new_zeros((self.shape[0], 1))
        items = self.by_item.regress(self._by_item_value, users, ridge)
        return Factors(self.by_user.regress(self.value, items, ridge), items)

    def widened(self, factors: Factors, rank: int, ridge: float, seed: int) -> Factors:
        """More factors, started along the leading singular vectors of what these leave."""
        by_item = self._residuals(factors)
        by_user = self._in_user_order(by_item)
        # Without these weights the busiest users and items would lead.
        user_weight, item_weight = (
            1 / (lists.offsets.diff()[:, None] + ridge) for lists in (self.by_user, self.by_item)
        )
        items = normal_start(seed, self.shape[1], rank - factors.rank).to(by_item)
        for _ in range(_POWER_STEPS):
            users = self.by_user.sums(items, by_user) * user_weight
            items = self.by_item.sums(users, by_item) * item_weight.sqrt()
            items = (torch.linalg.qr(items).Q * item_weight.sqrt()).contiguous()
        items = items * len(by_item) ** 0.5
        users = self.by_user.sums(items, by_user) * user_weight
        wider = torch.cat([factors.users, users], 1), torch.cat([factors.items, items], 1)
        return _balanced(*wider)

    def users_for(self, items: Tensor, ridge: float) -> Factors:
        """Fit these users to items that are already known."""
        return _balanced(self.by_user.regress(self.value, items, ridge), items)

    def solve(self, factors: Factors, ridge: float) -> Factors:
        """Minimise the Huber loss plus ridge / 2 times the squares of the factors."""
        solved = iterate(self._sweeps(factors, ridge), _STOPPING)
        return replace(solved.state, steps=solved.steps, converged=solved.converged)

    def _sweeps(self, factors: Factors, ridge: float) -> Iterator[tuple[Factors, float]]:
        """Over-relaxed alternating least squares: each sweep's factors, and its relative change."""
        by_user, by_item = self.value, self._by_item_value
        unexplained = 0.0
        counts = self.by_item.offsets.diff()[:, None]
        for sweep in itertools.count():
            if sweep % 2:
                # Least squares on ratings moved to within 1 of the fit lowers the Huber loss.
                residuals = self._residuals(factors)
                by_item = self._by_item_value - softshrink(residuals, 1)
                by_user, unexplained = self._in_user_order(by_item), float(residuals @ residuals)
            users = self.by_user.regress(by_user, factors.items, ridge)
            users = factors.users.lerp(users, _OVERSHOOT) if sweep else users
            step = self.by_item.regress(by_item, users, ridge) - factors.items
            factors = _balanced(users, factors.items.add(step, alpha=_OVERSHOOT))
            leverage = users.square().mean(0)
            leverage[0] = 1
            change = float((step.square() * counts).sum(0) @ leverage)
            change /= unexplained + _LEAST_VARIANCE * len(by_user)
            yield factors, change if sweep else math.inf


def _balanced(users: Tensor, items: Tensor) -> Factors:
    """The same predictions, with each factor as large on both sides, which the ridge prefers."""
    lengths = [side.square().sum(0) + 1e-12 for side in (users, items)]
    scale = (lengths[0] / lengths[1]) ** 0.25
    scale[0] = 1
    return Factors(users / scale, items * scale)


def factorise_as_published(data: Observations, seed: int, device: str) -> Factors:
    """The paper's recipe: Adam on minibatches, with no ridge."""
    user, item = (as_tensor(codes, device).long() for codes in (data.owners(), data.item))
    value, generator = as_tensor(data.level, device).float(), torch.Generator(device)
    generator.manual_seed(seed)
    start = {}
    for side, count in {"users": data.sizes, "items": data.item_counts}.items():
        rows = normal_start(derive_seed(seed, side), len(count), 1 + _PAPER_RANK).to(device)
        rows[:, 0] = 0
        start[side] = _PAPER_START_DEVIATION * rows * as_tensor(count > 0, device)[:, None]

    def draw(count: int) -> Tensor:
        return torch.randint(len(value), (count,), generator=generator, device=device)

    def objective(parameters: Parameters, batch: Tensor) -> Tensor:
        predicted = Factors(parameters["users"], parameters["items"]).predict(
            user[batch], item[batch]
        )
        return huber_loss(predicted, value[batch])

    stream = Minibatches(draw, 10_240, 1000, 0.01, 1e-2, probe_size=1 << 15, published=True)
    solution = minimise(Problem.by_autograd(start, objective), stream)
    users, items = solution.parameters.values()
    return Factors(users, items, solution.steps, solution.converged)

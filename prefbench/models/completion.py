"""Matrix completion: fill in every training user's ratings, then count users."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, huber_loss

from prefbench.contexts.draws import as_tensor
from prefbench.contexts.seeds import derive_seed
from prefbench.contexts.splits import sample_users
from prefbench.models.backend import (
    Parameters,
    Problem,
    Solution,
    Stream,
    Whole,
    minimise,
    normal_start,
)
from prefbench.models.counting import CountingModel, rank_type
from prefbench.models.settings import Settings
from prefbench.models.tuning import set_aside
from prefbench.numerics.utilities import look_up
from prefbench.observations import Observations, offsets_of

FACTORS = 128
_START_SPREAD = 0.1
_MOST_FITTED_ROWS, _MOST_FITTED_USERS = 2_000_000, 50_000
_MOST_COUNTED_RANKS, _MOST_COUNTED_USERS = 40_000_000, 20_000
# A rating that was given stays, but for a trace of the model's, which breaks its ties.
_GIVEN_SHARE = 0.9
KAPPA=.3;TOL=1e-3;BIAS=3.


class _Ratings:
    """Standardised ratings as a sparse matrix, by user and by item."""

    def __init__(self, data: Observations, device: str) -> None:
        level = data.level.astype(np.float64)
        self.centre, self.scale = level.mean(), level.std() or 1.0
        by_item = np.argsort(data.item, kind="stable")
        user = data.owners()

        def tensor(array: np.ndarray) -> Tensor:
            return as_tensor(array.astype(np.int64, copy=False), device)

        self.value = as_tensor(((level - self.centre) / self.scale).astype(np.float32), device)
        self.user, self.item, self.by_item = tensor(user), tensor(data.item), tensor(by_item)
        self.user_starts = tensor(data.offsets[:-1])
        self.item_starts = tensor(offsets_of(data.item_counts)[:-1])
        self.user_by_item = tensor(user[by_item])


class _Products(torch.autograd.Function):
    """Each rating's user row times its item row, with no row copied per rating."""

    @staticmethod
    def forward(ctx: Any, users: Tensor, items: Tensor, ratings: _Ratings) -> Tensor:
        ctx.save_for_backward(users, items)
        ctx.ratings = ratings
        if len(users) * len(items) <= DENSE * len(ratings.item):
            return (users @ items.T).take(ratings.item.add(ratings.user, alpha=len(items)))
        # These products are the slopes of a weighted sum of rows in its weights.
        weights = torch.zeros_like(ratings.value, requires_grad=True)
        with torch.enable_grad():
            sums = _sum_rows(items.detach(), ratings.item, ratings.user_starts, weights)
        return torch.autograd.grad(sums, weights, users)[0]

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        (users, items), ratings = ctx.saved_tensors, ctx.ratings
        by_item = upstream.index_select(0, ratings.by_item)
        return (
            _sum_rows(items.detach(), ratings.item, ratings.user_starts, upstream),
            _sum_rows(users.detach(), ratings.user_by_item, ratings.item_starts, by_item),
            None,
        )
DENSE=6


def _sum_rows(rows: Tensor, index: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(index, rows, starts, mode="sum", per_sample_weights=weights)


def factorise(data: Observations, settings: Settings) -> tuple[Tensor, Tensor, Solution]:
    """Rows for users and for items whose products are the completed ratings."""
    ratings, device = _Ratings(data, settings.device), settings.device
    tuned, total = settings.recipe == "tuned", len(data.item)
    # More factors than items would express nothing more.
    rank = min(FACTORS, len(data.items)) if tuned else FACTORS
    counts = {"user": data.sizes, "item": data.item_counts}
    # A share of the spectral norm that residuals of pure noise would have.
    ridge = tuned * KAPPA * sum((total / np.count_nonzero(c)) ** 0.5 for c in counts.values())
    start, curvature = {}, {}
    for side, count in counts.items():
        rated = as_tensor(count, device).float()
        noise = normal_start(derive_seed(settings.seed, side), len(count), rank).to(device)
        start[side] = _START_SPREAD * noise * (rated > 0)[:, None]
        start[f"{side}_bias"] = torch.zeros_like(rated)
        curvature[side] = (CURV * rated[:, None] + ridge) / total
        curvature[f"{side}_bias"] = (0.7 * rated + BIAS) / total

    def objective(parameters: Parameters, batch: Tensor | None) -> Tensor:
        user, item, value = ratings.user, ratings.item, ratings.value
        if batch is None:
            products = _Products.apply(parameters["user"], parameters["item"], ratings)
        else:
            user, item, value = user[batch], item[batch], value[batch]
            products = (look_up(parameters["user"], user) * look_up(parameters["item"], item)).sum(1)
        biases = look_up(parameters["user_bias"], user) + look_up(parameters["item_bias"], item)
        loss = huber_loss(products + biases, value)
        for name, parameter in parameters.items() if tuned else ():
            strength = BIAS if name.endswith("bias") else ridge
            loss = loss + _SquaredNorm.apply(parameter) * (strength / 2 / total)
        return loss

    generator = torch.Generator(device).manual_seed(settings.seed)

    def draw(count: int) -> Tensor:
        return torch.randint(total, (count,), generator=generator, device=device)

    published = Stream(draw, 10_240, 1000, 0.01, tolerance=1e-2, probe_size=1 << 15, published=True)
    solution = minimise(Problem(start, objective, curvature), Whole(None, TOL, memory=3) if tuned else published)
    fitted = solution.parameters
    user_bias = fitted["user_bias"] + ratings.centre / ratings.scale
    users = torch.column_stack([fitted["user"], user_bias, torch.ones_like(user_bias)])
    items = torch.column_stack([fitted["item"], torch.ones_like(fitted["item_bias"]), fitted["item_bias"]])
    return users * ratings.scale, items, solution
CURV=.01


class _SquaredNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return x.flatten() @ x.flatten()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        return ctx.saved_tensors[0] * (2 * upstream)


class MatrixCompletion(CountingModel):
    """`ranks[i, u]` is item i's place from the bottom in user u's completed ratings."""

    axes: ClassVar = {"ranks": "nu", "smoothing": "s"}

    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        seed, n = settings.seed, len(data.items)
        sample = sample_users(data, seed, _MOST_FITTED_ROWS, _MOST_FITTED_USERS)
        # Each observation is completed by itself, so from here on each is its own user.
        sample = replace(sample, person=np.arange(len(sample)))
        users, items, solution = factorise(sample, settings)
        most = min(_MOST_COUNTED_USERS, _MOST_COUNTED_RANKS // n)
        counted = sample_users(sample, derive_seed(seed, "counted"), len(sample.item), most)
        ranks = np.empty((n, len(counted)), rank_type(n))
        step = max(1, (1 << 20) // n)
        for start in range(0, len(counted), step):
            block = slice(start, start + step)
            completed = (users[counted.unit[block]] @ items.T).cpu().numpy()
            bounds = counted.offsets[start : start + step + 1]
            rows = slice(bounds[0], bounds[-1])
            given = np.repeat(np.arange(len(completed)), np.diff(bounds)), counted.item[rows]
            completed[given] += _GIVEN_SHARE * (counted.level[rows] - completed[given])
            np.put_along_axis(ranks[:, block].T, completed.argsort(1), np.arange(1, n + 1), axis=1)

        fitting, judging = set_aside(counted, seed)
        model = cls(ranks=ranks[:, np.isin(counted.unit, fitting.unit)]).solved_by(solution)
        model.tune_smoothing(judging, seed)
        model.arrays["ranks"] = ranks
        if len(counted) < len(data):
            model.record.caveats.append("a random sample of the training users stands in for all")
        return model

    def check(self) -> None:
        super().check()
        if self.arrays["ranks"].dtype.kind != "u" or not self.arrays["ranks"].size:
            raise ValueError("its ranks are not ranks")

    def rank_blocks(self, items: np.ndarray) -> Iterator[np.ndarray]:
        ranks = self.arrays["ranks"]
        for start in range(0, ranks.shape[1], 8192):
            yield ranks[items, start : start + 8192]

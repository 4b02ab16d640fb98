"""The logit from a stream of pairs: the paper's recipe, and orders too long to count."""

from typing import Any

import torch
from torch import Tensor

from prefbench.data.observations import Observations
from prefbench.models import priors
from prefbench.models.evidence import Tuples
from prefbench.models.item_map import ItemMap
from prefbench.models.settings import Settings
from prefbench.numerics.logistic import log_win_probability
from prefbench.optim.backend import Minibatches, Parameters, Problem, Solution, minimise


class _LogWin(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, margin: Tensor) -> Tensor:
        value: Tensor = log_win_probability(margin, torch)
        ctx.save_for_backward(value)
        return value

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        return torch.addcmul(upstream, upstream, ctx.saved_tensors[0].exp(), value=-1)


def fit_scores(
    data: Observations, settings: Settings, stream: Minibatches, penalty: float | None
) -> tuple[dict[str, Tensor], Solution]:
    """The arrays of a `Logit`. The paper's recipe has no prior, and starts from 0."""
    item_map = ItemMap(data, settings, torch.float32)
    guess, deviation = priors.rough_means(data)
    ridge = 1 / (item_map.prior_share * (priors.LOGIT_SCALE * deviation) ** 2)
    if penalty is not None:
        ridge = torch.full_like(ridge, penalty)
    tuned = settings.recipe == "tuned"
    ridge *= tuned / priors.effective_draws(data, priors.DrawShape(2, 2))

    def objective(parameters: Parameters, batch: list[Tuples]) -> Tensor:
        (pairs,) = batch
        score = item_map(parameters["mean"])
        winner, loser = (score.index_select(0, items) for items in pairs.items)
        return ridge @ parameters["mean"].square() / 2 - pairs.mean(_LogWin.apply(winner - loser))

    start = item_map.nearest(guess * priors.LOGIT_SCALE) * tuned
    solution = minimise(Problem.by_autograd({"mean": start}, objective), stream)
    mean = solution.parameters["mean"]
    return {"mean": item_map(mean).double(), **item_map.weights(mean=mean)}, solution

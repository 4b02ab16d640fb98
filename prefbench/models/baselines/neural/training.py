"""The network's free parameters, their prior, and one round of training."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.evaluation.splits import user_count
from prefbench.models.audiences import FEW_ITEMS, audiences
from prefbench.models.baselines.neural.batches import Batch, Draws, rows_of
from prefbench.models.baselines.neural.network import HIDDEN, RANK, Rows, read, utilities
from prefbench.models.coding import Coding
from prefbench.optim.backend import (
    Minibatches,
    Parameters,
    Problem,
    Solution,
    minimise,
    normal_start,
)
from prefbench.optim.draws import as_tensor
from prefbench.seeds import derive_seed

# These were set by trial on one split each of MovieLens 1M and sushi B.
# A round's steps and a batch's people grow with the root of the users, between these bounds.
_STEPS, _PEOPLE = (28, 120), (64, 192)
# Adam's rate times a round's steps, and the output layer's share of that.
_TRAVEL, _OUTPUT_PACE = 2.4, 0.3
_AUDIENCE_AXES, _AUDIENCE_GAIN = 96, 2


@dataclass(frozen=True)
class Schedule:
    """What validation users may change between rounds."""

    # A share of the usual rate.
    pace: float = 1.0
    # A weight's, until its column shows that it needs more.
    prior_variance: float = 0.2


class Architecture:
    """The weights that some data calls for, and how the free parameters make them."""

    def __init__(
        self, data: Observations, coding: Coding, seed: int, device: str, *, selection: bool
    ) -> None:
        n, self.coding, self.seed, self.device = len(data.items), coding, seed, device
        features = None if data.separate else audiences(data, seed, _AUDIENCE_AXES, 1)
        if features is None:
            features = np.zeros((n, 0), np.float32)
        else:
            features[:, -1] = (features[:, -1] - features[:, -1].mean()) / (
                features[:, -1].std() + 1e-9
            )
        self.features = as_tensor(features, device)
        self.audience = self.features * _AUDIENCE_GAIN
        if not selection or data.sizes.min() == n:
            self.audience = self.features[:, :0]
        elif n <= FEW_ITEMS:
            # Each item is its own audience, centred, and scaled as the axes are.
            own = (np.eye(n) - data.item_counts / len(data.item)) * math.sqrt(n)
            self.audience = as_tensor(own, device).float()

    def start(self) -> Parameters:
        """Close to the logit."""
        audience, rank = self.audience.shape[1], min(RANK, self.coding.size)
        shapes = {
            "item_factor": (self.coding.constant_count, rank, 0.03),
            "feature_factor": (self.features.shape[1], rank, 0.03),
            "attribute_factor": (len(self.coding.names), rank, 0.03),
            "audience_taste": (audience, rank, 0.03),
            "hidden": (audience + rank + 1, HIDDEN, 0.15),
            "output": (HIDDEN, rank + 2, 0.0),
        }
        start = {
            name: normal_start(derive_seed(self.seed, name), rows, columns) * deviation
            for name, (rows, columns, deviation) in shapes.items()
        }
        start |= {
            "hidden_bias": torch.zeros(HIDDEN),
            "log_stretch": torch.zeros(()),
            "log_own_variance": torch.tensor(-1.0),
        }
        return {name: value.to(self.device) for name, value in start.items()}

    def weights(self, parameters: Parameters) -> Parameters:
        weights = dict(parameters, audience=self.audience)
        item_factor = self.features @ weights.pop("feature_factor")
        if self.coding.constants:
            item_factor = item_factor + parameters["item_factor"]
        else:
            weights["log_own_variance"] = torch.full_like(weights["log_own_variance"], -30)
        return weights | {"item_factor": item_factor, "output": parameters["output"] * _OUTPUT_PACE}


class Trainer:
    def __init__(self, architecture: Architecture, data: Observations, tastes: np.ndarray) -> None:
        rows = rows_of(data, architecture.coding, tastes, architecture.device)
        self._architecture, self._kind = architecture, data.kind
        draws = Draws(data, rows, derive_seed(architecture.seed, "draws"), architecture.device)
        root = math.sqrt(user_count(data))
        steps, people = int(np.clip(1.5 * root, *_STEPS)), int(np.clip(3 * root, *_PEOPLE))
        people = min(people, draws.most_people)
        self._round = Minibatches(draws, people, steps, _TRAVEL / steps, math.inf, 1, warm=True)
        # How many comparisons or picks the data holds.
        picks = {"choices": 1, "best-worst": 2}.get(data.kind)
        self._evidence = len(data) * picks if picks else len(data.item) - len(data)

    def train(self, start: Parameters, schedule: Schedule) -> Solution:
        """One round."""

        def objective(parameters: Parameters, batch: Batch) -> Tensor:
            given, chose, asked = batch
            weights = self._architecture.weights(parameters)
            utility = utilities(weights, read(weights, given, chose), asked)
            penalty = _penalty(parameters, schedule.prior_variance)
            return self._loss(utility, asked) + penalty / self._evidence

        rate = self._round.rate * schedule.pace
        return minimise(Problem.by_autograd(start, objective), replace(self._round, rate=rate))

    def _loss(self, utility: Tensor, asked: Rows) -> Tensor:
        """The mean over people of the log-loss that a test would find."""
        if self._kind in (*ORDERED_KINDS, "pairs"):
            known, won = asked.comparisons()
            share = known / known.sum((1, 2, 3), keepdim=True).clamp(min=1)
            gap = utility[..., None] - utility[..., None, :]
            return binary_cross_entropy_with_logits(gap, won, share, reduction="sum") / len(gap)
        present, worst = ~asked.level.isnan(), asked.level < 0
        picks = utility.masked_fill(~present, -1e4).log_softmax(2) * (asked.level > 0)
        if self._kind == "best-worst":
            picks += (-utility).masked_fill(~(asked.level <= 0), -1e4).log_softmax(2) * worst
        count = ((asked.level > 0) | worst).sum((1, 2))
        return -(picks.sum((1, 2)) / count.clamp(min=1)).mean()


def _penalty(parameters: Parameters, prior_variance: float) -> Tensor:
    """A ridge on each matrix, which lets off the columns that prove to be large."""
    return torch.stack(
        [
            len(x) / 2 * (x.square().mean(0) / prior_variance).log1p().sum()
            for x in parameters.values()
            if x.ndim == 2 and len(x)
        ]
    ).sum()

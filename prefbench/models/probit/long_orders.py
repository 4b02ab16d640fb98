"""Fit a probit to one long order a person, by drawing sixteen of its items at a time.

The likelihood is the expectation propagation that answers queries. Memory and time per step are
linear in the number of items.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import Observations
from prefbench.evaluation.questions import TestSet
from prefbench.evaluation.splits import user_count
from prefbench.models.audiences import audiences
from prefbench.models.evidence import busy_items
from prefbench.models.priors import DrawShape
from prefbench.models.probit.model import Probit
from prefbench.models.probit.parameters import ProbitParameters
from prefbench.models.probit.tastes import scale_deviation
from prefbench.models.settings import Settings
from prefbench.models.tuning import clearly_best, set_aside, validation_set
from prefbench.numerics import orthant
from prefbench.numerics.utilities import Utilities
from prefbench.optim.backend import Minibatches, Parameters, Solution, minimise
from prefbench.optim.draws import Sampler
from prefbench.seeds import derive_seed

_DRAWN_ITEMS = 16
_SWEEPS = 3
# The ridge on a weak factor, as a multiple of the noise's edge; set by trial on validation users.
_SHRINKAGE = 0.7
_RANKS = (1, 2, 4, 8, 16)
_FACTOR_SCALES = (1.0, 0.5, 0.75, 1.3)
# Fewer people cannot tell a factor from one person's own tastes.
_PEOPLE_PER_FACTOR = 8
# With fewer people, a slice of them would mislead more often than it helps.
FEWEST_TO_TUNE_ON = 1000
# Drawn pairs of items: the least, how many each parameter needs, and the most draws.
_LEAST_PAIRS, _PAIRS_PER_PARAMETER, _MOST_DRAWS = 2e6, 5000, 1e6
_RATE = 0.04

Fitted = TypeVar("Fitted", bound=Probit)


def fit_long_orders(
    family: type[Fitted], data: Observations, settings: Settings, rank: int
) -> Fitted:
    """With a rank of 0, tastes are independent, but for a scale of each person's on the means."""
    # The paper has no recipe for these families.
    settings, has_features = replace(settings, recipe="tuned"), settings.features is not None
    if not has_features:
        settings = replace(settings, features=audiences(data, settings.seed), new_items=True)
    start, scale = None, 1.0
    rank = min(rank, -(-user_count(data) // _PEOPLE_PER_FACTOR))
    if rank and user_count(data) >= FEWEST_TO_TUNE_ON:
        fitting, validation = set_aside(data, settings.seed)
        if test_set := validation_set(validation, settings.seed, 8, 10_000):
            start, scale = _tune(fitting, settings, rank, test_set)
    arrays, solution = _solve(data, settings, rank, start, effort=1)
    arrays = {
        name: value * (scale if name.startswith("factor") else 1)
        for name, value in arrays.items()
        if has_features or not name.endswith("_weights")
    }
    model = family(**arrays).solved_by(solution)
    model.record.tuned = {
        "rank": model.arrays["factor"].shape[1] * bool(rank),
        "factor_scale": scale,
    }
    return model


def _draws(
    data: Observations, settings: Settings, size: int, rank: int, effort: float
) -> Minibatches:
    """Batches of (size, people) items, best first; `effort` scales their number."""
    sampler = Sampler(data, 2, derive_seed(settings.seed, "people"), settings.device)

    def draw(count: int) -> Tensor:
        rows, available = sampler.rows(sampler.observations(count), size)
        return sampler.best_first(
            rows, torch.arange(size, device=rows.device)[:, None] >= available
        )

    # What a draw tells grows with the pairs of items in it, and so does what it costs.
    rows = np.minimum(data.sizes, size).mean()
    pairs = max(1.0, rows * (rows - 1) / 2)
    # A person's m ratings say about as much of a factor as m · rank independent pairs would.
    worthwhile = min(np.square(data.sizes, dtype=float).sum(), 5 * (rank + 2) * len(data.item))
    wanted = min(_PAIRS_PER_PARAMETER * (rank + 2) * busy_items(data, settings), worthwhile)
    draws = effort * min(max(wanted, _LEAST_PAIRS) / pairs, _MOST_DRAWS)
    steps = round(64 * (draws / 1e4) ** 0.3)
    batch = int(draws / steps)
    return Minibatches(draw, batch, steps, _RATE, 1e-3 * max(pairs, 4), min(8192, 16 * batch))


def _solve(
    data: Observations, settings: Settings, rank: int, start: Parameters | None, effort: float
) -> tuple[dict[str, Tensor], Solution]:
    size = int(min(_DRAWN_ITEMS, data.sizes.max()))
    draws = replace(_draws(data, settings, size, rank, effort), warm=start is not None)
    free = ProbitParameters(data, settings, draws, DrawShape(size, 2), _SHRINKAGE)
    winners, losers = list(range(size - 1)), list(range(1, size))

    def likelihood(
        parameters: Parameters, mean: Tensor, factor: Tensor, diagonal: Tensor, said: Tensor
    ) -> Tensor:
        factor = factor if rank else guessed["mean"][:, None] * scale_deviation(parameters["scale"])
        # The floor keeps single precision sound where items all but coincide.
        utilities = Utilities(mean, factor, diagonal + 1e-4, said.numel())
        return orthant.log_probability(
            *utilities.differences(said, winners, losers), _SWEEPS
        ).mean()

    if start is None:
        start = free.start(max(rank, 1))
        start["factor"] = start["factor"][:, :rank]
        start |= {} if rank else {"scale": start["mean"].new_full((), 0.3)}
    guessed = free.arrays(start)
    solution = minimise(free.problem(start, likelihood), draws)
    arrays = free.arrays(solution.parameters)
    for name in () if rank else [name for name in arrays if name.startswith("factor")]:
        arrays[name] = guessed[name.replace("factor", "mean")][:, None] * scale_deviation(
            solution.parameters["scale"]
        )
    return arrays | {"diagonal": arrays["diagonal"] + 1e-4}, solution


def _tune(
    data: Observations, settings: Settings, most: int, test_set: TestSet
) -> tuple[Parameters, float]:
    """Fit without the validation users, then choose the rank and the scale of the factor."""
    arrays, solution = _solve(data, settings, most, None, effort=0.25)
    pilot = Probit(**arrays)
    whole = pilot.arrays["factor"]
    axes = np.linalg.svd(whole * np.sqrt(data.item_counts)[:, None], full_matrices=False)[2].T

    def reduced(rank: int, scale: float) -> Probit:
        factor = whole @ axes
        diagonal = pilot.arrays["diagonal"] + np.square(factor[:, rank:]).sum(1)
        model = Probit(**pilot.arrays | {"factor": factor[:, :rank] * scale, "diagonal": diagonal})
        model.device = settings.device
        return model

    # Shrinkage has already tamed weak factors, so dropping them must clearly help.
    ranks = [len(axes), *(rank for rank in _RANKS if rank < len(axes))]
    rank = ranks[clearly_best(test_set, [reduced(rank, 1) for rank in ranks])]
    scale = _FACTOR_SCALES[clearly_best(test_set, [reduced(rank, s) for s in _FACTOR_SCALES])]
    factor = solution.parameters["factor"]
    return solution.parameters | {"factor": factor @ torch.tensor(axes[:, :rank]).to(factor)}, scale

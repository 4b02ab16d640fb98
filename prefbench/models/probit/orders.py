"""Fit the panel probit to one order a person.

Where it is cheap, every step passes over the whole orders. Otherwise each step draws random sets of
a person's items, for a composite likelihood. Both ways have the same parameters and priors, which
follow from the orders' lengths, so they give nearly the same fit.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import ndtri
from torch import Tensor

from prefbench.data.observations import Observations
from prefbench.data.shuffles import sample_users, strict_orders
from prefbench.models import priors
from prefbench.models.audiences import audience_share, audiences
from prefbench.models.coding import Coding
from prefbench.models.evidence import busy_items
from prefbench.models.item_map import ItemMap
from prefbench.models.probit.panel import PanelFit, finish, likeliest_mean_priors, pilot_fit
from prefbench.models.probit.panel_answers import WholeAnswers
from prefbench.models.probit.panel_parameters import (
    FactorPrior,
    Parametrisation,
    SaturatingFactorPrior,
)
from prefbench.models.probit.shrinkage import CovarianceScore
from prefbench.models.probit.tastes import Tastes
from prefbench.models.settings import Settings
from prefbench.numerics import orthant
from prefbench.numerics.utilities import Utilities, look_up
from prefbench.optim.backend import Minibatches
from prefbench.optim.draws import Sampler, as_tensor
from prefbench.seeds import derive_seed, generator

# A pass costs the square of each order's length, and its factorisation as much again at this
# length. At this total, passes were measured to take as long as the shortest stream.
_DOUBLING_LENGTH, _MOST_COST = 100, 400_000
# With fewer answers for each loading, factors can fit single people's orders.
_ANSWERS_PER_LOADING = 8
_DRAWN_ITEMS = 16
_SWEEPS = 3
# Drawn pairs of items: the least, how many each parameter needs, and the most draws.
_LEAST_PAIRS, _PAIRS_PER_PARAMETER, _MOST_DRAWS = 2e6, 5000, 1e6
# Adam's, set by trial.
_RATE = 0.05
# Enough for a start along the principal axes.
_SAMPLED_ROWS_PER_ITEM, _SUBSPACE_STEPS = 500, 16
# The precision that a weak factor meets, as a share of how far noise may reach. On generated
# orders with no factors, 0.7 let noise in and this did not.
_SHRINKAGE = 0.85

# (size, draws) items, best first, and the observation that each draw is from.
Draws = tuple[Tensor, Tensor]


def fit_orders(data: Observations, coding: Coding, settings: Settings, rank: int) -> PanelFit:
    """With a rank of 0, tastes are independent, but for a scale of each person's on the means."""
    guess, deviation = priors.rough_means(data)
    space = Parametrisation(_item_map(data, settings, guess, deviation), coding)
    answers_per_row = min(len(data), len(data.item) / busy_items(data, settings))
    rank = min(rank, len(space.usage), math.ceil(answers_per_row / _ANSWERS_PER_LOADING))
    orders: _WholeOrders | _DrawnOrders
    if np.square(data.sizes, dtype=float) @ (1 + data.sizes / _DOUBLING_LENGTH) <= _MOST_COST:
        orders = _WholeOrders(data, coding, settings)
    else:
        orders = _DrawnOrders(data, coding, settings, rank)
    worth = priors.effective_draws(data, orders.shape)
    information = space.usage * worth * priors.mean_information(data, orders.shape)

    start = space.start()
    start["mean"][:, 0] = space.nearest(guess)
    chosen, tuned = space.first_priors(deviation), {"item_prior_sd": deviation}
    if coding.covariate_names:
        start = pilot_fit(orders, space, chosen, start, information)
        chosen, tuned = likeliest_mean_priors(space, chosen, start["mean"], information)
    if rank:
        prior = _factor_prior(data, space, orders.shape, orders.draws)
        start["factor"] = orders.first_factor(space, space.tastes(start, chosen)[0], prior, rank)
        chosen = replace(chosen, factor=prior)
    chosen = chosen.with_scale_on(start["mean"][:, 0], worth)
    fit = finish(orders, space, chosen, start, information)
    # Audiences are not features that a new item could have.
    return replace(fit, tuned=tuned, weights={} if settings.features is None else fit.weights)


def _item_map(
    data: Observations, settings: Settings, guess: np.ndarray, deviation: float
) -> ItemMap:
    """Without features of their own, items that the same people judged lend each other strength."""
    features = audiences(data, settings.seed) if settings.features is None else None
    if features is None or not (share := audience_share(data, features, guess, deviation)):
        return ItemMap(data, settings, torch.float32)
    return ItemMap(data, replace(settings, features=features, new_items=True), torch.float32, share)


def _factor_prior(
    data: Observations, space: Parametrisation, shape: priors.DrawShape, draws: float
) -> FactorPrior:
    """Λ is about as far as noise reaches, and k the least at which the objective is convex."""
    worth, shares = priors.effective_draws(data, shape), priors.item_shares(data)
    on_means = priors.mean_information(data, shape)
    on_covariance = priors.covariance_information(data, shape)
    # A stream's own sampling adds to the data's noise.
    noise = np.sqrt(priors.factor_noise(data, shape) ** 2 + 4 * on_covariance * shares / draws)
    squared_score = priors.largest_squared_score(data, shape)
    precision = _SHRINKAGE * (noise + squared_score)
    typical_precision = shares @ precision / (shares @ shares)
    # In units of the noise, a loading is standard normal. An order has no scale, so a factor could
    # fit one person's whole order: the ridge adds their squared score over the item's information.
    leverage = _SHRINKAGE * worth * squared_score / (1 + worth * on_means * shares)
    return SaturatingFactorPrior(
        precision=space.precision_by_row(worth * precision),
        ridge=1 + space.precision_by_row(leverage),
        degrees_of_freedom=float(worth * typical_precision**2 / on_covariance),
        person_information=space.usage * on_means,
    )


class _WholeOrders(WholeAnswers):
    """Ties are shuffled, as in a query."""

    draws = math.inf

    def __init__(self, data: Observations, coding: Coding, settings: Settings) -> None:
        super().__init__(strict_orders(data, settings.seed), coding, settings)
        self.shape = priors.DrawShape(int(data.sizes.max()), 2, by_size=False)

    def first_factor(
        self, space: Parametrisation, tastes: Tastes, prior: FactorPrior, rank: int
    ) -> Tensor:
        return CovarianceScore(self, tastes, space).first_factor(prior, rank)


class _DrawnOrders:
    """Memory and time for a step are linear in the number of items."""

    def __init__(self, data: Observations, coding: Coding, settings: Settings, rank: int) -> None:
        self.shape = priors.DrawShape(int(min(_DRAWN_ITEMS, data.sizes.max())), 2)
        self.total = priors.effective_draws(data, self.shape)
        self._seed = settings.seed
        self._sampler = Sampler(data, 2, derive_seed(settings.seed, "people"), settings.device)
        self._covariates = None
        if coding.covariate_names:
            covariates = coding.covariates(data)[data.respondent]
            self._covariates = as_tensor(covariates, settings.device).float()

        # What a draw tells grows with the pairs of items in it, and so does what it costs.
        rows = np.minimum(data.sizes, self.shape.size).mean()
        self._pairs = max(1.0, rows * (rows - 1) / 2)
        # A person's m ratings say about as much of a factor as m · rank independent pairs would.
        per_item = rank + 1 + coding.parts
        worthwhile = min(np.square(data.sizes, dtype=float).sum(), 5 * per_item * len(data.item))
        wanted = min(_PAIRS_PER_PARAMETER * per_item * busy_items(data, settings), worthwhile)
        self.draws = min(max(wanted, _LEAST_PAIRS) / self._pairs, _MOST_DRAWS)

    def solver(self, *, rough: bool) -> Minibatches:
        """A pilot gets as many draws: shifts that stop short would get too narrow a prior."""
        steps = round(64 * (self.draws / 1e4) ** 0.3)
        batch = int(self.draws / steps)
        tolerance = 1e-3 * max(self._pairs, 4)
        return Minibatches(self._draw, batch, steps, _RATE, tolerance, min(8192, 16 * batch))

    def _draw(self, count: int) -> Draws:
        observations = self._sampler.observations(count)
        rows, available = self._sampler.rows(observations, self.shape.size)
        absent = torch.arange(len(rows), device=rows.device)[:, None] >= available
        return self._sampler.best_first(rows, absent), observations

    def log_likelihoods(self, tastes: Tastes, batch: Draws) -> Iterator[Tensor]:
        """One term: an estimate of the whole composite log-likelihood."""
        items, observations = batch
        variance = tastes.stable + tastes.fresh
        utilities = Utilities(tastes.mean, tastes.factor, variance, items.numel())
        slots = list(range(len(items)))
        mean, covariance = utilities.differences(items, slots[:-1], slots[1:])
        if self._covariates is not None:
            shifts = look_up(tastes.shift, items.clamp(min=0)) * self._covariates[observations]
            mean = mean - shifts.sum(2).diff(dim=0) * (items[1:] >= 0)
        yield self.total * orthant.log_probability(mean, covariance, _SWEEPS).mean()

    def first_factor(
        self, space: Parametrisation, tastes: Tastes, _prior: FactorPrior, rank: int
    ) -> Tensor:
        """From a random start, items that are seldom drawn would take too long to find a factor."""
        data = self._sampler.data
        data = sample_users(data, self._seed, _SAMPLED_ROWS_PER_ITEM * len(data.items), len(data))
        means = tastes.mean.cpu().numpy()[data.item]
        if space.coding.covariate_names:
            covariates = space.coding.covariates(data)[data.respondent[data.owners()]]
            means = means + (tastes.shift.cpu().numpy()[data.item] * covariates).sum(1)
        loadings = _principal_loadings(data, means, rank, self._seed)
        return torch.column_stack([space.nearest(column) for column in loadings.T])


def _principal_loadings(data: Observations, means: np.ndarray, rank: int, seed: int) -> np.ndarray:
    """Rough loadings: the principal axes of the orders' normal scores, less the rows' `means`."""
    n, owner, tiers = len(data.items), data.owners(), data.tiers
    middle = np.repeat((tiers[:-1] + tiers[1:]) / 2, np.diff(tiers)) - data.offsets[owner]
    residual = -ndtri(middle / data.sizes[owner]) * np.sqrt(1 + means.var()) - means
    residual -= (np.bincount(owner, residual) / data.sizes.clip(min=1))[owner]
    weight = data.weights("fit")

    def by_person(values: np.ndarray) -> csr_array:
        return csr_array((values, data.item, data.offsets), (len(data), n))

    # Subspace iteration on the covariances between different items, scaled to be equally noisy.
    scale = np.bincount(data.item, weight[owner], n).clip(min=1) ** -0.5
    scores = by_person(residual * scale[data.item] * np.sqrt(weight)[owner])
    diagonal = np.bincount(data.item, np.square(scores.data), n)[:, None]
    images = generator(seed, "start").standard_normal((n, rank))
    for _ in range(_SUBSPACE_STEPS):
        axes = np.linalg.qr(images).Q
        images = scores.T @ (scores @ axes)
    strengths, turn = np.linalg.eigh(axes.T @ (images - diagonal * axes))
    axes = scale[:, None] * axes @ turn
    # What stands out from the noise (Marchenko and Pastur) gives each axis's variance, by least
    # squares over the pairs of items that people judged.
    judged = by_person(np.ones(len(owner)))
    aspect = weight @ np.square(judged @ np.square(scale)) / n
    excess = strengths - residual.var() * (2 * np.sqrt(aspect) + aspect)
    variance = excess.clip(min=0) / (weight @ np.square(judged @ np.square(axes))).clip(min=1e-20)
    # A column of zeros could never grow.
    least = 0.01 / (priors.item_shares(data) @ np.square(axes)).clip(min=1e-20) / rank
    # No loading exceeds an item's whole deviation.
    return (axes * np.sqrt(variance + least)).clip(-1, 1)

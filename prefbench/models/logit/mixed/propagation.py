"""People's tastes after their answers, by expectation propagation (Minka 2001), a block at once.

Tastes are `mean + root @ η`, with η standard normal before any answer.
Each choice's log-likelihood is stood in for by a quadratic in the rivals' utilities, its *site*.
Points from prior × sites, weighted to put one choice's true likelihood back, improve that site.
A normal fitted to the average curvature is too narrow, and shrinks strong tastes by a fifth.

Given a person's log-normal tastes, the others are normal and the likelihood is log-concave, as
propagation needs. So those few are integrated by adaptive Gauss-Hermite quadrature, with a copy
of the person at each node.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
import torch
from scipy.special import gammainc, gammaincinv
from torch import Tensor

from prefbench.models.logit.mixed.blocks import ChoiceBlock, rival_odds

# Nodes along each log-normal taste, by how many of them there are.
NODES = {1: 7, 2: 4, 3: 3}
_LARGEST_LOGARITHM = 6.0
_LIKELIHOOD_POINTS = 256
# The points of each pass that finds a posterior from scratch, and those that hard cases add.
_PASSES, _MORE_PASSES = (16, 16, 32, 32, 64, 128), (16,) * 6
# Under a wide prior, passes from flat sites match integration on a grid up to this count.
_UNTEMPERED = 2
# The same for the root mean square of a utility.
_UNTEMPERED_UTILITY = 16
# A site keeps at least this share of the curvature, whatever noisy points say.
_LEAST_SHARE = 0.2
_MOST_RETREATS = 8
# In a long panel many sites say the same, and moving each all the way makes them swing.
_LONG_DAMPING = 0.7
# Weights below e to minus this become 0, as subnormal numbers are slow.
_NEGLIGIBLE = 20.0
# A prime, so that no design repeats in step with the rotations.
_ROTATIONS = 251


@dataclass(frozen=True)
class WhitenedPosterior:
    """η has this mean, (people, tastes, 1), and the covariance root·rootᵀ."""

    mean: Tensor
    root: Tensor
    # Each person's, with their tastes integrated out.
    log_likelihood: Tensor


@dataclass(frozen=True)
class ChoiceSites:
    """Each set's log-likelihood is about shiftᵀu − ½ uᵀ·precision·u, in its rivals' utilities."""

    precision: Tensor
    shift: Tensor

    @classmethod
    def flat(cls, block: ChoiceBlock) -> "ChoiceSites":
        shift = torch.zeros_like(block.absent)
        return cls(shift * shift.mT, shift)


@dataclass(frozen=True)
class PassState:
    """What one pass over a block leaves to the next."""

    sites: ChoiceSites | None = None
    # The mean and covariance of each person's logarithms, which place their nodes.
    nodes: tuple[Tensor, Tensor] | None = None


@dataclass(frozen=True)
class TastePrior:
    """Tastes are `mean + root @ η`, with a row of `mean` for each person."""

    mean: Tensor
    root: Tensor
    # For each taste, 0, or ±1 where its coefficient is ±exp(taste). None if none is.
    sign: Tensor | None

    def coefficients(self, tastes: Tensor) -> Tensor:
        """From (people, tastes, points)."""
        if self.sign is None:
            return tastes
        logged = self.sign != 0
        values = tastes.clone()
        values[:, logged] = lognormal(tastes[:, logged], self.sign[logged])
        return values

    def tempered(self, block: ChoiceBlock, untempered: float = _UNTEMPERED) -> PassState:
        """A start for the passes, which doubles counts and utilities up to their true size.

        From flat sites, a high power of a likelihood would give one point all the weight. So would
        utilities in the hundreds, as for someone who was shown prices far above everyone else's.
        """
        for_counts = (block.weight.amax(1, True) / untempered).log2().ceil().clamp(min=0)
        for_utilities = (self._reach(block) / _UNTEMPERED_UTILITY).log2().ceil().clamp(min=0)
        needed = for_counts.maximum(for_utilities)
        state = PassState()
        for halvings in range(int(needed.max()), 0, -1):
            # With no weight, the sites of those who need fewer halvings stay flat.
            weight = block.weight.where(needed >= halvings, 0) / 2 ** for_counts.clamp(max=halvings)
            design = block.design / 2 ** for_utilities.clamp(max=halvings)[..., None, None]
            state, _ = self.refine(replace(block, weight=weight, design=design), state, _PASSES[0])
        return state

    def _reach(self, block: ChoiceBlock) -> Tensor:
        """(people, 1): the largest root mean square of a rival's utility, before any answer."""
        mean = self.mean[block.people, :, None].to(block.design)
        centre = self.coefficients(mean)
        axes = torch.cat([centre, self.coefficients(mean + self.root.to(mean)) - centre], 2)
        return (block.design.flatten(1, 2) @ axes).norm(dim=2).amax(1, True)

    def posterior(self, block: ChoiceBlock) -> WhitenedPosterior:
        state = self.tempered(block)
        for count in _MORE_PASSES * (block.is_long + (self.sign is not None)) + _PASSES:
            state, posterior = self.refine(block, state, count)
        return posterior

    def log_likelihoods(
        self, block: ChoiceBlock, posterior: WhitenedPosterior, seed: int
    ) -> Tensor:
        """By importance sampling: propagation's own is 0.1 too low for a very loyal person."""
        points = normal_points(len(self.root), _LIKELIHOOD_POINTS).to(block.design)
        generator = torch.Generator().manual_seed(seed)
        flips = torch.randint(2, (len(block.people), 1, len(points)), generator=generator)
        root = posterior.root * (2 * flips - 1).to(points) * (1 + 1 / (2 + len(points)))
        eta = root @ points + posterior.mean
        tastes = self.mean[block.people, :, None] + self.root.to(eta) @ eta
        _, total = rival_odds(block.utility(self.coefficients(tastes)))
        log_weight = (points.square().sum(0) - eta.square().sum(1)) / 2
        log_weight -= (block.weight[:, None] @ total.log_()[:, :, 0])[:, 0]
        volume = root.diagonal(0, 1, 2).abs().log().sum(1)
        return log_weight.logsumexp(1) - np.log(_LIKELIHOOD_POINTS) + volume

    def refine(
        self, block: ChoiceBlock, state: PassState, count: int, turn: int | None = None
    ) -> tuple[PassState, WhitenedPosterior]:
        """One pass over the answers, as in `_propagate`."""
        mean = self.mean[block.people, :, None].to(block.design)
        root = self.root.to(block.design)
        if self.sign is None:
            sites, posterior = _propagate(block, mean, root, state.sites, count, turn)
            return PassState(sites), posterior

        logged = self.sign != 0
        own = root[logged]
        centre, covariance = state.nodes or (mean[:, logged], (own @ own.T).repeat(len(mean), 1, 1))
        standard, log_weight = (torch.tensor(x).to(own) for x in _grid(len(own)))
        spread, undo = torch.linalg.cholesky(covariance), torch.linalg.pinv(own)
        logarithms = centre + spread @ standard
        # The least η that gives each node its logarithms, and the part of η that they leave free.
        eta = undo @ (logarithms - mean[:, logged])
        free = torch.eye(len(undo)).to(own) - undo @ own
        given = self.coefficients(mean + root @ eta).mT.flatten(0, 1)[..., None]
        copies = block.repeated(len(log_weight))
        sites, each = _propagate(copies, given, root @ free, state.sites, count, turn)

        log_weight = log_weight + each.log_likelihood.view(len(mean), -1) - eta.square().sum(1) / 2
        volume = (covariance.logdet() - (own @ own.T).logdet()) / 2
        weight = log_weight.softmax(1)[:, None]
        within = (each.root @ each.root.mT).view(len(mean), -1, free.numel())
        within = (weight @ within).view(-1, *free.shape) - undo @ own
        mean, between = _moments(eta + each.mean.view_as(eta.mT).mT, weight)
        root = torch.linalg.cholesky_ex(within + between + 1e-5 * torch.eye(len(free)).to(own)).L
        # Some of the old covariance stays, in case one node took all the weight.
        moved, found = _moments(logarithms, weight)
        found = found.lerp(covariance, 0.15) + (moved - centre) @ (moved - centre).mT / 8
        found.diagonal(0, 1, 2).mul_(1.001)
        posterior = WhitenedPosterior(mean, root, log_weight.logsumexp(1) + volume)
        return PassState(sites, (moved, found)), posterior


@dataclass(frozen=True)
class _Points:
    """Utilities `centre + root @ standard`. Tensors are (people, sets, ..., points)."""

    standard: Tensor
    centre: Tensor
    root: Tensor
    # The utilities' covariance under prior × sites, and how much wider the points are.
    covariance: Tensor
    widening: Tensor
    chances: Tensor
    # log(likelihood / site), corrected for the widening but for its determinant.
    log_weight: Tensor


def _posterior(
    block: ChoiceBlock, mean: Tensor, root: Tensor, sites: ChoiceSites
) -> WhitenedPosterior:
    """Prior × sites, with the log-likelihood of the sites alone."""
    rows, identity = block.design.flatten(1, 2), torch.eye(len(root)).to(root)
    precision = rows.mT @ (sites.precision @ block.design).view_as(rows)
    shift = sites.shift.flatten(1, 2).mT @ rows
    lower = torch.linalg.cholesky_ex((precision @ root).mT @ root + identity).L
    inverse = torch.linalg.solve_triangular(lower, identity.expand_as(lower), upper=False)
    slope = shift - mean.mT @ precision
    whitened = slope @ root @ inverse.mT
    evidence = (mean.mT * (slope + shift) + whitened.square()).sum((1, 2)) / 2
    return WhitenedPosterior(
        (whitened @ inverse).mT, inverse.mT, evidence - lower.diagonal(0, 1, 2).log().sum(1)
    )


def _points(
    block: ChoiceBlock, mean: Tensor, root: Tensor, sites: ChoiceSites, count: int, turn: int | None
) -> _Points:
    """Around tastes of this `mean` and `root`, which are each person's own."""
    rows, (_, sets, rivals, _) = block.design.flatten(1, 2), block.design.shape
    centre = (rows @ mean).view_as(sites.shift)
    spread = (rows @ root).view_as(block.design)
    covariance, identity = spread @ spread.mT, torch.eye(rivals).to(rows)
    # Rivals may be alike, or outnumber the tastes.
    covariance.diagonal(0, 2, 3).mul_(1.0001).add_(1e-8)
    root = torch.linalg.cholesky_ex(covariance).L
    if turn is not None:
        which = torch.arange(sets, device=rows.device) + sets * block.people[:, None]
        root = root @ _rotations(rivals).to(rows)[(which + turn % _ROTATIONS) % _ROTATIONS]
    # A choice cuts off one side, and leaves the other as wide as if it had no site. Points that
    # are about that wide have weights of finite variance.
    strength = root.mT @ sites.precision @ root
    widening, standard = strength + identity, _shell_points(rivals, count).to(rows)
    root = root @ widening
    odds, total = rival_odds((root @ standard).add_(centre + block.absent))
    slope = sites.precision @ centre - sites.shift
    square = (widening @ (strength - identity) @ widening + identity).flatten(2)[:, :, None]
    terms = torch.cat([square / 2, slope.mT @ root, centre.mT @ (slope - sites.shift) / 2], 3)
    powers = [(standard[:, None] * standard).flatten(0, 1), standard, standard[:1] ** 0]
    log_weight = terms @ torch.cat(powers)
    log_weight.addcmul_(total.log(), block.weight[..., None, None], value=-1)
    return _Points(standard, centre, root, covariance, widening, odds.div_(total), log_weight)


def _propagate(
    block: ChoiceBlock,
    mean: Tensor,
    root: Tensor,
    sites: ChoiceSites | None,
    count: int,
    turn: int | None,
) -> tuple[ChoiceSites, WhitenedPosterior]:
    """One pass over the answers, with `count` points for each. `mean` is (people, tastes, 1).

    With a `turn`, people's points are rotated differently, so that their errors cancel. Without,
    a posterior depends neither on who else is in the block nor on the order of the answers.
    """
    sites = sites or ChoiceSites.flat(block)
    old = _posterior(block, mean, root, sites)
    points = _points(block, mean + root @ old.mean, root @ old.root, sites, count, turn)
    largest = points.log_weight.amax(3, True)
    weight = (
        (points.log_weight - largest).clamp_(min=-_NEGLIGIBLE).exp_().sub_(math.exp(-_NEGLIGIBLE))
    )
    total = weight.sum(3, True)
    # The log-likelihood is that of the sites, and what each of them misses.
    missed = ((total / count).log() + largest)[..., 0, 0] + points.widening.slogdet().logabsdet
    wanted = _matched(points, weight.div_(total), block.weight[..., None, None], sites)

    def log_density(posterior: WhitenedPosterior) -> Tensor:
        _, total = rival_odds(block.utility(mean + root @ posterior.mean))
        return (
            -(total.log()[..., 0, 0] * block.weight).sum(1)
            - posterior.mean.square().sum((1, 2)) / 2
        )

    # Many surprising answers, updated at once, overshoot: go less far for whoever did.
    before = log_density(old)
    share = torch.full_like(sites.shift[:, :1, :1], _LONG_DAMPING if block.is_long else 1)
    for _ in range(_MOST_RETREATS):
        tried = ChoiceSites(
            sites.precision.lerp(wanted.precision, share), sites.shift.lerp(wanted.shift, share)
        )
        new = _posterior(block, mean, root, tried)
        if not (worse := ~(log_density(new) > before - 1)).any():
            break
        share[worse] /= 3
    # At the mean, a log-concave density is within e to the number of dimensions of its peak.
    log_likelihood = (old.log_likelihood + missed.sum(1)).minimum(before + len(root))
    return tried, WhitenedPosterior(new.mean, new.root, log_likelihood)


def _matched(points: _Points, weight: Tensor, times: Tensor, sites: ChoiceSites) -> ChoiceSites:
    """The sites that have the weighted points' moments. A set counts this many `times`."""
    weighted = points.chances * weight
    average = weighted.sum(3, True)
    curvature = times * (torch.diag_embed(average[..., 0]) - weighted @ points.chances.mT)
    # By Stein's identity, the moments match when the slope that the site misses averages 0, and
    # the precision is the curvature less the variance of that slope.
    offset = points.root @ (weight @ points.standard.T).mT
    missed = sites.precision @ points.root @ points.standard
    missed.addcmul_(points.chances, times, value=-1)
    missed -= sites.precision @ offset - times * average
    variance = (missed * weight) @ missed.mT
    # Taking off a share of the curvature is as accurate, and keeps the precision positive.
    less, whole = ((points.covariance * x).sum((2, 3), True) for x in (variance, curvature))
    precision = curvature * (1 - less / whole.clamp(min=1e-20)).clamp(min=_LEAST_SHARE)
    return ChoiceSites(precision, precision @ (points.centre + offset) - times * average)


def lognormal(logarithms: Tensor, sign: Tensor) -> Tensor:
    """Coefficients, from (people, tastes, points)."""
    return sign[:, None] * logarithms.clamp(max=_LARGEST_LOGARITHM).exp()


def _grid(dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """(dimensions, nodes), and the logarithm of each one's weight over its normal kernel."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(NODES[dimensions])
    places = np.array(list(product(range(len(nodes)), repeat=dimensions))).T
    return nodes[places], (np.log(weights / weights.sum()) + nodes**2 / 2)[places].sum(0)


def _moments(values: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    mean = values @ weight.mT
    return mean, ((values - mean) * weight) @ (values - mean).mT


@cache
def normal_points(dimensions: int, count: int) -> Tensor:
    """(dimensions, count) Sobol points in mirrored pairs. Given enough, their covariance is I."""
    engine = torch.quasirandom.SobolEngine(dimensions, scramble=True, seed=0)
    half = torch.special.ndtri(engine.draw(count // 2, dtype=torch.float64).clamp(1e-9, 1 - 1e-9))
    if len(half) >= 2 * dimensions:
        left, _, right = torch.linalg.svd(half, full_matrices=False)
        half = left @ right
    half /= half.square().mean(0).sqrt()
    return torch.cat([half, -half]).T.float().contiguous()


@cache
def _shell_points(dimensions: int, count: int) -> Tensor:
    """The same directions, with one pair in each of equally likely shells.

    Rotated at random, a few of these have next to no bias. A few Sobol points have the wrong
    mix of lengths, which no rotation mends, and which inflates a fitted scale by several percent.
    """
    half, shape = normal_points(dimensions, count)[:, : count // 2], dimensions / 2
    edges = gammaincinv(shape, np.linspace(0, 1, count // 2 + 1))
    mean_squares = np.diff(gammainc(shape + 1, edges)) * dimensions * (count // 2)
    lengths = half.norm(dim=0)
    half = half * torch.tensor(mean_squares).float().sqrt()[lengths.argsort().argsort()] / lengths
    return torch.cat([half, -half], 1)


@cache
def _rotations(dimensions: int) -> Tensor:
    """(_ROTATIONS, dimensions, dimensions), uniformly random and always the same."""
    shape, generator = (_ROTATIONS, dimensions, dimensions), torch.Generator().manual_seed(0)
    turns, upper = torch.linalg.qr(torch.randn(shape, generator=generator))
    return (turns * upper.diagonal(0, 1, 2).sign()[:, None]).contiguous()

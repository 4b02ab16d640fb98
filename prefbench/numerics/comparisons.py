"""A Gaussian vector of comparisons, given that each was won or tied.

Batches come first: `mean` is (B, D) and `covariance` is (B, D, D). Expectation propagation (Minka
2001) stands a noisy observation, a site, in for each win. All sites are revised at once, with one
factorisation, so long histories are cheap, and a fit can keep its sites from step to step.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from prefbench.numerics.normal import log_cdf, log_pdf

# Revising all sites at once overshoots where many comparisons share a winner.
_DAMPING = 0.7
_MOST_SWEEPS, _FAR = 60, 0.1
# A site that explains less of its variance than this would vanish in single precision.
_LEAST_EXPLAINED = 1e-3
# √(Φ(g)·Φ(−g)), half a win each way, is close to ½·exp(−g²/π): the density at 0 of g plus noise of
# variance π/2. This is how much noise a tie adds to its comparison's own.
TIE_NOISE = math.pi / 2 - 1


@dataclass(frozen=True)
class SitePosterior:
    """With K the covariance plus the sites' variances, K⁻¹ = rootᵀ·root.

    The score, K⁻¹·(sites − mean), is the gradient of the log probability in the mean.
    A quantity whose covariance with the comparisons is c gains c·score, and loses ‖root·c‖².
    """

    root: Tensor
    score: Tensor
    log_probability: Tensor


class Sites:
    """`tied` marks the comparisons that were observed to be 0, rather than positive."""

    def __init__(self, tied: Tensor) -> None:
        self._tied = tied
        self._precision: Tensor | None = None
        self._shift = torch.empty(0)

    def settle(self, mean: Tensor, covariance: Tensor, tolerance: float) -> SitePosterior:
        """Revise the sites until the means that they match are within `tolerance` deviations."""
        if self._precision is None:
            variance = covariance.diagonal(dim1=1, dim2=2)
            precision, shift, _ = _matched(mean, variance)
            # A win tells less when others like it have been counted.
            overlap = (covariance.square() / variance[:, None]).sum(2) / variance
            self._precision, self._shift = precision / overlap, shift / overlap
        for _ in range(_MOST_SWEEPS):
            posterior, mismatch = self._sweep(mean, covariance)
            if not mismatch > tolerance:
                break
        if not mismatch <= max(tolerance, _FAR):
            # A trial step of a fit may be absurd, and must not spoil the sites for the next.
            self._precision = None
        return posterior

    def _sweep(self, mean: Tensor, covariance: Tensor) -> tuple[SitePosterior, float]:
        """The posterior before this revision, and how far it was from what the wins ask for."""
        root, residual, log_density = self._whitened(mean, covariance)
        score = (root * residual[..., None]).sum(1)
        log_scale, mismatch = self._revise(score, root.square().sum(1))
        return SitePosterior(root, score, log_scale + log_density), float(mismatch.mean().sqrt())

    def _observations(self) -> tuple[Tensor, Tensor]:
        """The value that each site stands for having observed, and its variance."""
        assert self._precision is not None
        noise = self._precision.reciprocal().masked_fill_(self._tied, 0)
        return self._shift * noise, noise

    def _whitened(self, mean: Tensor, covariance: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The root of K⁻¹, the observations' residuals times that, and their log density."""
        observed, noise = self._observations()
        total = covariance.clone()
        total.diagonal(dim1=1, dim2=2).add_(noise)
        lower, failed = torch.linalg.cholesky_ex(total)
        if failed.any():
            lower.fill_(math.nan)
        identity = torch.eye(mean.shape[1], dtype=mean.dtype, device=mean.device)
        root = torch.linalg.solve_triangular(lower, identity, upper=False)
        residual = (root * (observed - mean)[:, None]).sum(2)
        log_density = -residual.square() / 2 - lower.diagonal(dim1=1, dim2=2).log()
        return root, residual, log_density.sum(1)

    def _revise(self, score: Tensor, precision_left_out: Tensor) -> tuple[Tensor, Tensor]:
        """From K⁻¹'s diagonal. Gives the log of the sites' scales, and each one's mismatch."""
        assert self._precision is not None
        observed, noise = self._observations()
        # Each comparison as the other sites alone predict it: its cavity.
        left_out = precision_left_out.reciprocal()
        variance = (left_out - noise).maximum(left_out * 1e-6)
        centre = observed - score * left_out
        precision, shift, log_mass = _matched(centre, variance)
        narrowed = variance / (1 + variance * precision)
        wanted = (centre / variance + shift) * narrowed
        mismatch = (wanted - centre - score * variance).square() / narrowed
        log_scale = log_mass + (score.square() * left_out + left_out.log()) / 2
        log_scale.masked_fill_(self._tied, -0.5 * math.log(2 * math.pi))
        self._precision = self._precision.lerp(precision, _DAMPING)
        self._shift = self._shift.lerp(shift, _DAMPING)
        return log_scale.sum(1), mismatch.masked_fill_(self._tied, 0)


@dataclass(frozen=True)
class Independent:
    """(B, D) comparisons mean + loading·u + noise. Only u is shared between the B answers."""

    mean: Tensor
    loading: Tensor
    noise: Tensor
    tied: Tensor
    # How many times each answer was given.
    count: Tensor


@dataclass(frozen=True)
class SharedPosterior:
    """u has this mean, and the covariance root·rootᵀ."""

    mean: Tensor
    root: Tensor
    log_probability: Tensor
    # Of each batch of answers, where u is at its mean.
    given_mean: list[SitePosterior]


def settle_shared(batches: Sequence[Independent], tolerance: float) -> SharedPosterior:
    """The same fixed point as `Sites.settle`, for a standard normal u, in its space of weights.

    By Woodbury's identity a sweep is linear in the answers, and cubic only in the length of u.
    """
    sites = [Sites(batch.tied) for batch in batches]
    for own, batch in zip(sites, batches, strict=True):
        variance = batch.noise.diagonal(dim1=1, dim2=2) + batch.loading.square().sum(2)
        own._precision, own._shift, _ = _matched(batch.mean, variance)
    identity = torch.eye(batches[0].loading.shape[2]).to(batches[0].mean)
    for _ in range(_MOST_SWEEPS):
        precision, shift = identity.clone(), identity.new_zeros(len(identity))
        whitened, log_probability = [], identity.new_zeros(())
        for own, batch in zip(sites, batches, strict=True):
            root, residual, log_density = own._whitened(batch.mean, batch.noise)
            loading = root @ batch.loading
            counted = (loading * batch.count[:, None, None]).flatten(0, 1).T
            precision.addmm_(counted, loading.flatten(0, 1))
            shift += counted @ residual.flatten()
            log_probability += batch.count @ log_density
            whitened.append((root, residual, loading))
        lower = torch.linalg.cholesky(precision)
        spread = torch.linalg.solve_triangular(lower, identity, upper=False).T
        mean = spread @ (shift @ spread)
        log_probability += shift @ mean / 2 - lower.diagonal().log().sum()

        given_mean, mismatches = [], []
        for own, batch, (root, residual, loading) in zip(sites, batches, whitened, strict=True):
            score = (root * (residual - loading @ mean)[..., None]).sum(1)
            explained = (root.mT @ loading @ spread).square().sum(2)
            log_scale, mismatch = own._revise(score, root.square().sum(1) - explained)
            log_probability += batch.count @ log_scale
            given_mean.append(SitePosterior(root, score, log_scale))
            mismatches.append(mismatch.flatten())
        if not torch.cat(mismatches).mean().sqrt() > tolerance:
            break
    return SharedPosterior(mean, spread, log_probability, given_mean)


def _matched(mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The site that gives N(mean, variance) its moments when positive, and the log of that mass."""
    deviation = variance.sqrt()
    z = mean / deviation
    log_mass = log_cdf(z)
    hazard = (log_pdf(z) - log_mass).clamp_(min=-30).exp_()
    explained = (hazard * (hazard + z)).clamp_(_LEAST_EXPLAINED, 1 - _LEAST_EXPLAINED)
    precision = explained / ((1 - explained) * variance)
    return precision, precision * (mean + deviation * hazard / explained), log_mass


def log_probability(mean: Tensor, covariance: Tensor, sites: Sites, tolerance: float) -> Tensor:
    """log P(the wins), times the density of the ties, for each of a batch. It is differentiable."""
    return _LogProbability.apply(mean, covariance, sites, tolerance)


class _LogProbability(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, mean: Tensor, covariance: Tensor, sites: Sites, tolerance: float
    ) -> Tensor:
        ctx.posterior = sites.settle(mean, covariance, tolerance)
        return ctx.posterior.log_probability.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None, None]:
        root, score = ctx.posterior.root, ctx.posterior.score
        in_mean = score * upstream[:, None]
        in_covariance = (root.mT @ root).mul_(upstream[:, None, None] / -2)
        return (
            in_mean,
            in_covariance.addcmul_(in_mean[..., None], score[:, None], value=0.5),
            None,
            None,
        )

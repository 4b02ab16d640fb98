"""A Gaussian vector, given that its leading coordinates are positive.

Every function takes a batch with the batch axis last: `mean` is (D, Q), `covariance` is (D, D, Q),
and the first `count` coordinates are the constraints.

Expectation propagation (Minka 2001) is quick, and close when the result is nearly Gaussian. Its own
third and fourth cumulants correct it, and tell when it is not. Then it serves as the proposal for
sequential conditioning (GHK) on fixed Sobol points, which is right for any covariance.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from prefbench.numerics.normal import cdf, log_cdf, log_pdf

# Below these standard scores a truncated normal is taken to be exponential.
_EXPONENTIAL_BELOW = {torch.float32: -4.0, torch.float64: -30.0}
_DEEPEST_DRAW = -6.0
# These thresholds were set by trial, for a mean error below 1e-3. Sampling takes over past this
# much skewness, and weighs both sides where the last coordinate keeps under this share of its
# variance, given the constraints' values.
_MOST_DOUBT, _STEEP_BELOW = 0.1, 0.2
# A few points agree by luck more often where the answer is steep.
_POINTS, _STEEP_POINTS = (32, 256, 1024, 4096), (64, 256, 1024, 4096)
_MOST_DISAGREEMENT = 3e-3
_WORKING_FLOATS = 1 << 15
# A CPU is quickest on batches that fit its cache, and a GPU on far larger ones.
GPU_BATCH_FACTOR = 64

# From some queries and points in the unit cube: each point's weight of a win, and whole weight.
Estimate = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Approximation:
    """The Gaussian that results when constraint j becomes exp(shift·z − precision·z²/2)."""

    mean: Tensor
    covariance: Tensor
    precision: Tensor
    shift: Tensor
    # How many standard deviations each constraint would have to spare, given only the others.
    slack: Tensor
    # The log of the ratio of this covariance's determinant to the original one's.
    log_narrowing: Tensor

    @property
    def score(self) -> Tensor:
        """The gradient, in the constraints' original means, of the log of their probability."""
        return self.shift - self.precision * self.mean[: len(self.shift)]

    def log_mass(self, mean: Tensor) -> Tensor:
        """log E[the product of the stand-ins], for constraints whose original means are these."""
        return ((self.shift * self.mean + self.score * mean).sum(0) + self.log_narrowing) / 2

    def log_probability(self, mean: Tensor) -> Tensor:
        """log P(every coordinate is positive), where each is a constraint."""
        variance = self.covariance.diagonal().T
        cavity_precision = (1 / variance - self.precision).clamp(min=1e-12)
        cavity_shift = self.mean / variance - self.shift
        slack = cavity_shift * cavity_precision.rsqrt()
        # Each stand-in is scaled to have the same mass under its cavity as the constraint has.
        scales = 2 * log_cdf(slack) + slack.square() - self.mean.square() / variance
        scales -= (variance * cavity_precision).log()
        return scales.sum(0) / 2 + self.log_mass(mean)

    def take(self, batch: Tensor | slice) -> "Approximation":
        return Approximation(*(part[..., batch] for part in vars(self).values()))


def propagate(mean: Tensor, covariance: Tensor, count: int, sweeps: int) -> Approximation:
    """Expectation propagation: match each constraint's mean and variance in turn."""
    mean, covariance = mean.clone(), covariance.clone()
    precision, shift, slack = mean.new_zeros((3, count, mean.shape[-1]))
    log_narrowing = mean.new_zeros(mean.shape[1:])
    # Alternate constraints of a chain barely interact, so this order settles soonest.
    for j in [*range(0, count, 2), *range(1, count, 2)] * sweeps:
        variance = covariance[j, j].clamp(min=1e-30)
        inverse = variance.reciprocal()
        cavity_precision = torch.maximum(inverse - precision[j], inverse * 1e-12)
        cavity_shift = mean[j] * inverse - shift[j]
        deviation = cavity_precision.rsqrt()
        slack[j] = cavity_shift * deviation
        unit_mean, unit_variance = _truncated_moments(slack[j])
        new_mean, new_variance = deviation * unit_mean, unit_variance / cavity_precision
        precision[j] = new_variance.reciprocal() - cavity_precision
        shift[j] = new_mean / new_variance - cavity_shift
        log_narrowing += (new_variance * inverse).log_()
        gain = covariance[j] * inverse
        mean.addcmul_(gain, new_mean - mean[j])
        covariance.addcmul_(gain[:, None], gain * (new_variance - variance))
    return Approximation(mean, covariance, precision, shift, slack, log_narrowing)


def _hazard(z: Tensor) -> Tensor:
    # Far above 0 it is negligible, and must not become a slow subnormal number.
    return log_pdf(z.clamp(max=10)).exp_() / cdf(z)


def _truncated_moments(z: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and variance of N(z, 1), given that it is positive."""
    floor = _EXPONENTIAL_BELOW[z.dtype]
    safe = z.clamp(min=floor)
    hazard = _hazard(safe)
    mean = safe + hazard
    narrowing = floor / z.clamp(min=floor * 1e4, max=floor)
    return mean * narrowing, (1 - hazard * mean) * narrowing.square()


def truncated_shape(z: Tensor) -> tuple[Tensor, Tensor]:
    """Skewness and excess kurtosis of N(z, 1), given that it is positive."""
    z = z.clamp(_EXPONENTIAL_BELOW[z.dtype], 10)
    hazard = _hazard(z)
    mean = z + hazard
    variance = 1 - hazard * mean
    third = hazard * (mean * mean - variance)
    fourth = hazard * 2 * mean * variance - third * (mean + hazard)
    return third / (variance * variance.sqrt()), fourth / variance.square()


def sweeps_for(count: int) -> int:
    return min(count, 2 + count // 4, 8)


@dataclass(frozen=True)
class Coordinates:
    """Some further coordinates (F, Q), before the constraints are known."""

    mean: Tensor
    covariance: Tensor
    # Their covariance with the constraints, as (count, F, Q).
    cross: Tensor


@dataclass(frozen=True)
class Orthant:
    """Constraints that are propagated once, and then tell of any further coordinates."""

    mean: Tensor
    covariance: Tensor
    fit: Approximation
    # With K the covariance plus the stand-ins' variances, K⁻¹ = rootᵀ·root.
    root: Tensor
    # Of each constraint: its standard deviation in the fit, and its skewness and excess kurtosis.
    shape: Tensor

    @classmethod
    def of(cls, mean: Tensor, covariance: Tensor, sweeps: int) -> "Orthant":
        """Here every coordinate is a constraint."""
        fit = propagate(mean, covariance, len(mean), sweeps)
        identity = torch.eye(len(mean)).to(mean)[..., None]
        # The form of Rasmussen and Williams (2006, section 3.6), which is stable for any precision.
        scale = fit.precision.clamp(min=0).sqrt()
        lower = _cholesky(covariance * scale * scale[:, None] + identity)
        root = identity * scale
        for j in range(len(mean)):
            root[j] /= lower[j, j]
            root[j + 1 :].addcmul_(lower[j + 1 :, j, None], root[j], value=-1)
        deviation = fit.covariance.diagonal().T.clamp(min=1e-30).sqrt()
        shape = torch.stack([deviation, *truncated_shape(fit.slack)])
        return cls(mean, covariance, fit, root, shape)

    def take(self, batch: Tensor | slice) -> "Orthant":
        mean, covariance, root, shape = (
            x[..., batch] for x in (self.mean, self.covariance, self.root, self.shape)
        )
        return Orthant(mean, covariance, self.fit.take(batch), root, shape)

    def _conditioned(self, further: Coordinates) -> Coordinates:
        whitened = _times(self.root, further.cross)
        solved = _times(self.root.transpose(0, 1), whitened)
        return Coordinates(
            further.mean + (further.cross * self.fit.score[:, None]).sum(0),
            further.covariance - _times(whitened.transpose(0, 1), whitened),
            further.cross - _times(self.covariance, solved),
        )

    def _extended(self, further: Coordinates) -> Approximation:
        mean, covariance = _joint(self.fit.mean, self.fit.covariance, self._conditioned(further))
        return replace(self.fit, mean=mean, covariance=covariance)

    def is_positive(self, last: Coordinates) -> Tensor:
        """The chance that one further coordinate is positive, given that the constraints are."""
        known = self._conditioned(last)
        deviation, skewness, kurtosis = self.shape
        scale = known.covariance[0, 0].clamp(min=1e-30).rsqrt()
        correlation = known.cross[:, 0] * scale / deviation
        skews = skewness * correlation**3
        z = known.mean[0] * scale
        # The Cornish-Fisher expansion, held constant in the tails, where its polynomials run away.
        x = z.clamp(-2.5, 2.5)
        excess = (kurtosis * correlation.square().square()).sum(0)
        answer = cdf(z + skews.sum(0) / 6 * (x * x - 1) - excess / 24 * x * (x * x - 3))

        doubt = skews.abs().sum(0) * (-z.square() / 8).exp()
        pending = (doubt > _MOST_DOUBT).nonzero()[:, 0]
        if len(pending):
            some, last = (
                self.take(pending),
                Coordinates(*(x[..., pending] for x in vars(last).values())),
            )
            answer[pending] = _sampled_answer(
                *_joint(some.mean, some.covariance, last), some._extended(last)
            )
        return answer

    def largest_shares(self, further: Coordinates, points: int) -> Tensor:
        """(1 + F, Q): the chances that 0, or each further coordinate, is the largest."""
        count, (free, batch) = len(self.mean), further.mean.shape
        cube, sequence = (
            sobol_points(count + free, points, self.mean.device),
            _Sequence.of(self._extended(further)),
        )
        normal, shares = _quantile(cube[count:]), []
        for k in torch.arange(batch, device=cube.device).split(1):
            log_weight, centre = sequence.draw(k, cube[:count])
            values = centre[..., 0] + sequence.root[..., k][..., 0] @ normal
            values = torch.cat([torch.zeros_like(values[:1]), values])
            totals = (values == values.amax(0)).float() @ _relative(log_weight)
            shares.append(totals / totals.sum())
        return torch.cat(shares, 1).double()


def _times(left: Tensor, right: Tensor) -> Tensor:
    """Matrix products, with the batch last."""
    return (left[:, :, None] * right).sum(1)


def _joint(mean: Tensor, covariance: Tensor, further: Coordinates) -> tuple[Tensor, Tensor]:
    upper = torch.cat([covariance, further.cross], 1)
    lower = torch.cat([further.cross.transpose(0, 1), further.covariance], 1)
    return torch.cat([mean, further.mean]), torch.cat([upper, lower])


def _sampled_answer(mean: Tensor, covariance: Tensor, fit: Approximation) -> Tensor:
    sequence, answer = _Sequence.of(fit), torch.empty_like(fit.mean[0])

    def estimate(batch: Tensor, cube: Tensor) -> tuple[Tensor, Tensor]:
        log_weight, centre = sequence.draw(batch, cube)
        weight = _relative(log_weight)
        return cdf(centre[0].div_(sequence.root[0, 0, batch]).clamp_(min=-6)).mul_(weight), weight

    # Where the constraints all but fix the last coordinate, it is a step function of the draws.
    is_steep = sequence.root[0, 0].square() < _STEEP_BELOW * fit.covariance[-1, -1]
    smooth, steep = (~is_steep).nonzero()[:, 0], is_steep.nonzero()[:, 0]
    _settle(answer, smooth, estimate, len(fit.slack), _POINTS)
    if len(steep):
        answer[steep] = _by_both_sides(mean[..., steep], covariance[..., steep])
    return answer


def _by_both_sides(mean: Tensor, covariance: Tensor) -> Tensor:
    """Weigh the orthant where the last coordinate is positive against that where it is negative.

    In each, that coordinate is one more constraint, and is drawn exactly if it is a tight one.
    """
    size, count = mean.shape
    sign = torch.ones_like(mean).tile(2)
    sign[-1, count:] = -1
    mean, covariance = mean.tile(2) * sign, covariance.tile(2) * sign * sign[:, None]
    fit = propagate(mean, covariance, size, sweeps_for(size))
    sequence, answer = _Sequence.of(fit), mean.new_empty(count)
    log_scale = fit.log_mass(mean) + sequence.stretch.log1p().sum(0)

    def estimate(batch: Tensor, cube: Tensor) -> tuple[Tensor, Tensor]:
        both = torch.cat([batch, batch + count])
        log_weight = sequence.draw(both, cube)[0].add_(log_scale[both].float())
        weight = _relative(log_weight.view(-1, len(batch))).view(-1, 2, len(batch))
        return weight[:, 0], weight.sum(1)

    _settle(answer, torch.arange(count, device=mean.device), estimate, size - 1, _STEEP_POINTS)
    return answer


def _settle(
    answer: Tensor, pending: Tensor, estimate: Estimate, dimensions: int, counts: tuple[int, ...]
) -> None:
    """Fill in these answers, with more and more points until their two halves agree."""
    for points in counts:
        if not len(pending):
            break
        cube, unsettled = sobol_points(dimensions, points, answer.device), []
        step = _WORKING_FLOATS // points * (1 if answer.is_cpu else GPU_BATCH_FACTOR)
        for batch in pending.split(step):
            won, weight = (x.unflatten(0, (2, -1)).sum(1).double() for x in estimate(batch, cube))
            answer[batch] = won.sum(0) / weight.sum(0)
            first, second = won / weight
            unsettled.append(batch[~((first - second).abs() < _MOST_DISAGREEMENT)])
        pending = torch.cat(unsettled)


def _relative(log_weight: Tensor) -> Tensor:
    return log_weight.sub_(log_weight.amax(0)).clamp_(min=-60).exp_()


def log_probability(mean: Tensor, covariance: Tensor, sweeps: int) -> Tensor:
    """log P(every coordinate is positive), by expectation propagation. It is differentiable."""
    return _LogOrthantProbability.apply(mean, covariance, sweeps)


class _LogOrthantProbability(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, mean: Tensor, covariance: Tensor, sweeps: int) -> Tensor:
        ctx.fit = propagate(mean, covariance, len(mean), sweeps)
        return ctx.fit.log_probability(mean)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        fit = ctx.fit
        score, half = fit.score, fit.precision * (upstream / 2)
        in_covariance = (fit.covariance * half[:, None]).mul_(fit.precision)
        in_covariance.addcmul_(score[:, None], score * (upstream / 2))
        in_covariance.diagonal().sub_(half.T)
        return score * upstream, in_covariance, None


@lru_cache(maxsize=8)
def sobol_points(dimensions: int, points: int, device: torch.device) -> Tensor:
    """The same evenly spread points in the open unit cube each time, as (dimensions, points)."""
    engine = torch.quasirandom.SobolEngine(max(dimensions, 1), scramble=True, seed=0)
    cube = engine.draw(points).clamp(1e-6, 1 - 1e-6)
    return cube.T[:dimensions].contiguous().to(device)


@dataclass(frozen=True)
class _Sequence:
    """The approximation as a chain of conditionals, tightest constraint first.

    In units of its own step, it gives constraint j N(centre, 1), given the draws so far. Without
    its stand-in for that constraint, this is N((centre + gap)·(1 + stretch), (1 + stretch)²).
    Only small differences are formed from these, so single precision serves.
    """

    # Each coordinate's centre is `start` plus `slope` times the earlier draws' residuals.
    start: Tensor
    slope: Tensor
    # The gap is offset + centre · stretch.
    offset: Tensor
    stretch: Tensor
    # The Cholesky factor of the other coordinates, given all the constraints.
    root: Tensor

    @classmethod
    def of(cls, fit: Approximation) -> "_Sequence":
        count, size = len(fit.slack), len(fit.mean)
        tightest = fit.slack.argsort(dim=0, stable=True)
        others = torch.arange(count, size, device=tightest.device)[:, None]
        order = torch.cat([tightest, others.expand(-1, tightest.shape[1])])
        root = _cholesky(
            fit.covariance.flatten(0, 1)
            .gather(0, (order[:, None] * size + order).flatten(0, 1))
            .view_as(fit.covariance)
        )
        step = root.diagonal().T[:count]
        unit = torch.cat([step, torch.ones_like(fit.mean[count:])])
        deviation = (1 - fit.precision.gather(0, tightest) * step.square()).clamp(min=1e-12).rsqrt()
        parts = (
            fit.mean.gather(0, order) / unit,
            root[:, :count] / unit[:, None],
            -fit.shift.gather(0, tightest) * step * deviation,
            deviation - 1,
            root[count:, count:],
        )
        return cls(*(part.float() for part in parts))

    def draw(self, batch: Tensor, cube: Tensor) -> tuple[Tensor, Tensor]:
        """Log-weights (points, Q) of draws of the constraints, and the other coordinates' means.

        Each draw obeys its own constraint exactly, and anticipates the later ones. Where there
        are no other coordinates, the last constraint needs no draw, and no row of `cube`.
        """
        start, slope, offset, stretch = (
            x[..., batch] for x in (self.start, self.slope, self.offset, self.stretch)
        )
        # Until the first draw, every point has the same centres, and they are computed once.
        centres, log_weight = start[:, None], start.new_zeros((cube.shape[1], len(batch)))
        for j in range(len(offset)):
            centre, deviation = centres[0], stretch[j] + 1
            gap = torch.addcmul(offset[j], centre, stretch[j])
            z = centre + gap
            overshoot = (_DEEPEST_DRAW - z).clamp_(min=0)
            mass, safe_gap = cdf(z.clamp(min=_DEEPEST_DRAW)), gap + overshoot
            log_weight.add_(mass.log()).addcmul_(safe_gap, safe_gap.add(centre, alpha=2), value=0.5)
            if j == len(cube):
                break
            draw = overshoot - _quantile(mass * cube[j, :, None])
            residual = torch.addcmul(gap.addcmul_(z, stretch[j]), draw, deviation)
            centres = torch.addcmul(centres[1:], slope[j + 1 :, j, None], residual)
        return log_weight, centres.expand(-1, len(log_weight), -1)


def _quantile(share: Tensor) -> Tensor:
    """Φ⁻¹ down to 1e-15, which is all that draws need, at three times the speed of `ndtri`."""
    return share.double().mul_(2).sub_(1).erfinv_().float().mul_(2**0.5)


def _cholesky(covariance: Tensor) -> Tensor:
    """The factors of a batch (D, D, Q) that may be singular, or just short of it by rounding."""
    root, left = torch.zeros_like(covariance), covariance.clone()
    for j in range(len(covariance)):
        least = covariance[j, j].abs() * 1e-12 + 1e-60
        root[j, j] = torch.maximum(left[j, j], least).sqrt()
        column = root[j + 1 :, j] = left[j + 1 :, j] * ((left[j, j] > least) / root[j, j])
        left[j + 1 :, j + 1 :].addcmul_(column[:, None], column, value=-1)
    return root

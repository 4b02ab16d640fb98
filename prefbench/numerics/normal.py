"""Normal probabilities in logs, with closed-form derivatives."""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.special import log_ndtr

_SQRT_HALF = math.sqrt(0.5)
_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
# Single precision is for noisy gradients, which need few digits.
_PLACKETT_NODES = {torch.float32: 4, torch.float64: 18}
_TAIL_NODES = {torch.float32: 16, torch.float64: 64}


def cdf(x: Tensor) -> Tensor:
    """Φ(x). Unlike torch's `ndtr`, this keeps its relative accuracy in the lower tail."""
    return torch.erfc(x * -_SQRT_HALF).mul_(0.5)


def log_pdf(x: Tensor) -> Tensor:
    return -0.5 * x * x - _LOG_SQRT_2PI


def log_cdf(x: Tensor) -> Tensor:
    """log Φ(x)."""
    return _LogCdf.apply(x)


class _LogCdf(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        # `log_ndtr` is several times slower, and only needed where Φ would underflow.
        value = cdf(x).log_() if not x.numel() or x.min() > -10 else log_ndtr(x)
        ctx.save_for_backward(x, value)
        return value

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        x, value = ctx.saved_tensors
        return (log_pdf(x) - value).clamp_(min=-80).exp_().mul_(upstream)


def log_cdf2(a: Tensor, b: Tensor, rho: Tensor) -> Tensor:
    """log P(X < a, Y < b) for standard normals of correlation `rho`; all three are vectors."""
    return _LogCdf2.apply(a, b, rho)


class _LogCdf2(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, rho: Tensor) -> Tensor:
        value, reliable = _plackett(a, b, rho)
        hard = (~reliable).nonzero()[:, 0]
        if len(hard):
            parts = (x[hard].double() for x in (a, b, rho))
            value[hard] = _rotated(_TAIL_NODES[a.dtype], *parts).to(a.dtype)
        ctx.save_for_backward(a, b, rho, value, hard)
        return value

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, ...]:
        a, b, rho, value, hard = ctx.saved_tensors
        slopes = _slopes(a, b, rho, value, in_logs=False)
        if len(hard):
            parts = (x[hard].double() for x in (a, b, rho, value))
            slopes[:, hard] = _slopes(*parts, in_logs=True).to(a.dtype)
        return tuple(slopes.mul_(upstream))


def _slopes(a: Tensor, b: Tensor, rho: Tensor, value: Tensor, *, in_logs: bool) -> Tensor:
    """The derivatives of log Φ₂ in a, b and rho. Logs are slower, and safe in the tails."""
    scale = ((1 - rho) * (1 + rho)).rsqrt_()
    limits = torch.stack([a, b])
    other = torch.addcmul(limits.flip(0), limits, rho, value=-1).mul_(scale)
    log_ratio = torch.addcmul(-_LOG_SQRT_2PI - value, limits, limits, value=-0.5)
    in_rho = (log_ratio[0] + log_pdf(other[0])).exp_().mul_(scale)
    in_limits = (log_ratio + log_ndtr(other)).exp() if in_logs else log_ratio.exp_() * cdf(other)
    return torch.cat([in_limits, in_rho[None]])


@cache
def _legendre(count: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """Gauss-Legendre nodes (as a column) and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (
        torch.tensor((nodes[:, None] + 1) / 2, dtype=dtype, device=device),
        torch.tensor(weights / 2, dtype=dtype, device=device),
    )


def _plackett(a: Tensor, b: Tensor, rho: Tensor) -> tuple[Tensor, Tensor]:
    """Integrate the density over the correlation from 0 (Plackett 1954), and say where to trust it.

    This is quick, but rough near rho = ±1, and it cancels where the result is tiny.
    """
    nodes, weights = _legendre(_PLACKETT_NODES[a.dtype], a.dtype, a.device)
    square = nodes * rho
    exponent = torch.addcmul(torch.addcmul(a * a, b, b).mul_(-0.5), square, a * b)
    precision = square.square_().neg_().add_(1).reciprocal_()
    density = exponent.mul_(precision).clamp_(min=-80).exp_().mul_(precision.sqrt_())
    independent = cdf(a).mul_(cdf(b))
    value = torch.addcmul(independent, weights @ density, rho, value=0.5 / math.pi)
    reliable = (rho.abs() < 0.8) & (value > independent.mul_(0.01).add_(1e-5))
    return value.log_(), reliable


def _rotated(nodes: int, a: Tensor, b: Tensor, rho: Tensor) -> Tensor:
    """log Φ₂ with relative accuracy everywhere.

    Write X, Y = narrow·U ± wide·V for independent U and V, where narrow ≤ wide, and integrate over
    U. What is left is smooth and close to a Gaussian in shape, whatever rho is.
    """
    points, weights = _legendre(nodes, a.dtype, a.device)
    narrow = ((1 - rho.abs()) / 2).sqrt().clamp_(min=1e-150)
    wide = ((1 + rho.abs()) / 2).sqrt()
    # The region is a wedge with its corner at U = edge. For rho < 0 it opens along U: the band of
    # V between its two sides. Otherwise it opens along V: one side on either hand of the corner.
    band = rho < 0
    low, high = torch.minimum(a, b), torch.maximum(a, b)
    limit = torch.stack([low, high])
    edge = torch.stack([torch.where(band, low + high, high - low), low - high]) / (2 * narrow)
    edge = edge.clamp_(-1e9, 1e9)
    sign = torch.where(band, -1.0, 1.0)

    # Side 0 is Φ((low − narrow·u) / wide) for u < edge in a band, and its mirror image otherwise.
    peak = -sign * narrow * limit.clamp(max=0)
    beyond = (peak - edge).clamp_(min=0)
    reach = math.sqrt(nodes + 4)
    end = torch.minimum(edge, peak + reach)
    width = (end - peak).clamp_(min=0) + reach**2 / ((beyond**2 + reach**2).sqrt() + beyond)
    u = end - width * points[:, None]
    log_mass = log_ndtr((limit + sign * narrow * u) / wide)
    excluded = log_ndtr((narrow * u[:, 0] - high) / wide) - log_mass[:, 0]
    log_mass[:, 0] += torch.where(band, (-excluded.clamp_(max=-1e-300).expm1()).log(), 0)
    log_mass[:, 1].masked_fill_(band, -math.inf)
    terms = log_mass + log_pdf(u) + weights.log()[:, None, None] + width.log()
    return terms.logsumexp((0, 1))

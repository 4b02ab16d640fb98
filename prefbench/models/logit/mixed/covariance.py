"""One Fisher scoring step on the covariance of tastes, and the choice of its shrinkage.

From W = root·rootᵀ, a step is a symmetric Δ that leads to root·(I + Δ)·rootᵀ. Slopes and
curvatures here are those of twice the log-likelihood, with respect to Δ.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

# The prior on the logarithms of the tastes' own variances, in standardised units. They share a
# level, about a standard deviation of ½ and within a factor of 7 of it either way. Each standard
# deviation is within a factor of 3 of that level. (Both ranges are at 95%.)
_USUAL_VARIANCE, _LEVEL_VARIANCE, _OWN_VARIANCE = 0.25, 4.0, 1.0
# The range that validation may choose from, in people for each taste. With less, the covariance
# nears a singular one, where leaving someone out moves it too far for a linear guess.
_SHRINKAGES = 0.5, 1000


class CovariancePenalty:
    """shrinkage · KL(N(0, D) ‖ N(0, W)), and the log-normal prior on D, times `strength`.

    D is the independent model nearest W: each taste's variance given all the others. A strong
    shared factor costs only its logarithm, so it survives while weak correlations fade.
    """

    def __init__(self, root: Tensor, strength: float) -> None:
        inverse = torch.linalg.inv(root)
        identity = torch.eye(len(root)).to(root)
        precision = inverse.square().sum(0)
        # The direction of each taste's own variance, and D, where W is the identity.
        self.axes = inverse / precision.sqrt()
        self.target = self.axes @ self.axes.T
        self.pooling = 2 * strength * torch.linalg.inv(_OWN_VARIANCE * identity + _LEVEL_VARIANCE)
        self.pooling_slope = self.along_axes(
            self.pooling @ (-precision.log() - math.log(_USUAL_VARIANCE))
        )
        self.shrinking_slope = identity - self.target

    def along_axes(self, amounts: Tensor) -> Tensor:
        return (self.axes * amounts[..., None, :]) @ self.axes.T

    def on_axes(self, step: Tensor) -> Tensor:
        return (step @ self.axes * self.axes).sum(-2)

    def curvature(self, step: Tensor, shrinkage: float) -> Tensor:
        amounts = self.on_axes(step)
        product = step @ self.target
        own = self.along_axes(amounts @ self.pooling - shrinkage * amounts)
        return shrinkage * (product + product.mT) / 2 + own


class CovarianceScoring:
    """The quadratic model of the penalised likelihood around one covariance.

    `scores` holds each person's slope. With A their `information`, their curvature is Δ ↦ AΔA.
    """

    def __init__(
        self, scores: Tensor, information: Tensor, weight: Tensor, penalty: CovariancePenalty
    ) -> None:
        self.scores = scores
        self.information = information
        self.weight = weight.float()
        self.penalty = penalty
        self.people = float(weight.sum())
        self.average = _total(self.weight, information) / self.people
        slope = _total(self.weight, scores)
        self.slope = (slope + slope.T) / 2 - penalty.pooling_slope
        # In this basis both curvatures are nearly diagonal in the entries of Δ.
        self.eigenvalues, self.basis = torch.linalg.eigh(self.average)
        diagonal = (self.basis.T @ penalty.axes).square().sum(1)
        self.shrinking_curvature = (diagonal + diagonal[:, None]) / 2

    def _in_basis(self, symmetric: Tensor) -> Tensor:
        basis = self.basis.to(symmetric)
        return (symmetric @ basis).mT @ basis

    def cross_validated(self, shrinkage: float, square_weight: Tensor) -> float:
        """The best shrinkage within a factor of 4, by approximate leave-one-out validation.

        Leaving a person out moves the estimate by their score over the curvature, so no refit
        is needed: they lose their squared score over the curvature, as in Takeuchi's criterion.
        """
        tastes = len(self.basis)
        identity = torch.eye(tastes).to(self.basis)
        information = self._in_basis(self.information)
        own = information.diagonal(0, 1, 2)
        curvature = (own.T * self.weight) @ own
        curvature = curvature + _total(self.weight, information.square()) * (1 - identity)
        variance = _total(square_weight.float(), self._in_basis(self.scores).square())
        # Of the tastes·(tastes + 1)/2 entries, shrinkage leaves the variances alone.
        variance *= (1 - identity / 2) * (tastes - 1) / (tastes + 1)
        tried = shrinkage * 2 ** torch.linspace(-2, 2, 17).to(variance)
        tried = tried.clamp(*(tastes * x for x in _SHRINKAGES))
        amount = tried[:, None, None]
        slope = self._in_basis(self.slope)
        penalised = curvature + amount * self.shrinking_curvature
        step = (slope - amount * self._in_basis(self.penalty.shrinking_slope)) / penalised
        gain = slope * step - curvature * step.square() / 2 - variance / penalised
        return float(tried[gain.sum((1, 2)).argmax()])

    def step(self, shrinkage: float) -> tuple[Tensor, float]:
        """The best Δ, by preconditioned conjugate gradients, and the log-likelihood it promises."""
        penalty = self.penalty
        tastes = len(self.basis)
        weighted = (self.information * self.weight[:, None, None]).view(-1, tastes).T
        by_entry = self.people * self.eigenvalues * self.eigenvalues[:, None]
        by_entry += shrinkage * self.shrinking_curvature
        by_axis = self.people * (penalty.axes.T @ self.average @ penalty.axes).square()
        by_axis = torch.linalg.inv(by_axis + penalty.pooling)

        def multiply(step: Tensor) -> Tensor:
            product = (weighted @ (self.information @ step.float()).mT.reshape(-1, tastes)).double()
            return (product + product.T) / 2 + penalty.curvature(step, shrinkage)

        def precondition(slope: Tensor) -> Tensor:
            variances = penalty.along_axes(by_axis @ penalty.on_axes(slope))
            return self.basis @ (self._in_basis(slope) / by_entry) @ self.basis.T + variances

        slope = self.slope - shrinkage * penalty.shrinking_slope
        step = _conjugate_gradients(multiply, precondition, slope)
        return step, float((step * slope).sum()) / 4


def of_eigenvalues(function: Callable[[Tensor], Tensor], symmetric: Tensor) -> Tensor:
    values, vectors = torch.linalg.eigh(symmetric)
    return vectors * function(values) @ vectors.T


def _total(weight: Tensor, values: Tensor) -> Tensor:
    return torch.tensordot(weight, values, 1).double()


def _conjugate_gradients(
    multiply: Callable[[Tensor], Tensor], precondition: Callable[[Tensor], Tensor], target: Tensor
) -> Tensor:
    """Solve multiply(x) = target to a tenth, which is as far as a quadratic model is right."""
    solution, residual = torch.zeros_like(target), target
    direction = precondition(residual)
    first = size = float((residual * direction).sum())
    for _ in range(30):
        if size <= 0.01 * first:
            break
        product = multiply(direction)
        length = size / float((direction * product).sum())
        solution, residual = solution + length * direction, residual - length * product
        guess, last = precondition(residual), size
        size = float((residual * guess).sum())
        direction = guess + size / last * direction
    return solution

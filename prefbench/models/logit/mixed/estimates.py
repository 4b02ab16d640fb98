"""A mixed logit's table of coefficients, and their mean squared errors.

The parameters get a Huber-White sandwich, clustered by person, to which known biases are added
as squares. The delta method carries that to the coefficients.

The parameters are the flattened mean, and then the covariance's coordinates along some symmetric
*directions* Δ, each of which leads from root·rootᵀ to root·(I + Δ)·rootᵀ.
"""

import numpy as np
import torch
from torch import Tensor

from prefbench.models.coding import Coding
from prefbench.models.logit.mixed.covariance import CovariancePenalty, of_eigenvalues
from prefbench.models.logit.mixed.population import PopulationFit, Respondents, mean_information

# Past this many tastes only the covariance's scales are uncertain: its entries grow as the square.
_MOST_TASTES_IN_FULL = 24
# The relative bias for each effective parameter of the covariance per person, as measured on
# generated studies with 16 attributes and 300 to 3,000 people.
_SCALE_BIAS = 0.25
# A hair under the 95% quantile, so that an interval that should reach 0 does.
_Z = 1.95
# The step of forward differences.
_TINY = 1e-6


def coefficient_moments(
    mean: np.ndarray, covariance: np.ndarray, sign: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From the moments of tastes. They differ only where a coefficient is log-normal."""
    logged = sign != 0
    size = np.exp((mean + covariance.diagonal(0, -2, -1) / 2) * logged) * np.where(logged, sign, 1)
    both = np.outer(logged, logged)
    covariance = np.where(both, np.expm1(covariance * both), covariance)
    return np.where(logged, size, mean), covariance * size[..., None] * size[..., None, :]


def estimates(
    coding: Coding, people: Respondents, fit: PopulationFit
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, then the attributes' standard deviations; and the errors of all."""
    mean = fit.tastes.mean.cpu().numpy()
    root = fit.tastes.root.cpu().numpy()
    sign = np.zeros(len(root)) if fit.tastes.sign is None else fit.tastes.sign.cpu().numpy()
    to_table = coding.coefficients(np.eye(mean.size))
    to_units = coding.in_units(np.eye(coding.size))[coding.constant_count :]

    def table(mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        average, covariance = coefficient_moments(mean[0], covariance, sign)
        shifts = mean[1:] * np.where(sign != 0, average, 1)
        deviations = np.sqrt((to_units @ covariance * to_units).sum(1).clip(min=0))
        return np.append(to_table @ np.append(average, shifts), deviations)

    directions = _directions(fit.tastes.root)
    covariance = root @ root.T
    estimate = table(mean, covariance)
    moved = [table(mean + _TINY * e.reshape(mean.shape), covariance) for e in np.eye(mean.size)]
    moved += [table(mean, covariance + _TINY * e) for e in root @ directions.cpu().numpy() @ root.T]
    jacobian = (np.array(moved) - estimate).T / _TINY
    errors = jacobian @ _mean_squared_error(people, fit, directions).cpu().numpy() @ jacobian.T
    return estimate, _near_the_boundary(estimate, errors, np.arange(len(to_table), len(estimate)))


def _directions(root: Tensor) -> Tensor:
    """One for each entry of the covariance, or else one that rescales each taste."""
    if len(root) <= _MOST_TASTES_IN_FULL:
        left, right = torch.eye(len(root)).to(root)[torch.triu_indices(*root.shape)]
    else:
        left, right = torch.linalg.inv(root).T, root
    products = left[:, :, None] * right[:, None]
    return products + products.mT


def _mean_squared_error(people: Respondents, fit: PopulationFit, directions: Tensor) -> Tensor:
    """H⁻¹(Σ ssᵀ + P)H⁻¹ and the squared biases, with scores s and the priors' curvature P."""
    root = fit.tastes.root
    by_mean = fit.scores.mean.double() @ torch.linalg.inv(root)
    by_mean = people.traits[:, :, None] * by_mean[:, None]
    by_direction = fit.scores.covariance.flatten(1) @ directions.flatten(1).T.float() / 2
    scores = torch.cat([by_mean.flatten(1), by_direction], 1)
    # At the estimate, the scores sum to the penalty's gradient.
    gradient = people.weight @ scores
    scores -= gradient / people.weight.sum()

    penalty = CovariancePenalty(root, fit.hyper.strength).curvature(directions, fit.hyper.shrinkage)
    prior = torch.block_diag(fit.hyper.ridge.diag(), _gram(directions, penalty))
    average = torch.tensordot(people.weight.float(), fit.scores.information, 1).double()
    average /= people.weight.sum()
    inverse = _power(_hessian(people, fit, directions, scores, average, prior), -1)
    variance = inverse @ ((scores.T * people.square_weight) @ scores + prior) @ inverse
    biases = torch.stack([inverse @ gradient, _scale_bias(people, fit, directions, average)])
    return variance + biases.T @ biases


def _hessian(
    people: Respondents,
    fit: PopulationFit,
    directions: Tensor,
    scores: Tensor,
    average: Tensor,
    prior: Tensor,
) -> Tensor:
    """Of the penalised negative log-likelihood. `average` is people's mean information.

    The expected information under normal sites misses that mean and covariance trade off. The
    outer product of scores (Berndt, Hall, Hall and Hausman 1974) shows it, but is noisy unless
    people far outnumber parameters. So they are averaged, by those two numbers.
    """
    root = fit.tastes.root
    count = people.weight.sum()
    observed = mean_information(people, root, fit.scores.information)
    expected = torch.block_diag(observed, count * _gram(directions, average @ directions @ average))
    outer_product = (scores.T * people.weight) @ scores
    hessian = expected.lerp(outer_product, count / (count + len(prior))) + prior
    # The mean's own block is known exactly, and the rest is scaled to agree with it.
    means = slice(len(observed))
    exact = observed + prior[means, means]
    scale = torch.eye(len(hessian)).to(hessian)
    scale[means, means] = _power(exact, 0.5) @ _power(hessian[means, means], -0.5)
    return scale @ hessian @ scale.T


def _scale_bias(
    people: Respondents, fit: PopulationFit, directions: Tensor, average: Tensor
) -> Tensor:
    """Fitted noise in the covariance inflates all tastes alike, by its effective parameters."""
    count = people.weight.sum()
    eigenvalues = torch.linalg.eigvalsh(average)
    information = count * eigenvalues * eigenvalues[:, None]
    effective = (information / (information + fit.hyper.shrinkage)).triu().sum()
    tastes = fit.tastes
    mean = tastes.mean if tastes.sign is None else tastes.mean.where(tastes.sign == 0, 0)
    along_scale = torch.cat([mean.flatten(), directions.diagonal(0, 1, 2).sum(1) / 2])
    return along_scale * _SCALE_BIAS * effective / count


def _near_the_boundary(estimate: np.ndarray, errors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The errors, allowing that the standard deviations in these `rows` may be 0.

    Each one's Wald interval is made to reach as low as the root of its variance's does.
    """
    relative = np.sqrt(errors[rows, rows]) / estimate[rows]
    # The share of the variance that its own interval reaches down by.
    reach = (2 * _Z * relative).clip(max=1)
    widening = np.ones(len(estimate))
    widening[rows] = ((1 - np.sqrt(1 - reach)) / (_Z * relative)).clip(min=1)
    # Where a variance may be 0, the coefficients' regression on it gives the bias that it left.
    bias = errors[:, rows] @ np.where(reach == 1, estimate[rows] / 2 / errors[rows, rows], 0)
    bias[rows] = 0
    return errors * widening * widening[:, None] + np.outer(bias, bias)


def _gram(directions: Tensor, products: Tensor) -> Tensor:
    """The log-likelihood's curvature along the directions, from twice it times each of them."""
    return directions.flatten(1) @ products.flatten(1).T / 2


def _power(symmetric: Tensor, exponent: float) -> Tensor:
    return of_eigenvalues(lambda values: values.abs().clamp(min=1e-9) ** exponent, symmetric)

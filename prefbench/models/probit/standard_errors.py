"""Standard errors of a probit's coefficients, from the outer product of people's scores."""

from dataclasses import replace

import numpy as np
import torch

from prefbench.data.observations import Observations
from prefbench.models.columns import MOST_COLUMNS
from prefbench.models.probit.model import Probit
from prefbench.models.probit.panel_answers import parts_of, without_ties
from prefbench.models.probit.tastes import batches
from prefbench.numerics.comparisons import Sites

# A normal prior with a standard deviation of 10, so that what no answer bounds stays finite.
_LEAST_INFORMATION = 0.01
# One pass can afford far longer parts than a fit can, so nearly every history stays whole.
_LONGEST_PART = 1024
_SETTLED = 3e-5


def add_coefficients(model: Probit, data: Observations) -> None:
    """The noise's variance is 1. That of tastes is estimated too, which widens the errors."""
    coding, tastes = model.coding, model.tastes()
    if coding.size > MOST_COLUMNS:
        return
    size, first = len(tastes.mean), coding.item_count - coding.constant_count
    axes = torch.eye(size).to(tastes.mean)[:, first:]
    only_noise = replace(tastes, factor=tastes.factor[:, :0], stable=0 * tastes.stable)
    data = without_ties(data, 0)[0]
    parts = parts_of(data, 0, _LONGEST_PART)
    scores, weights, people, log_likelihood = [], [], [], 0.0
    for said in batches(data, parts, coding, torch.float64, model.device, data.survey_weight):
        posterior = Sites(said.tied).settle(*said.moments(tastes), _SETTLED)
        pull, root = posterior.pull, posterior.root
        lasting = said.moments(tastes)[1] - said.moments(only_noise)[1]
        in_scale = ((pull[..., None] * pull[:, None] - root.mT @ root) * lasting).sum((1, 2))
        in_mean = (pull[:, None] @ said.of(axes))[:, 0]
        in_shifts = (said.covariates[..., None] * in_mean[:, None]).flatten(1)
        scores.append(torch.column_stack([in_mean, in_shifts, in_scale]).cpu().numpy())
        weights.append(said.weight.cpu().numpy())
        people.append(said.person.cpu().numpy())
        log_likelihood += float(said.weight @ posterior.log_probability)
    score, weight = np.concatenate(scores), np.concatenate(weights)[:, None]
    prior = _LEAST_INFORMATION * np.eye(score.shape[1])
    inverse = np.linalg.inv((score * weight).T @ score + prior)
    # The priors' pull is a bias of about one Newton step toward plain maximum likelihood.
    bias = inverse @ (score * weight).sum(0)
    person = np.unique(np.concatenate(people), return_inverse=True)[1]
    by_person = np.zeros((person.max() + 1, score.shape[1]))
    np.add.at(by_person, person, score * weight)
    errors = inverse @ (by_person.T @ by_person + prior) @ inverse + np.outer(bias, bias)
    errors = errors[:-1, :-1]
    estimate = torch.column_stack([tastes.mean, tastes.shift])[first:].T.flatten().cpu().numpy()
    model.estimated(
        coding.coefficient_names(model.items),
        coding.coefficients(estimate),
        coding.coefficients(coding.coefficients(errors).T),
        log_likelihood,
        clusters=len(by_person),
    )

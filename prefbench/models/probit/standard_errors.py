"""Standard errors of a probit's coefficients, from the outer product of people's scores."""

from dataclasses import replace

import numpy as np
import torch

from prefbench.data.observations import Observations
from prefbench.models.columns import MOST_COLUMNS
from prefbench.models.probit.model import Probit
from prefbench.models.probit.panel_answers import WholeAnswers
from prefbench.models.settings import Settings

# A normal prior with a standard deviation of 10, so that what no answer bounds stays finite.
_LEAST_INFORMATION = 0.01
# One pass can afford far longer parts than a fit can, so nearly every history stays whole.
_LONGEST_PART = 1024
_SETTLED = 3e-5


def add_coefficients(model: Probit, data: Observations, settings: Settings) -> None:
    """The noise's variance is 1. That of tastes is estimated too, which widens the errors."""
    coding, tastes = model.coding, model.tastes()
    if coding.size > MOST_COLUMNS:
        return
    size, first = len(tastes.mean), coding.item_count - coding.constant_count
    axes = torch.eye(size).to(tastes.mean)[:, first:]
    only_noise = replace(tastes, factor=tastes.factor[:, :0], stable=0 * tastes.stable)
    answers = WholeAnswers(data, coding, settings, torch.float64, _LONGEST_PART)
    lines = []
    for said, posterior in answers.posteriors(tastes, _SETTLED):
        slope, root = posterior.score, posterior.root
        lasting = said.moments(tastes)[1] - said.moments(only_noise)[1]
        in_scale = ((slope[..., None] * slope[:, None] - root.mT @ root) * lasting).sum((1, 2))
        in_mean = (slope[:, None] @ said.of(axes))[:, 0]
        in_shifts = (said.covariates[..., None] * in_mean[:, None]).flatten(1)
        scores = torch.column_stack([in_mean, in_shifts, in_scale])
        lines.append((scores, said.weight, said.person, posterior.log_probability))
    score, weight, person, log_probability = (
        torch.cat(parts).cpu().numpy() for parts in zip(*lines, strict=True)
    )
    weighted = score * weight[:, None]
    prior = _LEAST_INFORMATION * np.eye(score.shape[1])
    inverse = np.linalg.inv(weighted.T @ score + prior)
    # The priors' shrinkage is a bias of about one Newton step toward plain maximum likelihood.
    bias = inverse @ weighted.sum(0)
    # A count of different people is that many clusters, each with its share of the score.
    _, first_line, cluster = np.unique(answers.unit[person], return_index=True, return_inverse=True)
    head_count = answers.head_count[person[first_line]]
    by_cluster = np.zeros((len(head_count), score.shape[1]))
    np.add.at(by_cluster, cluster, weighted)
    scatter = (by_cluster.T / head_count) @ by_cluster
    errors = inverse @ (scatter + prior) @ inverse + np.outer(bias, bias)
    uncapped = data.person_weights("likelihood")[person] / data.person_weights("fit")[person]
    errors = errors[:-1, :-1]
    estimate = torch.column_stack([tastes.mean, tastes.shift])[first:].T.flatten().cpu().numpy()
    model.estimated(
        coding.coefficient_names(model.items),
        coding.coefficients(estimate),
        coding.coefficients(coding.coefficients(errors).T),
        (weight * uncapped) @ log_probability,
        clusters=round(head_count.sum()),
        capped=data.is_capped,
    )

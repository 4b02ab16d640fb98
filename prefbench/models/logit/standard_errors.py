"""The logit's table of coefficients, with sandwich standard errors."""

from typing import Any

import numpy as np

from prefbench.data.observations import Observations, Purpose
from prefbench.evaluation.splits import user_count
from prefbench.models.choice_sets import ChoiceSets
from prefbench.models.estimates import clustered as sandwich
from prefbench.models.logit.answers import OrderPairs, WholeAnswers
from prefbench.numerics.identification import UNBOUNDED_VARIANCE
from prefbench.numerics.newton import Curvature, Peak

# Fewer people than this say too little of how people differ to give a standard error.
_FEWEST_CLUSTERS = 5


def has_clusters(data: Observations) -> bool:
    """Whether answers are known to share people or prompts, and there are enough of those."""
    if data.is_anonymous and data.prompt is None:
        return False
    return user_count(data) >= _FEWEST_CLUSTERS


def variance_weights(data: Observations, purpose: Purpose) -> np.ndarray | None:
    """The weights under which the information is the variance of independent answers' score.

    None where they are the likelihood's own, as only counts set answers apart.
    """
    if data.influence is None or np.array_equal(weights := data.weights(purpose), data.counts):
        return None
    return np.square(weights) / data.counts


def covariance_at(
    peak: Peak, wanted: np.ndarray, scores: Any = None, information: Curvature | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The error in `parameters @ wanted`: its covariance, and a mask of where it has no bound.

    The score's variance comes from clusters' `scores`, or is the `information`, or the peak's own.
    """
    inverse = peak.curvature.inverse_times(peak.ridge, wanted)
    covariance = wanted.T @ inverse
    free = covariance.diagonal() > UNBOUNDED_VARIANCE
    # What the prior leaves open is uncertain too.
    from_prior = inverse.T @ (inverse * peak.ridge[:, None])
    if scores is not None:
        covariance = sandwich(inverse, scores) + from_prior
    elif information is not None:
        covariance = inverse.T @ (information.matrix @ inverse) + from_prior
    # A prior may be wrong about any one weight, so the shrinkage of each counts as an error.
    shrinkage = (peak.ridge * peak.parameters) @ inverse
    return covariance + np.outer(shrinkage, shrinkage), free


def estimates_at(
    peak: Peak, answers: WholeAnswers | OrderPairs, basis: Any, *, clustered: bool
) -> dict[str, Any] | None:
    """The arguments of `CodedModel.estimated`, unless there is nothing to list.

    Constants are left out where they are very many, or come from features.
    """
    coding, data = answers.coding, answers.data
    names = np.array(coding.coefficient_names(data.items.labels))
    hidden = 0 if basis is None and peak.curvature.exact else coding.constant_count
    listed = np.flatnonzero(np.tile(np.arange(coding.size) >= hidden, coding.parts))
    if not len(listed):
        return None
    kept = np.tile(np.arange(len(names) // coding.parts) >= hidden - 1, coding.parts)
    tastes = peak.parameters if basis is None else basis @ peak.parameters
    units = np.zeros((len(tastes), len(listed)))
    units[listed, np.arange(len(listed))] = 1
    to_table = coding.coefficients(units)[kept]

    scores, information, log_likelihood = None, None, peak.log_likelihood
    if isinstance(answers, OrderPairs):
        # The pairs of one order are never independent, and their likelihood is not the order's.
        if user_count(data) >= _FEWEST_CLUSTERS:
            scores = answers.scores(tastes)
        sets = ChoiceSets.of(data, data.weights("likelihood"))
        log_likelihood = sets.log_likelihoods(coding.taste_design(data) @ tastes, data).sum()
        capped = data.is_capped
    else:
        if clustered and has_clusters(data):
            scores = answers.scores(tastes)
        elif (weights := variance_weights(data, answers.purpose)) is not None:
            information = Curvature(answers.weighted(weights)(tastes)[2], basis)
        capped = answers.purpose == "fit" and data.is_capped
        if capped or data.survey_weight is not None:
            log_likelihood = answers.weighted(data.weights("likelihood"))(tastes)[0]
    if basis is not None:
        units, scores = basis.T @ units, None if scores is None else scores @ basis
    covariance, free = covariance_at(peak, units, scores, information)
    return {
        "names": names[kept].tolist(),
        "estimate": coding.coefficients(tastes)[kept],
        "covariance": to_table @ covariance @ to_table.T,
        "log_likelihood": log_likelihood,
        "unbounded": names[kept][np.abs(to_table) @ free > 0].tolist(),
        "clusters": None if scores is None else scores.shape[0],
        "capped": capped,
    }

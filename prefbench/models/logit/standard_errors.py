"""The logit's table of coefficients, with sandwich standard errors."""

from typing import Any

import numpy as np

from prefbench.data.observations import Observations, Purpose
from prefbench.evaluation.splits import user_count
from prefbench.models.choice_sets import ChoiceSets
from prefbench.models.estimates import clustered as sandwich
from prefbench.models.logit.answers import ExplodedAnswers, OrderPairs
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


def _log_likelihood(answers: ExplodedAnswers | OrderPairs, peak: Peak, tastes: np.ndarray) -> float:
    """Of the whole answers, with no cap, whatever the fit maximised."""
    data = answers.data
    if isinstance(answers, OrderPairs):
        sets = ChoiceSets.of(data, data.weights("likelihood"))
        return float(sets.log_likelihoods(answers.coding.taste_design(data) @ tastes, data).sum())
    if answers.purpose == "likelihood" or data.influence is None:
        return peak.log_likelihood
    if not data.is_capped:
        # The fit's weights differ only by Kish's factor.
        return float(peak.log_likelihood * data.counts.sum() / data.weights("fit").sum())
    return answers.weighted(data.weights("likelihood"))(tastes)[0]


def estimates_at(
    peak: Peak, answers: ExplodedAnswers | OrderPairs, basis: Any, *, clustered: bool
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

    scores, information = None, None
    if clustered and has_clusters(data):
        scores = answers.scores(tastes)
    elif isinstance(answers, OrderPairs):
        # Even where orders are independent, the pairs within one are not.
        scores = answers.likelihood.scores(tastes) if len(data) >= _FEWEST_CLUSTERS else None
    elif (weights := variance_weights(data, answers.purpose)) is not None:
        information = Curvature(answers.weighted(weights)(tastes)[2], basis)
    if basis is not None:
        units, scores = basis.T @ units, None if scores is None else scores @ basis
    covariance, free = covariance_at(peak, units, scores, information)
    return {
        "names": names[kept].tolist(),
        "estimate": coding.coefficients(tastes)[kept],
        "covariance": to_table @ covariance @ to_table.T,
        "log_likelihood": _log_likelihood(answers, peak, tastes),
        "unbounded": names[kept][np.abs(to_table) @ free > 0].tolist(),
        "clusters": scores.shape[0] if clustered and scores is not None else None,
        "capped": answers.purpose == "fit" and data.is_capped,
    }

"""A probit with known parameters: utilities are N(mean, factor·factorᵀ + diag(diagonal))."""

from typing import Any, ClassVar

import numpy as np

from prefbench.errors import InputError
from prefbench.models.estimates import CodedModel
from prefbench.models.probit.posterior import ProbitPosterior
from prefbench.models.probit.tastes import Tastes
from prefbench.numerics.belief import Belief, centred_covariance
from prefbench.numerics.utilities import normalised
from prefbench.optim.draws import as_tensor

# This much gives identical items even odds, and a chance to answers that a singular covariance
# rules out. With less, the arithmetic of such answers fails.
_LEAST_VARIANCE = 1e-5


class Probit(CodedModel):
    """`Probit(mean, covariance)` has the items 0, 1, ..., n − 1.

    `persistence` is the share of an item's own variance that a person keeps from one occasion to
    the next. A probit with attributes also has `attribute_mean`, `attribute_factor` and
    `attribute_variance`, and one with covariates has their `shift` of the mean tastes.
    """

    axes: ClassVar = {"mean": "n", "factor": "nr", "diagonal": "n"}
    Posterior: ClassVar = ProbitPosterior

    def __init__(self, mean: Any, covariance: Any = None, **arrays: Any) -> None:
        if "factor" not in arrays:
            mean, arrays["factor"], arrays["diagonal"] = _factorised(mean, covariance)
        arrays.setdefault("persistence", 0.5)
        super().__init__(mean=mean, **arrays)
        self.items = list(range(len(mean)))

    def check(self) -> None:
        super().check()
        arrays, coding, n = self.arrays, self.coding, len(self.items)
        k, rank = len(coding.names), arrays["factor"].shape[1]
        shapes = {"attribute_mean": (k,), "attribute_factor": (k, rank), "attribute_variance": (k,)}
        shapes |= {"shift": (n + k, len(coding.covariate_names))}
        for name, shape in shapes.items():
            if all(shape) and (arrays[name].shape != shape or not np.isfinite(arrays[name]).all()):
                raise ValueError(f"its {name} does not fit its attributes")
        persistence = np.broadcast_to(arrays["persistence"], n)
        variances = np.append(arrays["diagonal"], arrays.get("attribute_variance", 0))
        if not ((variances >= 0).all() and (np.abs(persistence - 0.5) <= 0.5).all()):
            raise ValueError("its covariance is not positive semidefinite")
        if not (arrays["diagonal"].any() or arrays["factor"].any()):
            raise ValueError("its covariance is zero")

    def tastes(self, *, one_occasion: bool = False) -> Tastes:
        """In normal form, or with attributes on the scale where the noise has a variance of 1."""
        arrays, coding = self.arrays, self.coding
        mean, factor, diagonal = (arrays[name] for name in ("mean", "factor", "diagonal"))
        shift = arrays.get("shift", np.zeros((len(mean) + len(coding.names), 0)))
        if not coding.names and not self.has_new_items:
            mean, factor, scaled = self.normal_form()
            shift = (
                (shift - shift.mean(0)) * np.sqrt(scaled.sum() / diagonal.sum())
                if shift.size
                else shift
            )
            diagonal = scaled
        if one_occasion:
            stable, fresh = diagonal.clip(min=_LEAST_VARIANCE), np.zeros(len(diagonal))
        else:
            stable = diagonal * arrays["persistence"]
            fresh = (diagonal - stable).clip(min=_LEAST_VARIANCE)
        if coding.names:
            mean, factor, stable = (
                np.concatenate([x, arrays[f"attribute_{name}"]])
                for x, name in ((mean, "mean"), (factor, "factor"), (stable, "variance"))
            )
        parts = mean, shift, factor, stable, fresh
        return Tastes(*(as_tensor(x, self.device).double() for x in parts))

    def normal_form(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Mean, factor and diagonal, scaled so that the centred covariance has trace n."""
        return normalised(*(self.arrays[name] for name in ("mean", "factor", "diagonal")))

    @property
    def mean(self) -> np.ndarray:
        """The means, summing to 0, on the scale of `covariance`."""
        return self.normal_form()[0]

    @property
    def covariance(self) -> np.ndarray:
        """The covariance, with rows that sum to 0 and trace n."""
        _, factor, diagonal = self.normal_form()
        return centred_covariance(factor, diagonal)

    @property
    def is_identified(self) -> bool:
        return self.correlated or type(self) is Probit

    def average_tastes(self) -> Belief:
        if self.coding.names:
            return super().average_tastes()
        mean, factor, diagonal = self.normal_form()
        return Belief(mean, factor, diagonal, factor[:, :0], np.zeros(len(mean)))


def _factorised(mean: Any, covariance: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The variance that every direction has counts as the items' own."""
    mean, covariance = np.array(mean, dtype=float), np.array(covariance, dtype=float)
    if mean.ndim != 1 or len(mean) < 2 or covariance.shape != (len(mean), len(mean)):
        raise InputError("A probit needs n ≥ 2 means and an n × n covariance.")
    if not (np.isfinite(mean).all() and np.isfinite(covariance).all()):
        raise InputError("A probit's mean and covariance must be finite.")
    values, vectors = np.linalg.eigh(covariance)
    rounding = 1e-7 * np.abs(values).max()
    if np.abs(covariance - covariance.T).max() > rounding or values[0] < -rounding:
        raise InputError("The covariance must be symmetric and positive semidefinite.")
    if not np.trace(covariance) - covariance.mean() * len(mean) > 1e-5 * rounding:
        raise InputError("Under this covariance no two items ever differ by chance.")
    values = values.clip(min=0)
    return mean, vectors * np.sqrt(values - values[0]), np.full(len(mean), values[0])

"""Coefficients with standard errors, in one form for every family that has them."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from prefbench.errors import UnsupportedError
from prefbench.models.base import Model
from prefbench.models.coding import Coding

if TYPE_CHECKING:
    import pandas as pd


def clustered(inverse_hessian: np.ndarray, scores: Any) -> np.ndarray:
    """The sandwich covariance. `scores` is the log-likelihood's gradient, a row for each person."""
    pulls = scores @ inverse_hessian
    pulls = pulls - pulls.mean(0)
    return pulls.T @ pulls * (len(pulls) / max(len(pulls) - 1, 1))


class CodedModel(Model):
    """A model whose utilities follow a `Coding`. Its `beliefs` are in the user's units."""

    def coded_by(self, coding: Coding) -> Self:
        self.metadata["coding"] = coding.to_json()
        self.record.caveats += coding.caveats
        vars(self).pop("coding", None)
        return self

    @cached_property
    def coding(self) -> Coding:
        """With none saved, each item has a constant and that is all."""
        if "coding" in self.metadata:
            return Coding.from_json(self.metadata["coding"])
        return Coding(len(self.items) or len(self.arrays["mean"]))

    def estimated(
        self,
        names: Sequence[str],
        estimate: np.ndarray,
        covariance: np.ndarray,
        log_likelihood: float,
        unbounded: Sequence[str] = (),
        clusters: int | None = None,
        capped: bool = False,
    ) -> Self:
        """Keep coefficients in the user's units. The `unbounded` ones get no standard error.

        `clusters` is the number of people, where the covariance is `clustered` by them.
        `capped` says that some people's answers counted for less, as they gave so many.
        """
        self.arrays |= {"estimate": estimate, "estimate_covariance": covariance}
        unknown = {*unbounded, *self.coding.separating}
        unknown = {name for name in names if {name, name.split(" × ")[0]} & unknown}
        self.metadata |= {
            "coefficients": list(names),
            "unbounded": sorted(unknown),
            "log_likelihood": float(log_likelihood),
            "clusters": clusters,
            "capped": capped,
        }
        return self

    def check(self) -> None:
        if self.coding.item_count != len(self.items):
            raise ValueError("its attributes' coding does not match its items")
        if self.has_coefficients:
            count, arrays = len(self.metadata["coefficients"]), self.arrays
            parts = np.column_stack([arrays["estimate"], arrays["estimate_covariance"]])
            if parts.shape != (count, count + 1) or not np.isfinite(parts).all():
                raise ValueError("its coefficients do not match their names")

    def _estimates(self) -> dict[str, Any]:
        if not self.has_coefficients:
            raise UnsupportedError(
                f"This {self.record.family} has no coefficients: they take attributes, or "
                "separate answers about a few hundred items at most. `inspect` gives utilities."
            )
        return self.metadata

    @property
    def coefficients(self) -> "pd.DataFrame":
        """By name: `estimate` and `std_error`, which is infinite where the data sets no bound."""
        import pandas as pd

        names = pd.Index(self._estimates()["coefficients"], name="name")
        return pd.DataFrame(
            {"estimate": self.arrays["estimate"], "std_error": self.std_errors}, names
        )

    @property
    def std_errors(self) -> np.ndarray:
        unbounded = np.isin(self._estimates()["coefficients"], self.metadata["unbounded"])
        errors = np.sqrt(self.arrays["estimate_covariance"].diagonal().clip(min=0))
        return np.where(unbounded, np.inf, errors)

    @property
    def log_likelihood(self) -> float:
        """Of the training answers, at the estimates and without any penalty."""
        return float(self._estimates()["log_likelihood"])

"""Coefficients with standard errors, in one form for every family that has them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from prefbench.errors import UnsupportedError
from prefbench.models.base import Model
from prefbench.models.coding import Coding
from prefbench.models.header import CoefficientTable

if TYPE_CHECKING:
    import pandas as pd


def clustered(inverse_hessian: np.ndarray, scores: Any) -> np.ndarray:
    """The sandwich covariance. `scores` is the log-likelihood's gradient, a row for each person."""
    pulls = scores @ inverse_hessian
    pulls = pulls - pulls.mean(0)
    return pulls.T @ pulls * (len(pulls) / max(len(pulls) - 1, 1))


def std_errors(model: Model) -> np.ndarray:
    assert model.coefficient_table is not None
    unbounded = np.isin(model.coefficient_table.coefficients, model.coefficient_table.unbounded)
    errors = np.sqrt(model.arrays["estimate_covariance"].diagonal().clip(min=0))
    return np.where(unbounded, np.inf, errors)


class CodedModel(Model):
    """A model whose utilities follow a `Coding`. Its `beliefs` are in the user's units."""

    def coded_by(self, coding: Coding) -> Self:
        self.own_coding = coding
        self.record.caveats += coding.caveats
        return self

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
        self.coefficient_table = CoefficientTable(
            list(names), sorted(unknown), float(log_likelihood), clusters, capped
        )
        return self

    def _estimates(self) -> CoefficientTable:
        if self.coefficient_table is None:
            raise UnsupportedError(
                f"This {self.record.family} has no coefficients: they take attributes, or "
                "separate answers about a few hundred items at most. `inspect` gives utilities."
            )
        return self.coefficient_table

    @property
    def coefficients(self) -> "pd.DataFrame":
        """By name: `estimate` and `std_error`, which is infinite where the data sets no bound."""
        import pandas as pd

        names = pd.Index(self._estimates().coefficients, name="name")
        return pd.DataFrame(
            {"estimate": self.arrays["estimate"], "std_error": std_errors(self)}, names
        )

    @property
    def log_likelihood(self) -> float:
        """Of the training answers, at the estimates and without any penalty."""
        return self._estimates().log_likelihood

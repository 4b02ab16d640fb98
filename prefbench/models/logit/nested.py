"""The nested logit: items in one of the user's nests are closer substitutes than the rest."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack, issparse

from prefbench.data.observations import Observations
from prefbench.errors import InputError, UnsupportedError
from prefbench.models.coding import Coding
from prefbench.models.logit.answers import (
    ExplodedAnswers,
    by_unit,
    fixed_ridge,
    is_short,
    posterior_mode,
    purpose_of,
)
from prefbench.models.logit.multinomial import Logit, LogitOptions, LogitPosterior
from prefbench.models.logit.standard_errors import covariance_at, has_clusters, variance_weights
from prefbench.models.posterior import Sample
from prefbench.models.settings import Settings
from prefbench.numerics.nests import Branches
from prefbench.numerics.newton import LEAST_RIDGE, MOST_EXACT, Curvature, Peak, maximise

NO_NESTS = 'no nests were given, so this is the plain logit; name them as nests=[["a", "b"]]'
# The prior on log λ has a standard deviation of 1, so it spans λ from 0.14 to 7.
_SCALE_RIDGE = 1.0
# Past this |log λ|, a nest's items are one item, or have nothing to do with their utilities.
_LARGEST_LOG_SCALE = 7.0


@dataclass(frozen=True)
class NestedOptions(LogitOptions):
    # Lists of items' labels. An item in none stands alone.
    nests: tuple[tuple[str, ...], ...] = ()

    @property
    def names(self) -> list[str]:
        return [f"lambda({', '.join(members)})" for members in self.nests]


class _NestLikelihood:
    """A function of the tastes and then each nest's log λ."""

    def __init__(self, answers: ExplodedAnswers, nest: np.ndarray, count: int) -> None:
        sets, data = answers.sets, answers.data
        self.sets, self.count, self.nests = sets, count, nest.max() + 1
        owner = np.repeat(np.arange(len(sets)), sets.sizes)
        self.design = diags_array(sets.sign[owner]) @ answers.coding.taste_design(data)[sets.row]
        self.branches = Branches.of(owner, nest[data.item[sets.row]])
        self.picked = np.diff(owner, prepend=-1) > 0
        self.weight = sets.weight * data.weights(answers.purpose)[sets.observation]

    def weighted(self, weight: np.ndarray) -> Self:
        """The same under other weights by observation."""
        other = copy(self)
        other.weight = self.sets.weight * weight[self.sets.observation]
        return other

    def _slopes(self, point: np.ndarray) -> tuple[float, csr_array, np.ndarray]:
        """The log-likelihood, and each set's slopes in the rows' utilities and in each log λ."""
        sets, branches, (tastes, logs) = self.sets, self.branches, np.split(point, [-self.count])
        scale = np.r_[np.exp(logs), np.ones(self.nests - self.count)]
        values, by_row, by_branch = branches.slopes(self.design @ tastes, scale, self.picked)
        in_logs, named = np.zeros((len(sets), self.count)), branches.nest < self.count
        in_logs[branches.owner[named], branches.nest[named]] = by_branch[named]
        in_rows = csr_array((by_row, np.arange(len(by_row)), sets.offsets))
        return self.weight @ values, in_rows, in_logs

    def scores(self, point: np.ndarray) -> tuple[float, Any]:
        """The log-likelihood, and each set's own gradient, unweighted."""
        value, in_rows, in_logs = self._slopes(point)
        parts = [in_rows @ self.design, in_logs]
        return value, hstack(parts, "csr") if issparse(self.design) else np.hstack(parts)

    def gradient(self, point: np.ndarray) -> np.ndarray:
        _, in_rows, in_logs = self._slopes(point)
        return np.r_[(self.weight @ in_rows) @ self.design, self.weight @ in_logs]

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray, Any]:
        """The outer product of the scores stands in for the Hessian, which may not be definite."""
        if np.abs(point[-self.count :]).max() > _LARGEST_LOG_SCALE:
            return -np.inf, np.zeros(len(point)), np.eye(len(point))
        value, scores = self.scores(point)
        return value, self.weight @ scores, scores.T @ (diags_array(self.weight) @ scores)

    def curvature(self, point: np.ndarray, step: float = 1e-7) -> Curvature:
        """The observed one, by differences of the gradient."""
        moved = np.array([self.gradient(point + x) for x in np.eye(len(point)) * step])
        hessian = (self.gradient(point) - moved) / step
        values, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        return Curvature(axes * values.clip(min=0) @ axes.T, None)


class NestedPosterior(LogitPosterior):
    def choice(self, shown: Observations) -> np.ndarray:
        arrays = self.model.arrays
        if "nest" not in arrays:
            return super().choice(shown)
        branches = Branches.of(shown.owners(), arrays["nest"][shown.item])
        return np.exp(branches.log_chances(self.model.utility(shown), arrays["scale"]))

    def samples(self, items: np.ndarray, draws: int, seed: int) -> Iterator[Sample]:
        """The noise is λ times the sum of a Gumbel and the log of the nest's stable variable.

        That positive stable variable comes from Kanter's (1975) formula.
        """
        arrays, rng = self.model.arrays, np.random.default_rng(seed)
        if "nest" not in arrays:
            yield from super().samples(items, draws, seed)
            return
        nest, scale = arrays["nest"][items], arrays["scale"].clip(max=1 - 1e-9)[:, None]
        for means in super().samples(items, draws, seed):
            noise = scale[nest] * rng.gumbel(size=(len(items), draws))
            angle = rng.uniform(0, np.pi, (len(scale), draws))
            wait = rng.exponential(1, (len(scale), draws))
            shared = scale * np.log(np.sin(scale * angle)) - np.log(np.sin(angle))
            noise += (shared + (1 - scale) * np.log(np.sin((1 - scale) * angle) / wait))[nest]
            utility = means.utility + noise - noise.mean(1, keepdims=True)
            yield Sample(utility.astype(np.float32), np.full(draws, 1 / draws))


class NestedLogit(Logit):
    """`nest[i]` is item i's nest, and `scale[m]` its λ. An item that stands alone has λ = 1."""

    uses_features: ClassVar = False
    Options: ClassVar[type] = NestedOptions
    Posterior: ClassVar = NestedPosterior

    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        options: NestedOptions = settings.options or NestedOptions()
        if not options.nests:
            model = super().fit(data, settings)
            model.record.caveats.append(NO_NESTS)
            return model
        nest, count = _nest_of_items(data.items.labels, options.nests), len(options.nests)
        coding = Coding.of(data, options.constants, options.base)
        if coding.parts * coding.size + count > MOST_EXACT or not is_short(data):
            raise UnsupportedError(
                f"nested-logit takes short answers and at most {MOST_EXACT} parameters. "
                "Use probit-ranking, which finds for itself which items go together."
            )
        answers = ExplodedAnswers(data, coding, purpose_of(options.penalty))
        plain = posterior_mode(answers)
        ridge = plain.ridge
        if options.penalty is not None:
            ridge = fixed_ridge(coding, options.penalty, len(ridge))
        ridge = np.r_[ridge, np.full(count, LEAST_RIDGE if options.penalty == 0 else _SCALE_RIDGE)]
        likelihood = _NestLikelihood(answers, nest, count)
        peak = maximise(likelihood, np.r_[plain.parameters, np.zeros(count)], ridge)

        model = cls.of_tastes(coding, peak.parameters[:-count])
        scale = np.r_[np.exp(peak.parameters[-count:]), np.ones(likelihood.nests - count)]
        model.arrays |= {"nest": nest, "scale": scale}
        model.record.converged, model.record.steps = peak.converged, peak.steps
        if above := [x for x, value in zip(options.names, scale, strict=False) if value > 1]:
            model.record.caveats.append(
                f"above 1, which no random utility model gives, so doubt it: {'; '.join(above)}"
            )
        if settings.only_scored:
            return model
        return model._estimated_at(peak, answers, likelihood, options)

    def _estimated_at(
        self,
        peak: Peak,
        answers: ExplodedAnswers,
        likelihood: _NestLikelihood,
        options: NestedOptions,
    ) -> Self:
        data, point, count = answers.data, peak.parameters, likelihood.count
        scale, units = np.exp(point[-count:]), np.eye(len(point))
        # The delta method takes log λ to λ.
        to_table = np.vstack([self.coding.coefficients(units[:-count]), units[-count:]])
        to_table[-count:] *= scale[:, None]

        def information(of: _NestLikelihood) -> Curvature:
            # Those who turn clustering off get the outer product, as R's mlogit gives it.
            return of.curvature(point) if options.clustered else Curvature(of(point)[2], None)

        scores, variance = None, None
        if options.clustered and has_clusters(data):
            by_set = diags_array(likelihood.weight) @ likelihood.scores(point)[1]
            scores = by_unit(data, answers.sets.observation) @ by_set
        elif (weights := variance_weights(data, answers.purpose)) is not None:
            variance = information(likelihood.weighted(weights))
        peak = replace(peak, curvature=information(likelihood))
        covariance, free = covariance_at(peak, units, scores, variance)
        names = self.coding.coefficient_names(data.items.labels) + options.names
        return self.estimated(
            names,
            np.r_[self.coding.coefficients(point[:-count]), scale],
            to_table @ covariance @ to_table.T,
            likelihood.weighted(data.weights("likelihood")).scores(point)[0],
            np.array(names)[np.abs(to_table) @ free > 0].tolist(),
            None if scores is None else scores.shape[0],
            capped=answers.purpose == "fit" and data.is_capped,
        )

    def check(self) -> None:
        super().check()
        if "nest" in self.arrays:
            nest, scale = self.arrays["nest"], self.arrays["scale"]
            known = nest.dtype.kind == "i" and np.isin(nest, np.arange(len(scale))).all()
            if not (known and nest.shape == (len(self.items),) and (scale > 0).all()):
                raise ValueError("its nests do not match its items")


def _nest_of_items(labels: list[Any], nests: tuple[tuple[str, ...], ...]) -> np.ndarray:
    """The user's nests come first, and then one for each other item."""
    code, nest = {str(label): k for k, label in enumerate(labels)}, np.full(len(labels), -1)
    for number, members in enumerate(nests):
        if not 2 <= len(members) < len(labels):
            raise InputError(
                "A nest holds two items or more, but not all of them. "
                'Write them as nests=[["a", "b"], ["c", "d"]].'
            )
        for label in members:
            if label not in code:
                known = ", ".join(list(code)[:20])
                raise InputError(
                    f"The nests name '{label}', which is no item. Choose from {known}."
                )
            if nest[code[label]] >= 0:
                raise InputError(f"The nests name '{label}' twice. An item is in one nest at most.")
            nest[code[label]] = number
    nest[nest < 0] = len(nests) + np.arange((nest < 0).sum())
    return nest

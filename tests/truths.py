"""Populations whose tastes are known, and studies drawn from them, to try conclusions on."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from prefbench.data.observations import Items, Observations, People

TruthName = Literal["logit", "independent", "unequal-variances", "noisy-people", "factors"]
TRUTHS: tuple[TruthName, ...] = get_args(TruthName)


@dataclass(frozen=True, eq=False)
class Truth:
    """A utility is a mean, plus tastes that a person keeps, plus fresh noise on each occasion."""

    mean: np.ndarray
    # (items, factors): the loadings of the tastes that items share.
    factor: np.ndarray
    # Each item's standard deviation of lasting, independent taste; and of fresh noise.
    lasting: np.ndarray
    noise: np.ndarray
    # The standard deviation, between people, of the log of their noise's scale.
    noisiness: float = 0.0
    # Whether the noise is Gumbel with that scale, rather than normal.
    gumbel: bool = False

    @classmethod
    def named(cls, name: TruthName, items: int = 10, seed: int = 0) -> "Truth":
        """One population of this sort. Only "factors" has correlated tastes."""
        rng, ones = np.random.default_rng([seed, 0]), np.ones(items)
        plain = cls(rng.normal(0, 0.7, items), np.zeros((items, 0)), 0 * ones, ones)
        return {
            "logit": replace(plain, gumbel=True),
            "independent": replace(plain, lasting=ones, noise=0.6 * ones),
            "unequal-variances": replace(plain, noise=rng.permutation(np.geomspace(0.4, 2, items))),
            "noisy-people": replace(plain, noisiness=0.8),
            "factors": replace(
                plain, factor=rng.normal(0, 0.9, (items, 2)), lasting=0.3 * ones, noise=0.5 * ones
            ),
        }[name]

    @property
    def covariance(self) -> np.ndarray:
        """Of the utilities on one occasion, where the noise is normal and alike for everyone."""
        return self.factor @ self.factor.T + np.diag(self.lasting**2 + self.noise**2)

    def ratings(self, people: int, seed: int = 0, *, stars: int | None = None) -> Observations:
        """Everyone rates every item once: exactly, or on a scale of so many stars."""
        n = len(self.mean)
        shown = np.broadcast_to(np.arange(n), (people, 1, n))
        values = self.utilities(shown, np.random.default_rng([seed, 1]))
        if stars:
            values = 1 + np.digitize(values, np.quantile(values, np.arange(1, stars) / stars))
        return self._observed("ratings", shown, values)

    def choices(self, people: int, seed: int = 0, *, each: int = 10, size: int = 4) -> Observations:
        """Everyone picks the best of `each` random sets. Sets of two make pairs."""
        rng = np.random.default_rng([seed, 1])
        shown = rng.random((people, each, len(self.mean))).argsort()[..., :size]
        values = self.utilities(shown, rng)
        chosen = values == values.max(-1, keepdims=True)
        return self._observed("pairs" if size == 2 else "choices", shown, chosen.astype(np.int8))

    def pairs(self, people: int, seed: int = 0, *, each: int = 10) -> Observations:
        return self.choices(people, seed, each=each, size=2)

    def utilities(self, shown: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For items shown as (people, occasions, places)."""
        people, (n, rank) = len(shown), self.factor.shape
        tastes = self.mean + rng.standard_normal((people, rank)) @ self.factor.T
        tastes += self.lasting * rng.standard_normal((people, n))
        noise = rng.gumbel(size=shown.shape) if self.gumbel else rng.standard_normal(shown.shape)
        noise *= self.noise[shown] * rng.lognormal(0, self.noisiness, (people, 1, 1))
        return np.take_along_axis(tastes[:, None], shown, 2) + noise

    def _observed(
        self, kind: Literal["ratings", "pairs", "choices"], shown: np.ndarray, levels: np.ndarray
    ) -> Observations:
        people, each, size = shown.shape
        return Observations.from_rows(
            kind,
            Items([f"i{code}" for code in range(len(self.mean))]),
            np.repeat(np.arange(people * each), size),
            shown.ravel(),
            levels.ravel(),
            person=np.repeat(np.arange(people), each),
            people=People(range(people)),
        )


def as_frame(study: Observations) -> pd.DataFrame:
    """A drawn study in the layout of a user's file."""
    assert study.person is not None
    item, task = np.array(study.items.labels)[study.item], study.owners()
    if study.kind == "pairs":
        return pd.DataFrame({"user": study.person, "winner": item[::2], "loser": item[1::2]})
    rows = pd.DataFrame({"user": study.person[task], "task": task, "item": item})
    rows["rating" if study.kind == "ratings" else "chosen"] = study.level
    rows = rows.sort_values(["task", "item"], ignore_index=True)
    return rows.drop(columns="task") if study.kind == "ratings" else rows

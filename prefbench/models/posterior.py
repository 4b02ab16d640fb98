"""What a model expects of some people, given what they said. Each family has one such class."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from prefbench.data.observations import Observations
from prefbench.errors import PrefbenchError
from prefbench.evaluation.questions import Forecast
from prefbench.numerics.belief import Belief, centred, normal_draws
from prefbench.optim.backend import repeatable

if TYPE_CHECKING:
    from prefbench.models.base import Model

Batch = TypeVar("Batch")

# The work of conditioning is kept for this many people. For more it would fill the memory.
_MOST_KEPT = 256


@dataclass(frozen=True)
class Abilities:
    # Whether `beliefs` are whole distributions, as `inspect`, menus and questions need.
    distributions: bool = True
    # Whether it takes answers that contradict each other.
    noise: bool = True
    # Whether it takes the parts of one order as certain, so that none may be said twice.
    certainty: bool = False


@dataclass(frozen=True)
class Sample:
    """Draws of someone's utilities, (items, draws), whose mean over all the items is 0."""

    utility: np.ndarray
    weight: np.ndarray
    # Whether independent Gumbel noise is still to be added. Sums over it have a closed form.
    gumbel: bool = False


class Posterior:
    """Of each of `given.people`. Nothing is computed until something is asked."""

    def __init__(self, model: Any, given: Observations) -> None:
        self.model = model
        self.given = given
        self._batches: list[Any] | None = None

    @classmethod
    def abilities(cls, family: "type[Model]") -> Abilities:
        return Abilities()

    def choice(self, shown: Observations) -> np.ndarray:
        """Each row's chance of being the best of its set, for the set's `person`."""
        raise NotImplementedError

    def forecast(self, shown: Observations) -> Forecast:
        return Forecast(self.choice(shown))

    def beliefs(self) -> Iterator[Belief]:
        """Each person's tastes, in the user's units."""
        raise NotImplementedError

    def log_likelihoods(self) -> np.ndarray:
        """Of each person's answers. The default learns nothing of who someone is from them."""
        return np.zeros(self.given.person_count)

    def memberships(self) -> np.ndarray:
        """(people, classes): the chance that each is in each class, if the family has any."""
        return np.zeros((self.given.person_count, 0))

    def samples(self, items: np.ndarray, draws: int, seed: int) -> Iterator[Sample]:
        """Each person's utilities on one occasion. By default, their `beliefs` are normal."""
        gumbel = self.model.gumbel
        for person, belief in enumerate(self.beliefs()):
            belief = centred(belief, len(self.model.items))
            if not gumbel:
                belief = replace(belief, diagonal=belief.diagonal + belief.noise)
            utility = normal_draws(belief, items, draws, seed + person)
            yield Sample(utility, np.full(utility.shape[1], 1 / utility.shape[1]), gumbel)


def conditioned_once(batches: Callable[[Any], Iterator[Batch]]) -> Callable[[Any], Iterable[Batch]]:
    """For the method that conditions a posterior's people, a batch at a time."""

    @wraps(batches)
    def kept(posterior: Posterior) -> Iterable[Batch]:
        if posterior.given.person_count > _MOST_KEPT:
            return batches(posterior)
        if posterior._batches is None:
            posterior._batches = list(batches(posterior))
        return posterior._batches

    return kept


def checked_forecast(posterior: Posterior, shown: Observations) -> Forecast:
    """The same on every run, and refused unless each set's chances sum to 1."""
    if not len(shown):
        return Forecast(np.empty(0))
    with repeatable(posterior.model.device):
        forecast = posterior.forecast(shown)
    chances = np.asarray(forecast.probability, dtype=np.float64)
    if chances.shape == shown.item.shape and chances.min() >= -1e-6:
        chances = chances.clip(min=0)
        totals = np.add.reduceat(chances, shown.offsets[:-1])
        if np.abs(totals - 1).max() < 1e-4:
            return Forecast(chances / totals.repeat(shown.sizes), forecast.unmatched)
    family = posterior.model.record.family
    raise PrefbenchError(f"{family}'s probabilities do not sum to 1 in each task.")

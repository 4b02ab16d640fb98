"""People whose covariates are unknown: a mixture over those of the training people."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from prefbench.data.observations import Observations, People
from prefbench.models.posterior import Posterior, Sample, conditioned_once
from prefbench.numerics.belief import Belief, of_mixture

# Copies of people, and of shown rows, that are held at once.
_MOST_PEOPLE, _MOST_ROWS = 1 << 14, 1 << 18


@dataclass(frozen=True)
class _Part:
    """Some people, and the posterior of all their copies."""

    people: np.ndarray
    copies: People
    posterior: Posterior
    # (people, profiles).
    weights: np.ndarray


class PopulationPosterior(Posterior):
    """Each person has a copy for every profile of covariates, weighed by Bayes' rule."""

    def __init__(self, model: Any, given: Observations) -> None:
        super().__init__(model, given)
        self._covariates, self._shares = model.coding.profiles()
        self._count = len(self._shares)

    def _copied(self, data: Observations, first: int, people: People) -> Observations:
        """Person `first + p`'s copy for profile k has the code `p · profiles + k`."""
        copies = data.take(np.arange(len(data)).repeat(self._count))
        person = (data.respondent[:, None] - first) * self._count + np.arange(self._count)
        return replace(copies, person=person.ravel(), people=people)

    @conditioned_once
    def _parts(self) -> Iterator[_Part]:
        given, step = self.given, _MOST_PEOPLE // self._count
        for first in range(0, given.person_count, step):
            people = np.arange(first, min(first + step, given.person_count))
            covariates = {name: np.tile(x, len(people)) for name, x in self._covariates.items()}
            copies = People(range(len(people) * self._count), covariates)
            theirs = self._copied(given.of_people(people), first, copies)
            posterior = self.model.condition(theirs)
            likelihoods = posterior.log_likelihoods().reshape(len(people), -1)
            yield _Part(people, copies, posterior, softmax(np.log(self._shares) + likelihoods, 1))

    def choice(self, shown: Observations) -> np.ndarray:
        chances = np.zeros(len(shown.item))
        step = max(1, _MOST_ROWS // (self._count * shown.sizes.max()))
        for part in self._parts():
            asked, first = shown.by_person.members(part.people), part.people[0]
            for start in range(0, len(asked), step):
                some = asked[start : start + step]
                copies = self._copied(shown.take(some), first, part.copies)
                weight = part.weights.ravel()[copies.person].repeat(copies.sizes)
                rows = shown.rows_of(some.repeat(self._count))
                np.add.at(chances, rows, weight * part.posterior.choice(copies))
        return chances

    def beliefs(self) -> Iterator[Belief]:
        for part in self._parts():
            each = part.posterior.beliefs()
            for weights in part.weights:
                yield of_mixture([next(each) for _ in weights], weights)

    def memberships(self) -> np.ndarray:
        found = []
        for part in self._parts():
            each = np.stack(np.split(part.posterior.memberships(), len(part.people)))
            found.append((part.weights[..., None] * each).sum(1))
        return np.concatenate(found)

    def samples(self, items: np.ndarray, draws: int, seed: int) -> Iterator[Sample]:
        for part in self._parts():
            each = part.posterior.samples(items, max(2, draws // self._count), seed)
            for weights in part.weights:
                samples = [next(each) for _ in weights]
                weight = [share * x.weight for share, x in zip(weights, samples, strict=True)]
                utility = np.hstack([x.utility for x in samples])
                yield Sample(utility, np.concatenate(weight), samples[0].gumbel)

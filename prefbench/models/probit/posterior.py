"""A probit, given what people answered: their tastes, and their chances of choosing each row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import Observations
from prefbench.models.coding import Coding
from prefbench.models.posterior import Abilities, Posterior, conditioned_once
from prefbench.models.probit.exact_orders import ExactOrders
from prefbench.models.probit.long_history import tastes_after
from prefbench.models.probit.tastes import Comparisons, Tastes, batches
from prefbench.numerics import comparisons
from prefbench.numerics.belief import Belief
from prefbench.numerics.largest import largest_shares
from prefbench.numerics.utilities import look_up
from prefbench.optim.draws import as_tensor

if TYPE_CHECKING:
    from prefbench.models.base import Model
    from prefbench.models.probit.model import Probit

# People with more comparisons are conditioned one by one, in time that is linear and not cubic.
_MOST_IN_A_BATCH = 128
# So close that an answer does not depend on who else is in its batch.
_SETTLED = 3e-5
_WORKING_FLOATS = 1 << 20
# Beliefs come in the order of people's codes, and each holds a matrix.
_BELIEFS_AT_ONCE = 1024


class ProbitPosterior(Posterior):
    """Tastes are taken as normal, with the moments that expectation propagation finds.

    Where answers and questions share one occasion, chances also allow for the skew that is left.
    """

    model: "Probit"

    def __init__(self, model: "Probit", given: Observations) -> None:
        self._is_exact = not (given.separate or model.record.separate or model.coding.names)
        # Within one order, equal levels only leave two items unordered.
        super().__init__(model, given.select(~given.is_tie) if self._is_exact else given)

    @classmethod
    def abilities(cls, family: "type[Model]") -> Abilities:
        return Abilities(certainty=True)

    @cached_property
    def _tastes(self) -> Tastes:
        return self.model.tastes(one_occasion=self._is_exact)

    @cached_property
    def _covariates(self) -> np.ndarray:
        return self.model.coding.covariates(self.given)

    @cached_property
    def _lengths(self) -> np.ndarray:
        """How many comparisons each person made."""
        given = self.given
        made = given.comparison_counts * given.counts
        return np.bincount(given.respondent, made, given.person_count)

    def _normal(self, people: np.ndarray) -> Iterator["_NormalTastes"]:
        given, coding, tastes = self.given, self.model.coding, self._tastes
        lengths, dtype, device = self._lengths[people], tastes.mean.dtype, self.model.device
        if not lengths.all():
            yield _NormalTastes(people[lengths == 0], tastes, 0.0)
        short = given.of_people(people[(lengths > 0) & (lengths <= _MOST_IN_A_BATCH)])
        if len(short):
            short = short.one_by_one(np.random.default_rng(0))
            for said in batches(short, short.respondent, coding, dtype, device):
                found = comparisons.Sites(said.tied).settle(*said.moments(tastes), _SETTLED)
                likelihood = found.log_probability.cpu().numpy()
                yield _NormalTastes(said.person.cpu().numpy(), tastes, likelihood, (said, found))
        for person in people[lengths > _MOST_IN_A_BATCH, None]:
            answers = given.of_people(person)
            yield _NormalTastes(person, *tastes_after(tastes, coding, answers, _SETTLED))

    @conditioned_once
    def _batches_of_people(self) -> Iterator["ExactOrders | _NormalTastes"]:
        is_exact = self._is_exact & (self._lengths > 0) & (self._lengths <= _MOST_IN_A_BATCH)
        if is_exact.any():
            yield from ExactOrders.batches(self._tastes, self._covariates, self.given, is_exact)
        if not is_exact.all():
            yield from self._normal(np.flatnonzero(~is_exact))

    @torch.inference_mode()
    def choice(self, shown: Observations) -> np.ndarray:
        chances, by_person = np.ones(len(shown.item)), shown.by_person
        design = self.model.coding.design(shown)
        for batch in self._batches_of_people():
            asked = by_person.members(batch.people)
            line = np.arange(len(batch.people)).repeat(by_person.sizes[batch.people])
            for alike, rows in shown.by_size(asked):
                if len(rows) == 1:
                    continue
                if isinstance(batch, ExactOrders):
                    chances[rows] = batch.chances(shown.item[rows], line[alike])
                else:
                    covariates = self._covariates[batch.people[line[alike]]]
                    offered = shown.item[rows.T], design[rows.T], covariates
                    chances[rows.T] = batch.chances(*offered, line[alike])
        return chances

    @torch.inference_mode()
    def log_likelihoods(self) -> np.ndarray:
        found = np.empty(self.given.person_count)
        for batch in self._batches_of_people():
            found[batch.people] = batch.log_likelihoods()
        return found

    def beliefs(self) -> Iterator[Belief]:
        coding, count = self.model.coding, self.given.person_count
        for first in range(0, count, _BELIEFS_AT_ONCE):
            people = np.arange(first, min(first + _BELIEFS_AT_ONCE, count))
            with torch.inference_mode():
                places = {
                    person: (batch, line)
                    for batch in self._normal(people)
                    for line, person in enumerate(batch.people.tolist())
                }
            for person in people.tolist():
                batch, line = places[person]
                yield _in_units(batch.belief(line, self._covariates[person]), coding)


def _in_units(belief: Belief, coding: Coding) -> Belief:
    if not coding.names:
        return belief
    n, attributes = coding.item_count, len(coding.names)
    kept = slice(n - coding.constant_count, None)
    # A change of units mixes the attributes' own variances, so they join the factor.
    own = np.eye(len(belief.mean), attributes, -n) * np.sqrt(belief.diagonal)[:, None]
    shared = belief.mean, np.hstack([belief.factor, own]), belief.learned
    mean, factor, learned = (coding.in_units(x[kept]) for x in shared)
    diagonal = np.pad(belief.diagonal[:n], (0, attributes))
    return Belief(mean, factor, diagonal[kept], learned, belief.noise[kept])


@dataclass(frozen=True, eq=False)
class _NormalTastes:
    """Some people, one a line, with these tastes, updated by any comparisons that they `said`."""

    people: np.ndarray
    tastes: Tastes
    log_likelihood: np.ndarray | float
    said: tuple[Comparisons, comparisons.SitePosterior] | None = None

    def log_likelihoods(self) -> np.ndarray | float:
        return self.log_likelihood

    @cached_property
    def _loading(self) -> Tensor:
        """Of each comparison, on the factors."""
        assert self.said is not None
        return self.said[0].of(self.tastes.factor)

    def chances(
        self, item: np.ndarray, design: np.ndarray, covariates: np.ndarray, line: np.ndarray
    ) -> np.ndarray:
        """For (sets, rows) items and attributes, shown to the people on these lines."""
        length = 0 if self.said is None else self.said[0].tied.shape[1]
        step = max(
            1, _WORKING_FLOATS // (length + item.shape[1] + self.tastes.factor.shape[1]) ** 2
        )
        tensors = (as_tensor(x, self.tastes.mean.device) for x in (item, design, covariates, line))
        parts = zip(*(x.split(step) for x in tensors), strict=True)
        return torch.cat([largest_shares(*self._moments(*part)) for part in parts]).cpu().numpy()

    def _moments(
        self, item: Tensor, design: Tensor, covariates: Tensor, line: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Of the shown rows' utilities, noise included."""
        tastes, n, item = self.tastes, len(self.tastes.fresh), item.long()

        def of(columns: Tensor) -> Tensor:
            constants = look_up(columns[:n], item)
            return constants + design @ columns[n:] if design.shape[2] else constants

        mean, loading = of(tastes.mean[:, None]), of(tastes.factor)
        if covariates.shape[1]:
            mean = mean + of(tastes.shift) @ covariates[..., None]
        stable, own = look_up(tastes.stable, item)[..., None], design * tastes.stable[n:]
        covariance = loading @ loading.mT + own @ design.mT
        covariance += (item[..., None] == item[:, None]) * stable
        covariance.diagonal(dim1=1, dim2=2).add_(look_up(tastes.fresh, item))
        if self.said is None:
            return mean[..., 0], covariance
        said, posterior = self.said
        winner, loser = item[..., None] == said.item[:, line, None]
        cross = loading @ self._loading[line].mT + own @ said.design[line].mT
        cross += (winner.char() - loser.char()) * stable
        mean = mean + cross @ posterior.score[line, :, None]
        learned = cross @ posterior.root[line].mT
        return mean[..., 0], covariance - learned @ learned.mT

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        parts = list(vars(self.tastes).values())
        if self.said is not None:
            said, posterior = self.said
            parts += [self._loading, said.design, *said.item, posterior.score, posterior.root]
        return [x.cpu().numpy() for x in parts]

    def belief(self, line: int, covariates: np.ndarray) -> Belief:
        mean, shift, factor, stable, fresh, *said = self._arrays
        n, mean = len(fresh), mean + shift @ covariates
        noise = np.append(fresh, np.zeros(len(mean) - n))
        if not said:
            return Belief(mean, factor, stable, factor[:, :0], noise)
        loading, design, winner, loser, score, root = (x[line] for x in said)
        cross, place = factor @ loading.T, np.arange(len(score))
        cross[winner, place] += stable[winner]
        cross[loser, place] -= stable[loser]
        cross[n:] += stable[n:, None] * design.T
        return Belief(mean + cross @ score, factor, stable, cross @ root.T, noise)

"""A mixed logit, given what people answered: their tastes, and their chances of each row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import Observations
from prefbench.models.logit.mixed.blocks import (
    BLOCK_UTILITIES,
    answer_blocks,
    rival_odds,
    with_constants,
)
from prefbench.models.logit.mixed.estimates import coefficient_moments
from prefbench.models.logit.mixed.propagation import TastePrior, lognormal, normal_points
from prefbench.models.logit.multinomial import GUMBEL_VARIANCE
from prefbench.models.posterior import Posterior, conditioned_once
from prefbench.numerics.belief import Belief

# Points for a predicted probability, which is then within about 0.003.
_POINTS = 1024
# Numbers in the people's covariances that are held at once.
_BATCH_NUMBERS = 1 << 22


@dataclass(frozen=True)
class _PersonalTastes:
    """Some people, one a line, whose tastes are `mean + root @ η` with η standard normal."""

    people: np.ndarray
    # (people, tastes, 1) and (people, tastes, tastes).
    mean: Tensor
    root: Tensor
    log_likelihood: Tensor


class MixedPosterior(Posterior):
    """Tastes are taken as normal, with the moments that expectation propagation finds."""

    @cached_property
    def _sign(self) -> Tensor | None:
        sign = self.model.arrays["taste_sign"]
        return self._tensor(sign) if sign.any() else None

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.model.device)

    @conditioned_once
    def _conditioned(self) -> Iterator[_PersonalTastes]:
        coding, arrays = self.model.coding, self.model.arrays
        covariates = coding.covariates(self.given)
        root = self._tensor(arrays["taste_root"])
        step = max(1, _BATCH_NUMBERS // coding.size**2)
        for first in range(0, len(covariates), step):
            people = np.arange(first, min(first + step, len(covariates)))
            mean = arrays["taste_mean"][0] + covariates[people] @ arrays["taste_mean"][1:]
            prior = TastePrior(self._tensor(mean), root, self._sign)
            means = prior.mean[..., None].clone()
            roots = root.repeat(len(people), 1, 1)
            log_likelihood = root.new_zeros(len(people), dtype=torch.float64)
            theirs = self.given.of_people(people)
            line = theirs.respondent - first
            for block in answer_blocks(theirs, line, coding, self.model.device):
                found = prior.posterior(block)
                means[block.people] += root @ found.mean.float()
                roots[block.people] = root @ found.root.float()
                log_likelihood[block.people] = found.log_likelihood.double()
            yield _PersonalTastes(people, means, roots, log_likelihood)

    def choice(self, shown: Observations) -> np.ndarray:
        coding = self.model.coding
        attributes = coding.design(shown)
        by_person = shown.by_person
        chances = np.ones(len(shown.item))
        for batch in self._conditioned():
            asked = by_person.members(batch.people)
            for alike, rows in shown.by_size(asked):
                if len(rows) == 1:
                    continue
                line = shown.respondent[asked[alike]] - batch.people[0]
                step = max(1, BLOCK_UTILITIES // (len(rows) * _POINTS))
                for start in range(0, len(line), step):
                    some = rows.T[start : start + step]
                    design = with_constants(coding, shown.item[some], attributes[some])
                    rivals = self._tensor(design[:, 1:] - design[:, :1])
                    chances[some] = self._chances(batch, line[start : start + step], rivals)
        return chances

    def _chances(self, batch: _PersonalTastes, line: np.ndarray, rivals: Tensor) -> np.ndarray:
        """Of each set's rows, from the (sets, rivals, tastes) design less the first row's."""
        place = torch.as_tensor(line, device=rivals.device).long()
        mean = batch.mean.index_select(0, place)
        root = batch.root.index_select(0, place)
        points = normal_points(root.shape[1], _POINTS).to(root)
        normal = rivals if self._sign is None else rivals * (self._sign == 0)
        utility = (normal @ root @ points).add_(normal @ mean)
        if self._sign is not None:
            logged = self._sign != 0
            logarithms = root[:, logged] @ points + mean[:, logged]
            utility += rivals[..., logged] @ lognormal(logarithms, self._sign[logged])
        odds, total = rival_odds(utility)
        first = total.reciprocal_().mT
        return torch.cat([first.sum(1), (odds @ first)[..., 0]], 1).cpu().numpy() / _POINTS

    def log_likelihoods(self) -> np.ndarray:
        return torch.cat([batch.log_likelihood for batch in self._conditioned()]).cpu().numpy()

    def beliefs(self) -> Iterator[Belief]:
        coding = self.model.coding
        noise = GUMBEL_VARIANCE * (np.arange(coding.size) < coding.constant_count)
        for batch in self._conditioned():
            means, covariances = coefficient_moments(
                batch.mean[..., 0].double().cpu().numpy(),
                (batch.root @ batch.root.mT).double().cpu().numpy(),
                self.model.arrays["taste_sign"],
            )
            values, vectors = np.linalg.eigh(covariances)
            factors = vectors * np.sqrt(values.clip(min=0))[:, None]
            for mean, factor in zip(means, factors, strict=True):
                yield Belief.of(coding.in_units(mean), coding.in_units(factor), noise)

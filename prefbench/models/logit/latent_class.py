"""The latent-class logit: each person belongs to one of a few classes of taste."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import logsumexp, softmax

from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.data.shuffles import sample_users
from prefbench.errors import InputError, UnsupportedError
from prefbench.models.choice_sets import ChoiceSets
from prefbench.models.coding import Coding
from prefbench.models.estimates import CodedModel
from prefbench.models.logit.answers import ExplodedAnswers, is_short, posterior_mode, purpose_of
from prefbench.models.logit.mixture import Mixture, MixtureLikelihood
from prefbench.models.logit.multinomial import (
    Logit,
    LogitOptions,
    gumbel_noise,
    learns_whole_answers,
    require_penalty,
)
from prefbench.models.posterior import Posterior, Sample
from prefbench.models.registry import ONLY_PAIRS
from prefbench.models.settings import Settings
from prefbench.models.tuning import set_aside
from prefbench.numerics.belief import Belief
from prefbench.numerics.multinomial import shares_within
from prefbench.seeds import generator

_CLASSES, MOST_CLASSES = (2, 4, 8, 16, 32), 100
# Gains in the log-likelihood of an answer at which to stop: to compare, to predict, to report.
_ROUGH, _FINE, _EXACT = 3e-4, 3e-5, 1e-8
_STARTS = 4
# Larger data is sampled. With this many ratings of each item, 32 classes have 100 each.
_RATINGS_PER_ITEM, _FEWEST_RATINGS, _MOST_RATINGS = 3200, 100_000, 1_500_000
# On generated people, twice this many pairs gain 0.001 of log-loss, for twice the work.
_AMPLE_PAIRS = 80_000
# A smaller gain in an answer's log-likelihood is not worth twice the work.
_LEAST_GAIN = 5e-4
_MOST_ESTIMATED = 1500


@dataclass(frozen=True)
class LatentClassOptions:
    # By default the number is chosen on validation people.
    classes: int | None = None
    # The ridge on each class's departure from the logit. The rest is as for the logit.
    penalty: float | None = None
    constants: bool | None = None
    base: str | None = None

    def __post_init__(self) -> None:
        require_penalty(self.penalty)
        if self.classes is not None and not 1 <= self.classes <= MOST_CLASSES:
            raise InputError(f"classes must be from 1 to {MOST_CLASSES}, not {self.classes}.")


class LatentClassPosterior(Posterior):
    model: "LatentClass"

    @cached_property
    def _joint(self) -> np.ndarray:
        """(classes, people): the log chance of being in each class and giving these answers."""
        model, given = self.model, self.given
        with np.errstate(divide="ignore"):
            joint = np.log(model.class_shares)[:, None].repeat(given.person_count, 1)
        if len(given):
            sets = ChoiceSets.of(given, given.weight)
            person = given.respondent[sets.observation]
            for total, tastes in zip(joint, model.tastes.T, strict=True):
                each = sets.log_likelihoods(model.coding.utilities(given, tastes), given)
                total += np.bincount(person, each, len(total))
        return joint

    @cached_property
    def _memberships(self) -> np.ndarray:
        return softmax(self._joint, 0).T

    def memberships(self) -> np.ndarray:
        return self._memberships

    def log_likelihoods(self) -> np.ndarray:
        return logsumexp(self._joint, 0)

    def choice(self, shown: Observations) -> np.ndarray:
        utility = self.model.coding.utilities(shown, self.model.tastes)
        member = self._memberships[shown.respondent.repeat(shown.sizes)]
        return np.einsum("rc,rc->r", member, shares_within(utility, shown.offsets))

    def _class_tastes(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each person: their (tastes, classes) in the user's units, and their memberships."""
        coding = self.model.coding
        parts = np.array([coding.centred(x) for x in np.split(self.model.tastes, coding.parts)])
        for covariates, member in zip(
            coding.covariates(self.given), self._memberships, strict=True
        ):
            yield np.tensordot(np.r_[1, covariates], parts, 1), member

    def beliefs(self) -> Iterator[Belief]:
        noise = gumbel_noise(self.model.coding)
        for tastes, member in self._class_tastes():
            mean = tastes @ member
            yield Belief.of(mean, (tastes - mean[:, None]) * np.sqrt(member), noise)

    def samples(self, items: np.ndarray, draws: int, seed: int) -> Iterator[Sample]:
        for tastes, member in self._class_tastes():
            yield Sample(tastes[items], member, gumbel=True)


class LatentClass(CodedModel):
    """`mean[i, c]` is item i's constant in class c, and `share[c]` the class's share of people.

    With attributes or covariates, `tastes[:, c]` holds its standardised tastes and shifts.
    """

    axes: ClassVar = {"mean": "nc", "share": "c"}
    uses_attributes: ClassVar = True
    gumbel: ClassVar = True
    Options: ClassVar[type] = LatentClassOptions
    Posterior: ClassVar = LatentClassPosterior

    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        options = settings.options or LatentClassOptions()
        if data.sizes.max() < 3 and not data.has_repeats:
            raise UnsupportedError(ONLY_PAIRS)
        coding = Coding.of(data, options.constants, options.base)
        settings = replace(settings, recipe="tuned", features=None, options=LogitOptions())
        whole = learns_whole_answers(data, coding, "tuned", options.penalty)
        # Repeated orders tell classes apart a little better whole.
        whole |= bool(data.separate) and is_short(data)
        purpose = purpose_of(options.penalty)
        answers = ExplodedAnswers(
            data if whole else _ring_pairs(data, settings.seed), coding, purpose
        )
        pooled = posterior_mode(answers).parameters
        if options.classes is None:
            start = _validated(answers, settings.seed, options.penalty)
            likelihood = MixtureLikelihood(answers, pooled)
            mixture = likelihood.climb(start, _FINE) if len(start.share) > 1 else start
        else:
            likelihood = MixtureLikelihood(answers, pooled, np.float64)
            mixture = _best_of_starts(likelihood, options, settings.seed)

        order = np.argsort(-mixture.share, kind="stable")
        tastes, share = likelihood.tastes(mixture)[:, order], mixture.share[order]
        if not whole:
            # What all classes have in common is better known from all pairs than from a sample.
            logit = Logit.fit(data, replace(settings, only_scored=True))
            tastes += np.outer(logit.tastes.ravel() - pooled, 1 + mixture.moves[-1, order])
        n = coding.item_count
        model = cls(mean=tastes[:n] if coding.constants else np.zeros((n, len(share))), share=share)
        if coding.names or coding.covariate_names:
            model.arrays["tastes"] = tastes
        model.coded_by(coding)
        model.record.converged, model.record.steps = mixture.converged, mixture.steps
        if options.classes is None:
            model.record.tuned["classes"] = len(share)
        is_reported = coding.names or (options.classes and (whole or coding.covariate_names))
        if is_reported and not settings.only_scored and mixture.moves.size <= _MOST_ESTIMATED:
            # Covariates' shifts are the logit's, and are not listed.
            plain = replace(coding, covariate_columns=())
            model.estimated(
                plain.coefficient_names(data.items.labels),
                plain.coefficients(tastes[: plain.size] @ share),
                plain.coefficients(plain.coefficients(likelihood.mean_covariance(mixture)).T),
                _log_likelihood(data, coding, tastes, share),
                clusters=len(likelihood.weight),
                capped=purpose == "fit" and answers.data.is_capped,
            )
        return model

    @property
    def tastes(self) -> np.ndarray:
        return self.arrays.get("tastes", self.arrays["mean"]).astype(float)

    def check(self) -> None:
        super().check()
        coding, share = self.coding, self.arrays["share"]
        if (share < 0).any() or abs(share.sum() - 1) > 1e-4:
            raise ValueError("its classes' shares are not probabilities")
        shape = coding.parts * coding.size, len(share)
        if self.tastes.shape != shape or not np.isfinite(self.tastes).all():
            raise ValueError("its tastes do not match its attributes")

    @property
    def class_shares(self) -> np.ndarray:
        return self.arrays["share"].astype(float)

    @property
    def class_tastes(self) -> np.ndarray:
        """(tastes, classes) in the user's units, for a person of average traits."""
        return self.coding.centred(self.tastes[: self.coding.size])

    @property
    def mean(self) -> np.ndarray:
        """The population's mean constants, summing to 0."""
        tastes = self.class_tastes if self.coding.constants else self.arrays["mean"]
        return tastes[: self.coding.item_count] @ self.class_shares

    @property
    def latent_classes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.class_shares, self.class_tastes


def _ring_pairs(data: Observations, seed: int) -> Observations:
    """Pairs of each order's items that are neighbours on a shuffled ring.

    People keep to Plackett-Luce only roughly, and pairs do not lean on it. Two pairs that share
    an item correlate by ⅓, so with each item in c of them, each is counted 3 / (c + 2) times.
    """
    assert data.kind in ORDERED_KINDS
    most = min(max(_RATINGS_PER_ITEM * len(data.items), _FEWEST_RATINGS), _MOST_RATINGS)
    data = sample_users(data, seed, most, most)
    owner, rng = data.owners(), generator(seed, "ring")
    ring = np.argsort(owner + rng.random(len(owner)) / 2)
    # Neighbours give a pair for each rating. In small data, next-but-ones make up the number.
    reach = 1 + (rng.random(len(data)) < _AMPLE_PAIRS / len(owner) - 1)
    start, size = data.offsets[owner], data.sizes[owner]
    place, rows = np.arange(len(owner)) - start, []
    for step in (1, 2):
        # On a short ring a pair would come round twice.
        is_new = (size > 2 * step) | ((size == 2 * step) & (place < step))
        first = np.flatnonzero(is_new & (step <= reach[owner]))
        rows.append(ring[[first, start[first] + (place[first] + step) % size[first]]])
    better, worse = np.sort(np.hstack(rows), 0)
    source = owner[better]
    return Observations(
        "pairs",
        data.items,
        np.arange(0, 2 * len(source) + 1, 2),
        np.column_stack([data.item[better], data.item[worse]]).ravel(),
        np.column_stack([data.level[better], data.level[worse]]).ravel(),
        person=data.respondent[source],
        # Even a stranger's pairs are all that one person's.
        people=data.people and replace(data.people, named=True),
        weight=3 / (np.minimum(data.sizes - 1, 2 * reach)[source] + 2),
    )


def _log_likelihood(
    data: Observations, coding: Coding, tastes: np.ndarray, share: np.ndarray
) -> float:
    """Of everyone's whole answers, whatever the classes were learned from."""
    sets, weight = ChoiceSets.of(data, data.repeats), data.person_weights("likelihood")
    person = data.respondent[sets.observation]
    by_class = [
        np.bincount(person, sets.log_likelihoods(utility, data), len(weight))
        for utility in (coding.taste_design(data) @ tastes).T
    ]
    return float(weight @ logsumexp(by_class, 0, share[:, None]))


def _climbed(likelihood: MixtureLikelihood, start: Mixture, penalty: float | None) -> Mixture:
    if penalty is not None:
        return likelihood.climb(replace(start, ridge=penalty), _ROUGH)
    return likelihood.with_evidence(likelihood.climb(start, _ROUGH))


def _effective_people(data: Observations) -> np.ndarray:
    """Each observation's place among as many slots as Kish's effective number of people.

    People fill the slots by their weights, so those of tiny weight move no one else.
    """
    weight = data.person_weights("uncapped fit")
    slot = (weight.cumsum() - weight / 2).astype(int)
    return slot.clip(max=round(weight.sum()) - 1)[data.respondent]


def _validated(answers: ExplodedAnswers, seed: int, penalty: float | None) -> Mixture:
    """Double the classes while validation people's answers grow likelier.

    To leave the logit takes a gain of a standard error, and each later step half of one.
    """
    best = Mixture(np.zeros((answers.coding.size + 1, 1)), np.ones(1), 1.0)
    data, slot = answers.data, _effective_people(answers.data)
    held_slots = np.unique(set_aside(replace(data, person=slot, people=None), seed)[1].respondent)
    is_held = np.isin(slot, held_slots)
    if is_held.all() or len(held_slots) < 2:
        return best
    fitting, validation = (replace(answers, data=data.select(x)) for x in (~is_held, is_held))
    pooled = posterior_mode(fitting).parameters
    likelihood, held_out = MixtureLikelihood(fitting, pooled), MixtureLikelihood(validation, pooled)
    to_beat = held_out.evaluate(best.moves, best.share)[0]
    # A few people with large survey weights would otherwise decide.
    weight = np.minimum(held_out.weight, 1)
    for classes in _CLASSES:
        # Classes of a few people each would only remember those people.
        if classes > max(2, (slot.max() + 1) ** 0.5 / 2):
            break
        mixture = _climbed(likelihood, likelihood.start(classes), penalty)
        found = held_out.evaluate(mixture.moves, mixture.share)[0]
        gain = found - to_beat
        error = np.linalg.norm(weight * (gain - np.average(gain, weights=weight)))
        if weight @ gain > max(error / min(len(best.share), 2), _LEAST_GAIN * held_out.total):
            best, to_beat = mixture, found
        elif len(best.share) > 1 or classes > 2:
            # Tastes that differ in many ways may gain nothing from 2 classes, yet much from 4.
            break
    return best


def _best_of_starts(
    likelihood: MixtureLikelihood, options: LatentClassOptions, seed: int
) -> Mixture:
    """A mixture's likelihood has several peaks, so the highest of a few is taken."""
    rngs = [None, *(generator(seed, "start", k) for k in range(1, _STARTS))]
    starts = (likelihood.start(options.classes or 1, rng) for rng in rngs)
    found = [_climbed(likelihood, start, options.penalty) for start in starts]
    best = max(found, key=lambda x: likelihood.weight @ likelihood.evaluate(x.moves, x.share)[0])
    return likelihood.climb(best, _EXACT)

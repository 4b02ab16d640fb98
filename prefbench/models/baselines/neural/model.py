"""A network over a person's answers: the yardstick for whether a Gaussian is enough."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from scipy.sparse.linalg import lsqr

from prefbench.data.observations import Groups, Observations
from prefbench.errors import UnsupportedError
from prefbench.evaluation.draws import fitting_context
from prefbench.evaluation.questions import TestSet
from prefbench.evaluation.scores import Scores, log_loss_gain, mark, score
from prefbench.evaluation.splits import user_count
from prefbench.models.baselines.neural import network
from prefbench.models.baselines.neural.batches import padded_answers, rows_of
from prefbench.models.baselines.neural.network import PersonReading
from prefbench.models.baselines.neural.training import Architecture, Schedule, Trainer
from prefbench.models.estimates import CodedModel
from prefbench.models.logit.multinomial import Logit, gumbel_noise
from prefbench.models.posterior import Posterior, conditioned_once
from prefbench.models.settings import Settings
from prefbench.models.tuning import set_aside, validation_set
from prefbench.numerics.belief import Belief
from prefbench.numerics.multinomial import shares_within
from prefbench.optim.backend import Parameters
from prefbench.optim.draws import as_tensor
from prefbench.seeds import generator

NO_BETTER = "validation users showed no network to be better, so these are the logit's answers"
# How far to go from the logit's utilities toward the network's.
_BLENDS = (1.0, 0.75, 0.5, 0.25)
_MOST_ROUNDS, _PATIENCE = 16, 2
# A round has stalled if it gains less log-loss than this, or less than this share of all so far.
_LEAST_GAIN, _LEAST_SHARE = 2e-4, 0.01
_VALIDATION_CONTEXT, _VALIDATION_QUERIES = 8, 20_000
# Fewer would too often favour a network by luck.
_FEWEST_VALIDATION_USERS = 10


@dataclass(frozen=True)
class NeuralOptions:
    # Whether to learn from which items a person rated. Only ratings are ever read so.
    selection: bool = True


@dataclass(frozen=True)
class _Checkpoint:
    parameters: Parameters
    schedule: Schedule
    # 0 where the network is not clearly better than the logit.
    blend: float = 0.0
    # Over the logit, on validation users.
    gain: float = -math.inf
    steps: int = 0
    stalled: bool = True


class NeuralPosterior(Posterior):
    model: "Neural"

    def _rows(self, data: Observations) -> network.Rows:
        return rows_of(data, self.model.coding, self.model.arrays["tastes"], self.model.device)

    @conditioned_once
    def _readings(self) -> Iterator[tuple[np.ndarray, PersonReading]]:
        given, device = self.given.one_by_one(np.random.default_rng(0)), self.model.device
        rows = self._rows(given)
        for people, index in padded_answers(given):
            chose = torch.full((len(people),), not given.asked, device=device)
            yield people, network.read(self.model.weights, rows.at(as_tensor(index, device)), chose)

    def utility(self, shown: Observations) -> np.ndarray:
        """Of each shown row, for the person who is choosing."""
        model, rows = self.model, self._rows(shown)
        by_person = Groups.of(shown.respondent.repeat(shown.sizes), self.given.person_count)
        utility = model.coding.utilities(shown, model.arrays["tastes"].ravel())
        for people, reading in self._readings():
            theirs = by_person.members(people)
            whose = as_tensor(np.arange(len(people)).repeat(by_person.sizes[people]), model.device)
            offered = rows.at(as_tensor(theirs, model.device))
            change = network.utilities(model.weights, reading, offered, whose) - offered.base
            utility[theirs] += model.arrays["blend"] * change.cpu().numpy()
        return utility

    def choice(self, shown: Observations) -> np.ndarray:
        return shares_within(self.utility(shown), shown.offsets)

    def beliefs(self) -> Iterator[Belief]:
        """The means give `choice`. The covariance is that of the Newton steps."""
        arrays, coding, n = self.model.arrays, self.model.coding, self.model.coding.constant_count
        loadings = np.vstack([arrays["item_factor"][:n], arrays["attribute_factor"]])
        is_item, blend = np.arange(coding.size) < n, arrays["blend"]
        found = {
            person: (reading, place)
            for people, reading in self._readings()
            for place, person in enumerate(people.tolist())
        }
        for person, traits in enumerate(coding.covariates(self.given)):
            taste, root, common, personal, item, liking, unsure = found[person][0].of(
                found[person][1], coding.item_count
            )
            own, variance = np.zeros(coding.size), is_item * np.exp(arrays["log_own_variance"])
            if n:
                own[item], variance[item] = liking, unsure
            common, personal = 1 + blend * (common - 1), blend * personal
            mean = common * np.r_[1, traits] @ arrays["tastes"] + personal * (
                loadings @ taste + own
            )
            both = coding.centred(np.c_[mean, personal * loadings @ np.linalg.inv(root).T])
            belief = Belief.of(both[:, 0], both[:, 1:], gumbel_noise(coding))
            yield replace(belief, diagonal=personal**2 * variance)


class Neural(CodedModel):
    """`tastes` are the logit's, and the other arrays are the network's weights."""

    axes: ClassVar = {
        "tastes": "cT",
        "item_factor": "nr",
        "attribute_factor": "pr",
        "audience": "na",
        "audience_taste": "ar",
        "hidden": "ih",
        "hidden_bias": "h",
        "output": "ho",
        **dict.fromkeys(("blend", "log_stretch", "log_own_variance"), ""),
    }
    uses_attributes: ClassVar = True
    Options: ClassVar[type] = NeuralOptions
    Posterior: ClassVar = NeuralPosterior

    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        data = data.select(data.sizes >= 2).one_by_one(generator(settings.seed, "copies"))
        if not fitting_context(data, 2) >= (1 if data.separate else 2):
            raise UnsupportedError(
                "neural learns to predict part of what a person said from the rest. That takes "
                "several answers from each named user, or orders of four items. Use the logit."
            )
        options = settings.options or NeuralOptions()
        selection = options.selection and data.kind == "ratings" and not data.separate
        settings = replace(settings, recipe="tuned", options=None)
        logit = Logit.fit(data, settings)
        plan = Architecture(data, logit.coding, settings.seed, settings.device, selection=selection)
        best = cls._stopped(plan, data, settings)
        parameters, steps = best.parameters, best.steps
        if best.blend:
            # A last, gentle round lets the validation users count too.
            gentle = replace(best.schedule, pace=min(best.schedule.pace, 0.25))
            solution = Trainer(plan, data, logit.tastes).train(parameters, gentle)
            parameters, steps = solution.parameters, steps + solution.steps
        model = cls._of(plan, logit, parameters, best.blend)
        model.record.converged, model.record.steps = best.stalled and logit.converged, steps
        model.record.tuned = {"blend": best.blend, "prior_variance": best.schedule.prior_variance}
        model.record.caveats += [] if best.blend else [NO_BETTER]
        return model

    @classmethod
    def _stopped(cls, plan: Architecture, data: Observations, settings: Settings) -> _Checkpoint:
        """Train without the validation users, round by round, while their log-loss falls."""
        parameters, schedule, stalls, steps = plan.start(), Schedule(), 0, 0
        best, (fitting, others) = _Checkpoint(parameters, schedule), set_aside(data, settings.seed)
        test_set = validation_set(others, settings.seed, _VALIDATION_CONTEXT, _VALIDATION_QUERIES)
        if test_set is None or user_count(others) < _FEWEST_VALIDATION_USERS:
            return best
        # Fewer people may have seen fewer levels of an attribute, but the network needs them all.
        logit = Logit.fit(fitting, settings)
        logit = Logit.of_tastes(plan.coding, _same_utilities(logit, plan, fitting))
        trainer, judge = Trainer(plan, fitting, logit.tastes), _Judge(test_set, logit)
        for _ in range(_MOST_ROUNDS):
            solution = trainer.train(parameters, schedule)
            parameters, steps = solution.parameters, steps + solution.steps
            gain, blend, clear = judge(cls._of(plan, logit, parameters, 1))
            stalls = 0 if gain - best.gain > max(_LEAST_GAIN, _LEAST_SHARE * gain) else stalls + 1
            if gain > best.gain:
                best = _Checkpoint(parameters, schedule, blend * clear, gain)
            if stalls == _PATIENCE:
                break
            # A network that must be blended away is too sure of itself.
            overfitted = blend <= (0.75 if stalls else 0.5)
            schedule = Schedule(schedule.pace / 2**stalls, schedule.prior_variance / 4**overfitted)
        return replace(best, steps=steps, stalled=stalls == _PATIENCE)

    @classmethod
    def _of(cls, plan: Architecture, logit: Logit, parameters: Parameters, blend: float) -> Self:
        model = cls(tastes=logit.tastes, blend=blend, **plan.weights(parameters))
        model.device = plan.device
        return model.coded_by(plan.coding)

    def check(self) -> None:
        super().check()
        arrays, coding = self.arrays, self.coding
        audience, rank = arrays["audience_taste"].shape
        if (
            arrays["tastes"].shape != (1 + len(coding.covariate_names), coding.size)
            or len(arrays["attribute_factor"]) != len(coding.names)
            or (len(arrays["hidden"]), arrays["output"].shape[1]) != (audience + rank + 1, rank + 2)
        ):
            raise ValueError("its layers do not fit together")

    @cached_property
    def weights(self) -> Parameters:
        return {name: torch.tensor(x).float().to(self.device) for name, x in self.arrays.items()}


def _same_utilities(logit: Logit, plan: Architecture, data: Observations) -> np.ndarray:
    """The logit's tastes, under the network's coding."""
    if not (plan.coding.names or plan.coding.covariate_names):
        return logit.tastes.ravel()
    return lsqr(plan.coding.taste_design(data), logit.utility(data))[0]


class _Judge:
    """Scores networks on validation users, against the logit that they start from."""

    def __init__(self, test_set: TestSet, logit: Logit) -> None:
        self._test_set, self._shown = test_set, test_set.questions.shown
        self._base = logit.utility(self._shown)
        self._logit = self._scores(self._base)

    def _scores(self, utility: np.ndarray) -> Scores:
        return score(mark(shares_within(utility, self._shown.offsets), self._test_set))

    def __call__(self, model: Neural) -> tuple[float, float, bool]:
        """The best gain in log-loss, the blend that gives it, and whether any gain is clear."""
        posterior = NeuralPosterior(model, self._test_set.questions.given)
        change = posterior.utility(self._shown) - self._base
        gains = [log_loss_gain(self._scores(self._base + x * change), self._logit) for x in _BLENDS]
        best = int(np.argmax([gain.value for gain in gains]))
        return gains[best].value, _BLENDS[best], any(gain.interval()[0] > 0 for gain in gains)

"""The conclusion: which model is best, do personal tastes matter, and does correlation?

The star, the sentences and the intervals that a table prints all come from `judge`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

import numpy as np

from prefbench.data.observations import Observations
from prefbench.evaluation.scores import FEW_USERS, Estimate
from prefbench.evaluation.splits import user_count

LOGIT, CONTROL = "logit", "probit-independent"
# The least gain in log-loss worth having: the cost of misjudging every even pair by 3 points.
WORTH = 0.002
# The multiples of a study's size that are tried, in search of one that would settle a question.
_GROWTH = 1.1 ** np.arange(2, 74)

Answer = Literal["yes", "no", "unknown"]
Cause = Literal[
    # The interval excludes 0; excludes any gain worth having; or does neither.
    "gain",
    "no-gain",
    "wide",
    # No gain shows, but there are too few answers for one to have been learned.
    "unlearned",
    # No gain shows, but each answer stands alone, and so says little of correlation.
    "lone-choices",
    # The correlated models gain nothing, yet another kind of model beats the control.
    "other-model",
    # The question cannot be asked.
    "few-people",
    "no-context",
    "anonymous-pairs",
    "no-control",
    "no-candidate",
    "no-correlated",
]


@dataclass(frozen=True)
class StudySize:
    people: int
    # What `people` counts: "people", "prompts", "tasks", "comparisons" or "orders".
    unit: str
    # Choices made, or comparisons of neighbours in people's orders. Unequal weights lessen it.
    answers: int
    # The numbers that make up one direction of taste.
    tastes: int
    # Whether single answers can show correlation: choices among three or more, from varied sets.
    sets: bool

    @property
    def learning_cost(self) -> float:
        """The log-loss that estimating one factor costs: parameters over twice the answers."""
        return self.tastes / (2 * max(self.answers, 1))


def study_size(data: Observations, features: np.ndarray | None = None) -> StudySize:
    counts = data.weights("uncapped fit")
    answers = counts.sum() if data.separate else counts @ (data.sizes - 1)
    items = len(data.items) * data.items.named if features is None else features.shape[1]
    unnamed = {"pairs": "comparisons", "ratings": "orders", "rankings": "orders"}
    unit = "prompts" if data.prompt is not None else unnamed.get(data.kind, "tasks")
    is_varied = data.attributes or data.sizes.min() < len(data.items)
    return StudySize(
        user_count(data),
        unit if data.is_anonymous else "people",
        round(answers),
        items + len(data.attributes),
        data.kind in ("choices", "best-worst") and bool(data.sizes.max() > 2 and is_varied),
    )


@dataclass(frozen=True)
class Entrant:
    """One model's log-loss on held-out people, and what its family declares."""

    log_loss: Estimate
    correlated: bool = False
    # On the same queries, told nothing of the person. None unless it is personal and was told any.
    without_context: Estimate | None = None


class Difference(TypedDict):
    """A model's log-loss less a rival's. `rival` is None for the same model with no context."""

    model: str
    rival: str | None
    difference: float
    interval: list[float]


class Finding(TypedDict):
    answer: Answer
    cause: Cause
    # The comparison that decided it.
    evidence: Difference | None
    # About how many more would settle an `unknown`; None if no number would.
    more_people: int | None


class Verdict(TypedDict):
    # The lowest log-loss, and whether that is clearly below the logit's, which earns the star.
    best: str | None
    clear: bool
    best_evidence: Difference | None
    # The models that it does not clearly beat.
    close: list[str]
    personal: Answer
    correlation: Answer
    findings: dict[str, Finding]
    smallest_gain: float
    unit: str


@dataclass(frozen=True)
class _Gain:
    """How far a model's log-loss is below a rival's."""

    model: str
    rival: str | None
    value: float
    reach: float

    @property
    def is_clear(self) -> bool:
        return self.value > self.reach and self.value + self.reach >= WORTH

    def is_too_small(self, learning_cost: float) -> bool:
        return max(self.value + self.reach, 0) + learning_cost < WORTH

    def as_difference(self) -> Difference:
        ends = [-self.value - self.reach, -self.value + self.reach]
        return Difference(model=self.model, rival=self.rival, difference=-self.value, interval=ends)


def judge(entrants: Mapping[str, Entrant], size: StudySize, context: int, among: int) -> Verdict:
    """`among` is the number of models whose differences from the logit are printed together."""

    def gain(model: str, rival: str | None, among: int) -> _Gain:
        theirs = entrants[model].without_context if rival is None else entrants[rival].log_loss
        assert theirs is not None
        lead = theirs - entrants[model].log_loss
        return _Gain(model, rival, lead.value, lead.reach(among))

    ranked = sorted(entrants, key=lambda name: entrants[name].log_loss.value)
    tested = min((entrant.log_loss.groups for entrant in entrants.values()), default=0)
    is_few = tested < FEW_USERS
    told = [name for name in ranked if entrants[name].without_context is not None]
    correlated = [name for name in ranked if entrants[name].correlated]

    if not context:
        personal = _unasked("no-context")
    elif LOGIT not in entrants or not told:
        personal = _unasked("no-candidate" if LOGIT in entrants else "no-control")
    else:
        # A model that beats the logit just as well when told nothing only has a better link.
        trials = [[gain(name, LOGIT, among), gain(name, None, among)] for name in told]
        personal = _find(trials, size, tested)
        if personal["answer"] == "no" and not correlated:
            personal = _unasked("no-correlated")

    if not context and not size.sets:
        correlation = _unasked("anonymous-pairs")
    elif CONTROL not in entrants or not correlated:
        correlation = _unasked("no-correlated" if CONTROL in entrants else "no-control")
    else:
        # Factors that only mend the control's link, and leave it behind the logit, do not count.
        trials = [
            [gain(name, CONTROL, len(correlated))]
            + [gain(name, LOGIT, among) for _ in range(LOGIT in entrants)]
            for name in correlated
        ]
        correlation = _find(trials, size, tested)
        if correlation["answer"] == "no" and not context:
            # Unequal variances mimic most of what a factor does to a single choice.
            correlation["answer"], correlation["cause"] = "unknown", "lone-choices"
        others = (gain(name, CONTROL, among) for name in told if name not in (CONTROL, *correlated))
        if correlation["answer"] == "no" and (won := [x for x in others if x.is_clear]):
            correlation = _unasked("other-model")
            correlation["evidence"] = won[0].as_difference()

    leads = {name: gain(ranked[0], name, among) for name in ranked[1:]}
    lead = leads.get(LOGIT) or next(iter(leads.values()), None)
    return Verdict(
        best=next(iter(ranked), None),
        clear=lead is not None and ranked[0] != LOGIT and lead.is_clear and not is_few,
        best_evidence=lead.as_difference() if lead else None,
        close=[name for name, over in leads.items() if is_few or not over.is_clear],
        personal=personal["answer"],
        correlation=correlation["answer"],
        findings={"personal": personal, "correlation": correlation},
        smallest_gain=WORTH,
        unit=size.unit,
    )


def _unasked(cause: Cause) -> Finding:
    return Finding(answer="unknown", cause=cause, evidence=None, more_people=None)


def _answer(trials: Sequence[Sequence[_Gain]], learning_cost: float) -> Answer:
    """Each trial is one model's gains, all of which it needs."""
    if any(all(gain.is_clear for gain in gains) for gains in trials):
        return "yes"
    is_out = (any(gain.is_too_small(learning_cost) for gain in gains) for gains in trials)
    return "no" if all(is_out) else "unknown"


def _find(trials: Sequence[Sequence[_Gain]], size: StudySize, tested: float) -> Finding:
    if tested < FEW_USERS:
        more = _more_people(trials, size, least_growth=2 * FEW_USERS / tested)
        return Finding(answer="unknown", cause="few-people", evidence=None, more_people=more)
    answer = _answer(trials, size.learning_cost)
    # The model with the best hope, at the comparison that holds it back.
    hopeful = max(trials, key=lambda gains: min(map(_hope, gains)))
    cause: Cause
    if answer == "yes":
        cause, shown = "gain", next(gains[0] for gains in trials if all(g.is_clear for g in gains))
    elif answer == "no":
        cause, shown = "no-gain", next(g for g in hopeful if g.is_too_small(size.learning_cost))
    else:
        shown = next(gain for gain in hopeful if not gain.is_clear)
        cause = "wide" if _hope(shown) >= WORTH else "unlearned"
    more = _more_people(trials, size) if answer == "unknown" else None
    return Finding(answer=answer, cause=cause, evidence=shown.as_difference(), more_people=more)


def _hope(gain: _Gain) -> float:
    return gain.value + gain.reach


def _more_people(
    trials: Sequence[Sequence[_Gain]], size: StudySize, least_growth: float = 1
) -> int | None:
    """How many more would narrow the intervals enough, if the gains stayed as they are."""
    for growth in _GROWTH[least_growth <= _GROWTH]:
        narrowed = [[replace(g, reach=g.reach / growth**0.5) for g in gains] for gains in trials]
        if _answer(narrowed, size.learning_cost / growth) != "unknown":
            more = (growth - 1) * size.people
            step = 10 ** max(1, int(math.log10(more)))
            return math.ceil(more / step) * step
    return None

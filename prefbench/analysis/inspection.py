"""All that `inspect` and the report show of one model. Each part follows from what it declares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from prefbench.analysis.coefficients import Estimates, findings_of
from prefbench.analysis.correlations.intervals import Intervals, probit_intervals, require_boundable
from prefbench.analysis.correlations.population import (
    MOST_SEARCHED,
    Correlations,
    Direction,
    Pair,
    Population,
    directions,
)
from prefbench.data.observations import Observations
from prefbench.errors import InputError, explain
from prefbench.models.base import Model
from prefbench.models.probit.model import Probit

FACTOR_FORM_FROM = 1000
NOT_IDENTIFIED = (
    "These correlations and standard deviations are not identified: other covariances explain "
    "what this model learned from equally well. Read those of probit-ranking instead."
)
_DIRECTIONS, _AT_EACH_END = 3, 4


@dataclass(frozen=True, eq=False)
class Inspection:
    family: str
    items: list[Any]
    # None where the items are only places in a set; the other two, where nobody differs.
    population: Population | None
    correlations: Correlations | None = None
    # Coefficients, willingness to pay and classes.
    findings: Estimates = field(default_factory=Estimates)
    most: list[Pair] = field(default_factory=list)
    least: list[Pair] = field(default_factory=list)
    directions: Sequence[Direction] = ()
    # False where the training data cannot determine the correlations.
    identified: bool = True
    # The items' own texts, where they are responses and the data is at hand.
    texts: Sequence[str] | None = None
    intervals: Intervals | None = None
    why_no_intervals: str = ""
    # For each pair, the share of `refits` on half of the people that list it again.
    listed_again: np.ndarray | None = None
    refits: int = 0
    unconverged_refits: int = 0
    caveats: Sequence[str] = ()

    @property
    def baseline(self) -> float:
        """The correlation that independent items of equal variance show, once centred."""
        return -1 / (len(self.items) - 1)

    @property
    def pairs(self) -> list[Pair]:
        return [*self.most, *self.least]

    @property
    def warnings(self) -> list[str]:
        """What must be said beside the correlations."""
        searched = f"Pairs were sought among the {MOST_SEARCHED:,} items with most shared variance."
        is_partial = bool(self.most) and len(self.items) > MOST_SEARCHED
        return [NOT_IDENTIFIED] * (not self.identified) + [searched] * is_partial


def inspect_model(
    model: Model, pairs: int = 8, data: Observations | None = None, price: str | None = None
) -> Inspection:
    """`data`, in the model's item codes, gives responses their texts and prompts."""
    population = Population.of(model)
    found = Inspection(model.record.family, model.items, population, caveats=model.caveats)
    found = replace(found, findings=findings_of(model, price))
    if population is None or not population.varies:
        return found
    found = replace(found, correlations=(correlations := Correlations(population)))
    # Classes say it better: between two of them, every correlation is ±1.
    if "class_shares" in found.findings:
        return found
    is_known = type(model) is Probit
    if not (model.correlated or is_known or population.has_shared_tastes):
        return found
    texts, prompt = None, None
    if data is not None and data.items.responses and data.prompt is not None:
        texts, prompt = data.items.details.get("text"), np.zeros(len(model.items), int)
        prompt[data.item] = 1 + data.prompt[data.owners()]
    identified = model.is_identified
    # Responses to different prompts never meet, so their correlations say nothing.
    most, least = correlations.extremes(pairs) if prompt is None else ([], [])
    axes = directions(population, _DIRECTIONS * identified, _AT_EACH_END, prompt)
    return replace(
        found, most=most, least=least, directions=axes, identified=identified, texts=texts
    )


def with_intervals(
    model: Model, found: Inspection, train: Callable[[], Observations]
) -> Inspection:
    """With a probit's intervals, or the reason for none. `train` is only called if it may help."""
    population = found.population
    if not (population and isinstance(model, Probit) and not model.coding.names):
        return found
    if not found.identified:
        return replace(found, why_no_intervals="Nothing bounds what is not identified.")
    pairs = np.array([(pair.first, pair.second) for pair in found.pairs], int).reshape(-1, 2)
    try:
        require_boundable(len(found.items))
        intervals = probit_intervals(train(), population.mean, population.covariance, pairs)
    except InputError as error:
        return replace(found, why_no_intervals=explain(error))
    return replace(found, intervals=intervals)

"""`prefbench.inspect`: what a fitted model has learned."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from prefbench import disk
from prefbench.analysis.coefficients import Estimates
from prefbench.analysis.correlations.refits import listed_again
from prefbench.analysis.inspection import (
    FACTOR_FORM_FROM,
    Inspection,
    inspect_model,
    with_intervals,
)
from prefbench.api.benchmark import as_model
from prefbench.api.part_worths import part_worths as write_part_worths
from prefbench.errors import InputError, UnsupportedError, option
from prefbench.models.base import Model
from prefbench.models.registry import family_of
from prefbench.render.correlations import inspection_sheets
from prefbench.render.figures import save_figure
from prefbench.render.result import as_result
from prefbench.render.sheet import sentence
from prefbench.runner.fitting import split_of


class CorrelatedPair(TypedDict):
    items: list[Any]
    correlation: float
    interval: NotRequired[list[float]]
    listed_again: NotRequired[float]


class Disagreement(TypedDict):
    """A direction of taste: its share of the variance, and the items at its two ends."""

    share: float
    high: list[Any]
    low: list[Any]


class Inspected(Estimates, total=False):
    """A key is there only if the model has that part."""

    model: str
    items: list[Any]
    mean: list[float]
    covariance: list[list[float]]
    # From 1,000 items, in place of `covariance`, which is J(FFᵀ + diag d)J where J centres.
    factor: list[list[float]]
    diagonal: list[float]
    # Each item's standard deviation.
    spread: list[float]
    baseline: float
    identified: bool
    most_correlated: list[CorrelatedPair]
    least_correlated: list[CorrelatedPair]
    directions: list[Disagreement]
    mean_interval: list[list[float]]
    spread_interval: list[list[float]]
    why_no_intervals: str
    refits: int
    unconverged_refits: int
    caveats: list[str]


def inspect(
    model: str | Path | Model,
    *,
    price: str | None = None,
    part_worths: str | Path | None = None,
    pairs: int = 8,
    intervals: bool = True,
    refits: int = 0,
    out: str | Path | None = None,
    family: str | Path | type[Model] | None = None,
    jobs: int = 1,
) -> Inspected:
    """What `prefbench inspect --format json` prints, for a model or the path of one.

    `price` names the attribute in which willingness to pay is measured, and `part_worths` a CSV
    file for each person's own tastes.

    It lists `pairs` of the most and of the least correlated pairs. `intervals` and `refits` read
    the data that `train` recorded in the model; each refit, on half of the people, shows whether
    a pair is listed again. `out` names a figure to draw. `family` defines a user's own model.
    """
    if pairs < 1 or refits < 0:
        raise InputError(
            f"{option('--pairs')} is 1 or more, and {option('--refits')} is 0 or more."
        )
    if out is not None:
        disk.require_replaceable(Path(out), disk.FIGURE)
    fitted = as_model(model, family)
    fold, data = cache(lambda: split_of(fitted)), None
    if fitted.record.origin.get("feature_description") and fitted.record.separate:
        with suppress(InputError):
            data = fold().whole
    found = inspect_model(fitted, pairs, data, price)
    if intervals:
        found = with_intervals(fitted, found, lambda: fold().train)
    if part_worths is not None:
        write_part_worths(fitted, out=part_worths)
    if refits and found.most:
        if not found.identified:
            raise UnsupportedError("Refits cannot bound what pairs leave open. Use probit-ranking.")
        again, unconverged = listed_again(
            (found.most, found.least),
            family_of(fitted),
            fold().train,
            fold().settings,
            refits,
            jobs,
        )
        found = replace(found, listed_again=again, refits=refits, unconverged_refits=unconverged)
    if out is not None:
        from prefbench.render.correlations_figure import correlation_figure

        save_figure(correlation_figure(found), Path(out))
    csv_view = partial(inspection_sheets, every_item=True)
    return as_result(_printed(found), inspection_sheets, csv_view=csv_view, findings=found)


def _printed(found: Inspection) -> Inspected:
    parts: dict[str, Any] = {"model": found.family, "items": found.items}
    if population := found.population:
        parts["mean"] = population.mean
    if population and found.correlations:
        if len(found.items) < FACTOR_FORM_FROM:
            parts["covariance"] = population.covariance
        else:
            parts |= {"factor": population.factor, "diagonal": population.diagonal}
        listed = [_pair(found, place) for place in range(len(found.pairs))]
        names = found.texts or found.items
        parts |= {
            "spread": found.correlations.sd,
            "baseline": found.baseline,
            "identified": found.identified,
            "most_correlated": listed[: len(found.most)],
            "least_correlated": listed[len(found.most) :],
            "directions": [
                {
                    "share": x.share,
                    "high": [names[k] for k in x.high],
                    "low": [names[k] for k in x.low],
                }
                for x in found.directions
            ],
        }
    parts |= found.findings
    if found.intervals:
        parts |= {"mean_interval": found.intervals.mean, "spread_interval": found.intervals.sd}
    if found.why_no_intervals:
        parts["why_no_intervals"] = found.why_no_intervals
    if found.refits:
        parts |= {"refits": found.refits, "unconverged_refits": found.unconverged_refits}
    parts["caveats"] = [*found.warnings, *map(sentence, found.caveats)]
    return cast(Inspected, {k: v.tolist() if hasattr(v, "tolist") else v for k, v in parts.items()})


def _pair(found: Inspection, place: int) -> CorrelatedPair:
    pair = found.pairs[place]
    names = [found.items[pair.first], found.items[pair.second]]
    entry = CorrelatedPair(items=names, correlation=pair.correlation)
    if found.intervals:
        entry["interval"] = found.intervals.correlation[place].tolist()
    if found.listed_again is not None:
        entry["listed_again"] = float(found.listed_again[place])
    return entry

"""`prefbench.inspect`: what a fitted model has learned."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

from prefbench import disk
from prefbench.api.benchmark import as_model
from prefbench.api.part_worths import part_worths as write_part_worths
from prefbench.errors import InputError, UnsupportedError

if TYPE_CHECKING:
    from prefbench.analysis.inspection import Inspection
    from prefbench.models.base import Model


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


class Inspected(TypedDict, total=False):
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
    # Each has name, estimate, std_error and interval; the last two are None if nothing bounds it.
    coefficients: list[dict[str, Any]]
    log_likelihood: float
    clusters: int | None
    base: Any
    capped: bool
    # The attributes' names, and their coefficients' sd and correlation between people.
    across_people: dict[str, Any]
    price: str
    willingness_to_pay: list[dict[str, Any]]
    why_no_willingness: str
    class_shares: list[float]
    # A row for each of `class_taste_names`, and a column for each class.
    class_means: list[list[float]]
    class_taste_names: list[Any]
    caveats: list[str]


def inspect(
    model: "str | Path | Model",
    *,
    price: str | None = None,
    part_worths: str | Path | None = None,
    pairs: int = 8,
    intervals: bool = True,
    refits: int = 0,
    out: str | Path | None = None,
    family: "str | Path | type[Model] | None" = None,
    jobs: int = 1,
) -> Inspected:
    """What `prefbench inspect --format json` prints, for a model or the path of one.

    `price` names the attribute in which willingness to pay is measured, and `part_worths` a CSV
    file for each person's own tastes.

    It lists `pairs` of the most and of the least correlated pairs. `intervals` and `refits` read
    the data that `train` recorded in the model; each refit, on half of the people, shows whether
    a pair is listed again. `out` names a figure to draw. `family` defines a user's own model.
    """
    found = inspection(
        model,
        price=price,
        part_worths=part_worths,
        pairs=pairs,
        intervals=intervals,
        refits=refits,
        out=out,
        family=family,
        jobs=jobs,
    )
    return as_json(found)


def inspection(
    model: "str | Path | Model",
    *,
    price: str | None,
    part_worths: str | Path | None,
    pairs: int,
    intervals: bool,
    refits: int,
    out: str | Path | None,
    family: Any,
    jobs: int,
) -> "Inspection":
    """The work of `inspect`, as arrays."""
    from prefbench.analysis.correlations_refits import listed_again
    from prefbench.analysis.inspection import inspect_model, with_intervals
    from prefbench.models.registry import family_of
    from prefbench.runner.fitting import split_of

    if pairs < 1 or refits < 0:
        raise InputError("--pairs is 1 or more, and --refits is 0 or more.")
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
        from prefbench.render.figures import save_figure

        save_figure(correlation_figure(found), Path(out))
    return found


def as_json(found: "Inspection") -> Inspected:
    from prefbench.analysis.inspection import FACTOR_FORM_FROM
    from prefbench.render.sheet import sentence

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


def _pair(found: "Inspection", place: int) -> CorrelatedPair:
    pair = found.pairs[place]
    names = [found.items[pair.first], found.items[pair.second]]
    entry = CorrelatedPair(items=names, correlation=pair.correlation)
    if found.intervals:
        entry["interval"] = found.intervals.correlation[place].tolist()
    if found.listed_again is not None:
        entry["listed_again"] = float(found.listed_again[place])
    return entry

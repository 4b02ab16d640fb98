"""Shares of products that no one was shown, and how they move with price."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prefbench import limits
from prefbench.analysis.coefficients import price_name
from prefbench.data.observations import Observations, People
from prefbench.errors import UnsupportedError
from prefbench.evaluation.questions import unanswered
from prefbench.models.base import Model
from prefbench.models.columns import Column
from prefbench.models.stated import StatedPosterior

_PRICES = 25
_VISIBLE_RISE = 0.005
# Curves take a set for every product and price, so their cost is the square of a scenario's size.
MOST_CURVES = 48


@dataclass(frozen=True)
class Curve:
    """One product's share as its own price moves, and all else stays."""

    item: Any
    # Where the scenario has it.
    price: float
    share: float
    prices: list[float]
    shares: list[float]


@dataclass(frozen=True)
class PriceCurves:
    model: str
    scenario: str
    attribute: str
    studied: tuple[float, float]
    curves: list[Curve]


def with_attributes(model: Model) -> Model:
    if not model.coding.columns:
        raise UnsupportedError(
            f"This {model.record.family} was fitted with no attributes, so it knows no new "
            "products. For shares of its items, use `prefbench predict MODEL_FILE --shares`."
        )
    return model


def shares_of(model: Model, offered: Observations) -> np.ndarray:
    """Each row's share of its set, among new people. `offered` is in the model's codes."""
    nothing = offered.take(np.zeros(0, np.int64))
    return StatedPosterior(model, nothing).choice(offered)


def _is_product(model: Model, offered: Observations) -> np.ndarray:
    return offered.item != (-1 if model.coding.none is None else model.coding.none)


def outside_the_study(model: Model, offered: Observations) -> list[list[str]]:
    """For each row, a remark on each of its numbers that lies beyond any that people saw."""
    remarks: list[list[str]] = [[] for _ in offered.item]
    for column in model.coding.columns:
        if column.level is None:
            values, (low, high) = offered.attributes[column.source], _studied(column)
            beyond = ((values < low) | (values > high)) & _is_product(model, offered)
            for row in np.flatnonzero(beyond):
                remarks[row].append(
                    f"The {column.name} is outside the range studied, {low:g} to {high:g}, "
                    "so this scenario's shares are an extrapolation."
                )
    return remarks


def _studied(column: Column) -> tuple[float, float]:
    assert column.low is not None and column.high is not None
    return column.low, column.high


def price_curves(
    model: Model, offered: Observations, scenarios: list[str], items: list[Any], price: str
) -> list[PriceCurves]:
    """For each set of `offered`. `items` names each row."""
    products, owner = np.flatnonzero(_is_product(model, offered)), offered.owners()
    limits.require_within(len(products), MOST_CURVES, "Products to draw", "Give fewer scenarios.")
    studied = _studied(next(column for column in model.coding.columns if column.name == price))
    own, shares = offered.attributes[price].astype(float), shares_of(model, offered)
    low, high = np.minimum(own[products], studied[0]), np.maximum(own[products], studied[1])
    prices = np.linspace(low, high, _PRICES, axis=1)
    moved = offered.take(np.repeat(owner[products], _PRICES))
    rows = moved.offsets[:-1] + np.repeat(products - offered.offsets[owner[products]], _PRICES)
    values = moved.attributes[price].astype(float)
    values[rows] = prices.ravel()
    found = shares_of(model, replace(moved, attributes=moved.attributes | {price: values}))[rows]
    charts = [PriceCurves(model.record.family, name, price, studied, []) for name in scenarios]
    for row, across, curve in zip(products, prices, found.reshape(prices.shape), strict=True):
        point = float(own[row]), float(shares[row])
        charts[owner[row]].curves.append(Curve(items[row], *point, across.tolist(), curve.tolist()))
    return charts


def remarks_on(charts: list[PriceCurves]) -> list[str]:
    curves = [curve.shares for chart in charts for curve in chart.curves]
    if not any((shares - np.minimum.accumulate(shares)).max() > _VISIBLE_RISE for shares in curves):
        return []
    price = charts[0].attribute
    return [
        f"A share rises with its {price}, as the model has some people prefer more of it. "
        f"`mixed-logit[lognormal={price}]` gives everyone the same sign."
    ]


def typical_curves(model: Model, data: Observations) -> PriceCurves | None:
    """For the set in `data`, of the usual size, whose prices are nearest the median price."""
    price, size = price_name(model, None), np.bincount(data.sizes).argmax()
    if price is None or size > MOST_CURVES:
        return None
    prices, real = data.attributes[price], _is_product(model, data)
    distance = np.bincount(data.owners(), np.abs(prices - np.median(prices[real])) * real)
    task = data.take(np.argmin(np.where(data.sizes == size, distance, np.inf), keepdims=True))
    task = replace(unanswered(task)[0], person=np.zeros(1, int), people=People([0]), weight=None)
    labels = [model.items[code] for code in task.item]
    names = labels if data.items.named else [f"product {label}" for label in labels]
    return price_curves(model, task, ["a typical task of the study"], names, price)[0]


def caveats_of(model: Model, offered: Observations) -> list[str]:
    """What these shares leave out."""
    coding, said = model.coding, []
    if coding.none is None or _is_product(model, offered).all():
        said.append("Everyone chooses one of the products: buying nothing is not on offer.")
    elif lacking := int((np.bincount(offered.owners(), ~_is_product(model, offered)) == 0).sum()):
        said.append(f"Buying nothing is not on offer in {lacking} of the scenarios.")
    if coding.population and not offered.covariates:
        said.append("Shares are of people like those studied. Add covariates' columns to choose.")
    known = {column.source for column in (*coding.columns, *coding.covariate_columns)}
    if unused := [name for name in offered.attributes if name not in known]:
        said.append(f"The model does not use {', '.join(unused)}.")
    return said

"""What analysts take from a fitted model: coefficients, their variation, and willingness to pay."""

from typing import Any, NotRequired, TypedDict

import numpy as np
from scipy.special import stdtrit

from prefbench.data.observations import Observations
from prefbench.errors import InputError, UnsupportedError, option
from prefbench.models.base import Model
from prefbench.models.estimates import std_errors
from prefbench.models.stated import StatedPosterior
from prefbench.models.users_answers import with_people

PRICE_NAMES = ("price", "cost")


class Coefficient(TypedDict):
    """With no error or interval, the data sets no bound on it."""

    name: str
    estimate: float
    # Willingness to pay, as a ratio, has an interval alone.
    std_error: NotRequired[float | None]
    # At 95%.
    interval: list[float] | None


class Variation(TypedDict):
    """How the coefficients of attributes differ between people with the same covariates."""

    names: list[str]
    sd: list[float]
    # None where the model takes them to be independent.
    correlation: list[list[float]] | None


class Estimates(TypedDict, total=False):
    """A key is there only if the model has that part."""

    coefficients: list[Coefficient]
    log_likelihood: float
    # The number of people by whom the errors are clustered, if they are.
    clusters: int | None
    # The item whose constant is 0.
    base: Any
    # Whether people who gave very many answers counted for less.
    capped: bool
    across_people: Variation
    price: str
    willingness_to_pay: list[Coefficient]
    why_no_willingness: str
    class_shares: list[float]
    # A row for each of `class_taste_names`, and a column for each class.
    class_means: list[list[float]]
    class_taste_names: list[Any]


def findings_of(model: Model, price: str | None = None) -> Estimates:
    """Empty if the model has neither coefficients nor classes.

    `price` names an attribute. By default it is the one called price or cost, if there is one.
    """
    if (estimates := model.coefficient_table) is None:
        if price is not None:
            raise UnsupportedError(
                f"{option('--price')} takes a model that was fitted with attributes."
            )
        return _classes(model)
    coding, clusters = model.coding, estimates.clusters
    quantile = float(stdtrit(clusters - 1 if clusters and clusters > 1 else 1e9, 0.975))
    names = estimates.coefficients
    rows: list[Coefficient] = [
        {
            "name": name,
            "estimate": value,
            "std_error": error if np.isfinite(error) else None,
            "interval": [value - quantile * error, value + quantile * error]
            if np.isfinite(error)
            else None,
        }
        for name, value, error in zip(
            names, model.arrays["estimate"].tolist(), std_errors(model).tolist(), strict=True
        )
    ]
    lists_constants = coding.constants and len(rows) >= coding.size - 1
    found: Estimates = {
        "coefficients": rows,
        "log_likelihood": estimates.log_likelihood,
        "clusters": clusters,
        "base": model.items[coding.base] if lists_constants else None,
        "capped": estimates.capped,
    }
    if variation := _variation(model):
        found["across_people"] = variation
    if (price := price_name(model, price)) is not None:
        found |= _willingness(model, rows, price, quantile)
    return found | _classes(model)


def _classes(model: Model) -> Estimates:
    if model.latent_classes is None:
        return {}
    shares, tastes = model.latent_classes
    return {
        "class_shares": shares.tolist(),
        "class_means": tastes.tolist(),
        "class_taste_names": model.taste_names,
    }


def _variation(model: Model) -> Variation | None:
    names = model.coding.names
    if not (names and model.personal):
        return None
    belief = model.average_tastes()
    factor = belief.factor[-len(names) :]
    covariance = factor @ factor.T + np.diag(belief.diagonal[-len(names) :])
    sd = np.sqrt(covariance.diagonal())
    if not sd.any():
        return None
    divisor = np.where(sd > 0, sd, np.inf)
    correlation = (covariance / np.outer(divisor, divisor)).clip(-1, 1)
    np.fill_diagonal(correlation, 1)
    # With tastes that differ along one line, every correlation is ±1 and says nothing.
    is_telling = np.triu(correlation, 1).any() and np.abs(correlation).min() < 1 - 1e-6
    return Variation(
        names=names, sd=sd.tolist(), correlation=correlation.tolist() if is_telling else None
    )


def price_name(model: Model, price: str | None) -> str | None:
    numbers = [column.name for column in model.coding.columns if column.level is None]
    if price is None:
        usual = [name for name in numbers if name.casefold() in PRICE_NAMES]
        return usual[0] if len(usual) == 1 else None
    if price not in numbers:
        raise InputError(
            f"{option('--price', price)} is not a numeric attribute of the model. It has "
            f"{', '.join(numbers) or 'none'}."
        )
    return price


def _willingness(model: Model, rows: list[Coefficient], price: str, quantile: float) -> Estimates:
    """−β / β_price for the average person, with Fieller's (1954) interval for a ratio."""
    # The average person's tastes come first, and end with the attributes.
    last = max(k for k, row in enumerate(rows) if row["name"] == model.coding.names[-1])
    at = max(k for k, row in enumerate(rows[: last + 1]) if row["name"] == price)
    found: Estimates = {"price": price, "willingness_to_pay": []}
    if (ends := rows[at]["interval"]) is None or ends[1] >= 0:
        return found | {"why_no_willingness": f"the coefficient of {price} is not clearly below 0"}
    slack = quantile**2 * model.arrays["estimate_covariance"]
    beta_price = rows[at]["estimate"]
    for k, row in enumerate(rows[: last + 1]):
        if k == at:
            continue
        beta = row["estimate"]
        worth = Coefficient(name=row["name"], estimate=-beta / beta_price, interval=None)
        if row["interval"] is not None:
            # The interval holds each w for which β + w · β_price is not clearly away from 0.
            square = beta_price**2 - slack[at, at]
            middle = (slack[k, at] - beta * beta_price) / square
            half = np.sqrt(max(middle**2 - (beta**2 - slack[k, k]) / square, 0))
            worth["interval"] = [float(middle - half), float(middle + half)]
        found["willingness_to_pay"].append(worth)
    return found


def part_worths(model: Model, data: Observations) -> dict[str, Any]:
    """Columns of a table with a row for each person in `data`, which is in the model's codes.

    They are `user`, `answers_given`, any classes' chances, and the mean of each taste given those
    answers. Constants sum to 0 within a person.
    """
    if data.person is None:
        raise UnsupportedError("Part-worths are each person's own, and this data names no people.")
    data = with_people(data)
    present, posterior = np.flatnonzero(data.by_person.sizes), StatedPosterior(model, data)
    assert data.people is not None
    columns: dict[str, Any] = {"user": data.people.take(present).labels}
    columns["answers_given"] = np.bincount(data.respondent, data.repeats)[present].astype(np.int64)
    if model.latent_classes is not None:
        chances = posterior.memberships()[present]
        columns["class"] = chances.argmax(1) + 1
        columns |= {f"class {k}": chance for k, chance in enumerate(chances.T, 1)}
    means, n = np.array([belief.mean for belief in posterior.beliefs()])[present], len(model.items)
    if model.has_item_utilities:
        means[:, :n] -= means[:, :n].mean(1, keepdims=True)
    for name, values in zip(map(str, model.taste_names), means.T, strict=True):
        while name in columns:
            name += " (taste)"
        columns[name] = values
    return columns

"""`prefbench.shares`: what share new products would win at new prices."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, Unpack

from prefbench import disk
from prefbench.analysis import scenarios as analysis
from prefbench.analysis.coefficients import price_name
from prefbench.api.benchmark import as_model
from prefbench.data.readers.options import ReadKeywords, ReadOptions
from prefbench.errors import InputError, option
from prefbench.models.base import Model
from prefbench.models.users_answers import items_of, with_model_items, with_people
from prefbench.render.figures import save_figure
from prefbench.render.result import as_result
from prefbench.render.shares import price_figure, shares_sheet
from prefbench.render.sheet import sentence

if TYPE_CHECKING:
    import pandas as pd


class Share(TypedDict):
    scenario: str
    item: Any
    price: float | None
    share: float
    # On any of the product's numbers that is outside the range studied.
    remarks: list[str]


class Shares(TypedDict):
    model: str
    # The attribute that is taken as the price.
    price: str | None
    rows: list[Share]
    # What the figure draws, where one was asked for.
    curves: NotRequired[list[dict[str, Any]]]
    caveats: list[str]


def shares(
    model: Model | str | Path,
    scenarios: "str | Path | pd.DataFrame",
    *,
    price: str | None = None,
    out: str | Path | None = None,
    family: str | Path | type[Model] | None = None,
    **reading: Unpack[ReadKeywords],
) -> Shares:
    """The share of people who would choose each product, by a model or the path of one.

    `scenarios` has a row for each product on offer: `scenario`, `item` and a column for each of the
    model's attributes. `out` names a figure of each product's share against its own `price`, which
    by default is the attribute called price or cost. `family` defines a user's own model.
    """
    from prefbench.data.readers.files import read_scenarios

    if out is not None:
        disk.require_replaceable(Path(out), disk.FIGURE)
    model = analysis.with_attributes(as_model(model, family))
    price = price_name(model, price)
    if out is not None and price is None:
        raise InputError(
            f"Name the attribute to draw the shares against, with {option('--price')}."
        )
    listed, place, labels = read_scenarios(scenarios, ReadOptions(**reading), items_of(model))
    if not len(listed):
        raise InputError("The scenarios offer no product.")
    # Each scenario may describe its own kind of person.
    offered, owner = with_model_items(model, with_people(listed)), listed.owners()
    found = analysis.shares_of(model, offered)
    remarks = analysis.outside_the_study(model, offered)
    items = [listed.items.labels[code] for code in listed.item]
    names = [str(k + 1) for k in range(len(listed))]
    for row, label in zip(place, labels, strict=False):
        if row >= 0:
            names[owner[row]] = label

    def share(row: int) -> Share:
        priced = price is not None and offered.item[row] != model.coding.none
        return Share(
            scenario=names[owner[row]],
            item=items[row],
            price=float(offered.attributes[price][row]) if price and priced else None,
            share=float(found[row]),
            remarks=remarks[row],
        )

    caveats = [*map(sentence, model.caveats), *analysis.caveats_of(model, offered)]
    rows = [share(row) for row in place[place >= 0]]
    result = Shares(model=model.record.family, price=price, rows=rows, caveats=caveats)
    if out is not None and price is not None:
        charts = analysis.price_curves(model, offered, names, items, price)
        charts = [charts[k] for k in dict.fromkeys(owner[place[place >= 0]].tolist())]
        result["caveats"] = caveats + analysis.remarks_on(charts)
        save_figure(price_figure(charts, result["caveats"]), Path(out))
        result["curves"] = [
            {"scenario": chart.scenario, **asdict(curve)}
            for chart in charts
            for curve in chart.curves
        ]
    return as_result(result, shares_sheet)

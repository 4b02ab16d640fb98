"""Shares in scenarios: the table, and the figure against price."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from prefbench.render.figures import describe, line_style, new_figure, short_label
from prefbench.render.sheet import Marked, Number, Sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from prefbench.analysis.scenarios import PriceCurves


def shares_sheet(found: Any) -> Sheet:
    """`found` is what `prefbench.shares` returns."""
    price = [] if found["price"] is None else [found["price"]]
    rows = [
        [
            row["scenario"],
            str(row["item"]),
            *(Number(row["price"], "g") for _ in price),
            Marked(Number(row["share"], ".1%"), row["remarks"]),
        ]
        for row in found["rows"]
    ]
    title = f"Shares of preference, by {found['model']}"
    return Sheet(["scenario", "item", *price, "share"], rows, title, found["caveats"], 2)


def price_figure(charts: Sequence["PriceCurves"], caveats: Sequence[str] = ()) -> "Figure":
    """A panel for each scenario. A product keeps its colour in all of them."""
    from matplotlib.ticker import PercentFormatter

    items = list(dict.fromkeys(curve.item for chart in charts for curve in chart.curves))
    columns, first = min(len(charts), 3), charts[0]
    rows, is_beyond = math.ceil(len(charts) / columns), False
    with new_figure(1.6 + 3 * columns, 3 * rows) as figure:
        panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
        for panel in panels[len(charts) :]:
            panel.remove()
        lines = {}
        for panel, chart in zip(panels, charts, strict=False):
            for curve in chart.curves:
                style = line_style(items.index(curve.item))
                panel.plot(curve.prices, curve.shares, **style | {"marker": None})
                (lines[curve.item],) = panel.plot(curve.price, curve.share, **style)
            prices = [price for curve in chart.curves for price in curve.prices] or chart.studied
            for ends in ((min(prices), chart.studied[0]), (chart.studied[1], max(prices))):
                if ends[0] < ends[1]:
                    panel.axvspan(*ends, color="0.92", zorder=0)
                    is_beyond = True
            panel.set(title=short_label(chart.scenario), xlabel=short_label(chart.attribute))
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        for panel in panels[::columns]:
            panel.set_ylabel("share")
        panels[0].set_ylim(bottom=0)
        figure.legend(lines.values(), map(short_label, lines), loc="outside right center")
        notes = [
            f"Each product's share by {first.model} as its own {first.attribute} moves and the "
            "other products stay as they are. A marker shows where the scenario has it.",
        ]
        if is_beyond:
            notes.append("Shaded prices are outside the range studied.")
        describe(figure, notes, stand_ins=caveats)
    return figure

"""Menus, and the share of test users whom each one serves."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from prefbench.analysis.menus.best import BestMenu, Coverage, Menu
from prefbench.render.figures import describe, model_styles, new_figure, short_label
from prefbench.render.sheet import Cell, Number, Sheet, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TOPS = (1, 2, 3, 5)
_MOST_NAMED = 5
_METHODS = {
    "closed form": "Under this model, the best menu holds the items of highest mean.",
    "exhaustive": "Every possible menu was tried.",
    "greedy with swaps": "No swap of one item improves this menu, but not every menu was tried.",
}
_AMONG_RATED = "A user's top items are among those that they rated, with ties shuffled."


def best_menu_sheets(found: BestMenu, own_caveats: int) -> list[Sheet]:
    """The first `own_caveats` are the model's, and the rest its rivals'."""
    sheets = [menu_sheet(found, found["caveats"][:own_caveats])]
    if "test_users" in found:
        sheets.append(coverage_sheet(found["test_users"], found["caveats"][own_caveats:]))
    return sheets


def menu_sheet(menu: Menu, caveats: Sequence[str] = ()) -> Sheet:
    notes = [
        f"Welfare is {menu['welfare']:.3f}: the expected utility of a person's best item on the "
        "menu, where the average item has 0.",
        _METHODS[menu["method"]],
    ]
    if menu["candidates"]:
        notes.append(
            f"Only the {menu['candidates']:,} items highest in mean + 2 standard deviations count."
        )
    lead = []
    if menu["reach"] is not None:
        liked = (
            "their favourite item" if menu["top"] == 1 else f"one of their top {menu['top']} items"
        )
        lead = [f"By the model, {menu['reach']:.0%} of people find {liked} on this menu."]
    title = f"The menu of {len(menu['items'])} under {menu['model']}"
    return Sheet(["item"], [[str(x)] for x in menu["items"]], title, [*notes, *caveats], lead=lead)


def coverage_sheet(found: Sequence[Coverage], caveats: Sequence[str] = ()) -> Sheet:
    tops = [top for top in _TOPS if top <= len(found[0]["shares"])]
    rows: list[list[Cell]] = [
        [
            *(len(each["items"]), each["model"], "; ".join(map(str, each["items"]))),
            *(Number(each["shares"][top - 1], ".0%") for top in tops),
        ]
        for each in sorted(found, key=lambda each: len(each["items"]))
    ]
    header = ["size", "model", "menu", *(f"top {top}" for top in tops)]
    title = "Test users who find one of their top items on the menu"
    return Sheet(header, rows, title, [_AMONG_RATED, *caveats], label_columns=3)


def coverage_figure(found: Sequence[Coverage], caveats: Sequence[str] = ()) -> "Figure":
    """Figure 3: a panel for each size of menu, and a line for each model."""
    from matplotlib.ticker import PercentFormatter

    sizes = sorted({len(each["items"]) for each in found})
    models = list(dict.fromkeys(each["model"] for each in found))
    styles = model_styles(models)
    names = [_legend_entry(each) for each in found]
    depth = len(models) * (max(name.count("\n") for name in names) + 1.5)
    with new_figure(max(4.5, 3 * len(sizes)), 2.7 + 0.12 * depth) as figure:
        panels = figure.subplots(1, len(sizes), sharey=True, squeeze=False)[0]
        for each, name in zip(found, names, strict=True):
            index, tops = models.index(each["model"]), np.arange(1, len(each["shares"]) + 1)
            # Models often agree on a menu; hollow markers of falling size keep all in sight.
            style = styles[each["model"]] | {"markersize": 3 + 2 * (len(models) - 1 - index)}
            axes = panels[sizes.index(len(each["items"]))]
            axes.plot(tops, each["shares"], label=name, fillstyle="none", clip_on=False, **style)
            axes.set(xticks=tops, xlabel="The user's top i items", ylim=(0, 1))
        for axes, size in zip(panels, sizes, strict=True):
            axes.set_title(f"Menu of {size}", fontsize=9, pad=10)
            axes.grid(axis="y", color="0.9")
            axes.legend(loc="upper left", bbox_to_anchor=(-0.03, -0.22), fontsize=7.5)
        panels[0].yaxis.set_major_formatter(PercentFormatter(1))
        panels[0].set_ylabel("Test users with one of\nthem on the menu")
        describe(figure, [_AMONG_RATED], stand_ins=caveats)
    return figure


def _legend_entry(menu: Menu) -> str:

    names = "; ".join(short_label(item) for item in menu["items"][:_MOST_NAMED])
    rest = (
        f" and {len(menu['items']) - _MOST_NAMED} more" if len(menu["items"]) > _MOST_NAMED else ""
    )
    return textwrap.fill(f"{printable(menu['model'])}: {names}{rest}", 38)

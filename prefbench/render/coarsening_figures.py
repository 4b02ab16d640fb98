"""Error against sample size: a figure for each block, and a summary for each family of blocks."""

import logging
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from prefbench.aggregation.coarsening import FULL_BREAKING
from prefbench.aggregation.methods import METHODS
from prefbench.errors import option
from prefbench.papers.coarsening import MEAN
from prefbench.papers.coarsening_design import Block, Findings
from prefbench.render.figures import COLOURS, line_style, new_figure

log = logging.getLogger("prefbench")

MOST_PANELS = 67  # Every position pair of twelve items, and full breaking.
_DISTINCT = list(dict.fromkeys(METHODS.values()))
_MARKS_PER_LINE = 2
# Margins in inches. They are fixed, since matplotlib's layout engine would triple the time.
_LEFT, _RIGHT, _TOP, _BOTTOM, _LEGEND, _GAP_ACROSS, _GAP_DOWN = 0.7, 0.2, 0.6, 0.55, 0.5, 0.2, 0.5

Rows = list[dict[str, Any]]
Panels = dict[tuple[int, int], tuple[str, Rows]]


def figures(findings: Findings) -> Iterator[tuple[str, Figure]]:
    """Each figure, with a name for its file."""
    families: dict[str, list[Block]] = {}
    for block in findings.design.blocks:
        if (block, MEAN) in findings.rows:
            families.setdefault(block.family, []).append(block)
        panels = _block_panels(findings, block)
        if len(panels) > MOST_PANELS:
            remedy = f"Pick some with {option('--lambda')}."
            log.info("%s has too many settings for a figure. %s", block.title, remedy)
        elif panels:
            yield f"{_stem(findings, block)}-k{block.size}", _draw(block.title, panels)
    for family, blocks in families.items():
        panels = _wrapped([(f"K = {b.size}", findings.rows[b, MEAN]) for b in blocks], across=4)
        title = f"{family}: mean over position pairs"
        yield f"{_stem(findings, blocks[0])}-summary", _draw(title, panels)


def _stem(findings: Findings, block: Block) -> str:
    if block.phi is not None:
        return f"mallows-phi{block.phi!r}"
    given = [other for other in findings.design.blocks if other.theta]
    return f"plackett-luce-theta{given.index(block) + 1}" if block.theta else "plackett-luce"


def _block_panels(findings: Findings, block: Block) -> Panels:
    """A triangle with a row for each u and a column for each v, if all position pairs were run."""
    settings = [s for s in findings.design.settings(block) if (block, str(s)) in findings.rows]
    panels = []
    for setting in settings:
        title = "positions " + str(setting).replace("-", " and ")
        if len(setting.chances) != 1:
            title = "full breaking" if setting == FULL_BREAKING else f"λ: {setting}"
        panels.append((title, findings.rows[block, str(setting)]))
    if findings.design.coarsenings or block.size == 2:
        return _wrapped(panels, across=3)
    places = [
        (s.chances[0][0] - 1, s.chances[0][1] - 2) if s.chances else (block.size - 2, 0)
        for s in settings
    ]
    return dict(zip(places, panels, strict=True))


def _wrapped(panels: list[tuple[str, Rows]], across: int) -> Panels:
    return {divmod(index, across): panel for index, panel in enumerate(panels)}


def _draw(title: str, panels: Panels) -> Figure:
    down, across = (1 + max(place) for place in zip(*panels, strict=True))
    wide = max(
        1.9 if across <= 4 else 1.3, (7 - _LEFT - _RIGHT + _GAP_ACROSS) / across - _GAP_ACROSS
    )
    high = max(min(0.85 * wide, 3.2), 2.1 / down)
    width = _LEFT + across * (wide + _GAP_ACROSS) - _GAP_ACROSS + _RIGHT
    height = _TOP + down * (high + _GAP_DOWN) - _GAP_DOWN + _BOTTOM + _LEGEND
    worst = max(row["mean"] for _, rows in panels.values() for row in rows) or 1
    with new_figure(width, height) as figure:
        figure.set_layout_engine("none")
        styles: dict[str, dict[str, Any]] = {}
        for (row, column), (name, rows) in panels.items():
            left = _LEFT + column * (wide + _GAP_ACROSS)
            bottom = height - _TOP - high - row * (high + _GAP_DOWN)
            axes = figure.add_axes((left / width, bottom / height, wide / width, high / height))
            styles |= _draw_lines(axes, rows)
            axes.set_title(name, fontsize=_fitting_size(name, wide, 9), y=1, pad=3)
            axes.set_ylim(-0.03 * worst, 1.04 * worst)
            axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            axes.tick_params(labelsize=8, labelleft=(row, column - 1) not in panels)
        figure.suptitle(title, y=1 - 0.1 / height, fontsize=_fitting_size(title, width, 11))
        figure.supxlabel("Sample size N", y=(_LEGEND + 0.08) / height, fontsize=10)
        middle = (height - _TOP + _BOTTOM + _LEGEND) / 2 / height
        figure.supylabel("Normalised Kendall distance", x=0.1 / width, y=middle, fontsize=10)
        keys = [Line2D([], [], label=name, **style) for name, style in styles.items()]
        figure.legend(handles=keys, loc="lower center", ncols=7, columnspacing=1.2)
    return figure


def _fitting_size(text: str, inches: float, largest: float) -> float:
    """A font size, in points, at which a long θ or λ stays within its width."""
    return min(largest, 72 * inches / (0.6 * len(text)))


def _draw_lines(axes: Axes, rows: Rows) -> dict[str, dict[str, Any]]:
    """One line for each method. Their markers take turns, so coinciding lines stay visible."""
    by_name: dict[str, Rows] = {}
    for row in rows:
        by_name.setdefault(row["method"], []).append(row)
    methods = list(dict.fromkeys(METHODS[name] for name in by_name))
    # The axis is linear in log N, which is much cheaper to draw than a logarithmic one.
    x = np.log10(sorted({row["n"] for row in rows}))
    turns = np.linspace(x[0], x[-1], _MARKS_PER_LINE * len(methods))
    styles = {}
    for turn, method in enumerate(methods):
        names = [name for name in by_name if METHODS[name] is method]
        marks = turns[turn :: len(methods)]
        if len(x) == 1:
            marks = x + 0.3 * (turn / len(methods) - 0.5)
        y = [row["mean"] for row in by_name[names[0]]]
        style = _style(_DISTINCT.index(method))
        axes.add_line(Line2D(x, y, **style)).set_marker("none")
        axes.add_line(Line2D(marks, np.interp(marks, x, y), zorder=3, **style)).set_linestyle("")
        styles[", ".join(names)] = style
    _label_sample_sizes(axes, x)
    return styles


def _style(index: int) -> dict[str, Any]:
    style = line_style(index) | {"linewidth": 0.8, "markersize": 3.8, "markeredgewidth": 0.7}
    # The second method of each colour is hollow.
    return style | ({"markerfacecolor": "white"} if index >= len(COLOURS) else {})


def _label_sample_sizes(axes: Axes, x: np.ndarray) -> None:
    margin = 0.04 * (x[-1] - x[0]) or 0.25
    axes.set_xlim(x[0] - margin, x[-1] + margin)
    powers = range(math.ceil(x[0]), math.floor(x[-1]) + 1)
    ticks = powers[:: math.ceil(len(powers) / 4)] if len(powers) > 1 else sorted({x[0], x[-1]})
    labels = [f"{10.0**tick:.0f}" if tick < 6 else f"{10.0**tick:.3g}" for tick in ticks]
    axes.set_xticks(ticks, labels)

"""The paper's Figure 7: clustered correlations, beside the items' means."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from prefbench.analysis.correlations.population import MOST_MAPPED, best_and_worst, mapped_items
from prefbench.analysis.inspection import Inspection
from prefbench.errors import UnsupportedError, option
from prefbench.render.figures import COLOURS, describe, new_figure, short_label
from prefbench.render.sheet import printable, sentence

_MOST_ANNOTATED = 14


def correlation_figure(found: Inspection) -> Figure:
    """A model with no shared tastes has only the means."""
    if found.population is None:
        raise UnsupportedError(
            f"This model's items have no utilities to draw. Leave {option('--out')} out."
        )
    correlations, n = found.correlations if found.most else None, len(found.items)
    if correlations:
        codes = mapped_items(correlations, found.pairs)
        part = "those of the extreme pairs, then those that vary most"
    else:
        codes, part = best_and_worst(found.population.mean, MOST_MAPPED), "the best and the worst"
    count, labels = len(codes), [short_label(found.items[code]) for code in codes]
    size = 9 if count <= _MOST_ANNOTATED else 7
    side, margin = max(3.0, 0.4 * min(count, 14), 0.14 * count), size * max(map(len, labels)) / 125
    notes = [f"{count} of {n:,} items: {part}."] if count < n else []
    shape = (
        (margin + side + 3, margin + side + 0.5)
        if correlations
        else (margin + 4.5, 0.18 * count + 1.3)
    )
    with new_figure(*shape) as figure:
        if correlations:
            first, means = figure.subplots(1, 2, sharey=True, width_ratios=[side, 1.6])
            _draw_heat(figure, first, correlations.among(codes), found.baseline)
            first.set_xticks(range(count), labels, rotation=90, fontsize=size)
            means.tick_params(axis="y", length=0)
            title = f"Correlations of {found.family}"
            if not found.identified:
                title += " (not identified)"
            notes.append(f"White is {found.baseline:.2g}, which independent items would show.")
        else:
            first = means = figure.subplots()
            title = f"Utilities of {found.family}"
        _draw_means(means, found, codes)
        first.set_yticks(range(count), labels, fontsize=size)
        first.set_ylim(count - 0.5, -0.5)
        first.set_title(printable(title), fontsize=9)
        describe(figure, [*notes, *found.warnings], stand_ins=map(sentence, found.caveats))
    return figure


def _draw_heat(figure: Figure, axes: Axes, correlation: np.ndarray, baseline: float) -> None:
    """The diagonal is left out: it is always 1, and would wash out every other colour."""
    shown = np.ma.masked_array(correlation, np.eye(len(correlation), dtype=bool))
    reach = max(float(np.abs(shown - baseline).max()), 0.01)
    image = axes.imshow(shown, cmap="RdBu_r", norm=CenteredNorm(baseline, reach), aspect="auto")
    axes.set_facecolor("0.85")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for (i, j), value in np.ndenumerate(correlation if len(shown) <= _MOST_ANNOTATED else []):
        if i != j:
            colour = "white" if abs(value - baseline) > 0.6 * reach else "black"
            axes.text(j, i, f"{value:z.2f}", ha="center", va="center", size=7, color=colour)
    scale = figure.colorbar(image, ax=axes, label="Correlation", aspect=30, pad=0.02)
    scale.ax.set_ylim(max(-1, baseline - reach), min(1, baseline + reach))


def _draw_means(axes: Axes, found: Inspection, codes: np.ndarray) -> None:
    assert found.population
    sd = found.correlations.sd[codes] if found.correlations else None
    axes.axvline(0, color="0.8", linewidth=0.8)
    style: dict[str, Any] = {"color": COLOURS[0], "markersize": 3.5, "elinewidth": 1}
    axes.errorbar(found.population.mean[codes], np.arange(len(codes)), xerr=sd, fmt="o", **style)
    axes.set_xlabel("Mean utility" if sd is None else "Mean ± standard deviation")

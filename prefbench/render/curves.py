"""The models side by side: the context curve, and calibration."""

from typing import TYPE_CHECKING

import numpy as np

from prefbench.evaluation.scores import PAIRED_METRICS
from prefbench.render.accuracy import (
    Record,
    cell_remarks,
    heading,
    row_remarks,
    row_title,
    status_text,
)
from prefbench.render.figures import describe, model_styles, new_figure
from prefbench.render.sheet import Cell, Marked, Number, Sheet, printable, sentence

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST_IN_BAND = 200


def context_study_sheets(study: Record) -> list[Sheet]:
    return [sheet for curve in study["rows"] for sheet in context_sheets(curve)]


def context_sheets(curve: Record) -> list[Sheet]:
    """Median accuracy, then median log-loss, at each length of context."""

    def median(cell: Record, measure: str, form: str) -> Cell:
        value = Number(cell[measure] and cell[measure][1], form, status_text(cell))
        return Marked(value, cell_remarks(cell))

    points = curve["points"]
    return [
        Sheet(
            ["known", *map(heading, points[0]["cells"])],
            [
                [point["context"], *(median(c, measure, form) for c in point["cells"].values())]
                for point in points
            ],
            f"{row_title(curve)}: median {measure.replace('_', '-')}, on the same queries",
            list(map(sentence, row_remarks(curve))) if measure == "log_loss" else [],
        )
        for measure, form in (("accuracy", ".3f"), ("log_loss", ".4f"))
    ]


def context_figure(curve: Record) -> "Figure":
    points, notes = curve["points"], []
    known = [point["context"] for point in points]
    with new_figure(7.5, 3.4) as figure:
        panels = figure.subplots(1, len(PAIRED_METRICS))
        for model, style in model_styles(points[0]["cells"]).items():
            cells = [point["cells"][model] for point in points]
            if any(cell["status"] != "ok" for cell in cells):
                continue
            notes += [f"{model}: {text}." for cell in cells for text in cell["caveats"]]
            # A counting model that matches nobody would stretch the axis down to chance.
            unmatched = [(cell["unmatched_share"] or 0) > 0.5 for cell in cells]
            if any(unmatched):
                notes.append(f"{model} is left out where most queries match no training user.")
            for axes, measure in zip(panels, PAIRED_METRICS, strict=True):
                low, middle, high = np.array([cell[measure] for cell in cells]).T
                middle[unmatched] = np.nan
                axes.plot(known, middle, label=printable(model), fillstyle="none", **style)
                band = {"color": style["color"], "alpha": 0.12, "linewidth": 0}
                axes.fill_between(known, low + 0 * middle, high, **band)
        for axes, measure in zip(panels, PAIRED_METRICS, strict=True):
            name = measure.replace("_", "-").capitalize()
            axes.set(xlabel="Known preferences", ylabel=name, xticks=known)
            axes.grid(axis="y", color="0.9")
        figure.suptitle(printable(row_title(curve)), fontsize=10)
        panels[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
        said = "Medians over seeds, with quartiles shaded."
        notes += map(sentence, row_remarks(curve))
        describe(figure, [said, *notes], stand_ins=map(sentence, curve["caveats"]))
    return figure


def calibration_figure(row: Record) -> "Figure":
    notes = ["A calibrated model follows the grey line."]
    with new_figure(5.8, 3.6) as figure:
        axes, least = figure.subplots(), 0.5
        for model, style in model_styles(row["cells"]).items():
            if (cell := row["cells"][model])["status"] == "ok":
                count, confidence, accuracy = np.array(cell["calibration"]).T
                shown = count >= min(_FEWEST_IN_BAND, count.sum() / len(count) / 2)
                label, least = printable(model), min(least, confidence[shown].min())
                axes.plot(confidence[shown], accuracy[shown], label=label, mfc="none", **style)
                notes += [f"{model}: {text}." for text in cell["caveats"]]
        axes.plot([least, 1], [least, 1], color="0.7", linewidth=0.8, zorder=0)
        axes.set(xlabel="Probability of the likeliest answer", ylabel="How often it was right")
        axes.set_title(printable(row_title(row)), fontsize=10)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
        describe(figure, notes, stand_ins=map(sentence, row["caveats"]))
    return figure

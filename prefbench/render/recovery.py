"""The tables and figures of the recovery study."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter
from scipy.special import ndtr, ndtri

from prefbench.papers.recovery import (
    ESTIMATORS,
    LEARNERS,
    TRUTHS,
    USUAL_ANSWERS,
    USUAL_ITEMS,
    ErrorPoint,
    Learned,
    Recovery,
)
from prefbench.render.figures import COLOURS, model_styles, new_figure
from prefbench.render.sheet import Cell, Marked, Number, Sheet

_SOURCES = dict(zip(LEARNERS, ("pairs", "triples"), strict=True))
_TRUTH_NAMES = dict(zip(TRUTHS, ("independent", "two blocks"), strict=True))
_METHODS = dict(zip(ESTIMATORS, ("estimator", "maximum likelihood"), strict=True))
_UNCONVERGED = "A fit stopped before it converged."


def recovery_sheets(study: Recovery) -> list[Sheet]:
    """The covariances, the twins, and the errors by answers and by items."""
    fits: list[list[Cell]] = [
        [
            *(_TRUTH_NAMES[fit.truth], _marked(_SOURCES[fit.model], fit.converged), fit.start),
            *(Number(fit.covariance_error), Number(fit.pair_error)),
        ]
        for fit in study.learned
    ]
    twins = [list(map(Number, (t.correlation, *t.pairs, *t.best))) for t in study.twins]
    slopes = ", ".join(f"{_METHODS[m]} {slope:.2f}" for m, slope in study.slopes.items())
    return [
        Sheet(
            ["truth", "learned from", "start", "largest\nerror in Σ", "largest error\nin P(i > j)"],
            fits,
            "True against learned covariance, from random starts and with no shrinkage",
            label_columns=2,
            lead=[_conclusion(study.learned)],
        ),
        Sheet(
            ["corr(A, B)", "P(A > B)", "P(B > C)", "P(A > C)", "A best", "B best", "C best"],
            twins,
            "Three probits that agree on every pair, and differ on the triple",
            label_columns=0,
        ),
        _error_sheet(
            study.by_answers,
            "Root mean square error against answers",
            [f"Log-log slopes in Σ: {slopes}. Theory gives -0.5."] if slopes else [],
        ),
        _error_sheet(study.by_items, "Root mean square error against items", []),
    ]


def _marked(name: str, converged: bool) -> Marked:
    return Marked(name, [] if converged else [_UNCONVERGED])


def _conclusion(fits: list[Learned]) -> str:
    pairs, triples = (max(f.covariance_error for f in fits if f.model == m) for m in LEARNERS)
    return f"The largest error in Σ is {pairs:.2f} from pairs, and {triples:.2f} from triples."


def _error_sheet(points: list[ErrorPoint], title: str, notes: list[str]) -> Sheet:
    rows: list[list[Cell]] = [
        [
            _marked(_METHODS[point.model], point.converged),
            *(point.items, point.answers_per_triple, point.answers),
            *(Number(error, ".4f") for error in (*point.error, point.mean_error)),
        ]
        for point in points
    ]
    header = ["method", "items", "answers\nper triple", "answers", "Σ\nq25", "Σ\nq50", "Σ\nq75"]
    return Sheet([*header, "μ\nq50"], rows, title, notes)


def _panels(study: Recovery, truth: str) -> list[list[tuple[str, np.ndarray]]]:
    """The fits to pairs, the truth, and the fits to triples, each with its title."""

    def panel(fit: Learned) -> tuple[str, np.ndarray]:
        state = "" if fit.converged else "\n(not converged)"
        return f"From {_SOURCES[fit.model]}, start {fit.start}{state}", fit.covariance

    pairs, triples = (
        [panel(fit) for fit in study.learned if (fit.truth, fit.model) == (truth, model)]
        for model in LEARNERS
    )
    return [pairs, [(f"Truth: {_TRUTH_NAMES[truth]}", study.truths[truth])], triples]


def _draw_covariance(axes: Axes, title: str, covariance: np.ndarray) -> None:
    edge, items = len(covariance) + 0.5, range(1, len(covariance) + 1)
    axes.imshow(covariance, cmap="RdBu_r", extent=(0.5, edge, edge, 0.5))
    axes.set(xticks=items, yticks=items)
    axes.set_title(title, fontsize=9)
    axes.tick_params(length=0, labelsize=7)
    axes.spines[:].set_visible(False)


def _add_scale(figure: Figure) -> None:
    images = [axes.images[0] for axes in figure.axes]
    largest = max(np.abs(np.asarray(image.get_array())).max() for image in images)
    for image in images:
        image.set_clim(-largest, largest)
    figure.colorbar(images[0], ax=figure.axes, label="Covariance", shrink=0.7, panchor=False)
    figure.supxlabel("Rows and columns are items", fontsize=9)


def covariance_figure(study: Recovery) -> Figure:
    """Figure 2: each truth between its fits to pairs and its fits to triples."""
    rows = [[panel for part in _panels(study, truth) for panel in part] for truth in TRUTHS]
    with new_figure(1.7 * len(rows[0]) + 0.9, 4) as figure:
        for line, panels in zip(figure.subplots(len(rows), len(rows[0])), rows, strict=True):
            for axes, panel in zip(line, panels, strict=True):
                _draw_covariance(axes, *panel)
        _add_scale(figure)
    return figure


def large_covariance_figure(study: Recovery, truth: str) -> Figure:
    """Figures 4 and 5: one truth, with every entry's value."""
    rows = _panels(study, truth)
    dark = 0.6 * max(np.abs(covariance).max() for panels in rows for _, covariance in panels)
    with new_figure(2.9 * len(rows[0]) + 1, 9) as figure:
        grid = figure.add_gridspec(len(rows), len(rows[0]))
        for row, panels in enumerate(rows):
            for column, (title, covariance) in enumerate(panels):
                axes = figure.add_subplot(grid[row, column if len(panels) > 1 else slice(None)])
                _draw_covariance(axes, title, covariance)
                for (i, j), value in np.ndenumerate(covariance):
                    text, colour = f"{value:z.1f}", "white" if abs(value) > dark else "black"
                    axes.text(j + 1, i + 1, text, ha="center", va="center", size=7, color=colour)
        _add_scale(figure)
    return figure


def twins_figure() -> Figure:
    """Figure 6: two utilities' distributions that differ, with the same chance that Y beats X."""
    turn = np.linspace(0, 2 * np.pi, 200)
    cases = [(chance, rho) for chance in (0.5, 0.75) for rho in (0.8, -0.6)]
    with new_figure(8, 2.6) as figure:
        for axes, (chance, rho) in zip(figure.subplots(1, 4, sharey=True), cases, strict=True):
            deviation = np.sqrt(2 - 2 * rho)
            mean = ndtri(chance) * deviation * np.array([[-0.5], [0.5]])
            ring = np.linalg.cholesky([[1, rho], [rho, 1]]) @ [np.cos(turn), np.sin(turn)]
            axes.fill([-4, 4, -4], [-4, 4, 4], color="0.92")
            axes.axline((0, 0), slope=1, color="0.4", linewidth=0.8, linestyle="--")
            for radius in (1, 2):
                axes.fill(*(mean + radius * ring), color=COLOURS[0], alpha=0.3, linewidth=0)
            axes.plot(*mean, "k+")
            axes.text(-3.7, 3.1, "Y > X")
            title = f"P(Y > X) = {ndtr(np.ptp(mean) / deviation):.2f}\ncorrelation {rho}"
            axes.set(xlim=(-4, 4), ylim=(-4, 4), aspect="equal", xlabel="Utility of X")
            axes.set_title(title, fontsize=9)
        figure.axes[0].set_ylabel("Utility of Y")
    return figure


def error_figure(study: Recovery) -> Figure:
    """Error against answers and against items: medians over runs, in a band of quartiles."""
    with new_figure(7.5, 3.1) as figure:
        left, right = figure.subplots(1, 2, sharey=True)
        for axes, points, x in (
            (left, study.by_answers, "answers"),
            (right, study.by_items, "items"),
        ):
            for model, style in model_styles(ESTIMATORS).items():
                own = [point for point in points if point.model == model]
                places = [getattr(point, x) for point in own]
                low, middle, high = np.transpose([point.error for point in own])
                slope = f", slope {study.slopes[model]:.2f}" if model in study.slopes else ""
                axes.loglog(places, middle, label=_METHODS[model] + slope, **style)
                axes.fill_between(places, low, high, color=style["color"], alpha=0.2, linewidth=0)
        left.set(xlabel="Answers in all", ylabel="Root mean square error in Σ")
        left.set_title(f"{USUAL_ITEMS} items", fontsize=9)
        left.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        left.yaxis.set_major_formatter("{x:g}")
        left.yaxis.set_minor_formatter(NullFormatter())
        left.xaxis.set_major_formatter(EngFormatter(sep=""))
        left.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        left.xaxis.set_minor_formatter(NullFormatter())
        left.legend(loc="lower left")
        right.set_xlabel("Items")
        right.set_title(f"{USUAL_ANSWERS} answers per triple", fontsize=9)
        right.set_xticks(places, map(str, places))
        right.set_xticks([], minor=True)
    return figure


# The study's figures, by the name of their file.
FIGURES: dict[str, Callable[[Recovery], Figure]] = {
    "figure-2": covariance_figure,
    "figure-4": lambda study: large_covariance_figure(study, TRUTHS[0]),
    "figure-5": lambda study: large_covariance_figure(study, TRUTHS[1]),
    "figure-6": lambda _: twins_figure(),
    "errors": error_figure,
}

"""Everything that the report shows, gathered from the tables and the other studies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from prefbench.analysis.coefficients import part_worths
from prefbench.analysis.context import CONTEXTS, context_curves
from prefbench.analysis.inspection import Inspection, inspect_model, with_intervals
from prefbench.analysis.menus.best import Coverage, Menu, best_menu, caveats_of, coverage, has_menus
from prefbench.analysis.scenarios import PriceCurves, typical_curves
from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.errors import InputError, UnsupportedError, explain
from prefbench.models.base import Model
from prefbench.models.training import load_model
from prefbench.runner.fitting import Fold, fold_of
from prefbench.runner.grid import Engine, train_runs
from prefbench.runner.results import ContextCurve, ScoreTable, TableRow
from prefbench.runner.run import Run
from prefbench.runner.tables import Grid, as_table, score_grid

_CURVE_QUERIES = 20_000
_LARGEST_MENU, _PEOPLE_SHOWN, _MOST_TASTES = 3, 10, 40


@dataclass
class Chapter:
    """One data set's part of the report."""

    row: TableRow
    curve: ContextCurve | None = None
    inspections: list[Inspection] = field(default_factory=list)
    # The first few people's, by the model that is named.
    part_worths: tuple[str, dict[str, Any]] | None = None
    # By the best model that knows a price.
    prices: PriceCurves | None = None
    reach: Menu | None = None
    menus: list[Coverage] = field(default_factory=list)
    menu_caveats: list[str] = field(default_factory=list)
    # Why any part is missing.
    omissions: list[str] = field(default_factory=list)

    @contextmanager
    def unless_refused(self, part: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.omissions.append(f"There are no {part}. {explain(error)}")


def gather(grid: Grid, engine: Engine) -> tuple[ScoreTable, list[Chapter]]:
    """The table, and a chapter for each of its rows that has a result."""
    table, chapters = as_table(grid, score_grid(grid, engine)), []
    for request, row in zip(grid.all_rows(), table["rows"], strict=True):
        if not request.shuffled and any(cell["status"] == "ok" for cell in row["cells"].values()):
            chapters.append(_chapter(replace(grid, rows=[request]), row, engine))
    return table, chapters


def _chapter(grid: Grid, row: TableRow, engine: Engine) -> Chapter:
    runs = grid.training_runs(grid.rows[0].find())
    # The models come first, so that the curve finds them stored wherever it shares their split.
    chapter, models = Chapter(row), _models_with_utilities(runs, row, engine)
    if row["context"]:
        plan = replace(grid.plan, contexts=CONTEXTS, queries=min(_CURVE_QUERIES, grid.plan.queries))
        # Its longest context may leave nobody to ask. Any second curve is the shuffled control's.
        with suppress(UnsupportedError):
            curve = context_curves(replace(grid, seeds=grid.seeds[:1], plan=plan), engine)[0]
            chapter.curve = curve if len(curve["points"]) > 1 else None
    if not chapter.curve:
        chapter.omissions.append(
            "There is no context curve, as too little is known of each person."
        )
    if models:
        fold = _first_fold(runs[0])
        _add_inspections(chapter, models, fold.train)
        _add_part_worths(chapter, models, fold.whole)
        _add_prices(chapter, models, fold.train)
        if not fold.whole.items.responses:
            _add_menus(chapter, [model for model in models if has_menus(model)], fold.test)
    if not any(found.most or found.directions or found.findings for found in chapter.inspections):
        chapter.omissions.append("There are no correlations: no model here found any.")
    return chapter


def _models_with_utilities(runs: Sequence[Run], row: TableRow, engine: Engine) -> list[Model]:
    """As `train` fits and stores them, the lowest log-loss first."""
    losses = {name: x["log_loss_mean"] for name, x in row["cells"].items() if x["status"] == "ok"}
    runs = [
        run
        for run in runs
        if run.family.label in losses.keys() - {"oracle"}
        and run.family.model_class().abilities().distributions
    ]
    runs.sort(key=lambda run: losses[run.family.label])
    return [
        load_model(trained["path"], [run.family])
        for run, trained in zip(runs, train_runs(runs, engine.jobs, None), strict=True)
        if trained["status"] == "ok"
    ]


def _first_fold(run: Run) -> Fold:
    row = run.row
    features = row.shared_features(run.plan.device).load() if row.drops_items else None
    return fold_of(row.shared_data.load(), features, run.protocol)


def _add_inspections(chapter: Chapter, models: Sequence[Model], train: Observations) -> None:
    """The best model, the best correlated one, and for a choice study the best with classes."""
    correlated = [model for model in models if model.correlated]
    classed = [model for model in models if model.latent_classes and train.separate]
    for model in dict.fromkeys([models[0], *correlated[:1], *classed[:1]]):
        found = inspect_model(model, data=train)
        chapter.inspections.append(with_intervals(model, found, lambda: train))


def _add_part_worths(chapter: Chapter, models: Sequence[Model], data: Observations) -> None:
    personal = [x for x in models if x.personal and len(x.taste_names) <= _MOST_TASTES]
    if personal and data.separate and not data.is_anonymous:
        first = data.select(data.respondent < data.respondent.min() + _PEOPLE_SHOWN)
        chapter.part_worths = personal[0].record.family, part_worths(personal[0], first)


def _add_prices(chapter: Chapter, models: Sequence[Model], train: Observations) -> None:
    with chapter.unless_refused("shares against price"):
        for model in models:
            if curves := typical_curves(model, train):
                chapter.prices = curves
                return


def _add_menus(chapter: Chapter, models: Sequence[Model], test: Observations) -> None:
    """The menu of widest reach; and where people's orders can try them, each model's best menus."""
    sizes = range(1, min(_LARGEST_MENU, len(test.items) - 3) + 1)
    if not (models and sizes):
        return
    with chapter.unless_refused("menus"):
        chapter.reach = best_menu(models[0], sizes[-1], "reach")
        if test.kind in ORDERED_KINDS and not test.attributes:
            menus = [best_menu(model, size) for model in models for size in sizes]
            chapter.menus = coverage(menus, test)
    chapter.menu_caveats = [
        f"{model.record.family}: {text}."
        for model in (models if chapter.menus else models[:1])
        for text in caveats_of(model)
        if text not in chapter.row["caveats"]
    ]

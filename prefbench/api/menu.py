"""`prefbench.menu`: which few items to offer."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from prefbench import disk
from prefbench.analysis.menus.best import BestMenu, best_menu, caveats_of, coverage
from prefbench.api.benchmark import as_model, families_in
from prefbench.errors import InputError, option
from prefbench.models.base import Model
from prefbench.models.registry import ModelChoice
from prefbench.models.training import fit_model
from prefbench.render.figures import save_figure
from prefbench.render.menus import best_menu_sheets, coverage_figure
from prefbench.render.result import as_result
from prefbench.render.sheet import sentence
from prefbench.runner.fitting import split_of


def menu(
    model: Model | str | Path,
    size: int,
    *,
    objective: Literal["welfare", "reach"] = "welfare",
    top: int | None = None,
    versus: ModelChoice | Sequence[ModelChoice] = (),
    out: str | Path | None = None,
    family: str | Path | type[Model] | None = None,
) -> BestMenu:
    """The `size` items that serve people best, by a model or the path of one.

    "welfare" is the expected utility of each person's best item on the menu. "reach" (TURF) is the
    share of people who find one of their `top` items on it, by default 3. Each family in `versus`
    is fitted to the same people, and all menus are tried on the test users; `out` names a figure
    of that. `family` defines a user's own model.
    """
    if objective not in ("welfare", "reach"):
        raise InputError(f"{option('--objective')} is welfare or reach, not '{objective}'.")
    if top is not None and objective != "reach":
        raise InputError(
            f"{option('--top')} says who counts as reached. Add {option('--objective', 'reach')}."
        )
    if out is not None:
        disk.require_replaceable(Path(out), disk.FIGURE)
    rivals = {each.label: each for each in families_in(versus)}
    model = as_model(model, family)
    best = best_menu(model, size, objective, top)
    caveats = list(map(sentence, caveats_of(model)))
    view = partial(best_menu_sheets, own_caveats=len(caveats))
    if out is None and not rivals:
        return as_result(BestMenu(**best, caveats=caveats), view)

    fold = split_of(model)
    smaller = range(1, min(size, 3))
    tried = coverage([*(best_menu(model, n, objective, top) for n in smaller), best], fold.test)
    for rival_family in (each for each in rivals.values() if each.name != best["model"]):
        rival = fit_model(rival_family, fold.train, fold.settings)
        menus = [best_menu(rival, n, objective, top) for n in (*smaller, size)]
        tried += coverage(menus, fold.test)
        caveats += [f"{rival_family.name}: {text}." for text in caveats_of(rival)]
    if out is not None:
        save_figure(coverage_figure(tried, caveats), Path(out))
    return as_result(BestMenu(**best, test_users=tried, caveats=caveats), view)

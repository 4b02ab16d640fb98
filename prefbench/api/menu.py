"""`prefbench.menu`: which few items to offer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from prefbench import disk
from prefbench.api.benchmark import as_model
from prefbench.errors import InputError

if TYPE_CHECKING:
    from prefbench.analysis.menus import BestMenu, Coverage, Menu
    from prefbench.models.base import Model
    from prefbench.models.registry import ModelChoice


@dataclass(frozen=True)
class Menus:
    best: "Menu"
    caveats: list[str]
    on_test_users: Sequence["Coverage"] = ()
    # Those of the models in `versus`.
    other_caveats: Sequence[str] = ()


def menu(
    model: "Model | str | Path",
    size: int,
    *,
    objective: Literal["welfare", "reach"] = "welfare",
    top: int | None = None,
    versus: "ModelChoice | Sequence[ModelChoice]" = (),
    out: str | Path | None = None,
    family: "str | Path | type[Model] | None" = None,
) -> "BestMenu":
    """The `size` items that serve people best, by a model or the path of one.

    "welfare" is the expected utility of each person's best item on the menu. "reach" (TURF) is the
    share of people who find one of their `top` items on it, by default 3. Each family in `versus`
    is fitted to the same people, and all menus are tried on the test users; `out` names a figure
    of that. `family` defines a user's own model.
    """
    found = menus(model, size, objective=objective, top=top, versus=versus, out=out, family=family)
    return as_json(found)


def menus(
    model: "Model | str | Path",
    size: int,
    *,
    objective: Literal["welfare", "reach"],
    top: int | None,
    versus: "ModelChoice | Sequence[ModelChoice]",
    out: str | Path | None,
    family: Any,
) -> Menus:
    """The work of `menu`."""
    from prefbench.analysis.menus import best_menu, caveats_of, coverage
    from prefbench.models.registry import find_families
    from prefbench.models.training import fit_model
    from prefbench.render.sheet import sentence
    from prefbench.runner.fitting import split_of

    if objective not in ("welfare", "reach"):
        raise InputError(f"--objective is welfare or reach, not '{objective}'.")
    if top is not None and objective != "reach":
        raise InputError("--top says who counts as reached. Add --objective reach.")
    if out is not None:
        disk.require_replaceable(Path(out), disk.FIGURE)
    choices = versus if isinstance(versus, Sequence) and not isinstance(versus, str) else [versus]
    families = [each for choice in dict.fromkeys(choices) for each in find_families(choice)]
    model = as_model(model, family)
    best, caveats = best_menu(model, size, objective, top), list(map(sentence, caveats_of(model)))
    if out is None and not families:
        return Menus(best, caveats)

    fold, smaller = split_of(model), range(1, min(size, 3))
    tried = coverage([*(best_menu(model, n, objective, top) for n in smaller), best], fold.test)
    others = []
    for rival_family in (each for each in families if each.name != best["model"]):
        rival = fit_model(rival_family, fold.train, fold.settings)
        tried += coverage(
            [best_menu(rival, n, objective, top) for n in (*smaller, size)], fold.test
        )
        others += [f"{rival_family.name}: {text}." for text in caveats_of(rival)]
    if out is not None:
        from prefbench.render.figures import save_figure
        from prefbench.render.menus import coverage_figure

        save_figure(coverage_figure(tried, caveats + others), Path(out))
    return Menus(best, caveats, tried, others)


def as_json(found: Menus) -> "BestMenu":
    parts: Any = dict(found.best)
    if found.on_test_users:
        parts["test_users"] = found.on_test_users
    return parts | {"caveats": [*found.caveats, *found.other_caveats]}

"""The menu that maximises expected best utility, or reach, and how real people fare with it."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np

from prefbench import limits
from prefbench.analysis.correlations.population import Population
from prefbench.analysis.menus import search
from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.data.shuffles import break_ties
from prefbench.errors import InputError, UnsupportedError, option
from prefbench.models.base import Model
from prefbench.models.labels import Labels
from prefbench.models.posterior import Posterior
from prefbench.numerics.belief import centred

Objective = Literal["welfare", "reach"]

MOST_SIZE = 50
MOST_CANDIDATES = 5000
_SEARCH_DRAWS, _FINAL_DRAWS = 1 << 12, 1 << 16
# Reach needs every item's draw, so it takes as many people as this many numbers hold.
_REACH_NUMBERS = 1 << 22
_FINALISTS = 60
_TOP, _REACHED_TOP = 10, 3


class Menu(TypedDict):
    model: str
    # By falling mean.
    items: list[Any]
    # E[the best utility on the menu], on the model's own scale, where the average item has 0.
    welfare: float
    # "closed form", "exhaustive" or "greedy with swaps".
    method: str
    # How many items were considered, where that is not all of them.
    candidates: int | None
    # Where reach was maximised: the share of people with one of their `top` items on the menu.
    reach: float | None
    top: int | None


class Coverage(Menu):
    # shares[i − 1] of the test users find one of their top i items on the menu.
    shares: list[float]


class BestMenu(Menu):
    test_users: NotRequired[list[Coverage]]
    caveats: list[str]


def best_menu(
    model: Model, size: int, objective: Objective = "welfare", top: int | None = None
) -> Menu:
    """The same model always gives the same menu."""
    _require_menus(model)
    anyone = model.condition(model.nobody())
    tastes = centred(next(anyone.beliefs()), len(model.items))
    offered = np.flatnonzero(np.arange(len(model.items)) != model.coding.none)
    n, mean = len(offered), tastes.mean
    if not 1 <= size <= n:
        raise InputError(
            f"A menu of {size:,} cannot be made from {n:,} items. Change {option('--size')}."
        )
    upper_bound = mean + 2 * np.sqrt(tastes.variance + tastes.noise)
    candidates = np.sort(
        offered[np.argsort(-upper_bound[offered], kind="stable")[:MOST_CANDIDATES]]
    )
    # Where everyone is alike, the best menu holds the items of highest mean.
    means_suffice = size == 1 or len(_crowd(anyone, offered[:1], 4).weight) == 1
    considered = MOST_CANDIDATES if n > MOST_CANDIDATES else None
    reach = None
    if objective == "reach":
        top = min(_REACHED_TOP, max(1, n // 2)) if top is None else top
        if not 1 <= top < len(candidates):
            raise InputError(
                f"{option('--top')} must be from 1 to {len(candidates) - 1:,} for these items."
            )
        codes, reach, method = _widest_reach(anyone, candidates, size, top)
    elif means_suffice:
        codes = offered[np.argsort(-mean[offered], kind="stable")[:size]]
        method = "closed form"
        considered = None
    else:
        codes, method = _most_welfare(anyone, candidates, size)
    welfare = float(mean[codes[0]])
    if size > 1:
        # Sobol points are most even in few dimensions, so the menu is scored on draws of its own.
        welfare = _crowd(anyone, np.sort(codes), _FINAL_DRAWS).welfare(list(range(size)))
    order = sorted(codes.tolist(), key=lambda code: (-mean[code], code))
    return Menu(
        model=model.record.family,
        items=[model.items[code] for code in order],
        welfare=welfare,
        method=method,
        candidates=considered,
        reach=reach,
        top=top,
    )


def has_menus(model: Model) -> bool:
    """Whether its items have utilities of their own, with a distribution across people."""
    return model.abilities().distributions and model.has_item_utilities


def _require_menus(model: Model) -> None:
    if has_menus(model):
        return
    why = "has no utilities to maximise. Use a probit or a logit"
    if model.abilities().distributions:
        why = "has only unnamed alternatives. `prefbench shares` compares products"
    raise UnsupportedError(f"This {model.record.family} {why}.")


def _crowd(anyone: Posterior, codes: np.ndarray, draws: int) -> search.Crowd:
    """The same people for every menu. Under Gumbel noise, the expected best is a log-sum-exp."""
    sample = next(anyone.samples(codes, draws, 0))
    weight = sample.weight.astype(sample.utility.dtype)
    return search.Crowd(sample.utility, weight, np.logaddexp if sample.gumbel else np.maximum)


def caveats_of(model: Model) -> list[str]:
    """What must be said beside the model's menus."""
    own, population = [], Population.of(model)
    if not model.is_identified and population and population.has_shared_tastes:
        own.append("these menus rest on correlations that its data does not identify")
    if model.coding.columns:
        own.append("these menus take every item to have the same attributes")
    return [*model.caveats, *own]


def _search(crowd: search.Crowd, size: int) -> tuple[list[int], str]:
    limits.require_within(
        size, MOST_SIZE, "Items on this model's menu", f"Lower {option('--size')}."
    )
    if search.is_cheap(crowd, size):
        return search.exhaustive(crowd, size), "exhaustive"
    return search.swapped(crowd, search.greedy(crowd, size)), "greedy with swaps"


def _most_welfare(anyone: Posterior, codes: np.ndarray, size: int) -> tuple[np.ndarray, str]:
    """Search on a few draws, then settle the close calls on many."""
    crowd = _crowd(anyone, codes, _SEARCH_DRAWS)
    menu, method = _search(crowd, size)
    finalists = search.runners_up(crowd, menu, max(2, _FINALISTS // size))
    crowd = _crowd(anyone, codes[finalists], _FINAL_DRAWS)
    return codes[finalists][
        search.swapped(crowd, np.searchsorted(finalists, menu).tolist())
    ], method


def _widest_reach(
    anyone: Posterior, codes: np.ndarray, size: int, top: int
) -> tuple[np.ndarray, float, str]:
    """Reach is the welfare of people to whom a top item is worth 1, and any other 0."""

    def crowd(seed: int, draws: int) -> search.Crowd:
        sample = next(anyone.samples(codes, draws, seed))
        # Equally likely people, each with noise of their own.
        marks = (np.arange(draws) + 0.5) / draws
        utility = sample.utility[:, np.cumsum(sample.weight)[:-1].searchsorted(marks)]
        if sample.gumbel:
            noise = np.random.default_rng(seed).gumbel(size=utility.shape)
            utility = (utility + noise - noise.mean(1, keepdims=True)).astype(np.float32)
        liked = utility >= np.partition(utility, -top, axis=0)[-top]
        return search.Crowd(
            liked.astype(np.float32), np.full(draws, 1 / draws, np.float32), np.maximum
        )

    draws = int(np.clip(_REACH_NUMBERS >> len(codes).bit_length(), _SEARCH_DRAWS, _FINAL_DRAWS))
    menu, method = _search(crowd(0, max(_SEARCH_DRAWS, draws // 4)), size)
    # The people who chose the menu would flatter it.
    return codes[menu], crowd(1, draws).welfare(menu), method


def coverage(menus: Sequence[Menu], test: Observations) -> list[Coverage]:
    """Figure 3's shares. A top i is among the items that the user rated, with ties shuffled."""
    if test.kind not in ORDERED_KINDS:
        raise UnsupportedError(f"A user's top items take ratings or rankings, not {test.kind}.")
    if not len(test):
        raise UnsupportedError(
            f"This model held out nobody. Train it with {option('--holdout')} above 0."
        )
    test = break_ties(test, seed=0)
    owner, top = test.owners(), min(_TOP, int(test.sizes.max()))
    place = np.arange(len(owner)) - test.offsets[owner]
    weight = test.weights("score")
    labels = Labels(test.items.labels)
    found: list[Coverage] = []
    for menu in menus:
        offered = np.isin(test.item, [labels.code(item) for item in menu["items"]])
        best = np.full(len(test), top)
        np.minimum.at(best, owner[offered], place[offered])
        shares = np.bincount(best, weight, top + 1).cumsum()
        found.append({**menu, "shares": (shares[:top] / shares[-1]).tolist()})
    return found

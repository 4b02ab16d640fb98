"""The order of people's answers by one method or by several, with what a reader should know."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from prefbench.aggregation.aggregating import Aggregate, aggregate_counts, require_feasible
from prefbench.aggregation.breaking import (
    comparisons_of,
    count_pairs,
    count_weighted_pairs,
    uncapped_weights,
)
from prefbench.aggregation.comparing import linked_groups, opposed_pairs, ranks
from prefbench.aggregation.feedback_arcs import MOST_ITEMS
from prefbench.aggregation.methods import FEEDBACK_ARC_METHODS, METHODS, btl, method_named
from prefbench.data.observations import Observations
from prefbench.errors import InputError, UnsupportedError, option

if TYPE_CHECKING:
    import pandas as pd

Resample = Literal["people", "prompts", "answers"]
# A lead of 400 points means odds of 10 to 1.
ELO_MEAN, ELO_POINTS = 1000, 400 / math.log(10)
# One person holds much of the data past this share, if that is also a few people's worth.
_MUCH, _PEOPLES_WORTH = 0.1, 3


@dataclass(frozen=True, eq=False)
class Leaderboard(Aggregate):
    """One method's order of the items. Every array but `order` is by item index."""

    method: str
    # The comparisons that each item was in.
    comparisons: np.ndarray
    notes: tuple[str, ...]
    scale: Literal["own", "elo"] = "own"
    # For btl: 95% intervals as rows of (low, high) and of (best, worst), and what was resampled.
    intervals: np.ndarray | None = None
    rank_intervals: np.ndarray | None = None
    resampled: Resample | None = None

    @property
    def ranks(self) -> np.ndarray:
        return ranks(self)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each item, best first."""
        import pandas as pd

        columns: dict[str, Any] = {"rank": self.ranks, "comparisons": self.comparisons}
        if self.scores is not None:
            columns["score"] = self.scores
        for name, ends in (("score", self.intervals), ("rank", self.rank_intervals)):
            if ends is not None:
                columns |= {f"{name}_low": ends[:, 0], f"{name}_high": ends[:, 1]}
        return pd.DataFrame(columns, pd.Index(self.labels, name="item")).iloc[self.order]

    def as_json(self) -> dict[str, Any]:
        """What `prefbench aggregate --method METHOD --format json` prints."""
        names = list(map(str, self.ranking))

        def by_item(values: np.ndarray | None) -> dict[str, Any] | None:
            if values is None:
                return None
            rows = (None if np.isnan(row).any() else row.tolist() for row in values[self.order])
            return dict(zip(names, rows, strict=True))

        found = {"method": self.method, "order": names, "scores": by_item(self.scores)}
        if self.resampled:
            found |= {"intervals": by_item(self.intervals), "resampled": self.resampled}
            found["rank_intervals"] = by_item(self.rank_intervals)
        return found | {
            "scale": self.scale,
            "cost": None if self.cost is None else float(self.cost),
            "repaired": bool(self.repaired),
            "converged": bool(self.converged),
            "notes": list(self.notes),
        }


@dataclass(frozen=True, eq=False)
class SideBySide:
    """Several methods' orders of the same items."""

    methods: dict[str, Leaderboard]
    # Each method's rank of each item, and the pairs that each two methods order oppositely.
    ranks: np.ndarray
    opposed_pairs: np.ndarray
    labels: Sequence[Any]
    notes: tuple[str, ...]

    @property
    def order(self) -> np.ndarray:
        """Item indices, by median rank."""
        return np.lexsort((self.ranks.mean(axis=0), np.median(self.ranks, axis=0)))

    @property
    def disputed(self) -> list[Any]:
        """The items whose rank depends on the method."""
        return [self.labels[item] for item in self.order if np.ptp(self.ranks[:, item])]

    def as_json(self) -> dict[str, Any]:
        """What `prefbench aggregate --format json` prints."""
        each = {name: board.as_json() for name, board in self.methods.items()}
        rows = zip(each, self.opposed_pairs.tolist(), strict=True)
        return {
            "methods": {
                name: {key: value for key, value in found.items() if key != "notes"}
                for name, found in each.items()
            },
            "disputed": list(map(str, self.disputed)),
            "opposed_pairs": {name: dict(zip(each, row, strict=True)) for name, row in rows},
            "notes": list(self.notes),
        }


def leaderboard(
    data: Observations, method: str, *, intervals: bool = True, resample: Resample | None = None
) -> Leaderboard:
    """With `intervals`, btl's scores and ranks get them. Other methods have none."""
    weight = uncapped_weights(data)
    wins, boards = _boards(data, weight, [method])
    board = boards[method]
    if not (intervals and method_named(method) is btl and board.converged):
        return board
    from prefbench.aggregation.intervals import score_intervals

    assert board.scores is not None
    resampled, unit = _units(data, resample)
    ends, places = score_intervals(data, weight, unit, wins, board.scores, bool(board.repaired))
    return replace(board, intervals=ends, rank_intervals=places, resampled=resampled)


def on_elo_scale(board: Leaderboard) -> Leaderboard:
    def elo(values: np.ndarray | None) -> np.ndarray | None:
        return None if values is None else ELO_MEAN + ELO_POINTS * values

    return replace(board, scores=elo(board.scores), intervals=elo(board.intervals), scale="elo")


def side_by_side(data: Observations, methods: Sequence[str] = ()) -> SideBySide:
    """With no `methods`, all that can take this many items."""
    chosen, notes = list(dict.fromkeys(methods or METHODS)), []
    if not methods and len(data.items) > MOST_ITEMS:
        chosen = [name for name in chosen if name not in FEEDBACK_ARC_METHODS]
        notes.append(f"fas, fas-r and fas-b are left out: they take at most {MOST_ITEMS} items.")
    _, boards = _boards(data, uncapped_weights(data), chosen)
    rank = np.array([board.ranks for board in boards.values()])
    said = (*boards[chosen[0]].notes, *notes)
    return SideBySide(boards, rank, opposed_pairs(list(rank)), data.items.labels, said)


def _boards(
    data: Observations, weight: np.ndarray | None, methods: list[str]
) -> tuple[np.ndarray, dict[str, Leaderboard]]:
    if not data.items.named:
        raise UnsupportedError(
            "These alternatives have no names, only attributes, so there is nothing to rank. "
            "For the attributes' worth, train a logit and inspect it."
        )
    require_feasible(methods, len(data.items))
    wins = count_weighted_pairs(data, weight)
    if not wins.any():
        raise InputError("The data compares no two items. A person must rate or rank at least two.")
    results = aggregate_counts(wins, methods, data.items.labels)
    notes = (*data.notes, *_caveats(data, wins, results), *_heavy_person(data, weight, results))
    met = wins.sum(axis=0) + wins.sum(axis=1)
    return wins, {
        name: Leaderboard(**vars(result), method=name, comparisons=met, notes=notes)
        for name, result in results.items()
    }


def _units(data: Observations, resample: Resample | None) -> tuple[Resample, np.ndarray | None]:
    known: dict[Resample, np.ndarray | None] = {}
    if not data.is_anonymous and np.ptp(data.respondent):
        known["people"] = data.respondent
    if data.prompt is not None and np.ptp(data.prompt):
        known["prompts"] = data.prompt
    known["answers"] = None
    if (chosen := resample or next(iter(known))) not in known:
        raise InputError(
            f"This data has no {chosen} to resample, or only one. "
            f"Name their column, or use {' or '.join(option('--resample', x) for x in known)}."
        )
    return chosen, known[chosen]


def _caveats(data: Observations, wins: np.ndarray, results: dict[str, Aggregate]) -> list[str]:
    notes = []
    if data.attributes:
        notes.append(
            f"Scores take no account of {', '.join(data.attributes)}. A trained logit does."
        )
    if (groups := len(np.unique(linked_groups(wins)))) > 1:
        notes.append(
            f"The items fall into {groups:,} groups that were never compared with each other. "
            "The order between groups is not from the data, and an interval holds within its group."
        )
    if repaired := [name for name, result in results.items() if result.repaired]:
        notes.append(
            f"Not every item beats every other by some chain of wins, so {', '.join(repaired)} "
            "added 0.01 or less to both sides of every pair. Unbeaten, winless and unseen items "
            "owe their scores to that."
        )
    if unfinished := [name for name, result in results.items() if not result.converged]:
        notes.append(f"{', '.join(unfinished)} did not converge: the counts are too uneven.")
    return notes


def _heavy_person(
    data: Observations, weight: np.ndarray | None, results: dict[str, Aggregate]
) -> list[str]:
    """A note if one person holds much of the data, with what changes without them."""
    if data.is_anonymous:
        return []
    held = np.bincount(data.respondent, comparisons_of(data, weight))
    person, people = int(held.argmax()), np.count_nonzero(held)
    if people == 1:
        return ["Every comparison is one person's, so this is their order alone."]
    if (share := held[person] / held.sum()) <= max(_MUCH, min(_PEOPLES_WORTH / people, 0.5)):
        return []
    method = "btl" if "btl" in results else next(iter(results))
    labels = data.items.labels
    rest = aggregate_counts(count_pairs(data.select(data.respondent != person)), [method])[method]
    who = "" if data.people is None else f" ({data.people.labels[person]})"
    moved = np.abs(ranks(rest) - ranks(results[method])).max()
    change = f"ranks move by up to {moved:,} and {labels[rest.order[0]]} is first"
    return [
        f"One person{who} holds {share:.0%} of the comparisons. "
        f"Without them, {method}'s {change if moved else 'order is the same'}."
    ]

"""Results as tidy frames: a row for each run, or for each item that a query shows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from prefbench.data.datasets import CAVEATS
from prefbench.data.observations import Observations, offsets_of
from prefbench.errors import UnsupportedError
from prefbench.evaluation.scores import METRICS
from prefbench.models.code import package_digest
from prefbench.runner.grid import Outcome
from prefbench.runner.tables import ScoredRow

if TYPE_CHECKING:
    from prefbench.runner.scoring import Answered, RunAnswers

_OF_A_SCORE = ("context", "queries")
_OF_A_RUN = ("test_users", "folds", "converged", "fit_seconds", "status", "reason", "family")


def runs_frame(rows: Sequence[ScoredRow]) -> pd.DataFrame:
    lines = (
        line
        for row in rows
        for seeds in row.outcomes.values()
        for outcome in seeds
        for line in _lines(outcome, row.head["data"], row.head["features"], row.head["caveats"])
    )
    return _frame(lines)


def stored_frame(outcomes: Iterable[Outcome]) -> pd.DataFrame:
    """Results of any age. `current` says whether this very prefbench made each."""
    lines = []
    for outcome in outcomes:
        record = outcome.record
        kind = (record.get("features") or {"kind": "onehot"})["kind"]
        made = record.get("versions", {})
        version = {
            "version": made.get("prefbench"),
            "current": made.get("code") == package_digest(),
        }
        caveats = [text for text in record.get("notes", []) if text in CAVEATS]
        lines += [line | version for line in _lines(outcome, record["data"], kind, caveats)]
    return _frame(lines).sort_values(["data", "features", "model", "seed"], ignore_index=True)


def _frame(lines: Iterable[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(lines)
    first = ("data", "features", "model", "seed", *METRICS, *_OF_A_SCORE, *_OF_A_RUN)
    columns = dict.fromkeys([*first, "caveats", "stored", *frame.columns])
    frame = frame.reindex(columns=list(columns))
    return frame.astype(dict.fromkeys([*METRICS, "fit_seconds"], float))


def _lines(
    outcome: Outcome, data: str, features: str, caveats: list[str]
) -> Iterator[dict[str, Any]]:
    """One for each length of context. Options that are not defaults get columns of their own."""
    record: Any = outcome.record
    is_unused = record["status"] == "ok" and not record["features"]
    for scores in record.get("scores", [{}]):
        yield {
            **record.get("options", {}),
            "data": data,
            "features": "onehot" if is_unused else features,
            **{name: record.get(name) for name in ("model", "seed", *_OF_A_RUN)},
            **{name: scores.get(name) for name in (*METRICS, *_OF_A_SCORE)},
            "caveats": "; ".join([*caveats, *record.get("caveats", [])]),
            "stored": outcome.from_store,
        }


def answers_frame(rows: Sequence[ScoredRow]) -> pd.DataFrame:
    """The queries, and a column for each model: its chance that the row's item is the best."""
    parts, asked = [], 0
    for row in rows:
        by_seed: dict[int, dict[str, RunAnswers]] = {}
        for model, seeds in row.outcomes.items():
            for outcome in seeds:
                if outcome.answers:
                    by_seed.setdefault(outcome.record["seed"], {})[model] = outcome.answers
        for seed, models in by_seed.items():
            first = next(iter(models.values()))
            for place, fold in enumerate(first.folds):
                frame = _queries(fold, first, asked)
                asked += len(fold.test_set.user)
                for model, answers in models.items():
                    frame[model] = answers.folds[place].forecast.probability
                head = {"data": row.head["data"], "features": row.head["features"], "seed": seed}
                parts.append(pd.concat([pd.DataFrame(head, index=frame.index), frame], axis=1))
    if not parts:
        raise UnsupportedError(next(iter(rows[0].outcomes.values()))[0].record["reason"])
    return pd.concat(parts, ignore_index=True)


def _queries(fold: "Answered", answers: "RunAnswers", first: int) -> pd.DataFrame:
    test_set, shown = fold.test_set, fold.test_set.questions.shown
    said = _said(test_set.questions.given, [_quoted(label) for label in answers.items])
    query, user = shown.owners(), test_set.user
    columns = {
        "query": first + query,
        "user": (user if answers.people is None else _labels(answers.people, user))[query],
        "given": np.array(said, object)[shown.person][query],
        "item": _labels(answers.items, shown.item),
        **{f"attribute:{name}": values for name, values in shown.attributes.items()},
        "outcome": test_set.outcome,
        "weight": test_set.weight[query],
    }
    return pd.DataFrame(columns)


def _labels(labels: Sequence[Any], codes: np.ndarray) -> np.ndarray:
    return pd.Series(labels).to_numpy()[codes]


def _said(given: Observations, names: list[str]) -> list[str]:
    """Each person's context, as in `a > b, c; d > a`."""
    order = given.by_person.order
    rows = given.rows_of(order)
    before = np.full(len(given.item), ", ", object)
    before[given.tiers[:-1]] = " > "
    before[given.offsets[:-1]] = "; "
    words = (before + np.array(names, object)[given.item])[rows].tolist()
    bounds = offsets_of(given.sizes[order])[given.by_person.offsets].tolist()
    return ["".join(words[start:end]).removeprefix("; ") for start, end in pairwise(bounds)]


def _quoted(label: Any) -> str:
    text = str(label)
    return '"' + text.replace('"', '""') + '"' if re.search('[>,;"]', text) else text

"""Whole tables: which rows and columns to run, and the result as plain data."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from prefbench.errors import InputError, UnavailableError, explain, option
from prefbench.evaluation.scores import METRICS
from prefbench.evaluation.splits import HOLDOUT, deal_folds
from prefbench.models.registry import DEFAULT_FAMILIES, FAMILIES, Family
from prefbench.runner import paper
from prefbench.runner.defaults import default_models
from prefbench.runner.grid import Engine, Outcome, score_runs
from prefbench.runner.heads import row_head
from prefbench.runner.results import (
    Cell,
    Evaluated,
    Evaluation,
    Options,
    RowHead,
    RunRecord,
    ScoreTable,
    TableRow,
)
from prefbench.runner.rows import Row, RowRequest
from prefbench.runner.run import Plan, Run
from prefbench.runner.summary import row_verdict, summarise_row

log = logging.getLogger("prefbench")


@dataclass(frozen=True)
class Grid:
    rows: Sequence[RowRequest]
    # With none, each row gets the defaults for its data.
    models: Sequence[Family] = ()
    seeds: Sequence[int] = range(5)
    plan: Plan = field(default_factory=Plan)
    # Which of the paper's tables this is, if any.
    number: str | None = None
    # What differences are taken from, if not the logit. It joins the models.
    baseline: Family | None = None

    def all_rows(self) -> list[RowRequest]:
        """Where items are held out, a row with features is followed by the same ones shuffled."""
        rows = []
        for row in self.rows:
            has_control = (
                self.plan.split == "items" and row.features.settled(False).name != "onehot"
            )
            rows += [row, replace(row, shuffled=True)] if has_control else [row]
        return rows

    def families(self, row: Row | None = None) -> list[Family]:
        names = paper.COLUMNS.get(self.number or "", DEFAULT_FAMILIES)
        names = default_models(row.profile) if row and row.profile else names
        chosen: dict[str, Family] = {}
        for family in [*(self.models or [FAMILIES[name] for name in names]), self.baseline]:
            if family is not None:
                rivals = (
                    chosen.setdefault(family.label, family),
                    FAMILIES.get(family.name, family),
                )
                if any(
                    (x.target, x.given_class) != (family.target, family.given_class) for x in rivals
                ):
                    raise InputError(
                        f"Two models are called {family.name}. Rename your file or class."
                    )
        return list(chosen.values())

    @property
    def baseline_label(self) -> str:
        return self.baseline.label if self.baseline else "logit"

    def options(self, heads: Sequence[RowHead] = ()) -> Options:
        plan = self.plan
        is_usual = all(head["holdout"] in (None, HOLDOUT) for head in heads)
        return {
            "recipe": plan.recipe,
            "observe": plan.observe,
            "split": plan.split,
            "holdout": HOLDOUT if plan.holdout is None and is_usual else plan.holdout,
            "device": plan.device,
            "queries": plan.queries,
            "context": plan.contexts[-1],
            "seeds": list(self.seeds),
            "baseline": self.baseline_label,
        }

    def runs(self, row: Row) -> list[Run]:
        if self.plan.holdout == 0:
            raise InputError(
                f"With {option('--holdout', 0)} nobody is left to score on. Hold out a share of "
                "users."
            )
        dealt = deal_folds(
            self.seeds, self.plan.holdout, row.profile.users if row.profile else None
        )
        families = self.families(row)
        return [
            Run(row, family, seed, self.plan, folds)
            for seed, folds in zip(self.seeds, dealt, strict=True)
            for family in families
        ]

    def training_runs(self, row: Row) -> list[Run]:
        """One fit of each model, with the first seed."""
        (folds,) = deal_folds(self.seeds[:1], self.plan.holdout, None)
        return [Run(row, family, folds.seed, self.plan, folds) for family in self.families(row)]


def numbered_rows(number: str, like: RowRequest) -> list[RowRequest]:
    if like.features.source is not None or like.features.texts is not None or like.min_ratings:
        raise InputError(
            f"Table {number} fixes its rows' features and thresholds. Name DATA instead."
        )
    return [
        replace(like, data=data, features=replace(like.features, source=features))
        for data, features in paper.table(number)
    ]


@dataclass(frozen=True)
class ScoredRow:
    # What is true of the whole row.
    head: RowHead
    # For each model, one for each seed.
    outcomes: Mapping[str, Sequence[Outcome]]
    baseline: str = "logit"

    @property
    def records(self) -> Any:
        return {model: [done.record for done in seeds] for model, seeds in self.outcomes.items()}

    @property
    def featured(self) -> bool:
        return self.head["features"] != "onehot"

    def cells(self, place: int = -1) -> dict[str, Cell]:
        cells = summarise_row(self.records, place, baseline=self.baseline, featured=self.featured)
        return cast(dict[str, Cell], cells)


def score_grid(grid: Grid, engine: Engine, *, answers: bool = False) -> list[ScoredRow]:
    requests = grid.all_rows()
    found = [_found(request) for request in requests]
    runs = [grid.runs(row) if isinstance(row, Row) else [] for row in found]
    done = score_runs(
        [run for of_row in runs for run in of_row],
        engine,
        features_optional=grid.number is not None,
        answers=answers,
    )
    scored = []
    for request, row, of_row in zip(requests, found, runs, strict=True):
        if isinstance(row, Row):
            outcomes = _by_model(grid, row, of_row, done)
            # Features that no model uses do not label a row, unless it is a numbered table's.
            is_named = grid.number or any(run.uses_features for run in of_row)
            features = row.features.name if is_named else "onehot"
            head = row_head(request, features, outcomes, grid.plan, of_row[0].folds, row.data)
        else:
            lacking = [Outcome({**row, "seed": seed}) for seed in grid.seeds]
            outcomes = {family.label: lacking for family in grid.families()}
            head = row_head(request, request.features.name, outcomes, grid.plan)
        scored.append(ScoredRow(head, outcomes, grid.baseline_label))
    return scored


def _found(request: RowRequest) -> Row | RunRecord:
    try:
        return request.find()
    except UnavailableError as error:
        return {"status": "unavailable", "reason": explain(error)}


def _by_model(
    grid: Grid, row: Row, runs: Sequence[Run], done: Mapping[str, Outcome]
) -> dict[str, list[Outcome]]:
    outcomes: dict[str, list[Outcome]] = {}
    for run in runs:
        # The same content may have been stored under other names.
        record = done[run.key].record | {"data": row.name, "model": run.family.label}
        record |= {"seed": run.seed}
        outcomes.setdefault(run.family.label, []).append(replace(done[run.key], record=record))
    for label, seeds in outcomes.items():
        # In a tiny study, one fold may hold nobody who can be asked anything.
        outcomes[label] = [x for x in seeds if not x.record.get("nobody_asked")] or seeds
    if grid.models or not (row.profile or grid.plan.split == "items"):
        return outcomes
    # A model that nobody asked for gets no column that would only say n/a.
    idle = {
        label: seeds[0].record["reason"]
        for label, seeds in outcomes.items()
        if all(x.record["status"] == "unsupported" for x in seeds)
    }
    if len(idle) < len(outcomes):
        for label in [label for label in idle if label != grid.baseline_label]:
            log.info("%s is left out. %s", label, idle[label])
            del outcomes[label]
    return outcomes


def as_table(grid: Grid, scored: Sequence[ScoredRow]) -> ScoreTable:
    rows: list[TableRow] = []
    for row in scored:
        name = row.head["data"], row.head["features"]
        figures = paper.table(grid.number).get(name, {}) if grid.number else paper.figures(*name)
        cells = row.cells()
        for model, cell in cells.items():
            cell["paper"] = figures.get(model)
        verdict = row_verdict(row.records, featured=row.featured)
        rows.append({**row.head, "verdict": verdict, "cells": cells})
    return {"table": grid.number, "options": grid.options(rows), "rows": rows}


def as_evaluation(options: Options, scored: Sequence[ScoredRow]) -> Evaluation:
    """Rows that have one seed, with one number for each measure."""
    results = []
    for row in scored:
        for model, cell in row.cells().items():
            result: dict[str, Any] = {**row.head, "model": model, **cell}
            result["caveats"] = row.head["caveats"] + cell.get("caveats", [])
            if cell["status"] == "ok":
                result |= {name: result[name][1] for name in METRICS}
                result |= {name: row.records[model][0][name] for name in ("fit_seconds", "tuned")}
            results.append(cast(Evaluated, result))
    return {"options": options, "results": results}

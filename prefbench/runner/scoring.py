"""Put a model's test users' queries to it, and record how it did."""

import platform
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

import prefbench
from prefbench.data.features import Features
from prefbench.data.observations import Observations
from prefbench.errors import option
from prefbench.evaluation import draws
from prefbench.evaluation.questions import Forecast, Forecaster, TestSet
from prefbench.evaluation.scores import Marks, mark, score
from prefbench.evaluation.splits import (
    CROSS_VALIDATE_BELOW,
    held_out_answers,
    require_users,
    user_count,
)
from prefbench.evaluation.verdict import study_size
from prefbench.models.base import UNCONVERGED, Model
from prefbench.models.code import package_digest
from prefbench.models.registry import Family
from prefbench.models.training import fit_model
from prefbench.runner.fitting import Fold, fold_of, stored_model
from prefbench.runner.results import RunRecord
from prefbench.runner.run import Protocol
from prefbench.seeds import derive_seed


@dataclass(frozen=True)
class Answered:
    """One fold's questions, with a model's answers."""

    test_set: TestSet
    forecast: Forecast
    marks: Marks

    @classmethod
    def by(cls, forecaster: Forecaster, test_set: TestSet) -> "Answered":
        forecast = forecaster(test_set.questions)
        return cls(test_set, forecast, mark(forecast.probability, test_set))


@dataclass(frozen=True)
class RunAnswers:
    """A run's answers at its longest context, and the labels of their items and people."""

    folds: Sequence[Answered]
    items: Sequence[Any]
    people: Sequence[Any] | None


def score_run(
    data: Observations,
    features: Features | None,
    family: Family,
    protocol: Protocol,
    model_path: Path | None,
    keep_answers: bool,
) -> tuple[RunRecord, RunAnswers | None]:
    require_users(data)
    family = protocol.plan.applied_to(family)

    def fitted() -> Iterator[tuple[Model, Fold]]:
        for number in protocol.folds.numbers:
            fold = fold_of(data, features, protocol, number)
            if len(fold.test):
                model = stored_model(family, None if number else model_path, protocol.plan.device)
                settings = replace(fold.settings, only_scored=True)
                yield model or fit_model(family, fold.train, settings), fold

    record, answers = score_folds(fitted(), protocol, features.description if features else None)
    return record, answers if keep_answers else None


def score_folds(
    fitted: Iterable[tuple[Model, Fold]], protocol: Protocol, features: dict[str, Any] | None
) -> tuple[RunRecord, RunAnswers | None]:
    """Score each model on its fold's test users, and pool the answers."""
    plan, folds = protocol.plan, protocol.folds
    started, fits, users, share = time.perf_counter(), [], 0, 0.0
    answered: dict[int, list[Answered]] = defaultdict(list)
    for model, fold in fitted:
        longest = draws.fitting_context(fold.whole, max(plan.contexts))
        weights = draws.eligible_weights(fold.test, longest)
        if not weights.any():
            continue
        # A small study's folds share the queries as their users do.
        is_shared = folds.count > 1 and user_count(fold.whole) < CROSS_VALIDATE_BELOW
        pool = draws.eligible_weights(fold.whole, longest) if is_shared else weights
        before, share = share, share + weights.sum() / pool.sum()
        count = max(1, round(plan.queries * share) - round(plan.queries * before))
        contexts = sorted({min(wanted, longest) for wanted in plan.contexts})
        # A personal model also answers with no context, to show what knowing the person adds.
        asked = sorted({0, *contexts}) if model.personal else contexts
        for context in asked:
            if test_set := _test_set(fold, protocol, context, longest, count):
                answered[context].append(Answered.by(model.forecast, test_set))
        if test_set:
            users += user_count(fold.test.select(weights > 0))
            fits.append(model.record)
    if not fits:
        reason = (
            "No test user has enough items for a query. "
            f"Try a lower {option('--context')} or a higher {option('--holdout')}."
        )
        return {"status": "unsupported", "reason": reason, "nobody_asked": True}, None

    untold = answered[0] if model.personal else []
    whole, converged = fold.whole, all(fit.converged for fit in fits)
    caveats = [] if converged else [UNCONVERGED]
    caveats += [text for fit in fits for text in fit.caveats]
    record: RunRecord = {
        "status": "ok",
        "family": fits[0].family,
        "options": fits[0].options,
        "scores": [_scores(context, answered[context], untold) for context in contexts],
        "personal": model.personal,
        "correlated": model.correlated,
        "uses_attributes": model.uses_attributes and bool(whole.attributes),
        "features": features if model.uses_features else None,
        "kind": whole.kind,
        "separate": bool(whole.separate),
        "size": asdict(study_size(whole, fold.settings.features)),
        "notes": list(whole.notes),
        "test_users": users,
        "folds": len(fits),
        "converged": converged,
        "caveats": list(dict.fromkeys(caveats)),
        "tuned": fits[0].tuned,
        "fit_seconds": sum(fit.seconds for fit in fits),
        "seconds": time.perf_counter() - started,
        "device": plan.device,
        "versions": {
            "prefbench": prefbench.__version__,
            "code": package_digest(),
            "python": platform.python_version(),
            "numpy": np.__version__,
            "torch": str(torch.__version__),
        },
    }
    is_by_person = whole.unit is whole.person and whole.stranger_counts is None
    people = whole.people.labels if whole.people is not None and is_by_person else None
    return record, RunAnswers(answered[longest], whole.items.labels, people)


# Consecutive runs mostly differ only in their model, and all get the same questions.
@lru_cache(maxsize=2)
def _test_set(
    fold: Fold, protocol: Protocol, context: int, longest: int, count: int
) -> TestSet | None:
    test, seed = fold.test, derive_seed(protocol.folds.seed, fold.number)
    if (new := fold.new_items) is not None:
        return draws.draw_new_item_test_set(test, new, context, count, seed, longest=longest)
    if (new := fold.new_prompts) is not None:
        return draws.draw_new_prompt_test_set(test, new, context, count, seed, longest=longest)
    test_set = draws.draw_test_set(test, context, count, seed, longest=longest)
    folds, user = protocol.folds, test_set.user
    # Anonymous answers are numbered within their fold, and must be told apart across folds.
    if test.stranger_counts is not None:
        user = user * folds.count + fold.number
    elif test.person is None and test.prompt is None and test is not fold.whole:
        held = held_out_answers(fold.whole, folds.seed, folds.holdout, fold.number)
        user = np.flatnonzero(held)[user]
    return replace(test_set, user=user)


def _scores(context: int, parts: Sequence[Answered], untold: Sequence[Answered]) -> dict[str, Any]:
    marks = Marks.joined([part.marks for part in parts])
    unmatched = [x.forecast.unmatched for x in parts if x.forecast.unmatched is not None]
    scores = score(marks).as_stored() | {
        "context": context,
        "queries": len(marks.user),
        "unmatched_share": float(np.concatenate(unmatched).mean()) if unmatched else None,
    }
    if context and untold:
        scores["without_context"] = score(Marks.joined([part.marks for part in untold])).sums
    return scores

"""From the records of single cells to what a table shows: quantiles, differences, the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prefbench.evaluation.scores import (
    FEW_USERS,
    METRICS,
    PAIRED_METRICS,
    Estimate,
    calibration_bands,
)
from prefbench.evaluation.verdict import LOGIT, Entrant, StudySize, Verdict, judge

MOSTLY_UNMATCHED = "no training user matched over half of the queries, which got ½"
FEW_TESTED = f"the scores rest on fewer than {FEW_USERS} test users, so intervals are rough"
NO_FEATURES = "does not use the features, so it cannot be named best"
Record = Mapping[str, Any]
_ORACLE = "oracle"
# For a verdict that no model enters.
_NO_SIZE: Record = {"people": 0, "unit": "people", "answers": 0, "tastes": 1, "sets": False}

# For each model, one record per seed.
Records = Mapping[str, Sequence[Record]]


def summarise_row(
    records: Records, place: int = -1, *, baseline: str = LOGIT, featured: bool = False
) -> dict[str, dict[str, Any]]:
    """One summary per model. `place` picks the context; `featured` says the row has features."""
    cells = {model: _summarise_cell(seeds, place) for model, seeds in records.items()}
    scored, verdict = _scored(records), row_verdict(records, place, featured=featured)
    pooled = {
        model: {metric: _pooled(seeds, place, metric) for metric in PAIRED_METRICS}
        for model, seeds in scored.items()
    }
    for model, seeds in scored.items():
        cell, is_best = cells[model], model == verdict["best"]
        cell["best"] = is_best and verdict["clear"]
        cell["best_log_loss"] = is_best and len(scored) > 1 and not verdict["close"]
        if featured and not seeds[0].get("features"):
            cell["caveats"].append(NO_FEATURES)
        for key, rival in (("versus_logit", LOGIT), ("versus_baseline", baseline)):
            if rival in scored and rival != model:
                gaps = {x: pooled[model][x] - pooled[rival][x] for x in PAIRED_METRICS}
                cell[key] = {
                    metric: {"difference": gap.value, "interval": gap.interval(_among(scored))}
                    for metric, gap in gaps.items()
                }
    return cells


def row_verdict(records: Records, place: int = -1, *, featured: bool = False) -> Verdict:
    """The conclusion, from the fitted models that used whatever the row is labelled with."""
    scored = _scored(records)
    entered = {
        model: seeds
        for model, seeds in scored.items()
        if model != _ORACLE and (seeds[0].get("features") or not featured)
    }
    first = next((seeds[0] for seeds in entered.values()), {})
    context = first["scores"][place]["context"] if first else 0
    entrants = {model: _entrant(seeds, place) for model, seeds in entered.items()}
    return judge(entrants, StudySize(**first.get("size", _NO_SIZE)), context, _among(scored))


def _scored(records: Records) -> Records:
    return {m: seeds for m, seeds in records.items() if all(r["status"] == "ok" for r in seeds)}


def _among(scored: Records) -> int:
    return max(1, len(scored.keys() - {_ORACLE}) - 1)


def _entrant(seeds: Sequence[Record], place: int) -> Entrant:
    has_untold = all("without_context" in record["scores"][place] for record in seeds)
    return Entrant(
        _pooled(seeds, place, "log_loss"),
        seeds[0]["correlated"],
        _pooled(seeds, place, "log_loss", "without_context") if has_untold else None,
    )


def _pooled(seeds: Sequence[Record], place: int, metric: str, sums: str = "sums") -> Estimate:
    """Over all seeds, allowing for people who are tested in one fold and train the others.

    A chance pattern in two folds is then learned from each and confirmed on the other. Between
    models that differ only by such noise, that doubles the variance of their difference.
    A score itself needs the same allowance: without it, small studies' intervals held under 90%.
    """
    estimate = Estimate.pooled([record["scores"][place][sums] for record in seeds], metric)
    is_crossed = sum(record["folds"] for record in seeds) > 1
    return replace(estimate, errors=estimate.errors * 2**0.5) if is_crossed else estimate


def _summarise_cell(seeds: Sequence[Record], place: int) -> dict[str, Any]:
    # Quantiles over only the seeds that worked would pass for the whole.
    if lacking := [record for record in seeds if record["status"] != "ok"]:
        worst = next((record for record in lacking if record["status"] == "failed"), lacking[0])
        empty = dict.fromkeys([*PAIRED_METRICS, "converged"])
        return {"status": worst["status"], "reason": worst["reason"], **empty}
    scores = [record["scores"][place] for record in seeds]
    pooled = {metric: _pooled(seeds, place, metric) for metric in PAIRED_METRICS}
    is_few = pooled["log_loss"].groups < FEW_USERS

    def over_seeds(name: str) -> list[float]:
        return [seed[name] for seed in scores]

    counted = scores[0]["unmatched_share"] is not None
    unmatched = float(np.mean(over_seeds("unmatched_share"))) if counted else None
    caveats = list(dict.fromkeys(text for record in seeds for text in record["caveats"]))
    if unmatched is not None and unmatched > 0.5:
        caveats.append(MOSTLY_UNMATCHED)
    if is_few:
        caveats.append(FEW_TESTED)
    return {
        "status": "ok",
        **{name: np.quantile(over_seeds(name), [0.25, 0.5, 0.75]).tolist() for name in METRICS},
        **{f"{name}_mean": estimate.value for name, estimate in pooled.items()},
        **{
            f"{name}_interval": np.clip(estimate.interval(), 0, METRICS[name].largest).tolist()
            for name, estimate in pooled.items()
        },
        "converged": all(record["converged"] for record in seeds),
        "few_users": is_few,
        "caveats": caveats,
        "context": scores[0]["context"],
        "queries": scores[0]["queries"],
        "unit": seeds[0]["size"]["unit"],
        "tied_share": float(np.mean(over_seeds("tied_share"))),
        "unmatched_share": unmatched,
        "calibration": calibration_bands(*np.concatenate(over_seeds("calibration")).T),
        **{name: seeds[0][name] for name in ("test_users", "folds", "device", "versions")},
    }

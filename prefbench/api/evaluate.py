"""`prefbench.evaluate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from prefbench import disk
from prefbench.api.benchmark import DataChoice, ScoreOptions, as_model, grid
from prefbench.api.outcomes import failure_of, require_any, what_was_read
from prefbench.api.table import write_answers
from prefbench.errors import InputError, option
from prefbench.models.archive import is_model_file
from prefbench.models.registry import ModelChoice
from prefbench.render.accuracy import evaluation_sheet
from prefbench.render.accuracy_csv import long_evaluation_sheet
from prefbench.render.result import as_result
from prefbench.runner.grid import Engine
from prefbench.runner.results import Evaluation, Options
from prefbench.runner.tables import ScoredRow, as_evaluation, score_grid

if TYPE_CHECKING:
    from prefbench.models.base import Model

_FIXED_BY_A_MODEL = "models baseline embedder item_texts recipe observe split holdout"
_FIXED_BY_ITS_SPLIT = "seed features min_ratings"


def evaluate(
    data: "DataChoice | Model",
    *,
    seed: int | None = None,
    test: DataChoice | None = None,
    family: ModelChoice | None = None,
    answers: str | Path | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **options: Unpack[ScoreOptions],
) -> Evaluation:
    """Score models with one seed, 0 by default: what `prefbench evaluate --format json` prints.

    `data` may instead be a model or its file, which is scored on the users that it held out, or
    on other people's answers in `test`. `answers` is a Parquet file to write each query to.
    """
    if answers is not None:
        disk.require_replaceable(Path(answers), disk.PARQUET)
    if _is_model(data):
        echoed, scored = _score_model(data, seed, test, family, options)
    elif test is not None or family is not None:
        raise InputError(
            f"{option('--test')} and {option('--family')} go with a model file, and this is data."
        )
    else:
        asked = grid(data, seeds=[seed or 0], **options)
        scored = score_grid(asked, Engine(jobs, scheduler), answers=answers is not None)
        echoed = asked.options([row.head for row in scored])
    evaluation = as_evaluation(echoed, scored)
    require_any(evaluation["results"])
    if answers is not None:
        write_answers(Path(answers), scored)
    return as_result(
        evaluation,
        evaluation_sheet,
        csv_view=long_evaluation_sheet,
        notes=what_was_read(evaluation["results"]),
        failure=failure_of(evaluation["results"]),
    )


def _is_model(given: object) -> bool:
    if isinstance(given, str | Path):
        return is_model_file(Path(given))
    # Whoever holds a model has imported this already, and anyone else is spared torch.
    base = sys.modules.get("prefbench.models.base")
    return base is not None and isinstance(given, base.Model)


def _score_model(
    model: Any,
    seed: int | None,
    test: DataChoice | None,
    family: ModelChoice | None,
    options: ScoreOptions,
) -> tuple[Options, list[ScoredRow]]:
    from prefbench.runner.saved import score_model

    fixed = _FIXED_BY_A_MODEL.split()
    if test is None:
        fixed += _FIXED_BY_ITS_SPLIT.split()
    for name, value in {**options, "seed": seed}.items():
        if name in fixed and value is not None:
            flag = "--model" if name == "models" else f"--{name.replace('_', '-')}"
            raise InputError(f"A model file fixes its own {option(flag)}. Leave the option out.")
    asked = grid("its own data" if test is None else test, **options)
    model = as_model(model, family)
    echoed, row = score_model(model, asked.plan, seed or 0, None if test is None else asked.rows[0])
    return echoed, [row]

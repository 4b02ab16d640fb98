"""`prefbench.study_questions`."""

import logging
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from prefbench import disk, limits
from prefbench.analysis.questions import require_size
from prefbench.analysis.questions_study import Point, eligible, question_curves
from prefbench.api.benchmark import DataChoice, DataOptions, Device, ModelChoice, fit, load
from prefbench.api.outcomes import what_was_read
from prefbench.data.datasets import CAVEATS
from prefbench.errors import InputError, UnsupportedError, option
from prefbench.evaluation.splits import split_users
from prefbench.models.registry import find_family
from prefbench.render.figures import save_figure
from prefbench.render.questions import study_figure, study_sheet
from prefbench.render.result import as_result
from prefbench.render.sheet import as_csv

_TABLE = disk.csv_table("questions", "chosen_log_loss", "random_log_loss")

log = logging.getLogger("prefbench")


class QuestionStudy(TypedDict):
    data: str
    model: str
    size: int
    people: int
    seed: int
    points: list[Point]
    notes: list[str]
    caveats: list[str]


def study_questions(
    data: DataChoice = "jester",
    *,
    model: ModelChoice = "probit-ranking",
    questions: int = 32,
    size: int = 2,
    people: int = 300,
    min_judged: int = 0,
    holdout: float = 0.2,
    seed: int = 0,
    device: Device = "auto",
    out: str | Path | None = None,
    figure_format: Literal["png", "svg", "pdf"] = "png",
    **options: Unpack[DataOptions],
) -> QuestionStudy:
    """Held-out quality against the number of questions, chosen and random.

    The model is fitted without a share `holdout` of the users. Up to `people` of those, who judged
    at least `min_judged` items (or pairs), are asked only about what they judged. The folder `out`
    gets the table and a figure.
    """
    require_size(size)
    if questions < 1 or people < 2 or not 0 < holdout < 1:
        raise InputError(
            f"It takes {option('--questions', 1)} and {option('--people', 2)}, "
            f"and a {option('--holdout')} between 0 and 1."
        )
    limits.require_within(questions * size, limits.CONTEXT_ITEMS, "Asked items", "Ask fewer.")
    table, figure = (Path(out or "") / f"questions.{form}" for form in ("csv", figure_format))
    if out is not None:
        disk.require_replaceable(table, _TABLE)
        disk.require_replaceable(figure, disk.FIGURE)
    family = find_family(model)
    if not (family.model_class().personal and family.model_class().abilities().distributions):
        raise UnsupportedError(f"{family.name} cannot choose questions. Use probit-ranking.")

    observations = load(data, **options)
    training, test = split_users(observations, seed, holdout)
    test = eligible(test, size, min_judged, seed)
    fitted = fit(training, model, seed=seed, device=device)
    points, asked = question_curves(fitted, test, size, questions, people, seed)
    study: QuestionStudy = {
        "data": str(data) if isinstance(data, str | Path) else "data",
        "model": family.name,
        "size": size,
        "people": asked,
        "seed": seed,
        "points": points,
        "notes": [text for text in observations.notes if text not in CAVEATS],
        "caveats": fitted.caveats,
    }
    if out is not None:
        disk.write_output(table, _TABLE, as_csv(study_sheet(study)) + "\n")
        save_figure(study_figure(study), figure)
        log.info("Wrote the table and its figure to %s.", out)
    return as_result(study, study_sheet, notes=what_was_read([study]))

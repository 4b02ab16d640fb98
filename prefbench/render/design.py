"""The survey sheet, and the table of what its answers will buy."""

from collections.abc import Iterable
from typing import Any

from prefbench.analysis.design import SurveyPlan
from prefbench.errors import option
from prefbench.numerics.moments import MOST_ITEMS
from prefbench.render.sheet import Number, Sheet


def survey_sheet(assignments: Iterable[tuple[int, int, list[Any]]]) -> Sheet:
    rows = [(user, task, str(item), "") for user, task, items in assignments for item in items]
    return Sheet(["user", "task", "item", "rank"], rows)


def forecast_sheet(plan: SurveyPlan) -> Sheet:
    title = f"{len(plan['triples']):,} triples to ask about {len(plan['items']):,} items"
    header = ["answers\nper triple", "answers\nin all"]
    header += ["error\nin Σ", "largest\nin Σ", "error\nin μ"]
    if (answers := plan["answers_per_triple"]) is None:
        why = f"probit-moments takes up to {MOST_ITEMS} items, so its error is not simulated."
        return Sheet(header, [], title, [why, "Train probit-best-of-three on the answers."], 0)
    rows = [
        (
            found["answers_per_triple"],
            found["answers"],
            Number(found["error"]),
            Number(found["largest_error"]),
            Number(found["mean_error"]),
        )
        for found in plan["forecasts"]
    ]
    lead = (
        f"An error of {plan['wanted_error']:g} in Σ takes about {answers:,} answers per triple; "
        f"`{option('--answers', answers)}` writes that sheet."
    )
    notes = [
        "Errors are root mean squares, on the scale where the average variance is 1.",
        "They are those of probit-moments, simulated with moderate means and three shared tastes.",
        "Strong favourites and near-identical items take more answers.",
    ]
    return Sheet(header, rows, title, notes, label_columns=0, lead=[lead])

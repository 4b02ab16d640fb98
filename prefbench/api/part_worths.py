"""`prefbench.part_worths`: each respondent's own tastes."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from prefbench import disk
from prefbench.analysis import coefficients
from prefbench.api.benchmark import as_model
from prefbench.data.readers.options import ReadKeywords, ReadOptions
from prefbench.models.base import Model
from prefbench.models.users_answers import Table, in_model_codes, read_answers
from prefbench.render.coefficients import part_worths_sheet
from prefbench.render.sheet import as_csv
from prefbench.runner.fitting import split_of

if TYPE_CHECKING:
    import pandas as pd


PART_WORTHS = disk.csv_table("user", "answers_given")


def part_worths(
    model: Model | str | Path,
    data: "Table | None" = None,
    *,
    out: str | Path | None = None,
    **reading: Unpack[ReadKeywords],
) -> "pd.DataFrame":
    """A row for each person: the mean of each of their tastes, given their answers in `data`.

    By default that is all the data that `train` recorded in the model, held-out people included.
    A latent-class model adds each person's likeliest `class`, and their chance of each.
    `out` names a CSV file to write as well.
    """
    import pandas as pd

    if out is not None:
        disk.require_replaceable(Path(out), PART_WORTHS)
    model = as_model(model, device="auto")
    if data is None:
        answers = split_of(model).whole
    else:
        answers = in_model_codes(model, read_answers(model, data, ReadOptions(**reading)))
    columns = coefficients.part_worths(model, answers)
    if out is not None:
        disk.write_output(Path(out), PART_WORTHS, as_csv(part_worths_sheet(columns)) + "\n")
    return pd.DataFrame(columns)

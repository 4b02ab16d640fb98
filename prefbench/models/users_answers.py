"""Users' own tables of tasks and answers, in a model's codes."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from prefbench.data.observations import Columns, Items, Observations, People
from prefbench.data.readers.options import DEFAULTS, ReadOptions
from prefbench.errors import InputError
from prefbench.models.labels import Labels
from prefbench.models.stated import StatedPosterior

if TYPE_CHECKING:
    import pandas as pd

    from prefbench.models.base import Model

Table: TypeAlias = "str | Path | pd.DataFrame | Observations"


def read_answers(model: "Model", table: Table, reading: ReadOptions = DEFAULTS) -> Observations:
    """Answers in any layout, however few."""
    from prefbench.data.readers.files import read_context

    return (
        table if isinstance(table, Observations) else read_context(table, reading, items_of(model))
    )


def items_of(model: "Model") -> Items:
    coding = model.coding
    none = None if coding.none is None else model.items[coding.none]
    return Items(model.items, none=none, named=coding.constants)


def with_model_items(model: "Model", data: Observations) -> Observations:
    """The same rows, with the model's item codes, and its covariates known as such."""
    coding, labels = model.coding, data.items.labels
    if coding.constants:
        used = zip(labels, data.item_counts, strict=True)
        codes = [model.labels.code(label) if count else 0 for label, count in used]
    else:
        # Such an item is only a place, so any but that of "none" will do for a new one.
        codes = [model.labels.find(label, int(coding.none == 0)) for label in labels]
    if coding.none is not None and data.items.none in labels:
        codes[labels.index(data.items.none)] = coding.none
    data = replace(data, items=items_of(model), item=np.array(codes, np.int64)[data.item])
    data = _with_covariates(model, data)
    coding.require_known(data)
    return data


def _with_covariates(model: "Model", data: Observations) -> Observations:
    """A column that the model took as a trait of each person comes as a column of their rows."""
    names = {column.source for column in model.coding.covariate_columns} & data.attributes.keys()
    if not names:
        return data
    data = with_people(data)
    assert data.people is not None
    row = np.zeros(data.person_count, np.int64)
    row[data.respondent] = data.offsets[:-1]
    found = {name: data.attributes[name][row] for name in names}
    return replace(data, people=replace(data.people, covariates=found | data.covariates))


def in_model_codes(model: "Model", data: Observations) -> Observations:
    """As `with_model_items`, where answers with no user are all one person's."""
    if data.is_anonymous and not data.covariates:
        data = replace(data, person=np.zeros(len(data), np.int64), people=People([0]))
    return with_model_items(model, with_people(data))


def with_people(data: Observations) -> Observations:
    """With a code for everyone. Each anonymous answer is then a person's own."""
    people = data.people or People(range(len(data.by_person)), named=data.person is not None)
    return replace(data, person=data.respondent, people=people)


def answer_table(
    model: "Model", tasks: Table, given: "Table | None", reading: ReadOptions
) -> np.ndarray:
    from prefbench.data.readers.files import read_tasks

    if isinstance(tasks, Observations):
        offered, row = tasks, np.arange(len(tasks.item))
    else:
        offered, row = read_tasks(tasks, reading, items_of(model))
    if not len(offered):
        return np.zeros(len(row))
    if given is not None and len(answers := read_answers(model, given, reading)):
        shown, told = in_model_codes(model, offered), in_model_codes(model, answers)
        told = _of_the_same_people(told, shown, offered.is_anonymous or answers.is_anonymous)
        shown = replace(shown, people=told.people)
    else:
        shown = with_model_items(model, with_people(offered))
        told = shown.take(row[:0])
    return np.where(row < 0, 0, StatedPosterior(model, told).choice(shown)[row])


def _of_the_same_people(given: Observations, shown: Observations, anonymous: bool) -> Observations:
    """The answers of the people who are shown sets, in their codes. Others' are left out."""
    assert given.people is not None and shown.people is not None
    people, labels = shown.people, given.people.labels
    if anonymous and max(len(people), len(labels)) > 1:
        raise InputError(
            "Say whose each answer is: give both the tasks and the answers a user column."
        )
    known = Labels(list(people.labels))
    codes = np.array([0 if anonymous else known.find(label, -1) for label in labels])
    if codes.max() < 0:
        raise InputError(
            f'None of the given answers is by a user of the tasks: "{labels[0]}" answered, and '
            f'"{people.labels[0]}" is asked. Write each user\'s id alike in both.'
        )
    covariates = people.covariates or _covariates_of(given.covariates, codes, len(people))
    person = codes[given.respondent]
    return replace(given, person=person, people=People(people.labels, covariates)).select(
        person >= 0
    )


def _covariates_of(covariates: Columns, codes: np.ndarray, count: int) -> Columns:
    """Those that only the answers hold serve if everyone has some."""
    found, place = np.unique(codes, return_index=True)
    place = place[found >= 0]
    return {name: x[place] for name, x in covariates.items()} if len(place) == count else {}

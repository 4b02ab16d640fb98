"""`prefbench.predict`."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from prefbench.analysis.person import Answer, Person, utilities_of_everyone
from prefbench.analysis.rewards import rewards
from prefbench.api.benchmark import as_model
from prefbench.data.features import Source
from prefbench.data.observations import Items
from prefbench.data.readers.options import ReadKeywords, ReadOptions
from prefbench.errors import InputError, option
from prefbench.models.base import Model
from prefbench.models.users_answers import Table, answer_table, read_answers
from prefbench.render.predictions import prediction_sheet
from prefbench.render.result import as_result
from prefbench.render.sheet import sentence


class Utility(TypedDict):
    user: Any
    item: Any
    mean: float
    sd: float | None


class Prediction(TypedDict, total=False):
    probabilities: list[float]
    # What the probabilities or scores are of: items, or pairs with the order given for each.
    items: list[Any]
    pairs: list[list[Any]]
    given: list[list[Any]]
    scores: list[float]
    sd: list[float]
    rows: list[Utility]
    caveats: list[str]


def predict(
    model: Model | str | Path,
    *,
    given: "Sequence[Answer | str] | Table" = (),
    pair: Sequence[Any] | None = None,
    top: int | None = None,
    shares: Sequence[Any] | None = None,
    queries: "Table | None" = None,
    tasks: "Table | None" = None,
    texts: "Table | None" = None,
    people: "Table | None" = None,
    features: "Source | None" = None,
    asked: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Prediction:
    """Answer one question about a person, from a model or its file, with no refit.

    `given` is what they answered: lists as for `Person`, text such as "a > b > c", or a table.
    Ask for a `pair`, the `top` items or the `shares` of a set; for a table of `queries` (given, a,
    b) or of choice `tasks`; for the rewards of `texts`, with `features` if the model learned from
    your own embeddings; or for the utilities of all the `people` in a table of answers.
    """
    if sum(x is not None for x in (pair, top, shares, queries, tasks, texts, people)) != 1:
        raise InputError(
            f"Ask one question: {option('--pair')}, {option('--top')}, {option('--shares')}, "
            f"{option('--queries')}, {option('--tasks')}, {option('--texts')} "
            f"or {option('--people')}."
        )
    if features is not None and texts is None:
        raise InputError(f"{option('--features')} goes with {option('--texts')}.")
    if asked and pair is None and top is None and shares is None:
        raise InputError(
            f"{option('--asked')} goes with {option('--pair')}, {option('--top')} "
            f"or {option('--shares')}."
        )
    model = as_model(model, device="auto")
    options = ReadOptions(**reading)
    told = answers_in(model, given, options)
    if len(told) and (queries is not None or people is not None):
        raise InputError(
            f"{option('--given')} does not go with {option('--queries')} or {option('--people')}. "
            "Their files bring their own."
        )
    found = Prediction(caveats=list(map(sentence, model.caveats)))
    if queries is not None:
        found |= _answer_queries(model, queries)
    elif people is not None:
        found["rows"] = _utilities(model, people, options)
    elif texts is not None:
        found |= _score_texts(model, texts, told, features)
    elif tasks is not None:
        table = told if not isinstance(told, list) else _anonymous(Person(model, told))
        found["probabilities"] = answer_table(model, tasks, table, options).tolist()
    elif pair is not None:
        found["probabilities"] = [Person(model, told, asked=asked).probability(*pair)]
        found["pairs"] = [list(pair)]
    elif top is not None:
        found["items"], found["scores"] = Person(model, told, asked=asked).top(top)
    else:
        found["items"] = labels_in(shares) or []
        found["probabilities"] = Person(model, told, asked=asked).shares(found["items"])
    return as_result(found, prediction_sheet)


def labels_in(labels: Collection[Any] | str | None) -> list[Any] | None:
    """Text lists them, as in "a, b, c"."""
    from prefbench.data.readers.queries import parse_list

    if labels is None:
        return None
    return parse_list(labels) if isinstance(labels, str) else list(labels)


def answers_in(model: Model, given: "Sequence[Answer | str] | Table", reading: ReadOptions) -> Any:
    """A list of answers, or observations. Text that names a file, and no item, is that file."""
    from prefbench.data.readers.queries import parse_answer

    entries: Any = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if len(entries) == 1 and _is_table(model, entries[0]):
        return read_answers(model, entries[0], reading)

    def is_label(text: str) -> bool:
        return model.labels.find(text, -1) >= 0

    return [parse_answer(entry, is_label) if isinstance(entry, str) else entry for entry in entries]


def _is_table(model: Model, entry: Any) -> bool:
    if isinstance(entry, str):
        return model.labels.find(entry, -1) < 0 and os.path.isfile(entry)  # noqa: PTH113
    return isinstance(entry, Path) or hasattr(entry, "columns") or hasattr(entry, "offsets")


def _anonymous(person: Person) -> Any:
    return replace(person.answers, person=None, people=None)


def _answer_queries(model: Model, table: Table) -> Prediction:
    from prefbench.data.readers.queries import read_queries

    source, queries = read_queries(table)
    answers: dict[int, float] = {}
    for length in {len(given) for _, given, _, _ in queries}:
        places = [place for place, query in enumerate(queries) if len(query[1]) == length]
        batch = [queries[place] for place in places]
        try:
            found = model.predict([q[1] for q in batch], [q[2:] for q in batch])
        except InputError:
            for line, given, *pair in batch:
                try:
                    model.coded([given], [pair])
                except InputError as error:
                    raise InputError(f"{source}, line {line}: {error.args[0]}") from error
            raise
        answers.update(zip(places, found.tolist(), strict=True))
    return {
        "probabilities": [answers[place] for place in range(len(queries))],
        "given": [query[1] for query in queries],
        "pairs": [list(query[2:]) for query in queries],
    }


def _utilities(model: Model, people: Table, reading: ReadOptions) -> list[Utility]:

    frame = utilities_of_everyone(model, read_answers(model, people, reading))
    rows: list[Utility] = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return rows


def _score_texts(model: Model, texts: Table, labels: Any, vectors: "Source | None") -> Prediction:
    from prefbench.data.readers.rewards import item_text, read_texts

    if isinstance(labels, list) and labels:
        raise InputError(
            f"With {option('--texts')}, {option('--given')} is a file of the person's labels, "
            "as in training."
        )
    records = read_texts(texts)
    prompts, responses = map(list, zip(*records, strict=True))
    details = {"text": [item_text(*x) for x in records], "prompt": prompts, "response": responses}
    mean, sd = rewards(model, Items(responses, details), labels or None, vectors)
    return {"items": responses, "scores": mean.tolist(), "sd": sd.tolist()}

"""`prefbench.ask` and `prefbench.quiz`."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from prefbench.analysis.person import Answer, Person
from prefbench.api.benchmark import as_model
from prefbench.api.predict import answers_in, labels_in
from prefbench.data.readers.options import ReadKeywords, ReadOptions
from prefbench.errors import InputError, option
from prefbench.models.base import Model
from prefbench.models.users_answers import Table
from prefbench.render.questions import question_sheet, recommendation_sheet
from prefbench.render.result import as_result
from prefbench.render.sheet import sentence

Labels = Collection[Any] | str | None


class Question(TypedDict):
    question: list[Any]
    caveats: list[str]


class Recommendation(TypedDict):
    # What the quiz was told, in the form that `given` takes.
    answers: list[Any]
    items: list[Any]
    scores: list[float]
    caveats: list[str]


def ask(
    model: Model | str | Path,
    *,
    given: "Sequence[Answer | str] | Table" = (),
    size: int = 2,
    among: Labels = None,
    about: Labels = None,
    asked: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Question:
    """The pair or triple, from `among`, whose order will teach most about the items in `about`.

    `given` and `asked` are as for `predict`. None means all items, and text lists them: "a, b, c".
    """
    person = _person(model, given, asked, reading)
    question = person.next_question(size, labels_in(among), labels_in(about))
    return as_result(Question(question=question, caveats=_caveats(person)), question_sheet)


def quiz(
    model: Model | str | Path,
    respond: Callable[[list[Any]], Answer | None],
    *,
    questions: int = 8,
    top: int = 5,
    given: "Sequence[Answer | str] | Table" = (),
    size: int = 2,
    among: Labels = None,
    about: Labels = None,
    asked: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Recommendation:
    """Put chosen questions to someone, then recommend the `top` items of `about`.

    `respond` gets a question's items. It returns an answer as `Person` takes it, `[]` to be asked
    about other items instead, or None to stop. Items that the person has judged are left out,
    unless they are over a quarter of all. The other arguments are those of `ask`.
    """
    if questions < 0 or top < 1:
        raise InputError(
            f"{option('--questions')} cannot be negative, and {option('--top')} must be 1 or more."
        )
    person, wanted = _person(model, given, asked, reading), labels_in(about)
    answers: list[Answer] = []
    seen: list[list[Any]] = []
    labels = person.model.labels
    offered = [labels.labels[labels.code(x)] for x in labels_in(among) or labels.labels]
    question = person.next_question(size, labels_in(among), wanted)
    # A question comes round again only when no other is left.
    while len(answers) < questions and question not in seen:
        if (answer := respond(question)) is None:
            break
        seen.append(question)
        if answer:
            person = person.with_answer(answer)
            answers.append(answer)
        else:
            offered = [item for item in offered if item not in question]
        if len(set(offered)) >= size:
            question = person.next_question(size, offered, wanted)

    mean, judged = person.belief.mean, set(person.answers.item.tolist())
    codes = {labels.code(item) for item in wanted or labels.labels}
    codes = codes - judged if len(codes - judged) >= max(top, 0.75 * len(codes)) else codes
    best = sorted(codes, key=lambda code: (-mean[code], code))[:top]
    items, scores = [labels.labels[code] for code in best], mean[best].tolist()
    found = Recommendation(answers=answers, items=items, scores=scores, caveats=_caveats(person))
    return as_result(found, recommendation_sheet)


def _person(model: Model | str | Path, given: Any, asked: bool, reading: ReadKeywords) -> Person:
    model = as_model(model, device="auto")
    return Person(model, answers_in(model, given, ReadOptions(**reading)), asked=asked)


def _caveats(person: Person) -> list[str]:
    return list(map(sentence, person.model.caveats))

"""The next question, what a quiz recommends, and the study of chosen against random questions."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from prefbench.render.figures import describe, model_styles, new_figure
from prefbench.render.sheet import Cell, Heading, Interval, Number, Sheet, counted, sentence

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WAYS = ("chosen", "random")
_HEADLINE_QUESTIONS = 8


def question_sheet(found: Mapping[str, Any]) -> Sheet:
    items = found["question"]
    title = "Which do you prefer?" if len(items) == 2 else "Put these in order, best first."
    return Sheet(["item"], [[str(item)] for item in items], title, found["caveats"])


def recommendation_sheet(found: Mapping[str, Any]) -> Sheet:
    rows: list[list[Cell]] = [
        [str(x), Number(y, ".4f")] for x, y in zip(found["items"], found["scores"], strict=True)
    ]
    title = f"Recommended after {counted(len(found['answers']), 'answer')}"
    return Sheet(["item", Heading("expected utility", "score")], rows, title, found["caveats"])


def _title(study: Mapping[str, Any]) -> str:
    kind, people = (
        "pairs" if study["size"] == 2 else "triples",
        counted(study["people"], "test person"),
    )
    return f"{study['data']}: {kind} put to {people} by {study['model']}"


def _conclusion(study: Mapping[str, Any]) -> str:
    most = study["points"][-1]["questions"]
    point = [x for x in study["points"] if x["questions"] <= _HEADLINE_QUESTIONS][-1]
    (low, high), chosen = (
        point["difference_interval"],
        counted(point["questions"], "chosen question"),
    )
    if low <= 0 <= high:
        return f"{chosen} did not clearly differ from as many random ones."
    if point["worth"] is None:
        return f"{chosen} predicted better than {most} random ones, the most that were tried."
    return f"{chosen} predicted as well as about {point['worth']:.0f} random ones."


_METHOD = (
    "Each person is scored on a quarter of what they judged, and asked only about the rest. "
    "Intervals are over people."
)


def study_sheet(study: Mapping[str, Any]) -> Sheet:
    header = [
        "questions",
        *(Heading(f"{way}\nlog-loss", f"{way}_log_loss") for way in _WAYS),
        Heading("chosen less\nrandom", "difference"),
        Heading("95%\ninterval", "difference"),
        Heading("worth in\nrandom", "worth"),
        *(Heading(f"{way}\naccuracy", f"{way}_accuracy") for way in _WAYS),
    ]
    beyond = f"over {study['points'][-1]['questions']}"
    rows = [
        [
            point["questions"],
            *(Number(point[way]["log_loss"], ".4f") for way in _WAYS),
            Number(point["difference"], "+.4f"),
            Interval(point["difference_interval"][0], point["difference_interval"][1], "+.4f"),
            Number(point["worth"], ".1f", beyond),
            *(Number(point[way]["accuracy"]) for way in _WAYS),
        ]
        for point in study["points"]
    ]
    notes = [_METHOD, *map(sentence, study["caveats"])]
    return Sheet(header, rows, _title(study), notes, label_columns=0, lead=[_conclusion(study)])


def study_figure(study: Mapping[str, Any]) -> "Figure":
    from matplotlib.ticker import MaxNLocator

    counts = [point["questions"] for point in study["points"]]
    style = model_styles([study["model"]])[study["model"]]
    with new_figure(7, 3.2) as figure:
        for axes, measure in zip(figure.subplots(1, 2), ("log_loss", "accuracy"), strict=True):
            for way, look in zip(
                _WAYS, ({"linestyle": "-"}, {"linestyle": "--", "fillstyle": "none"}), strict=True
            ):
                values = [point[way][measure] for point in study["points"]]
                axes.plot(counts, values, label=f"{way} questions", **style | look)
            axes.set(xlabel="Questions answered", ylabel=measure.replace("_", "-").capitalize())
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(axis="y", color="0.9")
        figure.axes[0].legend()
        notes = [f"{_title(study)}.", _conclusion(study), _METHOD]
        describe(figure, notes, stand_ins=map(sentence, study["caveats"]))
    return figure

"""What `predict` found, as a sheet."""

from collections.abc import Mapping
from typing import Any

from prefbench.render.sheet import Cell, Heading, Number, Sheet


def prediction_sheet(found: Mapping[str, Any]) -> Sheet:
    labels: dict[str, Any]
    if "rows" in found:
        title, rows = "Each person's utilities", found["rows"]
        labels, numbers = (
            {k: [row[k] for row in rows] for k in keys}
            for keys in (("user", "item"), ("mean", "sd"))
        )
    elif "pairs" in found:
        title, numbers = "The chance that a beats b", {"P(a > b)": found["probabilities"]}
        labels = {"given": map(" > ".join, found["given"])} if "given" in found else {}
        labels |= dict(zip("ab", zip(*found["pairs"], strict=True), strict=True))
    elif "sd" in found:
        title, labels = "Rewards", {"item": found["items"]}
        numbers = {"reward": found["scores"], "sd": found["sd"]}
    elif "scores" in found:
        title, labels = "The best items, apart from any that were given", {"item": found["items"]}
        numbers = {"expected utility": found["scores"]}
    elif "items" in found:
        title, labels = "Choice shares", {"item": found["items"]}
        numbers = {"share": found["probabilities"]}
    else:
        title, numbers = (
            "The chance that each row is chosen",
            {"probability": found["probabilities"]},
        )
        labels = {"row": range(1, len(found["probabilities"]) + 1)}
    columns: list[list[Cell]] = [list(map(str, values)) for values in labels.values()]
    columns += [[Number(value, ".4f") for value in values] for values in numbers.values()]
    header = [Heading(name, name) for name in (*labels, *numbers)]
    return Sheet(header, list(zip(*columns, strict=True)), title, found["caveats"], len(labels))

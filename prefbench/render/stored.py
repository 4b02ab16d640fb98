"""What is kept on disk: fetched sources, trained models, and all of it together."""

from collections.abc import Mapping
from typing import Any

from prefbench.render.sheet import Cell, Heading, Marked, Number, Sheet, sentence


def sources_sheet(fetched: Mapping[str, Any]) -> Sheet:
    rows, credits = [], []
    for copy in fetched["sources"]:
        standing = "official" if copy["official"] else "unverified"
        standing = "stand-in" if copy["stand_in"] else standing
        counts = copy["users"], copy["items"], copy["ratings"]
        rows.append([copy["name"], *counts, standing + ("" if copy["complete"] else ", partial")])
        if not copy["stand_in"]:
            credits += [f"{copy['name']}: {copy['terms']}", copy["citation"]]
    return Sheet(["source", "users", "items", "ratings", "copy"], rows, "Fetched", credits)


def training_sheet(trained: Mapping[str, Any]) -> Sheet:
    rows: list[list[Cell]] = []
    for model in trained["models"]:
        if model["status"] != "ok":
            rows.append([Marked(model["model"], [model["reason"]]), model["status"], None, None])
            continue
        converged = "converged" if model["converged"] else "NOT converged"
        name = Marked(model["model"], model["caveats"])
        rows.append([name, converged, Number(model["fit_seconds"], ".2f"), model["path"]])
    header = ["model", "fit", Heading("seconds", "fit_seconds"), "file"]
    notes = list(map(sentence, trained["caveats"]))
    return Sheet(header, rows, f"Models of {trained['data']}", notes, label_columns=4)


def contents_sheet(contents: Mapping[str, Any], *, was_cleared: bool) -> Sheet:
    rows: list[list[Cell]] = [
        [entry["kind"], entry["name"], entry["count"], Number(entry["bytes"] / 1e6, ",.2f")]
        for entry in contents["stored"]
    ]
    notes = [f"Cleared {contents['cleared']:,} entries."] if was_cleared else []
    return Sheet(["kind", "name", "entries", "MB"], rows, contents["home"], notes, label_columns=2)

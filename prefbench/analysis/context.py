"""Accuracy against the number of preferences that are known."""

from prefbench.errors import UnsupportedError
from prefbench.runner.grid import Engine
from prefbench.runner.results import ContextCurve, ContextPoint
from prefbench.runner.tables import Grid, score_grid

CONTEXTS = (0, 2, 4, 6, 8, 12, 16)


def context_curves(grid: Grid, engine: Engine) -> list[ContextCurve]:
    """For each row of the grid, every model's figures at each length of context that fits."""
    curves: list[ContextCurve] = []
    for row in score_grid(grid, engine):
        firsts = [seeds[0].record for seeds in row.outcomes.values()]
        scored = next((record for record in firsts if record["status"] == "ok"), None)
        if scored is None:
            raise UnsupportedError(f"{row.head['data']}: {firsts[0]['reason']}")
        points: list[ContextPoint] = [
            {"context": scores["context"], "cells": row.cells(place)}
            for place, scores in enumerate(scored["scores"])
        ]
        curves.append({**row.head, "points": points})
    return curves

"""Which preference model predicts what a person will prefer?"""

import ast
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from prefbench import nn as nn
    from prefbench.analysis.person import Person as Person
    from prefbench.api.aggregate import aggregate as aggregate
    from prefbench.api.ask import ask as ask
    from prefbench.api.ask import quiz as quiz
    from prefbench.api.benchmark import fit as fit
    from prefbench.api.benchmark import load as load
    from prefbench.api.benchmark import load_model as load_model
    from prefbench.api.coarsening import study_coarsening as study_coarsening
    from prefbench.api.context import study_context as study_context
    from prefbench.api.design import design as design
    from prefbench.api.evaluate import evaluate as evaluate
    from prefbench.api.example import example as example
    from prefbench.api.fetch import fetch as fetch
    from prefbench.api.inspect import inspect as inspect
    from prefbench.api.menu import menu as menu
    from prefbench.api.part_worths import part_worths as part_worths
    from prefbench.api.predict import predict as predict
    from prefbench.api.questions import study_questions as study_questions
    from prefbench.api.recovery import study_recovery as study_recovery
    from prefbench.api.report import report as report
    from prefbench.api.shares import shares as shares
    from prefbench.api.store import store as store
    from prefbench.api.study import study as study
    from prefbench.api.table import answers as answers
    from prefbench.api.table import runs as runs
    from prefbench.api.table import table as table
    from prefbench.api.train import train as train
    from prefbench.data.observations import Observations as Observations
    from prefbench.errors import InputError as InputError
    from prefbench.errors import PrefbenchError as PrefbenchError
    from prefbench.errors import UnsupportedError as UnsupportedError
    from prefbench.models.base import Model as Model
    from prefbench.models.probit.model import Probit as Probit
    from prefbench.models.probit.moments import estimate_from_triples as estimate_from_triples
    from prefbench.numerics.belief import Belief as Belief
else:
    # Each name's module is imported on first use, since torch alone takes a second. The imports
    # above are never run: a type checker reads them, and so does this.
    _MODULES = {
        node.names[0].asname: node.module
        for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.names[0].asname
    }
    __all__ = sorted(_MODULES)

    def __getattr__(name):
        if name == "nn":
            return importlib.import_module("prefbench.nn")
        if name not in _MODULES:
            raise AttributeError(f"module 'prefbench' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name]), name)

    def __dir__():
        return __all__

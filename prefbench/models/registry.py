"""Which families exist. Nothing here imports torch, so stored results are found at once."""

import importlib
import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from prefbench.disk import file_digest, json_digest
from prefbench.errors import InputError
from prefbench.models import code, options

if TYPE_CHECKING:
    from prefbench.models.base import Model

ENTRY_POINT_GROUP = "prefbench.models"
ONLY_PAIRS = (
    "Pairs taken one at a time, as anonymous ones must be, cannot identify a covariance. Collect "
    "orders of three items (`prefbench design` writes the survey), or several pairs from each "
    "named user, which probit-ranking learns from."
)

# A name or FILE.py, with any [options]; a class; or {"model": one of those, OPTION: value}.
ModelChoice: TypeAlias = Union[str, Path, "type[Model]", "Family", Mapping[str, Any]]


@dataclass(frozen=True)
class Family:
    """A kind of model and its options. What it can do is declared on its class."""

    name: str
    # MODULE:CLASS. In a user's file, the class is the one `Model` that it defines.
    target: str
    # Of a plug-in's own code and of the local modules that it imports.
    digest: str = ""
    # The text of a user's file. It travels with the family, as workers may not share our disk.
    source: str | None = None
    # A class that the caller passed. It may rest on anything in their process, so it runs there,
    # and its results are never reused.
    given_class: "type[Model] | None" = None
    # The options as JSON, and as they were typed.
    values: str = "{}"
    typed: str = ""

    @property
    def label(self) -> str:
        return f"{self.name}[{self.typed}]" if self.typed else self.name

    @property
    def identity(self) -> list[Any]:
        """All that decides its fits and answers, beside prefbench's own code."""
        return [self.name, self.digest, json.loads(self.values)]

    def with_options(self, /, **values: Any) -> "Family":
        if not values:
            return self
        merged = json.loads(self.values) | values
        return replace(self, values=options.as_json(merged), typed=options.written(merged))

    def options(self) -> Any:
        """An instance of its class's `Options`."""
        return options.checked(self.name, self.model_class().Options, json.loads(self.values))

    def model_class(self) -> "type[Model]":
        from prefbench.models.base import Model

        if self.given_class:
            return self.given_class
        place, _, name = self.target.rpartition(":")
        try:
            if self.source is None:
                module = importlib.import_module(place)
            else:
                module = code.run_file(f"prefbench_family_{self.digest}", Path(place), self.source)
        except Exception as error:
            if place.startswith("prefbench."):
                raise
            raise InputError(f"{place} fails to load: {type(error).__name__}: {error}") from error
        found = [
            value
            for key, value in vars(module).items()
            if isinstance(value, type) and issubclass(value, Model)
            if (key == name if name else value.__module__ == module.__name__)
        ]
        if len(found) != 1:
            raise InputError(
                f"{place} must define one subclass of prefbench.Model, or name it as FILE.py:CLASS."
            )
        return found[0]


FAMILIES = {
    name: Family(name, f"prefbench.models.{target}")
    for name, target in {
        "logit": "logit.multinomial:Logit",
        "matrix-completion": "baselines.completion:MatrixCompletion",
        "direct": "baselines.direct:Direct",
        "probit-pairwise": "probit.tuples:PairwiseProbit",
        "probit-best-of-three": "probit.tuples:BestOfThreeProbit",
        "probit-moments": "probit.moments:MomentsProbit",
        "probit-ranking": "probit.ranking:RankingProbit",
        "latent-class": "logit.latent_class:LatentClass",
        "probit-independent": "probit.ranking:IndependentProbit",
        "mixed-logit": "logit.mixed.model:MixedLogit",
        "nested-logit": "logit.nested:NestedLogit",
        "neural": "baselines.neural.model:Neural",
        "oracle": "probit.oracle:Oracle",
    }.items()
}
# The five that the paper compares.
DEFAULT_FAMILIES = tuple(FAMILIES)[:5]
# What `prefbench.Probit(mean, covariance)` is saved as.
KNOWN_PROBIT = Family("probit", "prefbench.models.probit.model:Probit")


def find_families(choice: ModelChoice) -> list[Family]:
    """The family that a user chose, or one for each combination of a sweep's options."""
    if isinstance(choice, Family):
        return [choice]
    if isinstance(choice, Mapping):
        if "model" not in choice:
            raise InputError(f"{dict(choice)} names no `model`.")
        values = {str(key): value for key, value in choice.items() if key != "model"}
        swept = [f"{k}={v}" for k, v in values.items() if isinstance(v, str) and "|" in v]
        return [
            family.with_options(**values | chosen)
            for family in find_families(choice["model"])
            for _, chosen in options.sweep(",".join(swept))
        ]
    if not isinstance(choice, str | Path):
        return [_class_family(choice)]
    # A file's own path may hold brackets.
    text = str(choice).strip()
    match = re.fullmatch(r"(.+\.py(?::\w+)?|[^[]*?)\s*(?:\[(.*)\])?", text, re.DOTALL)
    if not match:
        raise InputError(f"Write a model as NAME or NAME[OPTION=VALUE, ...], not as {text}.")
    family = _file_family(match[1]) or installed_family(match[1])
    return [
        replace(family, values=options.as_json(values), typed=typed)
        for typed, values in options.sweep(match[2] or "")
    ]


def find_family(choice: ModelChoice) -> Family:
    family, *others = find_families(choice)
    if others:
        raise InputError(f"{choice} is a sweep, and this takes one model. Choose one value.")
    return family


def family_of(model: "Model") -> Family:
    """The family of a fitted model, with its options, for fitting it again."""
    family = replace(_class_family(type(model)), name=model.record.family)
    return family.with_options(**model.record.options)


def _class_family(given: Any) -> Family:
    from prefbench.models.base import Model

    if not (isinstance(given, type) and issubclass(given, Model)):
        raise InputError(
            f"A model is a name, a .py file or a subclass of prefbench.Model, not {given!r}."
        )
    target = f"{given.__module__}:{given.__qualname__}"
    built_in = (family for family in (*FAMILIES.values(), KNOWN_PROBIT) if family.target == target)
    return next(built_in, Family(given.__name__, target, uuid.uuid4().hex, given_class=given))


def _file_family(text: str) -> Family | None:
    if not (match := re.fullmatch(r"(.+\.py)(?::(\w+))?", text)):
        return None
    path = Path(match[1]).expanduser()
    try:
        source = path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the model family {path}: {error}") from error
    imports = code.local_imports(source, path.resolve().parent)
    digest = json_digest([source, match[2], _digests(imports)])
    return Family(match[2] or path.stem, f"{path.resolve()}:{match[2] or ''}", digest, source)


def _digests(modules: dict[str, Path]) -> dict[str, str]:
    return {name: file_digest(path) for name, path in modules.items()}


def installed_family(name: str) -> Family:
    """A family that is built in or installed. No file that `name` mentions is ever run."""
    if name in FAMILIES:
        return FAMILIES[name]
    from importlib.metadata import entry_points

    points = entry_points(group=ENTRY_POINT_GROUP)
    if name not in points.names:
        known = ", ".join([*FAMILIES, *sorted(points.names)])
        raise InputError(f"There is no model '{name}'. Choose from {known}, or give a .py file.")
    point = points[name]
    modules = _digests(code.local_imports(f"import {point.module}"))
    digest = json_digest([point.dist and point.dist.version, point.value, modules])
    return Family(name, f"{point.module}:{point.attr or ''}", digest)

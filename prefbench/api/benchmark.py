"""The ways in: data, one fitted model, and the grid of runs that the larger commands share."""

import logging
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Union, Unpack

from prefbench.api.names import data_names
from prefbench.data import datasets
from prefbench.data.features import DEFAULT_EMBEDDER, Source
from prefbench.data.observations import Observations
from prefbench.data.readers.options import DEFAULTS, ReadKeywords, ReadOptions
from prefbench.errors import InputError
from prefbench.evaluation.overlap import LaterSketch
from prefbench.models.registry import Family, ModelChoice, find_families, find_family
from prefbench.models.settings import Recipe, Settings
from prefbench.runner import grid_file, paper
from prefbench.runner.rows import FeatureChoice, Profile, RowRequest
from prefbench.runner.run import HeldOut, Observe, Plan, resolve_device
from prefbench.runner.tables import Grid, numbered_rows

if TYPE_CHECKING:
    import pandas as pd

    from prefbench.models.base import Model

# A data set's name, a file's path, a DataFrame, or what `load` gave.
DataChoice: TypeAlias = Union[str, Path, "pd.DataFrame", Observations]
Device = Literal["auto", "cpu", "cuda"]

log = logging.getLogger("prefbench")


class DataOptions(ReadKeywords, total=False):
    """How to read data: as keywords, or gathered in `reading`."""

    min_ratings: int | None
    reading: ReadOptions | ReadKeywords


class FitOptions(DataOptions, total=False):
    """The options of `train`, named as its flags are."""

    models: ModelChoice | Sequence[ModelChoice]
    features: "Source | None"
    embedder: str
    item_texts: "Source | None"
    recipe: Recipe
    observe: Observe
    split: HeldOut
    holdout: float | None
    device: Device


class ScoreOptions(FitOptions, total=False):
    """The options of `evaluate`."""

    baseline: ModelChoice | None
    context: int | Sequence[int]
    queries: int


class GridOptions(ScoreOptions, total=False):
    """The options of `table`. `seeds` is how many, or which."""

    seeds: int | Sequence[int]


def load(data: DataChoice, **options: Unpack[DataOptions]) -> Observations:
    """Observations from a data set's name, a file's path or a DataFrame.

    The keywords say how to read a table, such as `user="rater"` or `direction="lower"`.
    """
    reading, min_ratings = _reading(options, DataOptions), options.get("min_ratings")
    if isinstance(data, str | Path):
        return datasets.load(data, min_ratings=min_ratings, reading=reading)
    return datasets.above_threshold(_observations(data, reading), min_ratings or 0)


def _reading(options: Mapping[str, Any], allowed: type) -> ReadOptions:
    """The options that say how to read. Any that `allowed` does not list is refused."""
    given = options.get("reading", DEFAULTS)
    given = asdict(given) if isinstance(given, ReadOptions) else given
    for names, kind in ((options, allowed), (given, ReadKeywords)):
        if unknown := [name for name in names if name not in kind.__annotations__]:
            known = ", ".join(sorted(kind.__annotations__))
            raise InputError(f"There is no option '{unknown[0]}'. Choose from: {known}.")
    keywords = {name: options[name] for name in options if name in ReadKeywords.__annotations__}
    return ReadOptions(**{**given, **keywords})


def _observations(data: Any, reading: ReadOptions) -> Observations:
    if isinstance(data, Observations):
        return data
    import pandas as pd

    from prefbench.data.readers.files import read_frame

    if not isinstance(data, pd.DataFrame):
        raise InputError(f"Data is a name, a path or a DataFrame, not {type(data).__name__}.")
    return read_frame(data, reading)


def fit(
    data: DataChoice,
    model: ModelChoice | None = None,
    *,
    seed: int = 0,
    recipe: Recipe = "tuned",
    observe: Observe = "order",
    features: "Source | None" = None,
    embedder: str = DEFAULT_EMBEDDER,
    item_texts: "Source | None" = None,
    device: Device = "auto",
    **options: Any,
) -> "Model":
    """Fit one family on all of `data`. Other keywords are the family's options, or `load`'s.

    With no `model`, it is the correlated probit that can learn from this data.
    """
    from prefbench.models.training import fit_model
    from prefbench.runner.defaults import default_model
    from prefbench.runner.fitting import usable_items

    plan = Plan(recipe, observe, device=resolve_device(device))
    family = None if model is None else find_family(model)
    own = getattr(family and family.model_class().Options, "__dataclass_fields__", {})
    # Data that needs no reading must not swallow a mistaken option, such as `rank`.
    is_read = isinstance(data, Observations) or (isinstance(data, str) and data in data_names())
    known = {"min_ratings"} if is_read else DataOptions.__annotations__.keys() - own
    reading = {name: value for name, value in options.items() if name in known}
    observations = load(data, **reading)
    family = family or find_family(default_model(Profile.of(observations)))
    family = family.with_options(**{k: v for k, v in options.items() if k not in reading})
    choice = FeatureChoice(features, embedder, item_texts).settled(observations.items.responses)
    is_used = family.model_class().uses_features
    if not is_used and choice.name != "onehot" and not observations.items.responses:
        log.warning("%s uses no item features, so it is fitted without them.", family.name)
    built = choice.build(observations, plan.device) if is_used else None
    observations, matrix = usable_items(observations, built)
    settings = Settings(seed, recipe, plan.device, matrix)
    fitted = fit_model(plan.applied_to(family), observations, settings)
    fitted.record.origin = {
        "holdout": 0,
        "seed": operator.index(seed),
        "recipe": recipe,
        "caveats": [text for text in observations.notes if text in datasets.CAVEATS],
        "answers": LaterSketch(observations),
    }
    if built:
        fitted.record.origin |= {"embedder": embedder, "feature_description": built.description}
    return fitted


def load_model(
    path: str | Path, *, family: ModelChoice | None = None, device: Device = "auto"
) -> "Model":
    """Read a saved model. `family` is its class, or the file that defines it, if it is your own."""
    from prefbench.models import training

    model = training.load_model(path, [find_family(family)] if family else [])
    model.device = Plan(device=resolve_device(device)).device
    return model


def as_model(
    given: "Model | str | Path", family: ModelChoice | None = None, device: Device = "cpu"
) -> "Model":
    """The model in a file, or the one that was passed, left on its own device."""
    if isinstance(given, str | Path):
        return load_model(given, family=family, device=device)
    return given


def grid(*data: DataChoice | int, **options: Unpack[GridOptions]) -> Grid:
    """The runs for a table's number, a YAML file, or some data."""
    reading = _reading(options, GridOptions)
    seeds, context = options.get("seeds", 5), options.get("context", 4)
    seeds = _whole(seeds) if isinstance(seeds, Iterable) else range(operator.index(seeds))
    if not data or not seeds:
        raise InputError("Name some data, and at least one seed.")
    plan = Plan(
        options.get("recipe", "tuned"),
        options.get("observe", "order"),
        options.get("split", "users"),
        options.get("holdout"),
        resolve_device(options.get("device", "auto")),
        tuple(sorted(_whole(context if isinstance(context, Iterable) else [context]))),
        operator.index(options.get("queries", 100_000)),
    )
    features = FeatureChoice(
        options.get("features"),
        options.get("embedder", DEFAULT_EMBEDDER),
        options.get("item_texts"),
    )

    def row(given: Any, place: int) -> RowRequest:
        if not isinstance(given, str | int | Path):
            name = f"your data {place}" if len(data) > 1 else "your data"
            given = datasets.in_memory(_observations(given, reading), name)
        named = str(given) if isinstance(given, int) else given
        return RowRequest(named, features, options.get("min_ratings"), reading)

    rows = [row(given, place) for place, given in enumerate(data, 1)]
    families = families_in(options.get("models", ()))
    baseline = options.get("baseline")
    asked = Grid(rows, families, seeds, plan, baseline=find_family(baseline) if baseline else None)
    whole = [
        x for x in rows if x.data in paper.COLUMNS or x.name.lower().endswith(grid_file.SUFFIXES)
    ]
    if not whole:
        return asked
    if len(rows) > 1:
        raise InputError(f"{whole[0].name} is a whole table. Ask for it by itself.")
    if (number := rows[0].name) in paper.COLUMNS:
        return replace(asked, rows=numbered_rows(number, rows[0]), number=number)
    return grid_file.read_grid(Path(number), asked)


def families_in(models: ModelChoice | Sequence[ModelChoice]) -> list[Family]:
    chosen = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    return [family for choice in chosen for family in find_families(choice)]


def _whole(numbers: Iterable[int]) -> list[int]:
    """Each once, and as Python's own integers, which JSON can hold."""
    return list(dict.fromkeys(map(operator.index, numbers)))

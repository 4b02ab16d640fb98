"""From a protocol to training data, test data and a fitted model; and back from a saved model."""

import logging
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from prefbench.data import datasets
from prefbench.data.features import Features
from prefbench.data.observations import Observations
from prefbench.data.readers.options import ReadOptions
from prefbench.data.shuffles import cut_into_groups
from prefbench.errors import InputError, UnsupportedError, option
from prefbench.evaluation.overlap import sketch
from prefbench.evaluation.splits import Folds, held_out_items, held_out_prompts, split_users
from prefbench.models.base import Model
from prefbench.models.header import Origin
from prefbench.models.registry import Family
from prefbench.models.settings import Settings
from prefbench.models.training import fit_model, load_model
from prefbench.runner.results import TrainedModel
from prefbench.runner.rows import FeatureChoice, Row
from prefbench.runner.run import Plan, Protocol
from prefbench.seeds import generator

log = logging.getLogger("prefbench")


@dataclass(frozen=True)
class Fold:
    """Folds are equal if they hold the very same data, whatever a model is to be told."""

    whole: Observations
    train: Observations
    test: Observations
    settings: Settings = field(compare=False)
    number: int = 0
    # Masks of what else is held out, under `--split items` and `--split prompts`.
    new_items: np.ndarray | None = field(default=None, compare=False)
    new_prompts: np.ndarray | None = field(default=None, compare=False)


def usable_items(
    data: Observations, features: Features | None
) -> tuple[Observations, np.ndarray | None]:
    """The data and the feature matrix, without the items that have no features."""
    if features is None:
        return data, None
    if features.usable.all():
        return data, features.matrix
    return data.keep_items(features.usable), features.matrix[features.usable]


def fold_of(
    data: Observations, features: Features | None, protocol: Protocol, number: int = 0
) -> Fold:
    plan, seed = protocol.plan, protocol.folds.seed
    data, matrix = usable_items(data, features)
    if matrix is not None and protocol.shuffled:
        matrix = generator(seed, "features").permutation(matrix)
    fold = _divided(data, plan.split, protocol.grouped, seed, protocol.folds.holdout, number)
    has_new = fold.new_items is not None
    settings = Settings(seed, plan.recipe, plan.device, matrix, has_new)
    return replace(fold, settings=settings)


# Consecutive runs mostly differ only in their model.
@lru_cache(maxsize=1)
def _divided(
    data: Observations, split: str, grouped: bool, seed: int, holdout: float, number: int
) -> Fold:
    train, test = split_users(data, seed, holdout, number)
    new_items = new_prompts = None
    if split == "items":
        if data.separate or data.items.responses:
            raise UnsupportedError(
                f"{option('--split', 'items')} needs people's ratings or rankings."
            )
        new_items = held_out_items(len(data.items), seed, holdout, number)
        train = train.without_items(new_items)
    elif split == "prompts" and data.prompt is None:
        raise UnsupportedError(
            f"{option('--split', 'prompts')} needs answers about prompts, as reward data has."
        )
    elif split == "prompts" and not data.is_anonymous:
        # With no annotators, prompts are what was split already.
        assert data.prompt is not None
        new_prompts = held_out_prompts(data.prompt, seed, holdout, number)
        train = train.select(~new_prompts[train.prompt])
    train = cut_into_groups(train, seed) if grouped else train
    return Fold(data, train, test, Settings(), number, new_items, new_prompts)


def stored_model(family: Family, path: Path | None, device: str) -> Model | None:
    if path is None or not path.is_file():
        return None
    try:
        model = load_model(path, [family])
    except InputError as error:
        log.warning("%s It is not used.", error)
        return None
    model.device = device
    return model


def train_run(
    data: Observations,
    features: Features | None,
    family: Family,
    protocol: Protocol,
    path: Path,
    origin: Origin,
    copy: Path | None,
) -> TrainedModel:
    """Fit and store a run's model, unless it is stored already."""
    if model := stored_model(family, path, protocol.plan.device):
        log.info("The %s model came from the store.", family.label)
        # The same content may have been stored under another name, or from a file that has moved.
        names = ("data", "path", "features", "item_texts", "caveats")
        is_stale = any(model.record.origin.get(name) != origin.get(name) for name in names)
    else:
        fold, is_stale = fold_of(data, features, protocol), True
        model = fit_model(protocol.plan.applied_to(family), fold.train, fold.settings)
        model.record.origin = {"answers": sketch(fold.whole), "held_out": _held_out(fold)}
    model.record.origin |= origin
    if features is not None and model.uses_features:
        model.record.origin["feature_description"] = features.description
    for target in [path] * is_stale + ([copy] if copy else []):
        model.save(target)
    return {
        "model": family.label,
        "status": "ok",
        "path": str(copy or path),
        "fit_seconds": model.record.seconds,
        "converged": model.converged,
        "caveats": model.record.caveats,
        "tuned": model.record.tuned,
        "holds_ratings": model.holds_ratings,
    }


def _held_out(fold: Fold) -> int:
    """A check on who the test users were, which any later reader and splitter must pass."""
    return sum(value * count for value, count in zip(*sketch(fold.test), strict=True)) % 2**48


def split_of(model: Model) -> Fold:
    """The data that a saved model was trained on, divided as it was then."""
    origin = model.record.origin
    if "digest" not in origin or origin.get("in_memory"):
        raise InputError(
            "This model does not record a file of its data. Train it on one with `prefbench train`."
        )
    name = Path(origin["path"]) if origin["path"] else origin["data"]
    reading = ReadOptions(**origin["reading"])
    data = datasets.find(name, min_ratings=origin["min_ratings"] or None, reading=reading)
    plan = Plan(origin["recipe"], origin["observe"], origin["split"], origin["holdout"])
    folds = Folds(origin["seed"], origin["holdout"])
    protocol = Protocol(plan, folds, origin["grouped"], origin["shuffled"])
    choice = FeatureChoice(origin["features"], origin["embedder"], origin["item_texts"])
    changed = f"{name} has changed since this model was trained. Train it again."
    if data.content != origin["content"]:
        raise InputError(changed)
    whole, features = Row(data, choice).shared_data.load(), None
    if is_format_1 := "held_out" not in origin:
        whole = _with_units_of_format_1(whole)
    else:
        whole = replace(whole, separate=model.record.separate)
    then = origin["feature_identity"]
    if "feature_description" in origin or (data.dataset and then.get("tmdb")):
        row = Row(data, choice.settled(whole.items.responses))
        deciding = ("digest", "embedder", "texts", *["tmdb"] * bool(data.dataset))
        if any(row.features.identity.get(key) != then.get(key) for key in deciding):
            raise InputError(f"The source of the features of {changed}")
        features = row.shared_features(model.device).load()
    fold = fold_of(whole, features, protocol)
    if is_format_1:
        is_same = whole.digest() == origin.get("observations")
    else:
        is_same = _held_out(fold) == origin["held_out"]
    if not is_same or fold.whole.items.labels != model.items:
        raise InputError(
            f"{name} is read differently now, so this model's test users cannot be found. Train "
            f"it again, or score it on other people with {option('--test', 'FILE')}."
        )
    return fold


def _with_units_of_format_1(data: Observations) -> Observations:
    """Its readers knew no annotators, no prompts beside named items, and no bare `id` column."""
    if data.items.responses or any('"id" as user' in note for note in data.notes):
        data = replace(data, person=None, people=None, separate=None)
    return data if data.items.responses or data.prompt is None else replace(data, prompt=None)

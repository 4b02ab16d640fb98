"""A run is one model on one row with one seed. Its key is all that decides its score."""

import ctypes
import sys
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, get_args

from prefbench import limits
from prefbench.disk import json_digest
from prefbench.errors import InputError
from prefbench.evaluation.splits import Folds
from prefbench.models.code import package_digest
from prefbench.models.registry import Family
from prefbench.models.settings import Recipe
from prefbench.runner import store
from prefbench.runner.rows import Row

if TYPE_CHECKING:
    from prefbench.models.header import Origin

# What the best-of-three probit sees of a triple.
Observe = Literal["order", "winner"]
# What is held out: users, or their items or prompts as well.
HeldOut = Literal["users", "items", "prompts"]
_CHOICES = {
    "recipe": get_args(Recipe),
    "observe": get_args(Observe),
    "split": get_args(HeldOut),
    "device": ("cpu", "cuda"),
}


def resolve_device(device: str) -> str:
    """Turn "auto" into CUDA where that works."""
    if device != "auto":
        return device
    try:
        # Torch finds a GPU through this library, and takes a second to import.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


@dataclass(frozen=True)
class Plan:
    """How to split, fit and ask."""

    recipe: Recipe = "tuned"
    observe: Observe = "order"
    split: HeldOut = "users"
    # None leaves it to `deal_folds`.
    holdout: float | None = None
    device: str = "cpu"
    # Several lengths are asked of the same users and pairs.
    contexts: tuple[int, ...] = (4,)
    queries: int = 100_000

    def __post_init__(self) -> None:
        for name, allowed in _CHOICES.items():
            if (value := getattr(self, name)) not in allowed:
                raise InputError(f"{value!r} is no {name}. Choose from: {', '.join(allowed)}.")
        if self.holdout is not None:
            if not 0 <= self.holdout < 1:
                raise InputError(f"holdout is a share from 0 up to 1, and {self.holdout} is not.")
            object.__setattr__(self, "holdout", float(self.holdout))
        if min(self.contexts, default=-1) < 0 or self.queries < 1:
            raise InputError("context must be 0 or more, and queries 1 or more.")
        limits.require_within(max(self.contexts), limits.CONTEXT_ITEMS, "context", "Ask for less.")
        limits.require_within(self.queries, limits.QUERIES, "queries", "Use more seeds instead.")

    def applied_to(self, family: Family) -> Family:
        """`observe` sets the option of that name, in a family that has it."""
        if self.observe == "order" or not hasattr(family.options(), "observe"):
            return family
        return family.with_options(observe=self.observe)


@dataclass(frozen=True)
class Protocol:
    """How a row's data is divided, fitted and asked about under one seed, whatever the model."""

    plan: Plan
    folds: Folds
    # Whether training users are cut into groups of five, and whether features are shuffled.
    grouped: bool = False
    shuffled: bool = False


@dataclass(frozen=True, eq=False)
class Run:
    row: Row
    family: Family
    seed: int
    plan: Plan
    folds: Folds

    @cached_property
    def uses_features(self) -> bool:
        """A family that does not use them shares its results with the same data's other rows."""
        if not self.row.has_features:
            return False
        if self.family.given_class:
            return self.family.given_class.uses_features
        question = ["uses_features", self.family.name, self.family.digest]
        return store.remembered(question, lambda: self.family.model_class().uses_features)

    @property
    def needs_features(self) -> bool:
        return self.uses_features or self.row.drops_items

    @property
    def protocol(self) -> Protocol:
        shuffled = self.row.shuffled and self.uses_features
        return Protocol(self.plan, self.folds, self.row.data.grouped, shuffled)

    @cached_property
    def key(self) -> str:
        return self._digest(self.protocol)

    @cached_property
    def fit_key(self) -> str:
        """Of its model for the first fold, which is the one that `train` stores."""
        plan = Plan(self.plan.recipe, self.plan.observe, self.plan.split, None, self.plan.device)
        first = Folds(self.folds.seed, self.folds.holdout)
        return self._digest(Protocol(plan, first, self.row.data.grouped, self.protocol.shuffled))

    def _digest(self, protocol: Protocol) -> str:
        how, row = asdict(protocol), self.row
        # Its folds hold the share that this came to.
        del how["plan"]["holdout"]
        features = row.features.identity if self.uses_features else row.drops_items
        return json_digest([package_digest(), row.data.digest, features, self.family.identity, how])

    def origin(self) -> "Origin":
        """What a saved model must remember for its split to be made again."""
        row, data = self.row, self.row.data
        features, texts = row.features.paths()
        return {
            "data": row.name,
            "path": str(data.path) if data.path else None,
            "in_memory": data.in_memory,
            "digest": data.digest,
            "content": data.content,
            "min_ratings": data.min_ratings,
            "reading": asdict(data.reading),
            "grouped": data.grouped,
            "caveats": list(data.caveats),
            "features": features,
            "item_texts": texts,
            "feature_identity": row.features.identity,
            "embedder": row.features.embedder,
            "shuffled": row.shuffled,
            "seed": self.folds.seed,
            "holdout": self.folds.holdout,
            "recipe": self.plan.recipe,
            "observe": self.plan.observe,
            "split": self.plan.split,
        }

"""All that a model file says beside its arrays, and the one place where that is checked."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, TypedDict, TypeVar, get_type_hints

import msgspec
import numpy as np

from prefbench.data.readers.options import ReadOptions
from prefbench.models.coding import Coding
from prefbench.models.settings import Recipe

Part = TypeVar("Part", "FitRecord", "CoefficientTable", Coding)

AVERAGE_PERSON = (
    "it does not record its people's covariates, so a question about no one in particular is "
    "answered for an average person; train it again"
)


class Origin(TypedDict, total=False):
    """A model's data and split, as far as they are known."""

    seed: int
    holdout: float
    recipe: Recipe
    # Of the data.
    caveats: list[str]
    # A sketch of all the answers, and a check on who was held out. Format 1 had only a digest.
    answers: Sequence[list[int]]
    held_out: int
    observations: str
    embedder: str
    feature_description: dict[str, Any]
    # The rest is only recorded by `train`, and is enough to make the split again.
    data: str
    path: str | None
    in_memory: bool
    digest: str
    content: str
    min_ratings: int
    reading: dict[str, Any]
    grouped: bool
    features: str | None
    item_texts: str | None
    feature_identity: dict[str, Any]
    shuffled: bool
    observe: Literal["order", "winner"]
    split: Literal["users", "items", "prompts"]


_OPTIONAL = {"answers", "held_out", "observations", "feature_description"}
_RECORDED_BY_TRAIN = Origin.__annotations__.keys() - _OPTIONAL


@dataclass
class FitRecord:
    """How a model came to be. All of it is saved with the model."""

    family: str = "probit"
    converged: bool = True
    steps: int = 0
    seconds: float = 0.0
    # Values chosen on training users.
    tuned: dict[str, Any] = field(default_factory=dict)
    # Reasons to read the model's numbers with care.
    caveats: list[str] = field(default_factory=list)
    origin: Origin = field(default_factory=Origin)
    # The family's options, where they are not its defaults.
    options: dict[str, Any] = field(default_factory=dict)
    # Whether it learned from answers on separate occasions, rather than from one order a person.
    separate: bool = False


@dataclass(frozen=True)
class CoefficientTable:
    """What the arrays `estimate` and `estimate_covariance` are of."""

    coefficients: list[str]
    # Those on which the data sets no bound.
    unbounded: list[str]
    log_likelihood: float
    # The number of people by whom the errors are clustered, if they are.
    clusters: int | None
    # Whether some people's answers counted for less, as they gave so many.
    capped: bool


@dataclass(frozen=True)
class Header:
    items: list[Any]
    record: FitRecord
    coding: Coding | None
    coefficient_table: CoefficientTable | None
    # A plug-in's own.
    metadata: dict[str, Any]

    def as_json(self) -> dict[str, Any]:
        metadata = dict(self.metadata)
        if self.coding is not None:
            metadata["coding"] = asdict(self.coding)
        if self.coefficient_table is not None:
            metadata |= asdict(self.coefficient_table)
        return {"items": self.items, "record": vars(self.record), "metadata": metadata}

    @classmethod
    def from_json(cls, saved: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Header":
        """Of any released format. A damaged one raises LookupError, TypeError or ValueError."""
        _migrate(saved, arrays)
        items = msgspec.convert(saved["items"], list[str | int | float | bool | None])
        if len(set(items)) != len(items):
            raise ValueError("its items are not listed once each")
        record = _whole(saved["record"], FitRecord)
        # Raises on NaN and infinity, which Python's JSON reader lets through.
        json.dumps([items, record.seconds], allow_nan=False)
        _check_origin(record.origin)
        metadata = msgspec.convert(saved["metadata"], dict[str, Any])
        coding = estimates = None
        if "coding" in metadata:
            coding = _whole(metadata.pop("coding"), Coding)
            _check_coding(coding, len(items))
        if "estimate_covariance" in arrays:
            estimates = _whole(
                {x.name: metadata.pop(x.name) for x in fields(CoefficientTable)}, CoefficientTable
            )
            table = np.column_stack([arrays["estimate"], arrays["estimate_covariance"]])
            count = len(estimates.coefficients)
            if table.shape != (count, count + 1) or not np.isfinite(table).all():
                raise ValueError("its coefficients do not match their names")
        return cls(items, record, coding, estimates, metadata)


def _whole(saved: Any, kind: type[Part]) -> Part:
    """Every field must be there, with its type: a default would be a guess."""
    part = msgspec.convert(saved, kind)
    if json.loads(json.dumps(asdict(part))) != saved:
        raise ValueError(f"its {kind.__name__} has fields missing, or unknown ones")
    return part


def _check_coding(coding: Coding, items: int) -> None:
    json.dumps(asdict(coding), allow_nan=False)
    places = (coding.base, coding.none or 0)
    if coding.item_count != items or not all(0 <= place < items for place in places):
        raise ValueError("its attributes' coding does not match its items")
    if not all(0 <= place < coding.size for place, _ in coding.anchor):
        raise ValueError("its attributes' coding does not match its tastes")
    for column in (*coding.columns, *coding.covariate_columns):
        is_known = column.level is None or column.level in coding.levels[column.source]
        if not (is_known and column.scale > 0):
            raise ValueError(f"its coding of {column.source} is not one")
    if any(column.low is None or column.high is None for column in coding.columns):
        raise ValueError("the range of an attribute is missing")
    if any(len(profile) != coding.parts or profile[0] <= 0 for profile in coding.population):
        raise ValueError("its people's profiles do not match its covariates")


def _check_origin(origin: Origin) -> None:
    if "digest" in origin and (missing := _RECORDED_BY_TRAIN - origin.keys()):
        raise ValueError(f"the record of its data lacks {min(missing)}")
    if (described := origin.get("feature_description")) is not None:
        msgspec.convert([origin["embedder"], described["kind"]], list[str])
    # Whatever a caller gave for these three, they are saved as text.
    kinds = get_type_hints(ReadOptions) | dict.fromkeys(["missing", "none", "codes"], str | None)
    for name, value in origin.get("reading", {}).items():
        msgspec.convert(value, kinds[name])
    fingerprints, counts = origin.get("answers", [[], []])
    if len(fingerprints) != len(counts) or not all(
        0 <= x < 2**63 for x in (*fingerprints, *counts)
    ):
        raise ValueError("the sketch of its data is not one")


def _migrate(saved: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    version, record = saved["format_version"], saved["record"]
    if version < 2:
        # Only a probit that learned from separate occasions has moved its persistence from ½.
        moved = np.any(arrays.get("persistence", 0.5) != 0.5)
        record["separate"] = bool(moved or "persistence" in record["tuned"])
        record["options"], saved["metadata"] = {}, {}
        if "digest" in record["origin"]:
            record["origin"] |= {"in_memory": False, "item_texts": None}
    if version < 3 and (coding := saved["metadata"].get("coding")):
        coding["population"] = []
        if coding["covariate_columns"]:
            record["caveats"].append(AVERAGE_PERSON)

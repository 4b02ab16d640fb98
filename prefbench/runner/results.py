"""The shapes of results. Each is what a command prints under `--format json`, or part of it."""

from typing import Any, Literal, NotRequired, Required, TypedDict

from prefbench.evaluation.verdict import Verdict

Status = Literal["ok", "unavailable", "unsupported", "failed"]


class RunRecord(TypedDict, total=False):
    """One model on one row with one seed, as it is stored. Only "ok" comes with scores."""

    status: Required[Status]
    reason: str
    # Set where this seed's test users happened to have nothing to be asked.
    nobody_asked: bool
    # Whether a stored `reason` names options as flags or as keywords.
    flags: bool
    data: str
    # The family's name with any options, and each of those apart.
    model: str
    family: str
    options: dict[str, Any]
    seed: int
    # For each length of context: `Scores`, with "context", "queries" and "unmatched_share".
    scores: list[dict[str, Any]]
    # What the family declares, and the description of the features that it used, if any.
    personal: bool
    correlated: bool
    uses_attributes: bool
    features: dict[str, Any] | None
    # Of the whole data.
    kind: str
    separate: bool
    size: dict[str, Any]
    notes: list[str]
    test_users: int
    folds: int
    converged: bool
    caveats: list[str]
    tuned: dict[str, float]
    fit_seconds: float
    seconds: float
    device: str
    versions: dict[str, str]


class Options(TypedDict, total=False):
    """The settings that a result was made with."""

    recipe: str | None
    observe: str | None
    split: str | None
    # None where the data decided it; each row says what it was.
    holdout: float | None
    device: str
    queries: int
    context: int
    seeds: list[int]
    baseline: str


class RowHead(TypedDict):
    data: str
    features: str
    feature_description: dict[str, Any] | None
    min_ratings: int | None
    holdout: float | None
    official: bool
    caveats: list[str]
    context: int | None
    # On what was read, and on where the data made the questions differ from the usual ones.
    notes: list[str]
    method: list[str]


class Gap(TypedDict):
    difference: float
    interval: list[float]


class _Summary(TypedDict, total=False):
    status: Required[Status]
    reason: str
    converged: bool | None
    accuracy_mean: float
    log_loss_mean: float
    accuracy_interval: list[float]
    log_loss_interval: list[float]
    best: bool
    best_log_loss: bool
    # By measure: "accuracy" and "log_loss".
    versus_logit: dict[str, Gap]
    versus_baseline: dict[str, Gap]
    few_users: bool
    queries: int
    unit: str
    test_users: int
    folds: int
    tied_share: float
    unmatched_share: float | None
    calibration: list[list[float]]
    device: str
    versions: dict[str, str]


class Cell(_Summary, total=False):
    """One model on one row. Each measure has its quantiles 0.25, 0.5 and 0.75 over the seeds."""

    accuracy: list[float] | None
    log_loss: list[float] | None
    brier: list[float]
    paper: list[float] | None
    caveats: list[str]
    context: int


class TableRow(RowHead):
    cells: dict[str, Cell]
    verdict: Verdict


class ScoreTable(TypedDict):
    # The number of the paper's table, if it is one.
    table: str | None
    options: Options
    rows: list[TableRow]


class Evaluated(RowHead, _Summary):
    """One model on one row with one seed."""

    model: str
    accuracy: float | None
    log_loss: float | None
    brier: NotRequired[float]
    fit_seconds: NotRequired[float]
    tuned: NotRequired[dict[str, float]]


class Evaluation(TypedDict):
    options: Options
    results: list[Evaluated]


class ContextPoint(TypedDict):
    context: int
    cells: dict[str, Cell]


class ContextCurve(RowHead):
    points: list[ContextPoint]


class ContextStudy(TypedDict):
    options: Options
    rows: list[ContextCurve]


class TrainedModel(TypedDict, total=False):
    model: Required[str]
    status: Required[Status]
    reason: str
    path: str
    fit_seconds: float
    converged: bool
    caveats: list[str]
    tuned: dict[str, float]
    holds_ratings: bool


class Training(TypedDict):
    data: str
    features: str
    official: bool
    min_ratings: int | None
    options: Options
    caveats: list[str]
    notes: list[str]
    models: list[TrainedModel]

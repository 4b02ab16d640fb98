"""The front door: check the input, run methods over it in pieces, and gather their answers."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prefbench import progress
from prefbench.aggregation.breaking import count_pairs
from prefbench.aggregation.counts import Counts, require_dense
from prefbench.aggregation.feedback_arcs import require_solvable
from prefbench.aggregation.methods import FEEDBACK_ARC_METHODS, Answer, method_named
from prefbench.aggregation.orders import order_by_score
from prefbench.data.observations import Observations
from prefbench.errors import InputError

log = logging.getLogger("prefbench")

# A batch is cut into pieces of about this many cells, which stay in the processor's cache.
_PIECE_CELLS = 1 << 16
# Between these, no ratio or product of two counts overflows.
SMALLEST_COUNT, LARGEST_COUNT = 1e-100, 1e100


@dataclass(frozen=True, eq=False)
class Aggregate:
    """One method's result. For a batch, every array starts with the batch's axes."""

    # Item indices, best first.
    order: np.ndarray
    # One for each item, and higher is better. None for the feedback-arc-set methods.
    scores: np.ndarray | None
    # The weight of the wins that the order contradicts. Only for those methods.
    cost: np.ndarray | None
    # Whether 0.01 was added to every pair, since the wins did not link all items both ways.
    repaired: np.ndarray
    converged: np.ndarray
    labels: Sequence[Any]

    @property
    def ranking(self) -> list[Any]:
        """`order`, as labels."""
        return np.fromiter(self.labels, object)[self.order].tolist()


def aggregate(data: Observations | ArrayLike, method: str = "btl") -> Aggregate:
    """Order the items of `data`: observations, or counts of shape (..., K, K).

    `counts[i, j]` is how often item i beat item j.
    """
    result = aggregate_each(data, [method])[method]
    if not result.converged.all():
        log.warning("%s did not converge: the counts are too uneven. See `.converged`.", method)
    return result


def aggregate_each(data: Observations | ArrayLike, methods: Iterable[str]) -> dict[str, Aggregate]:
    """`aggregate` for several methods, which share the work that they have in common."""
    methods = list(methods)
    if isinstance(data, Observations):
        require_feasible(methods, len(data.items))
        return aggregate_counts(count_pairs(data), methods, data.items.labels)
    labels = list(getattr(data, "columns", []))
    if not labels:
        return aggregate_counts(data, methods)
    if list(getattr(data, "index", [])) != labels:
        raise InputError(
            "A DataFrame of counts needs the same items, in one order, as its index and columns. "
            "Reorder it with frame.loc[frame.columns]."
        )
    return aggregate_counts(np.asarray(data), methods, labels)


def require_feasible(methods: Iterable[str], items: int, matrices: int = 1) -> None:
    """Refuse, before any work, what these methods could not finish."""
    require_dense(items)
    for name in methods:
        method_named(name)
        if name in FEEDBACK_ARC_METHODS:
            require_solvable(items, matrices)


def aggregate_counts(
    counts: ArrayLike, methods: Sequence[str], labels: Sequence[Any] | None = None
) -> dict[str, Aggregate]:
    matrices = _square_matrices(counts)
    *batch, size, _ = matrices.shape
    flat = matrices.reshape(-1, size, size)
    require_feasible(methods, size, len(flat))
    _require_counts(flat)

    pieces: dict[Any, list[Answer]] = {method_named(name): [] for name in methods}
    at_once = max(1, _PIECE_CELLS // size**2)
    # Only a large matrix keeps its caller waiting; a batch's caller reports its own progress.
    task = progress.task if at_once == 1 else progress.silent
    with task("Aggregating", len(pieces)) as advance:
        for start in range(0, len(flat), at_once):
            wins = np.moveaxis(flat[start : start + at_once], 0, -1)
            stack = Counts(np.ascontiguousarray(wins, dtype=float))
            for method, answers in pieces.items():
                answers.append(_batch_first(method(stack), len(wins[0, 0])))
                advance(1 / len(flat))

    def gather(answers: list[Answer]) -> Aggregate:
        fields: dict[str, Any] = {}
        for name, parts in zip(Answer._fields, zip(*answers, strict=True), strict=True):
            whole = None if parts[0] is None else np.concatenate(parts)
            fields[name] = None if whole is None else whole.reshape([*batch, *whole.shape[1:]])[()]
        return Aggregate(**fields, labels=range(size) if labels is None else labels)

    results = {method: gather(answers) for method, answers in pieces.items()}
    return {name: results[method_named(name)] for name in methods}


def _batch_first(answer: Answer, count: int) -> Answer:
    scores = None if answer.scores is None else np.ascontiguousarray(answer.scores.T)
    return Answer(
        scores,
        np.transpose(answer.order) if scores is None else order_by_score(scores),  # type: ignore[arg-type]
        answer.cost,
        np.full(count, answer.repaired),
        np.full(count, answer.converged),
    )


def _square_matrices(counts: ArrayLike) -> np.ndarray:
    wanted = "Give a K × K matrix of numbers with K ≥ 2, a batch of them, or prefbench.load(...)."
    try:
        matrices = np.asarray(counts)
    except ValueError as error:
        raise InputError(f"The counts have rows of different lengths. {wanted}") from error
    if matrices.dtype.kind not in "biuf":
        raise InputError(f"The counts are not all real numbers. {wanted}")
    if matrices.ndim < 2 or not matrices.size or not matrices.shape[-2] == matrices.shape[-1] >= 2:
        raise InputError(f"The counts have shape {matrices.shape}. {wanted}")
    return matrices


def _require_counts(flat: np.ndarray) -> None:
    in_range = (flat >= np.float64(SMALLEST_COUNT)) & (flat <= np.float64(LARGEST_COUNT))
    wrong = (flat != 0) & ~(in_range & ~np.eye(flat.shape[-1], dtype=bool))
    if wrong.any():
        matrix, row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        where = f" of matrix {matrix}" if len(flat) > 1 else ""
        rule = (
            "No item beats itself: set the diagonal to 0."
            if row == column
            else f"A count is 0, or between {SMALLEST_COUNT:g} and {LARGEST_COUNT:g}."
        )
        raise InputError(f"Count [{row}, {column}]{where} is {flat[matrix, row, column]}. {rule}")

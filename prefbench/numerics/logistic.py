"""The Bradley-Terry likelihood, shared by the `logit` family and the `btl` aggregator."""

from typing import Any, TypeVar

Array = TypeVar("Array", bound=Any)


def upset_probability(margin: Array, library: Any) -> Array:
    """P(the loser wins instead), where `margin` is the winner's score less the loser's.

    This is the slope of the log-likelihood in the margin. `library` is numpy or torch.
    """
    return 0.5 - 0.5 * library.tanh(0.5 * margin)


def log_win_probability(margin: Array, library: Any) -> Array:
    """log P(the winner wins), accurate however large the margin is."""
    size = library.abs(margin)
    return 0.5 * (margin - size) - library.log1p(library.exp(-size))

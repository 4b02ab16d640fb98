"""Ratings and ranks as levels, and the numbers on a scale that probably mean "no answer"."""

from dataclasses import replace

import numpy as np

from prefbench.data.readers.answers import Answers, compact
from prefbench.data.readers.reading import Reading
from prefbench.errors import option

_SENTINELS = (98, 99, 999, 9999, 99999)


def graded(reading: Reading, answers: Answers, ranks: bool) -> tuple[Answers, str]:
    """Ratings or ranks as levels, of which higher is better, and words for their direction."""
    if not len(value := answers.value):
        return answers, ""
    low, high = value.min(), value.max()
    if reading.options.missing is None:
        for end in (low, high):
            if _is_far_off(value, end) or (end == low and _is_filler(answers, low, high, ranks)):
                raise reading.doubt(
                    f"{end:g} looks like a code for no answer. (If it is a real answer, use "
                    f"{option('--missing', 'none')} instead.)",
                    missing=f"{end:g}",
                )
    direction = reading.options.direction or ("lower" if ranks else "higher")
    if direction == "lower":
        answers = replace(answers, value=high + 1 - value if ranks else 0 - value)
    scale = f"from {low:g} to {high:g} ({direction} is better)"
    return answers, f"{'ranks' if ranks else 'ratings'} {scale}"


def _is_far_off(value: np.ndarray, end: float) -> bool:
    if abs(end) not in _SENTINELS:
        return False
    rest = value[value != end]
    return len(rest) > 0 and 9 * np.abs(rest).max() <= abs(end)


def _is_filler(answers: Answers, low: float, high: float, ranks: bool) -> bool:
    """Whether the lowest value is a 0 or a -1 that does not belong to the scale above it."""
    if low > 0 or (not ranks and (low not in (0, -1, -9) or high <= 1)):
        return False
    lowest = answers.value == low
    if ranks:
        # Where ranks start at 0, most rankings have exactly one 0.
        return low < 0 or (np.bincount(compact(answers.group)[0], lowest) == 1).mean() < 0.5
    rest = answers.value[~lowest]
    if low < 0:
        # A scale that is meant to go below 0 goes about as far as it goes above.
        return bool(rest.min() > 0 or (rest.min() == 0 and high > 2))
    zeros, above = int(lowest.sum()), int((rest == rest.min()).sum())
    # A real 0 is about as common as the next step; this heap is three standard errors above it.
    heaped = 2 < high <= 10 and zeros > 2 * above and (zeros - above) ** 2 > 9 * (zeros + above)
    return zeros > len(rest) or heaped

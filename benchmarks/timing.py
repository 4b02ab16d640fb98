"""What the races share: a stopwatch, and one line of results."""

import time
from dataclasses import dataclass

from prefbench.render.sheet import Sheet


def timed(work, repeats=1):
    """The median seconds of `work()`, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)[len(seconds) // 2], result


@dataclass(frozen=True)
class Lap:
    work: str
    rival: str
    seconds: float
    rival_seconds: float
    # What `quality` and `rival_quality` measure.
    measure: str
    quality: str
    rival_quality: str


def laps_sheet(laps):
    header = ["work", "rival", "quality", "ours", "rival's", "our s", "rival's s", "ratio"]
    rows = [
        [
            *(lap.work, lap.rival, lap.measure, lap.quality, lap.rival_quality),
            *(f"{lap.seconds:.3f}", f"{lap.rival_seconds:.2f}"),
            f"{lap.rival_seconds / lap.seconds:,.1f}x",
        ]
        for lap in laps
    ]
    return Sheet(header, rows, label_columns=3)

"""Pairs and triples for the backend: exact counts where those are small, else a stream."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from prefbench.contexts.draws import Sampler, as_tensor
from prefbench.contexts.seeds import derive_seed
from prefbench.contexts.tuples import count_tuples, tuple_total
from prefbench.models.backend import Stream, Whole
from prefbench.models.settings import Settings
from prefbench.observations import Observations

_MOST_COUNTED = 12_000_000


@dataclass(frozen=True)
class Tuples:
    # (size, tuples), best first.
    items: Tensor
    # Each tuple's share of the whole; None for a sample.
    share: Tensor | None = None

    def mean(self, values: Tensor) -> Tensor:
        return values.mean() if self.share is None else values @ self.share


def tuple_evidence(
    sources: Mapping[int, Observations], settings: Settings, most_distinct: int
) -> Whole | Stream:
    """Batches that hold one `Tuples` of each size in `sources`, from that size's data."""
    largest, device = max(sources), settings.device
    n, total = len(sources[largest].items), tuple_total(sources[largest], largest)
    affordable = total <= max(_MOST_COUNTED, len(sources[largest]))
    if settings.recipe == "tuned" and affordable and min(total, n**largest) <= most_distinct:
        counts = [count_tuples(data, size) for size, data in sources.items()]
        return Whole([Tuples(*(as_tensor(part, device) for part in count)) for count in counts])

    samplers = {
        size: Sampler(data, size, derive_seed(settings.seed, size), device)
        for size, data in sources.items()
    }

    def draw(count: int) -> list[Tuples]:
        return [Tuples(sampler.orders(count, size)) for size, sampler in samplers.items()]

    if settings.recipe == "paper":
        return Stream(draw, 1024, rate=3e-4, tolerance=1e-3, fixed_steps=9000)
    batch = min(max(BMIN, BN * n), 1 << 17)
    return Stream(draw, batch, rate=RATE, tolerance=TOL, first_window=FW, probe_size=max(1 << 15, 2 * batch))
BMIN=8192;BN=24;RATE=0.05;TOL=1e-3;FW=16


def precision_for(evidence: Whole | Stream) -> torch.dtype:
    return torch.float64 if isinstance(evidence, Whole) else torch.float32

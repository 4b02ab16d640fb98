"""The training loops, which own stopping, progress and the record of convergence.

A family gives `minimise` an objective, or gives `iterate` a method that computes its own steps.

Adam and L-BFGS are written out because `torch.optim` takes longer to import than most fits take.
SciPy's L-BFGS-B was measured too. It is no faster on these problems, its import alone costs every
process about one whole fit, and it would copy each step's parameters off a GPU.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from prefbench import progress
from prefbench.errors import InputError, PrefbenchError, option

State = TypeVar("State")
Parameters = dict[str, Tensor]
# A value, and its gradient, at a flat vector of all parameters.
Evaluate = Callable[[Tensor], tuple[float, Tensor]]

_MOST_ITERATIONS, _HISTORY = 2000, 10
# Each window of steps has this share of the last one's rate. Set by trial.
_RATE_DECAY = 0.6


@dataclass(frozen=True)
class Problem:
    """An objective to minimise: a batch's mean negative log-likelihood, plus any penalty."""

    start: Parameters
    value_and_gradient: Callable[[Parameters, Any], tuple[float | Tensor, Parameters]]
    # Rough second derivatives, for the parameters whose scales differ much.
    curvature: Parameters = field(default_factory=dict)
    # The value alone, where that is cheaper.
    value: Callable[[Parameters, Any], Tensor] | None = None

    @classmethod
    def by_autograd(
        cls,
        start: Parameters,
        objective: Callable[[Parameters, Any], Tensor],
        curvature: Parameters | None = None,
    ) -> "Problem":
        def value_and_gradient(point: Parameters, batch: Any) -> tuple[Tensor, Parameters]:
            leaves = {name: x.detach().requires_grad_() for name, x in point.items()}
            with torch.enable_grad():
                value = objective(leaves, batch)
            slopes = torch.autograd.grad(value, list(leaves.values()), materialize_grads=True)
            return value.detach(), dict(zip(leaves, slopes, strict=True))

        return cls(start, value_and_gradient, curvature or {}, objective)


@dataclass(frozen=True)
class FullBatch:
    """All the evidence as one batch: solved by L-BFGS."""

    batch: Any
    # Converged when the last few iterations together gain less than this.
    tolerance: float = 1e-8


@dataclass(frozen=True)
class Minibatches:
    """Evidence drawn afresh for each step: solved by Adam.

    The planned steps are doubled, `doublings` times at most, while their last half still gains more
    than `tolerance` on a fixed probe.
    """

    draw: Callable[[int], Any]
    batch_size: int
    steps: int
    rate: float
    tolerance: float
    probe_size: int
    # How many independent draws each one is worth.
    worth: float = 1
    # Follow a published recipe to the letter: no more steps, no decay and no averaging.
    published: bool = False
    # The start is already close, so every step can count toward the average.
    warm: bool = False
    doublings: int = 3


@dataclass(frozen=True)
class Solution:
    parameters: Parameters
    steps: int
    converged: bool


@dataclass(frozen=True)
class Stopping:
    """Converged when a step's gain is below `tolerance`."""

    tolerance: float
    most_steps: int
    # For a method whose steps have some noise: from this step on, a larger gain will do.
    patience: int = 0
    acceptable: float = 0.0

    def is_met(self, gain: float, step: int) -> bool:
        return gain < self.tolerance or (step >= self.patience and gain < self.acceptable)


@dataclass(frozen=True)
class Iterated(Generic[State]):
    state: State
    steps: int
    converged: bool


def iterate(method: Iterator[tuple[State, float]], stopping: Stopping) -> Iterated[State]:
    """Run a method that yields, without end, each next state and the gain of the step to it."""
    with progress.task("Fitting") as advance:
        for step in range(1, stopping.most_steps + 1):
            state, gain = next(method)
            advance(1)
            if stopping.is_met(gain, step):
                return Iterated(state, step, converged=True)
    return Iterated(state, stopping.most_steps, converged=False)


class Anderson:
    """Anderson's (1965) acceleration of a fixed-point iteration, from its last few steps."""

    def __init__(self, memory: int = 4, longest: float = 3) -> None:
        # The longest extrapolation, in plain steps.
        self._longest = longest
        self._plain: deque[Tensor] = deque(maxlen=memory + 1)
        self._taken: deque[Tensor] = deque(maxlen=memory)

    def mixed(self, plain: Tensor) -> Tensor:
        """The step to take, in place of the `plain` one that the iteration proposes."""
        taken = proposed = plain.flatten()
        self._plain.append(proposed)
        if self._taken:
            changes = torch.stack(list(self._plain)).diff(dim=0)
            gram = changes @ changes.T
            # A slight ridge, as successive changes are nearly collinear.
            weights = torch.linalg.pinv(gram + 1e-3 * gram.diag().diag()) @ changes @ proposed
            extra = -weights @ (torch.stack(list(self._taken)) + changes)
            # A step backward aims at a fixed point that repels, such as no variance at all.
            if (proposed + extra) @ proposed > 0:
                longest = self._longest * proposed.norm()
                taken = proposed + extra * (longest / extra.norm()).clamp(max=1)
        self._taken.append(taken)
        return taken.view_as(plain)


@contextmanager
def repeatable(device: str) -> Iterator[None]:
    """Fix what else could change a result's last digits: threads, and the order of GPU sums."""
    if device != "cpu" and not torch.cuda.is_available():
        raise InputError(
            f"No CUDA device is available to torch here. Use {option('--device', 'cpu')}."
        )
    threads, mode = torch.get_num_threads(), torch.get_deterministic_debug_mode()
    torch.set_num_threads(1)
    if device != "cpu":
        torch.set_deterministic_debug_mode("error")
    try:
        # Handing each backward pass to a GPU's own thread costs more than our small passes take.
        with torch.autograd.set_multithreading_enabled(False):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_deterministic_debug_mode(mode)


def normal_start(seed: int, *shape: int) -> Tensor:
    """Standard normal start values, the same on every device."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def minimise(problem: Problem, evidence: FullBatch | Minibatches) -> Solution:
    start = problem.start
    sizes = [value.numel() for value in start.values()]

    def unpack(flat: Tensor) -> Parameters:
        return {k: x.view(start[k].shape) for k, x in zip(start, flat.split(sizes), strict=True)}

    def evaluate(flat: Tensor, batch: Any) -> tuple[float | Tensor, Tensor]:
        value, gradient = problem.value_and_gradient(unpack(flat), batch)
        return value, torch.cat([gradient[name].flatten() for name in start])

    flat = torch.cat([value.flatten() for value in start.values()])
    with torch.no_grad(), progress.task("Fitting") as advance:
        if isinstance(evidence, FullBatch):
            scale = torch.ones_like(flat)
            for name, curvature in problem.curvature.items():
                unpack(scale)[name].div_(curvature)

            def on_whole(point: Tensor) -> tuple[float, Tensor]:
                advance(1)
                value, gradient = evaluate(point, evidence.batch)
                return float(value), gradient

            flat, steps, converged = _quasi_newton(on_whole, flat, scale, evidence)
        else:
            probe = evidence.draw(evidence.probe_size)

            def on_probe(point: Tensor) -> float:
                if problem.value is None:
                    return float(evaluate(point, probe)[0])
                return float(problem.value(unpack(point), probe))

            # The next batch is drawn meanwhile, on another core if one is free.
            with ThreadPoolExecutor(1) as drawing:
                coming = deque([drawing.submit(evidence.draw, evidence.batch_size)])

                def on_draw(point: Tensor) -> Tensor:
                    advance(1)
                    coming.append(drawing.submit(evidence.draw, evidence.batch_size))
                    return evaluate(point, coming.popleft().result())[1]

                flat, steps, converged = _adam(on_draw, on_probe, flat, evidence)
    if not flat.isfinite().all():
        raise PrefbenchError(
            f"The fit diverged. Try {option('--recipe', 'tuned')}, or another {option('--seed')}."
        )
    return Solution(unpack(flat), steps, converged)


def _quasi_newton(
    evaluate: Evaluate, point: Tensor, scale: Tensor, whole: FullBatch
) -> tuple[Tensor, int, bool]:
    """L-BFGS with backtracking. `scale` is a guess at the inverse Hessian's diagonal."""
    tolerance = whole.tolerance
    value, gradient = evaluate(point)
    history: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=_HISTORY)
    recent = deque([value], maxlen=4)
    for step in range(_MOST_ITERATIONS):
        direction = _newton_direction(gradient, history, scale)
        slope = gradient.dot(direction).item()
        if abs(slope) < 1e-3 * tolerance:
            return point, step, True
        length = 1.0 if history else min(1.0, 1 / direction.abs().max().item())
        while True:
            moved = direction * length
            trial, trial_gradient = evaluate(point + moved)
            if trial <= value + 1e-4 * length * slope:
                break
            length /= 4
            if not length * -slope > 1e-3 * tolerance:
                # No step gains any more: a minimum only if little was expected of it.
                return point, step, -slope < 100 * tolerance
        change = trial_gradient - gradient
        if (alignment := moved.dot(change).item()) > 0:
            history.append((moved, change, 1 / alignment))
        else:
            history.clear()
        point, value, gradient = point + moved, trial, trial_gradient
        recent.append(value)
        if len(recent) == recent.maxlen and recent[0] - value < tolerance and history:
            return point, step + 1, True
    return point, _MOST_ITERATIONS, False


def _newton_direction(
    gradient: Tensor, history: deque[tuple[Tensor, Tensor, float]], scale: Tensor
) -> Tensor:
    direction, shares = -gradient, []
    for moved, change, inverse in reversed(history):
        shares.append(inverse * moved.dot(direction).item())
        direction.sub_(change, alpha=shares[-1])
    direction *= scale
    if history:
        _, change, inverse = history[-1]
        direction /= inverse * change.dot(change * scale)
    for (moved, change, inverse), share in zip(history, reversed(shares), strict=True):
        direction.add_(moved, alpha=share - inverse * change.dot(direction).item())
    return direction


def _adam(
    gradient_at: Callable[[Tensor], Tensor],
    probe_at: Callable[[Tensor], float],
    point: Tensor,
    stream: Minibatches,
) -> tuple[Tensor, int, bool]:
    """Adam (Kingma and Ba 2015). Iterates are averaged after a warm-up, which cancels noise."""
    beta1, beta2 = (0.9, 0.999) if stream.published else (0.8, 0.98)
    quarter = max(1, stream.steps // 4)
    windows = [0, 2 * quarter, 2 * quarter] if stream.warm else [quarter, quarter, 2 * quarter]
    windows += [] if stream.published else [4 * quarter << k for k in range(stream.doublings)]
    momentum, second_moment = torch.zeros_like(point), torch.zeros_like(point)
    step, previous, converged = 0, math.inf, False
    totals: deque[tuple[Tensor, int]] = deque(maxlen=2)
    for number, length in enumerate(windows):
        rate = stream.rate * (1 if stream.published else _RATE_DECAY**number)
        total = torch.zeros_like(point)
        for _ in range(length):
            step += 1
            gradient = gradient_at(point)
            momentum.lerp_(gradient, 1 - beta1)
            second_moment.lerp_(gradient.square_(), 1 - beta2)
            deviation = (second_moment / (1 - beta2**step)).add_(1e-24).sqrt_()
            point.addcdiv_(momentum, deviation, value=-rate / (1 - beta1**step))
            total += point
        if number == 0:
            continue
        totals.append((total, length))
        average = sum(part for part, _ in totals) / sum(count for _, count in totals)
        estimate = point if stream.published else torch.as_tensor(average)
        value = probe_at(estimate)
        converged, previous = abs(previous - value) < stream.tolerance, value
        if converged:
            break
    return estimate, step, converged

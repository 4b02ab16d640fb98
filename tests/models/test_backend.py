"""The driver for methods that compute their own steps, on scripted series."""

import itertools

import pytest
import torch

from prefbench.optim.backend import Anderson, Iterated, Stopping, iterate


def scripted(*gains):
    return enumerate(itertools.chain(gains, itertools.repeat(gains[-1])))


def test_iteration_stops_at_the_first_small_gain_or_says_that_it_did_not():
    stopping = Stopping(tolerance=0.1, most_steps=3)
    assert iterate(scripted(5, 0.01, 9), stopping) == Iterated(1, 2, converged=True)
    assert iterate(scripted(5, 1, 0.01), stopping) == Iterated(2, 3, converged=True)
    assert iterate(scripted(5, 1, 1, 0.01), stopping) == Iterated(2, 3, converged=False)
    assert not iterate(scripted(float("nan")), stopping).converged


def test_a_larger_gain_is_acceptable_only_after_some_patience():
    stopping = Stopping(tolerance=0.1, most_steps=9, patience=4, acceptable=1)
    assert iterate(scripted(0.5), stopping) == Iterated(3, 4, converged=True)
    assert not iterate(scripted(2), stopping).converged


def accelerated(rates, steps):
    """From 0, of a linear iteration whose fixed point is 1."""
    anderson, point = Anderson(), torch.zeros(len(rates), dtype=torch.float64)
    for _ in range(steps):
        point += anderson.mixed(torch.tensor(rates) * (1 - point))
    return point.tolist()


def test_anderson_mends_slow_and_swinging_steps_but_seeks_no_repelling_point():
    # Plain steps would end at 0.94 and −1.1.
    assert accelerated([0.3, 2.1], 8) == pytest.approx([1, 1], abs=1e-3)
    assert accelerated([-0.5], 4) == pytest.approx([1 - 1.5**4])

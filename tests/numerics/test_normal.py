import itertools

import mpmath
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from prefbench.numerics.logistic import log_win_probability, upset_probability
from prefbench.numerics.normal import cdf, log_cdf, log_cdf2


def vectors(*columns, dtype=torch.float64):
    return [torch.tensor(np.atleast_1d(c), dtype=dtype, requires_grad=True) for c in columns]


def reference(a, b, rho):
    """The density integrated over the correlation from −1, where every term is positive."""
    with mpmath.workdps(30):
        a, b = mpmath.mpf(a), mpmath.mpf(b)
        low, high = -mpmath.pi / 2, mpmath.asin(rho)

        def exponent(angle):
            return -(a * a + b * b - 2 * a * b * mpmath.sin(angle)) / (2 * mpmath.cos(angle) ** 2)

        shares = [
            0,
            1e-3,
            1e-2,
            *np.linspace(0.05, 0.9, 18),
            *(1 - 3.0**-k for k in range(3, 22)),
            1,
        ]
        cuts = [low + (high - low) * share for share in shares]
        top = max(map(exponent, cuts[1:]))
        area = mpmath.quad(
            lambda t: mpmath.exp(exponent(t) - top), cuts, method="gauss-legendre", maxdegree=3
        )
        opposed = max(0, mpmath.ncdf(min(a, b)) - mpmath.ncdf(-max(a, b)))
        return float(mpmath.log(opposed + mpmath.exp(top) * area / (2 * mpmath.pi)))


@pytest.mark.parametrize("x", [-300, -38, -12, -9, -1, 0, 1e-3, 3])
def test_univariate_value_and_slope_match_mpmath(x):
    (point,) = vectors(x)
    value = log_cdf(point)
    value.backward()
    assert value.item() == pytest.approx(float(mpmath.log(mpmath.ncdf(x))), rel=1e-12)
    assert point.grad.item() == pytest.approx(float(mpmath.npdf(x) / mpmath.ncdf(x)), rel=1e-9)


def test_the_lower_tail_does_not_underflow_early():
    value = cdf(torch.tensor(-30.0, dtype=torch.float64)).item()
    assert value / float(mpmath.ncdf(-30)) == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize("rho", [-0.999999, -0.99, -0.79, -0.5, 0, 0.3, 0.81, 0.999999])
def test_bivariate_matches_mpmath_in_the_tails_and_near_singular(rho):
    for a, b in [(0.3, -0.8), (2, 1), (-3, -2), (-9, 4), (-25, -30), (-20, 21), (-6, -6)]:
        value = log_cdf2(*vectors(a, b, rho)).item()
        assert value == pytest.approx(reference(a, b, rho), rel=1e-7, abs=1e-7), (a, b)


@given(st.floats(-0.999999, 0.999999))
def test_the_orthant_at_zero_has_its_closed_form(rho):
    expected = np.log(np.arccos(-rho) / (2 * np.pi))
    assert log_cdf2(*vectors(0.0, 0.0, rho)).item() == pytest.approx(expected, abs=1e-8)


@given(st.floats(-6, 6), st.floats(-6, 6), st.floats(-0.9999, 0.9999))
def test_the_four_quadrants_sum_to_one(a, b, rho):
    signs = np.array(list(itertools.product([1, -1], repeat=2))).T
    quadrants = log_cdf2(*vectors(a * signs[0], b * signs[1], rho * signs.prod(0)))
    assert quadrants.exp().sum().item() == pytest.approx(1, abs=1e-9)


def test_gradients_match_finite_differences_even_far_out():
    points = vectors(
        [0.3, -2, -22, 20, 1], [-0.5, -3, -20, -21, 1.1], [-0.5, 0.7, -0.4, -0.9, 0.99]
    )
    assert torch.autograd.gradcheck(log_cdf2, points, eps=1e-6, atol=1e-5, rtol=1e-4)


def test_single_precision_is_close_enough_to_train_on():
    rng = np.random.default_rng(0)
    columns = rng.normal(0, 2, 5000), rng.normal(0, 2, 5000), rng.uniform(-0.99, 0.99, 5000)
    results = []
    for dtype in (torch.float32, torch.float64):
        points = vectors(*columns, dtype=dtype)
        value = log_cdf2(*points)
        value.sum().backward()
        results.append(torch.stack([value.detach(), *(p.grad for p in points)]).double())
    assert torch.allclose(*results, rtol=0.05, atol=0.01)
    assert ((results[0] - results[1]) / (1 + results[1].abs())).abs().mean() < 1e-3


@pytest.mark.parametrize("margin", [-800.0, -25, -1, 0, 2, 25])
def test_the_logistic_likelihood_matches_mpmath(margin):
    expected = -mpmath.log1p(mpmath.exp(-margin))
    assert log_win_probability(np.array(margin), np) == pytest.approx(float(expected), rel=1e-12)
    assert upset_probability(np.array(margin), np) == pytest.approx(
        float(-mpmath.expm1(expected)), abs=1e-15
    )

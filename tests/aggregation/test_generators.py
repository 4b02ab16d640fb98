from itertools import combinations, permutations

import numpy as np
import pytest

from prefbench.aggregation import coarsening
from prefbench.aggregation.coarsening import Coarsening, draw_counts, observation_probabilities
from prefbench.aggregation.generators import Mallows, PlackettLuce
from prefbench.errors import InputError

GENERATORS = [PlackettLuce([2, 9, 1, 4, 0.3]), Mallows(5, 0.7)]
LAMBDAS = ["1-2", "2-5", "4-5", "1-3=0.2,1-5=0.3,2-3=0.5", "full"]


def slow_probabilities(generator, chances):
    q = np.zeros((generator.size, generator.size))
    for order in permutations(range(generator.size)):
        if isinstance(generator, Mallows):
            weight = np.exp(-generator.phi * sum(a > b for a, b in combinations(order, 2)))
        else:
            theta = generator.theta[list(order)]
            weight = np.prod([theta[place] / theta[place:].sum() for place in range(len(order))])
        q[np.ix_(order, order)] += weight * chances
    return q / q.sum()


@pytest.mark.parametrize("text", LAMBDAS)
@pytest.mark.parametrize("generator", GENERATORS)
def test_exact_probabilities_match_a_sum_over_rankings(generator, text):
    setting = Coarsening.parse(text)
    expected = slow_probabilities(generator, setting.matrix(5))
    np.testing.assert_allclose(observation_probabilities(generator, setting), expected)


def test_coarsening_keeps_every_majority():
    theta = np.exp(np.random.default_rng(0).normal(0, 3, (200, 5)))
    for text in LAMBDAS:
        q = observation_probabilities(PlackettLuce(theta), Coarsening.parse(text))
        np.testing.assert_array_equal(q > q.swapaxes(1, 2), theta[:, :, None] > theta[:, None])


@pytest.mark.parametrize("enumerated", [7, 0], ids=["exact", "sampled"])
@pytest.mark.parametrize("text", LAMBDAS[-2:])
@pytest.mark.parametrize(
    "generator", [*GENERATORS, PlackettLuce([[1, 2, 3, 4, 9], [9, 4, 3, 2, 1]])]
)
def test_drawn_counts_accumulate_and_follow_the_probabilities(
    generator, text, enumerated, monkeypatch
):
    monkeypatch.setattr(coarsening, "MOST_ENUMERATED", enumerated)
    setting, pairs = Coarsening.parse(text), 10 if text == "full" else 1
    counts = draw_counts(generator, setting, [29_999, 30_000], 2, np.random.default_rng(0))
    assert counts.sum(axis=(2, 3)).tolist() == [[29_999 * pairs] * 2, [30_000 * pairs] * 2]
    assert (counts[1] >= counts[0]).all()
    expected = 30_000 * pairs * observation_probabilities(generator, setting)
    assert (np.abs(counts[1] - expected) <= 4.5 * np.sqrt(expected)).all()


@pytest.mark.parametrize("text", LAMBDAS)
def test_a_coarsening_reads_back_its_own_name(text):
    assert str(Coarsening.parse(text)) == text


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PlackettLuce([1]), "two items"),
        (lambda: PlackettLuce([1, 0]), "positive"),
        (lambda: PlackettLuce([1, np.inf]), "positive"),
        (lambda: PlackettLuce([1, 2, 1]).true_order(), "no true order"),
        (lambda: Mallows(1, 0.1), "two items"),
        (lambda: Mallows(3, -0.1), "not negative"),
        (lambda: Mallows(3, np.nan), "finite"),
        (lambda: Mallows(3, 0).true_order(), "none is true"),
        (lambda: Coarsening.parse("2-2"), "better first"),
        (lambda: Coarsening.parse("0-2"), "count from 1"),
        (lambda: Coarsening.parse("1-4").matrix(3), "K is 3"),
        (lambda: Coarsening.parse("1-2=-0.5,1-3=1.5"), "0 to 1"),
        (lambda: Coarsening.parse("1-2=nan"), "0 to 1"),
        (lambda: Coarsening.parse("1-2=0.5,1-3=0.4"), "sums to 0.9"),
        (lambda: Coarsening.parse("1-2=0.5,1-2=0.5"), "twice"),
        (lambda: Coarsening.parse("1,2"), "Cannot read"),
    ],
)
def test_bad_parameters_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()

import numpy as np
import pytest

from prefbench.numerics.matching import count_matches


@pytest.mark.parametrize("context", [0, 1, 3])
@pytest.mark.parametrize(
    ("items", "rated"),
    [
        pytest.param(7, 0.8, id="table"),
        pytest.param(60, 0.95, id="rows"),
        pytest.param(60, 0.12, id="look-up"),
    ],
)
def test_counts_match_a_loop_over_users(items, rated, context):
    rng = np.random.default_rng(0)
    ranks = (rng.random((items, 700)).argsort(0) + 1).astype(np.uint8) * (
        rng.random((items, 700)) < rated
    )
    asked = rng.random((items, 80)).argsort(0)[: context + 3]
    winners, losers = (
        np.r_[asked[:context], asked[-2:-1]],
        np.r_[asked[1 : context + 1], asked[-1:]],
    )
    expected = np.zeros((2, 80), int)
    for query in range(80):
        for user in ranks.T.tolist():
            sides = [
                (user[w], user[v]) for w, v in zip(winners[:, query], losers[:, query], strict=True)
            ]
            if all(map(all, sides)) and all(above > below for above, below in sides[:-1]):
                expected[int(sides[-1][0] < sides[-1][1]), query] += 1
    assert np.array_equal(count_matches(ranks, winners, losers), expected)

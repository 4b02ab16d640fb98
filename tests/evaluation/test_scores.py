import numpy as np
import pytest
from scipy import stats

from prefbench.evaluation.scores import Estimate, score, student_quantile
from tests.generated import marked_pairs


def scored(probability, outcome, user):
    return score(marked_pairs(probability, outcome, user))


def accuracy(*seeds):
    return Estimate.pooled([scores.sums for scores in seeds], "accuracy")


def test_scores_worked_by_hand():
    scores = scored([0.8, 0.8, 0.5, 0.8], [1, 0, 1, 0.5], np.arange(4))
    assert scores.accuracy == (1 + 0 + 0.5 + 0.5) / 4
    assert scores.log_loss == pytest.approx(-np.log([0.8, 0.2, 0.5, 0.4]).mean())
    assert scores.means["brier"] == pytest.approx((0.04 + 0.64 + 0.25 + 0.09) / 4)
    assert scores.tied_share == 0.25


def test_calibration_worked_by_hand():
    scores = scored([0.61, 0.37, 0.92, 0.92, 0.06, 0.94], [1, 1, 1, 0, 0, 1], np.arange(6))
    assert np.array(scores.calibration) == pytest.approx(
        np.array([[2, 0.62, 0.5], [4, 0.93, 0.75]])
    )


@pytest.mark.parametrize("freedom", [3, 10, 199])
def test_student_quantiles(freedom):
    for p in (0.975, 0.995):
        assert student_quantile(p, freedom) == pytest.approx(stats.t.ppf(p, freedom), rel=0.01)


def test_an_interval_is_students_over_people_however_the_seeds_share_them():
    rng, user = np.random.default_rng(0), np.repeat(np.arange(40), 50)
    outcome = rng.random(len(user)) < rng.random(40)[user]
    by_person = outcome.reshape(40, 50).mean(1)
    expected = stats.t.interval(0.95, 39, by_person.mean(), stats.sem(by_person))
    whole = scored(0.7, outcome, user)
    folds = [scored(0.7, outcome[user % 5 == k], user[user % 5 == k]) for k in range(5)]
    for seeds in ([whole], [whole] * 5, folds):
        assert accuracy(*seeds).interval() == pytest.approx(expected)


def test_a_sorted_file_gets_no_narrower_an_interval():
    user = np.arange(40_000)
    reach = accuracy(scored(0.7, user < 20_000, user)).reach()
    assert reach == pytest.approx(1.96 * 0.5 / 200, rel=0.15)


def test_intervals_cover_with_very_unequal_people():
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        user = np.repeat(np.arange(60), np.ceil(rng.lognormal(2, 1, 60)).astype(int))
        low, high = accuracy(
            scored(0.7, rng.random(len(user)) < rng.random(60)[user], user)
        ).interval()
        held.append(low < 0.5 < high)
    assert 0.91 < np.mean(held) < 0.99

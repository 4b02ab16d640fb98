"""Conditioning on wins and ties, and shares of whole sets, against plain simulation."""

import numpy as np
import pytest
import torch

from prefbench.numerics.comparisons import Sites, log_probability
from prefbench.numerics.largest import largest_shares


def gaussian(size, rank, own, seed=0):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(size, rank)) * (2 / rank) ** 0.5
    mean, covariance = rng.normal(0, 0.6, size), factor @ factor.T + np.diag(own * np.ones(size))
    draws = mean + rng.normal(size=(150_000, rank)) @ factor.T
    draws += np.sqrt(own) * rng.normal(size=draws.shape)
    return torch.tensor(mean)[None], torch.tensor(covariance)[None], draws


@pytest.mark.parametrize(
    ("size", "rank", "own"),
    [(2, 1, 1), (3, 2, 0.3), (4, 2, 0.3), (8, 2, 0), (8, 8, 0.01), (50, 2, 0.25), (30, 30, 0.1)],
)
def test_shares_of_a_set_match_simulation(size, rank, own):
    mean, covariance, draws = gaussian(size, rank, own)
    counted = np.bincount(draws.argmax(1), minlength=size) / len(draws)
    shares = largest_shares(mean, covariance)[0].numpy()
    assert shares == pytest.approx(counted, abs=0.007)
    seen = counted > 0
    assert counted[seen] @ np.log(counted[seen] / shares[seen]) < 2e-3


def test_wins_match_rejection_sampling():
    mean, covariance, draws = gaussian(5, 2, 1)
    mean, draws = mean + 1, draws + 1
    kept = draws[(draws > 0).all(1)]
    posterior = Sites(torch.zeros((1, 5), dtype=bool)).settle(mean, covariance, 1e-6)
    assert posterior.log_probability.item() == pytest.approx(
        np.log(len(kept) / len(draws)), abs=0.05
    )
    assert (mean[0] + covariance[0] @ posterior.score[0]).numpy() == pytest.approx(
        kept.mean(0), abs=0.05
    )
    lost = (posterior.root[0] @ covariance[0]).square().sum(0)
    assert (covariance[0].diagonal() - lost).numpy() == pytest.approx(kept.var(0), rel=0.12)


def test_a_tie_is_an_observed_zero_and_gradients_are_right():
    mean, covariance, _ = gaussian(4, 2, 1)
    tied = torch.ones((1, 4), dtype=bool)
    normal = torch.distributions.MultivariateNormal(mean, covariance)
    assert log_probability(mean, covariance, Sites(tied), 1e-9) == pytest.approx(
        normal.log_prob(0 * mean)
    )

    def value(mean, root):
        return log_probability(mean, root @ root.mT, Sites(torch.tensor([[0, 1, 0, 0]]) > 0), 1e-10)

    inputs = mean.requires_grad_(), torch.linalg.cholesky(covariance).requires_grad_()
    assert torch.autograd.gradcheck(value, inputs, atol=1e-4, fast_mode=True)


def test_an_absurd_step_does_not_spoil_the_next():
    mean, covariance, _ = gaussian(5, 2, 1)
    sites = Sites(torch.zeros((1, 5), dtype=bool))
    before = sites.settle(mean, covariance, 1e-6).log_probability
    assert sites.settle(mean, -100 * covariance, 1e-6).log_probability.isnan()
    assert sites.settle(mean, covariance, 1e-6).log_probability == pytest.approx(before)

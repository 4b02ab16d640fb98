"""What is particular to each family."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import prefbench
from prefbench.data.observations import Items, Observations
from prefbench.data.sources import synthetic
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.scores import mark, score
from prefbench.evaluation.splits import split_users
from prefbench.models.registry import FAMILIES
from prefbench.models.settings import Settings
from prefbench.models.training import fit_model
from prefbench.optim import backend
from tests.generated import choices_frame, pairs_frame, sparse_stars, utilities


def log_loss(model, test, context=4):
    test_set = draw_test_set(test, context, 20_000, seed=0)
    return score(mark(model.answer(test_set.questions), test_set)).log_loss


@pytest.mark.parametrize("family", ["logit", "probit-pairwise"])
def test_pair_families_see_nothing_but_pairs(family):
    """A ranking and its reverse cancel in every pair, so adding either kind changes nothing."""
    base = np.argsort(-utilities(200))
    camps, noise = (
        np.argsort(-utilities(200, seed=1)),
        np.random.default_rng(0).random((200, 8)).argsort(),
    )
    items = Items(list(range(8)))
    first, second = (
        prefbench.fit(Observations.from_orders(items, np.r_[base, extra, extra[:, ::-1]]), family)
        for extra in (camps, noise)
    )
    query = [[0, 4, 1, 5]], [[2, 6]]
    assert first.predict(*query) == pytest.approx(second.predict(*query), abs=1e-3)


@pytest.mark.parametrize("family", ["probit-ranking", "latent-class"])
@pytest.mark.parametrize(
    "frame", [pairs_frame(320, 8), choices_frame(320, 4, 3)], ids=["pairs", "choices"]
)
def test_a_persons_separate_answers_reveal_their_taste(family, frame):
    train, test = split_users(prefbench.load(frame), 0, 0.15)
    model = prefbench.fit(train, family)
    assert log_loss(model, test, 3) < log_loss(prefbench.fit(train, "logit"), test, 3) - 0.05
    # Camp mates are alike, though nobody was asked about these four together.
    assert model.predict([["d", "e"]], [["b", "f"]]) > 0.7


@pytest.mark.parametrize(
    "family", ["probit-best-of-three", "probit-ranking", "latent-class", "probit-moments"]
)
def test_anonymous_pairs_get_the_reason_and_what_to_collect(family):
    with pytest.raises(
        prefbench.UnsupportedError, match=r"cannot identify a covariance.*three items"
    ):
        prefbench.fit(pairs_frame(20, 3)[["winner", "loser"]], family)


def test_probit_ranking_never_builds_an_items_by_items_matrix(monkeypatch):
    largest, adam = [], backend._adam

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            largest.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    monkeypatch.setattr(
        backend, "_adam", lambda g, p, x, s: adam(g, p, x, replace(s, steps=4, tolerance=1e9))
    )
    with Watch():
        model = prefbench.fit(sparse_stars(250, 20_000, 100), "probit-ranking")
        model.predict([[0, 1, 2]], [[3, 4]])
    assert 20_000 < max(largest) < 20_000**2 / 100


@pytest.mark.parametrize("family", ["logit", "probit-pairwise", "probit-best-of-three"])
def test_features_predict_items_that_nobody_rated(family):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(30, 3)).astype(np.float32)
    features[1] = features[0]
    mean = features @ [0.7, -0.4, 0]
    data = synthetic.rankings(mean, np.eye(30), 300, rng).without_items(np.arange(30) < 6)
    model = fit_model(FAMILIES[family], data, Settings(features=features, new_items=True))
    assert np.corrcoef(model.mean[:6], mean[:6])[0, 1] > 0.98
    assert model.predict([[7, 8]], [[0, 1]]) == pytest.approx(0.5, abs=1e-3)
    alone = model.with_features(features[:6]).arrays["mean"]
    assert np.diff(alone) == pytest.approx(np.diff(model.arrays["mean"][:6]), abs=1e-3)


def test_features_that_can_express_anything_are_marked():
    settings = Settings(features=np.random.default_rng(0).normal(size=(8, 20)))
    assert (
        "express anything"
        in fit_model(FAMILIES["logit"], sparse_stars(50, 8, 8), settings).caveats[0]
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "oracle"])
@pytest.mark.parametrize("items", [8, 40])
def test_the_gpu_repeats_itself_and_agrees_with_the_cpu(family, items):
    train, test = split_users(sparse_stars(6000, items, items), 0, 0.2)
    cpu, gpu, again = (
        log_loss(prefbench.fit(train, family, device=d), test) for d in ("cpu", "cuda", "cuda")
    )
    assert gpu == again
    assert gpu == pytest.approx(cpu, abs=0.002)

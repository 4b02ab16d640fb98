"""The benchmark's claims, on the real data."""

import numpy as np
import pandas as pd
import pytest

import prefbench
from prefbench.data.sources.fetch import fetch
from prefbench.evaluation.draws import draw_test_set
from prefbench.models.tuning import loss_on

COPIES = {
    "sushi": "sushi",
    "jester": "jester",
    "movielens-1m": "movielens/ml-1m.zip",
    "netflix": "netflix/nf_prize_slice.tar.gz",
}
BEST_OF_THREE = "probit-best-of-three"


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("real")


@pytest.fixture
def fetched(real_data, shared_home, monkeypatch):
    monkeypatch.setenv("PREFBENCH_HOME", str(shared_home))

    def ready(source):
        if not (shared_home / "data" / source).exists():
            fetch(source, real_data / COPIES[source])

    return ready


def medians(data, measure, **options):
    (row,) = prefbench.table(data, **{"seeds": 1} | options)["rows"]
    return {model: cell[measure][1] for model, cell in row["cells"].items()}


@pytest.mark.parametrize(("data", "seeds"), [("sushi-a", 5), ("sushi-b", 3), ("jester", 1)])
def test_medians_reach_the_papers(fetched, data, seeds):
    fetched(data.split("-")[0])
    (row,) = prefbench.table(data, seeds=seeds)["rows"]
    cells = row["cells"]
    for model, cell in cells.items():
        assert cell["converged"], model
        assert cell["accuracy"][1] >= cell["paper"][1] - 0.02, model
    if data == "sushi-a":
        assert cells[BEST_OF_THREE]["accuracy"][1] >= cells["logit"]["accuracy"][1] + 0.01
        assert cells["probit-pairwise"]["log_loss"][1] < cells["logit"]["log_loss"][1] + 0.005


@pytest.mark.parametrize(
    ("data", "threshold"),
    [("sushi-a", None), ("sushi-b", None), ("netflix", None), ("movielens-1m", 1000)],
)
def test_triples_beat_the_logit_and_whole_rankings_are_no_worse(fetched, data, threshold):
    fetched("sushi" if "sushi" in data else data)
    loss = medians(
        data, "log_loss", models=["logit", BEST_OF_THREE, "probit-ranking"], min_ratings=threshold
    )
    assert loss[BEST_OF_THREE] < loss["logit"] - 0.001
    assert loss["probit-ranking"] < loss[BEST_OF_THREE] + 0.001


def test_probit_ranking_on_two_thousand_movies(fetched):
    fetched("movielens-1m")
    loss = medians("movielens-1m", "log_loss", models=["logit", "probit-ranking"], min_ratings=100)
    assert loss["probit-ranking"] <= loss["logit"] - 0.002


def test_a_long_context_widens_the_lead_on_jester(fetched):
    fetched("jester")
    accuracy = medians("jester", "accuracy", models=["logit", "probit-ranking"], context=16)
    assert accuracy["probit-ranking"] >= accuracy["logit"] + 0.018


@pytest.mark.parametrize("people", [30, 150])
@pytest.mark.parametrize("name", ["sushi-a", "sushi-b", "jester"])
def test_small_data_does_not_overfit(fetched, name, people):
    fetched(name.split("-")[0])
    data, excess = prefbench.load(name), []
    for seed in range(2):
        chosen = np.random.default_rng(seed).permutation(len(data)) < people
        test_set = draw_test_set(data.select(~chosen), 4, 20_000, seed)
        families = ("logit", "probit-pairwise", BEST_OF_THREE, "probit-ranking", "latent-class")
        models = (prefbench.fit(data.select(chosen), family, seed=seed) for family in families)
        losses = np.array([loss_on(test_set, m) for m in models])
        excess.append(losses - losses[0])
    assert np.mean(excess, axis=0).max() <= 0.005


def test_four_forms_of_sushi_a_give_the_same_predictions(real_data, tmp_path):
    order_file = real_data / "sushi/sushi3a.5000.10.order"
    orders = np.loadtxt(order_file, skiprows=1, dtype=int)[:, 2:]
    frame = pd.DataFrame(
        [(u, i, r + 1) for (u, r), i in np.ndenumerate(orders)], columns=["user", "item", "rank"]
    )
    frame.to_csv(tmp_path / "ranks.csv", index=False)
    answers = []
    for source in (
        order_file,
        real_data / "preflib/00014-00000001.soc",
        tmp_path / "ranks.csv",
        frame,
    ):
        model = prefbench.fit(source)
        by_mean = np.array(model.items, dtype=object)[np.argsort(model.mean)]
        asked = by_mean[np.random.default_rng(0).random((500, 10)).argsort()]
        answers.append(model.predict(asked[:, :4], asked[:, 4:6]))
    assert np.ptp(answers, axis=0).max() < 0.005

import csv
import tracemalloc
from functools import partial
from itertools import combinations

import numpy as np
import pytest

import prefbench
from prefbench.analysis.correlations import population as correlations
from prefbench.analysis.correlations.intervals import probit_intervals
from prefbench.analysis.correlations.population import Population, directions, mapped_items
from prefbench.analysis.design import typical_population
from prefbench.analysis.inspection import inspect_model, with_intervals
from prefbench.api.inspect import inspect
from prefbench.data.sources import synthetic
from prefbench.errors import UnsupportedError
from prefbench.models.base import Model
from prefbench.models.probit.model import Probit
from prefbench.numerics.belief import Belief
from prefbench.render.correlations_figure import correlation_figure
from tests.truths import Truth


def random_probit(n, seed=0):
    rng = np.random.default_rng(seed)
    return Probit(rng.normal(size=n), factor=rng.normal(size=(n, 3)), diagonal=rng.uniform(1, 3, n))


def dense_correlations(covariance):
    spread = np.sqrt(np.diagonal(covariance))
    return covariance / np.outer(spread, spread)


@pytest.fixture
def ranks(tmp_path):
    rng = np.random.default_rng(0)
    truth = typical_population(5, rng)
    orders = synthetic.rankings(truth.mean, truth.covariance, 200, rng).item.reshape(-1, 5)
    names = ["$a$ or $b$", "<b>x</b>", "=1+1", "[red]", "e"]
    lines = [f"{user},{names[item]},{rank + 1}" for (user, rank), item in np.ndenumerate(orders)]
    (path := tmp_path / "ranks.csv").write_text("\n".join(["user,item,rank", *lines]))
    return path


def trained(cli, data, family, folder):
    cli("train", data, "--model", family, "--out", path := folder / f"{family}.npz")
    return path


@pytest.mark.parametrize("n", [2, 3, 5, 60])
def test_extreme_pairs_match_a_sorted_list_of_all_pairs(n, monkeypatch):
    monkeypatch.setattr(correlations, "_BLOCK_CELLS", 200)
    model = random_probit(n)
    found, dense = inspect_model(model, 7), dense_correlations(model.covariance)
    plain = sorted(combinations(range(n), 2), key=lambda pair: dense[pair])
    assert [(p.first, p.second) for p in found.most] == plain[::-1][: len(found.most)]
    assert [(p.first, p.second) for p in found.least] == plain[: len(found.least)]
    assert len(set(found.pairs)) == len(found.pairs) == min(14, len(plain))
    assert [p.correlation for p in found.pairs] == pytest.approx(
        [dense[p.first, p.second] for p in found.pairs]
    )
    assert found.correlations.sd**2 == pytest.approx(model.covariance.diagonal())


def test_independent_items_show_the_baseline():
    found = inspect_model(Probit(np.zeros(10), np.eye(10)))
    assert [pair.correlation for pair in found.pairs] == pytest.approx([-1 / 9] * len(found.pairs))
    assert found.pairs
    assert found.baseline == -1 / 9


def test_the_heat_map_groups_blocks_and_keeps_the_extreme_pairs():
    block = np.arange(12) % 3
    found = inspect_model(Probit(np.zeros(12), np.eye(12) + (block[:, None] == block)))
    assert np.count_nonzero(np.diff(block[mapped_items(found.correlations, found.pairs)])) == 2
    found = inspect_model(model := random_probit(300))
    codes = mapped_items(found.correlations, found.pairs)
    assert len(codes) == 40
    assert {code for p in found.pairs for code in (p.first, p.second)} <= set(codes)
    dense = dense_correlations(model.covariance)
    assert found.correlations.among(codes) == pytest.approx(dense[np.ix_(codes, codes)])


def test_the_heat_maps_scale_fits_weak_correlations():
    weak = Probit(np.zeros(6), factor=np.repeat([[0.2], [-0.2]], 3, 0), diagonal=np.ones(6))
    (image,) = correlation_figure(inspect_model(weak)).axes[0].images
    within = dense_correlations(weak.covariance)[0, 1]
    assert image.get_clim() == pytest.approx((-0.4 - within, within))


def test_directions_are_the_planted_ones_and_independent_items_have_none():
    strong, weak = np.array([4, 2, 0, 0, -3, -3]), np.array([0, 0, 2, -2, 0, 0])
    turned = np.column_stack([strong, weak]) @ np.array([[0.6, 0.8], [-0.8, 0.6]])
    (first,) = directions(Population(np.zeros(6), turned, np.zeros(6)), 3, 2)
    assert (first.share, first.high, set(first.low)) == (pytest.approx(38 / 46), [0, 1], {4, 5})
    assert not inspect_model(Probit(np.zeros(6), np.eye(6))).directions
    # What sets two prompts apart is no disagreement, as their responses never meet.
    by_prompt = np.column_stack([[9, 9, 9, -9, -9, -9], [1, 0, -1, 2, 0, -1.9]])
    population = Population(np.zeros(6), by_prompt, np.zeros(6))
    (within,) = directions(population, 1, 1, np.arange(6) // 3)
    assert (within.high, within.low) == ([3], [5])


def test_a_users_family_is_inspected_by_its_beliefs():
    class Camps(Model):
        def beliefs(self, given):
            yield Belief.of(np.array([3.0, 1, 2]), np.array([[1.0], [1], [-2]]), np.ones(3))

    model = Camps()
    model.items = ["a", "b", "c"]
    found = inspect(model)
    assert found["mean"] == [1, -1, 0]
    assert found["most_correlated"][0] == {"items": ["a", "b"], "correlation": pytest.approx(1)}
    assert found["directions"][0]["high"] == ["c"]


def test_many_items_get_a_factor_and_no_square_matrix(cli_json, tmp_path):
    n, path = 8000, tmp_path / "model.npz"
    random_probit(n).save(path)
    cli_json("inspect", path)
    tracemalloc.start()
    found = cli_json("inspect", path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * n**2
    assert "covariance" not in inspect(random_probit(1000))
    assert "covariance" not in found
    trace = np.square(found["factor"]).sum() + np.sum(found["diagonal"]) * (1 - 1 / n)
    assert trace == pytest.approx(n)


@pytest.mark.parametrize(("stars", "widest"), [(None, 0.45), (5, 0.9)])
def test_intervals_cover_the_truth_however_much_the_model_is_shrunk(stars, widest):
    held, widths = [], []
    for seed in range(8):
        truth = Truth.named("factors" if seed % 2 else "independent", 5, seed)
        known = Probit(truth.mean, truth.covariance)
        shrunk = inspect_model(model := Probit(0.9 * known.mean, known.covariance + np.eye(5)), 2)
        found = with_intervals(model, shrunk, partial(truth.ratings, 600, seed, stars=stars))
        found = found.intervals
        pairs = [dense_correlations(known.covariance)[p.first, p.second] for p in shrunk.pairs]
        true = np.concatenate([known.mean, known.covariance.diagonal() ** 0.5, pairs])
        low, high = np.vstack([found.mean, found.sd, found.correlation]).T
        held += list((low < true) & (true < high))
        widths += list(high - low)
    assert np.mean(held) >= 0.93
    assert np.mean(widths) < widest


def test_the_errors_are_the_spread_between_samples():
    truth, no_pairs = Truth.named("independent", 4), np.zeros((0, 2), int)
    known = Probit(truth.mean, truth.covariance)
    ends = np.array(
        [
            probit_intervals(truth.ratings(300, seed), known.mean, known.covariance, no_pairs).mean
            for seed in range(25)
        ]
    )
    assert np.diff(ends).mean() == pytest.approx(2 * 1.96 * ends.mean(2).std(0).mean(), rel=0.2)


def test_no_interval_is_given_where_none_is_known_to_cover():
    truth = Truth.named("factors", 5)
    model = Probit(truth.mean, truth.covariance)
    for data, reason in (
        (truth.ratings(39), "40 people"),
        (truth.ratings(300, stars=2), "tied"),
        (truth.choices(300), "ratings or rankings"),
    ):
        found = with_intervals(model, inspect_model(model), lambda data=data: data)
        assert found.intervals is None
        assert reason in found.why_no_intervals


def test_every_format_has_the_same_intervals_or_says_why_not(cli, cli_json, ranks):
    path = trained(cli, ranks, "probit-moments", ranks.parent)
    text = cli("inspect", path, "--out", figure := ranks.with_name("map.svg")).stdout
    assert all(words in text for words in ("95% interval", "-1/(n-1) = -0.25", "<b>x</b>"))
    assert "$a$ or $b$" in figure.read_text()
    found = cli_json("inspect", path, "--refits", 3)
    pair = found["most_correlated"][0]
    assert pair["interval"][0] <= pair["correlation"] <= pair["interval"][1]
    assert "[{:.2f}, {:.2f}]".format(*pair["interval"]) in text
    assert pair["listed_again"] == 1
    best = next(csv.DictReader(cli("inspect", path, "--format", "csv").stdout.splitlines()))
    assert float(best["mean_high"]) == found["mean_interval"][np.argmax(found["mean"])][1]

    ranks.unlink()
    found = cli_json("inspect", path)
    assert found["identified"]
    assert "mean_interval" not in found
    assert np.trace(found["covariance"]) == pytest.approx(5)
    assert "There are no intervals" in cli("inspect", path).stdout
    cli("inspect", path, "--refits", 4, exit_code=2)


def test_a_pairwise_probit_is_marked_everywhere(cli, cli_json, ranks):
    path, figure = trained(cli, ranks, "probit-pairwise", ranks.parent), ranks.with_name("map.svg")
    found = cli_json("inspect", path, "--out", figure)
    assert not found["identified"]
    texts = found["caveats"][0], figure.read_text(), cli("inspect", path).stdout
    assert all("not identified" in text for text in texts)
    assert "95% interval" not in texts[-1]
    assert "cannot bound" in cli("inspect", path, "--refits", 5, exit_code=2).stderr


def test_other_families_show_what_they_have(ranks):
    found = inspect(prefbench.fit(ranks, "logit"), out=ranks.with_name("scores.pdf"))
    assert "covariance" not in found
    assert sum(found["mean"]) == pytest.approx(0, abs=1e-9)
    control = inspect(prefbench.fit(ranks, "probit-independent"))
    assert (control["identified"], control["most_correlated"]) == (True, [])
    with pytest.raises(UnsupportedError, match="no utilities"):
        inspect(Model())


def test_sushi(cli, cli_json, real_data, tmp_path):
    cli("fetch", "sushi", "--from", real_data / "sushi")
    found = cli_json("inspect", trained(cli, "sushi-a", "probit-best-of-three", tmp_path))
    code, covariance = found["items"].index, np.array(found["covariance"])
    assert covariance.diagonal().argmax() == code("uni")
    assert dense_correlations(covariance)[code("kappa_maki"), code("toro")] < -0.25
    assert any("unverified" in caveat.lower() for caveat in found["caveats"])


@pytest.mark.parametrize("family", ["probit-best-of-three", "probit-moments"])
def test_netflix_sequels(cli, cli_json, real_data, tmp_path, family):
    cli("fetch", "netflix", "--from", real_data / "netflix" / "nf_prize_slice.tar.gz")
    found = cli_json("inspect", trained(cli, "netflix", family, tmp_path))
    pairs = [pair["items"] for pair in found["most_correlated"][:5]]
    assert any(all("Lord of the Rings" in title for title in pair) for pair in pairs)

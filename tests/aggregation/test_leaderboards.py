import csv
import io
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import prefbench
from prefbench.aggregation import count_pairs, intervals
from prefbench.aggregation.breaking import comparisons_of, uncapped_weights
from prefbench.aggregation.residuals import surplus_wins
from prefbench.api.aggregate import aggregate
from prefbench.data.observations import Items, Observations, People
from tests.aggregation.voters import coverage, true_scores, votes

MEAN = np.linspace(1, -1, 6)


def answers(kind, rng, size=40, count=30):
    longest = {"pairs": 2, "ratings": size}.get(kind, 6)
    sizes = rng.integers(min(3, longest), longest + 1, count)
    item = np.concatenate([rng.permutation(size)[:k] for k in sizes])
    fixed = {
        "choices": lambda k: np.eye(k)[0],
        "best-worst": lambda k: np.eye(k)[0] - np.eye(k)[-1],
    }
    level = np.concatenate([fixed.get(kind, lambda k: rng.integers(3, size=k))(k) for k in sizes])
    owner = np.repeat(np.arange(count), sizes)
    return Observations.from_rows(kind, Items(list(range(size))), owner, item, level)


def pairs(*rows):
    return pd.DataFrame(rows, columns=["winner", "loser", "count"])


@pytest.mark.parametrize("kind", ["pairs", "ratings", "choices", "best-worst"])
def test_counts_and_residuals_match_a_loop_over_pairs(kind):
    rng = np.random.default_rng(0)
    data, scores = answers(kind, rng), rng.normal(0, 2, 40)
    wins, (surplus, met) = np.zeros((40, 40)), np.zeros((2, len(data.item)))
    for start, stop in zip(data.offsets, data.offsets[1:], strict=False):
        for a, b in combinations(range(start, stop), 2):
            tied, i, j = data.level[a] == data.level[b], data.item[a], data.item[b]
            if not tied or kind != "choices":
                wins[[i, j], [j, i]] += 1 - tied / 2, tied / 2
                error = 1 - tied / 2 - 1 / (1 + np.exp(scores[j] - scores[i]))
                surplus[[a, b]] += error, -error
                met[[a, b]] += 1
    np.testing.assert_allclose(count_pairs(data), wins)
    np.testing.assert_allclose(surplus_wins(data, scores), [surplus, met], atol=2e-3)
    assert comparisons_of(data, uncapped_weights(data)).sum() == wins.sum()


def test_the_closed_form_is_the_jackknife_whatever_the_chunks(monkeypatch):
    data = votes(np.random.default_rng(0), MEAN, 1, 150, 6000, 0.7)
    left_out = [
        aggregate(data.select(data.person != person), intervals=False).scores
        for person in np.unique(data.person)
    ]
    error = np.std(left_out, axis=0) * np.sqrt(len(left_out) - 1)
    ends = aggregate(data).intervals
    np.testing.assert_allclose(np.ptp(ends, axis=1), 2 * 2.0 * error, rtol=0.08)
    monkeypatch.setattr(intervals, "_CHUNK_ROWS", 1000)
    monkeypatch.setattr(intervals, "_SPARSE_COST", 0)
    np.testing.assert_allclose(aggregate(data).intervals, ends)


@pytest.mark.parametrize(("mean", "taste"), [(MEAN, 1), (0 * MEAN, 1), (MEAN, 0)])
def test_intervals_cover_with_unequal_voters(mean, taste):
    rng, truth = np.random.default_rng(0), true_scores(mean, taste).round(9)
    boards = [aggregate(votes(rng, mean, taste, 80, 1500, 1.5)) for _ in range(60)]
    scores, ranks, _ = np.mean([coverage(board, truth) for board in boards], axis=0)
    assert 0.9 <= scores <= 0.99 and ranks >= 0.95


def test_counted_strangers_get_the_textbook_interval():
    board = aggregate(pairs(("a", "b", 750), ("b", "a", 250)))
    centre, half = np.log(3) / 2, 1.96 / np.sqrt(1000 * 0.75 * 0.25) / 2
    assert board.intervals[0] == pytest.approx([centre - half, centre + half], abs=3e-4)
    assert board.rank_intervals.tolist() == [[1, 1], [2, 2]] and board.resampled == "answers"


def test_a_few_unanimous_votes_settle_nothing():
    board = aggregate(pairs(("a", "b", 3)))
    assert board.intervals[0, 0] < 0 and board.rank_intervals.tolist() == [[1, 2], [1, 2]]


def test_groups_never_compared_are_not_ranked_against_each_other():
    frame = pairs(("a", "b", 900), ("b", "a", 100), ("c", "d", 600), ("d", "c", 400))
    assert aggregate(frame).rank_intervals.tolist() == [[1, 3], [2, 4], [1, 3], [2, 4]]


def test_prompts_can_be_resampled_in_place_of_people():
    data = votes(np.random.default_rng(0), MEAN, 1, 30, 2000, 1)
    by_prompt = replace(data, prompt=data.person, person=np.arange(len(data)))
    board = aggregate(by_prompt, resample="prompts")
    np.testing.assert_allclose(board.intervals, aggregate(data).intervals)
    with pytest.raises(prefbench.InputError, match="no prompts"):
        aggregate(data, resample="prompts")


def test_an_item_that_one_person_judged_has_no_interval():
    rows = [(user, *"ab") for user in "xyz"] + [("x", *"ca")] * 40 + [("x", *"ac")] * 4
    found = aggregate(pd.DataFrame(rows, columns=["user", "winner", "loser"])).as_json()
    assert found["intervals"]["c"] is None and found["rank_intervals"]["c"] == [1, 3]
    assert found["intervals"]["a"]


def test_the_repair_of_many_items_does_not_swamp_their_wins():
    scores = aggregate(np.kron(np.eye(200), [[0, 100], [10, 0]])).scores
    assert scores[0] - scores[1] == pytest.approx(np.log(10), abs=0.1)


def test_survey_weights_count():
    people = People(["x", "y"], weight=np.array([3.0, 1]))
    orders = np.array([[0, 1], [1, 0]])
    data = Observations.from_orders(Items(["a", "b"]), orders, person=np.arange(2), people=people)
    assert np.ptp(aggregate(data).scores) == pytest.approx(np.log(3))


def test_a_heavy_person_is_pointed_out_with_what_they_change():
    crowd = [(f"u{n}", *("ab" if n % 4 else "ba")) for n in range(40)]
    frame = pd.DataFrame(crowd + [("loud", "b", "a")] * 60, columns=["user", "winner", "loser"])
    board = aggregate(frame)
    (note,) = (text for text in board.notes if "One person" in text)
    assert "60%" in note and "a is first" in note and board.rank_intervals[0, 0] == 1
    assert not any("One person" in text for text in aggregate(frame[:40]).notes)


def test_the_command_gives_elo_intervals_and_a_plot(cli, cli_json, tmp_path):
    pairs(("a", "b", 1000), ("b", "a", 100)).to_csv(path := tmp_path / "votes.csv", index=False)
    found = cli_json("aggregate", path, "--elo", "--out", tmp_path / "board.svg")
    assert found["scores"] == pytest.approx({"a": 1200, "b": 800})
    assert found == aggregate(path, elo=True).as_json()
    assert found["intervals"]["a"] == pytest.approx([1182, 1218], abs=1)
    assert "Elo rating" in (tmp_path / "board.svg").read_text()
    assert cli("aggregate", path, "--elo").stdout.startswith("a is clearly first.")
    row, _ = csv.DictReader(io.StringIO(cli("aggregate", path, "--elo", "--format", "csv").stdout))
    assert [float(row["score_low"]), float(row["score_high"])] == found["intervals"]["a"]
    assert "btl" in cli("aggregate", path, "--elo", "--method", "borda", exit_code=2).stderr


def btl_table(frame, **options):
    table = prefbench.aggregate(frame, **options).to_frame().sort_index()
    return table[["comparisons", "score", "score_low", "score_high"]].to_numpy()


@pytest.mark.parametrize("who", [{}, {"user": [1, 2, 3, 1, 4, 2]}, {"prompt": list("pqrstp")}])
def test_counts_copies_and_weights_of_1_give_one_leaderboard(who):
    counted = pd.DataFrame({"winner": list("abbcac"), "loser": list("bacbca"), **who})
    counted = counted.assign(count=[900, 100, 50, 50, 5, 5], tie=[0, 0, 0, 1, 0, 0])
    copies = counted.loc[counted.index.repeat(counted["count"])].drop(columns="count")
    expected = btl_table(copies)
    np.testing.assert_allclose(btl_table(counted), expected)
    for frame in (counted, copies):
        np.testing.assert_allclose(btl_table(frame.assign(w=1.0), weight="w"), expected)


@pytest.mark.parametrize("named", [True, False])
def test_a_tiny_weight_is_nearly_absence_from_a_leaderboard(named):
    random = np.random.default_rng(0)
    sides = random.random((600, 4)).argsort()
    votes = pd.DataFrame({"winner": sides[:, 0], "loser": sides[:, 1], "user": np.arange(600) // 6})
    votes["w"] = np.where(votes.user < 5, 1 + votes.user, 1e-7)
    votes["tie"] = (votes.user >= 50) * 1
    votes = votes if named else votes.drop(columns="user")
    found, expected = btl_table(votes, weight="w"), btl_table(votes[:30], weight="w")
    np.testing.assert_allclose(found, expected, atol=1e-3)

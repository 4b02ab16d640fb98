import csv
import io

import numpy as np
import pytest

from prefbench.aggregation import METHODS, aggregate

NAMES = ["007", "=1+1", "[red]", "NA"]
COUNTS = np.array([[0, 1, 2, 9], [7, 0, 4, 3], [4, 3, 0, 6], [1, 4, 9, 0]])


@pytest.fixture
def file(tmp_path):
    def write(*lines):
        (tmp_path / "data.csv").write_text("\n".join(lines) + "\n")
        return tmp_path / "data.csv"

    return write


@pytest.fixture
def matches(file):
    rows = (f"{NAMES[i]},{NAMES[j]},{n}" for (i, j), n in np.ndenumerate(COUNTS) if n)
    return file("winner,loser,count", *rows)


@pytest.mark.parametrize("method", ["btl", "mc2", "fas"])
def test_a_file_gives_what_its_matrix_gives(cli_json, matches, method):
    result, expected = cli_json("aggregate", matches, "--method", method), aggregate(COUNTS, method)
    assert result["order"] == [NAMES[item] for item in expected.order]
    if expected.scores is None:
        assert (result["scores"], result["cost"]) == (None, 19)
    else:
        assert result["scores"] == pytest.approx(dict(zip(NAMES, expected.scores, strict=True)))


@pytest.mark.parametrize(
    ("lines", "scores"),
    [
        ("user,item,rank u,a,1 u,b,2 u,c,3 v,b,1 v,a,2", [1.5, 1.5, 0]),
        ("user,item,rating u,a,5 u,b,5 u,c,1 v,a,4 v,b,2", [1.75, 1.25, 0]),
        ("task,item,chosen 1,a,1 1,b,0 1,c,0", [2, 0.5, 0.5]),
    ],
)
def test_each_layout_is_broken_into_pairs(cli_json, file, lines, scores):
    result = cli_json("aggregate", file(*lines.split()), "--method", "borda")
    assert result["scores"] == dict(zip("abc", scores, strict=True))


def test_side_by_side_shows_where_methods_disagree(cli, cli_json, matches):
    result = cli_json("aggregate", matches)
    assert list(result["methods"]) == list(METHODS)
    assert sorted(result["disputed"]) == sorted(NAMES)
    assert result["opposed_pairs"]["borda"]["btl"] == 1
    assert "disagree on 4 of 4 items" in cli("aggregate", matches).stdout
    rows = list(csv.DictReader(io.StringIO(cli("aggregate", matches, "--format", "csv").stdout)))
    assert list(rows[0]) == ["item", *METHODS, "spread"]
    assert (rows[0]["item"], rows[0]["btl"], rows[0]["fas-b"]) == ("'=1+1", "1", "2")


def test_agreement_is_said_plainly(cli, file):
    data = file("winner,loser,count", "a,b,3", "b,a,1")
    assert (
        "All methods agree." in cli("aggregate", data, "--method", "btl", "--method", "fas").stdout
    )


def test_repairs_and_separate_groups_are_reported(cli, file):
    data = file("winner,loser", "a,b", "c,d")
    notes = cli("aggregate", data, "--method", "btl").stderr
    assert "2 groups" in notes and "btl added 0.01" in notes
    assert "0.01" not in cli("aggregate", data, "--method", "borda").stderr


def test_fas_is_refused_or_left_out_for_many_items(cli, cli_json, file):
    data = file("winner,loser", *(f"i{i},i{(i + 1) % 30}" for i in range(30)))
    assert "copeland" in cli("aggregate", data, "--method", "fas", exit_code=2).stderr
    result = cli_json("aggregate", data)
    assert len(result["methods"]) == len(METHODS) - 3
    assert any("left out" in text for text in result["notes"])


def test_data_with_no_comparison_is_refused(cli, file):
    assert "two" in cli("aggregate", file("user,item,rating", "u,a,1", "v,b,2"), exit_code=2).stderr


def test_sushi_gives_the_same_order_by_name_and_as_preflib(cli, cli_json, real_data):
    cli("fetch", "sushi", "--from", real_data / "sushi")
    named = cli_json("aggregate", "sushi-a", "--method", "btl")
    assert (named["order"][0], named["order"][-1]) == ("toro", "kappa_maki")
    assert any("unverified" in text for text in named["notes"])
    listed = cli_json("aggregate", real_data / "preflib/00014-00000001.soc", "--method", "btl")
    assert list(listed["scores"].values()) == pytest.approx(list(named["scores"].values()))

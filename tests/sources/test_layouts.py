from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks import standins
from prefbench import limits
from prefbench.data.sources import archives, cache
from prefbench.data.sources.catalog import find_source
from prefbench.data.sources.fetch import fetch
from prefbench.data.sources.layouts import LAYOUTS
from prefbench.errors import InputError
from tests.sources import copies

ROWS = copies.star_rows()
NETFLIX, KAGGLE = copies.netflix(ROWS), copies.netflix(ROWS, combined=True)
SAMPLES = {
    "sushi": copies.sushi(),
    "jester": copies.jester(),
    "netflix": KAGGLE,
    **{s: copies.movielens(ROWS, s) for s in ("movielens-100k", "movielens-1m", "movielens-32m")},
}


def listed(data):
    rows = [(data.items.labels[i], level) for i, level in zip(data.item, data.level, strict=True)]
    return [rows[data.offsets[o] : data.offsets[o + 1]] for o in range(len(data))]


def grouped_slowly(rows):
    return [
        [
            (copies.LABELS[m], s)
            for u, m, s in sorted(rows, key=lambda r: (-r[2], r[1]))
            if u == user
        ]
        for user in sorted({row[0] for row in rows})
    ]


@pytest.mark.parametrize("block_bytes", [7, 2**20])
@pytest.mark.parametrize(
    "files",
    [
        NETFLIX,
        KAGGLE,
        {"any name.tar.gz": copies.prize_archive(NETFLIX)},
        {"archive.zip": copies.zipped(KAGGLE), "._archive.zip": b"resource fork"},
        {"outer.zip": copies.zipped({"inner.zip": copies.zipped(KAGGLE)})},
        {name: data.replace(b"\n", b"\r\n") for name, data in KAGGLE.items()},
        {name: data.rstrip() for name, data in NETFLIX.items()},
        NETFLIX | KAGGLE | {"prize.tgz": copies.prize_archive(NETFLIX)},
    ],
    ids=["folder", "kaggle", "nested", "zip", "zip in zip", "crlf", "no last newline", "all"],
)
def test_every_packing_of_netflix_gives_the_same_ratings(files, block_bytes, saved, monkeypatch):
    monkeypatch.setattr(archives, "BLOCK_BYTES", block_bytes)
    digest = fetch("netflix", saved(files)).digest
    assert listed(cache.load("netflix")) == grouped_slowly(ROWS)
    assert digest == fetch("netflix", saved(NETFLIX)).digest


@pytest.mark.parametrize(
    ("source", "step"),
    [("movielens-100k", 1), ("movielens-1m", 1), ("movielens-10m", 0.5), ("movielens", 0.5)],
)
@pytest.mark.parametrize("seed", range(3))
def test_movielens_layouts(source, step, seed, saved, monkeypatch):
    monkeypatch.setattr(archives, "BLOCK_BYTES", 100)
    rows = copies.star_rows(seed, step)
    fetch(source, saved(copies.movielens(rows, source)))
    data = cache.load(source)
    assert listed(data) == grouped_slowly(rows)
    assert data.items.details["text"][:2] == [
        "Plain (1999). Action, Western",
        "Comma, The: Part 2 (2001). Comedy",
    ]
    assert data.items.details["tmdb"][:2] == [862 if source == "movielens" else None, None]
    assert data.items.attributes["Comedy"] == [id % 2 == 0 for id in copies.LABELS]
    assert data.items.attributes["year"] == [1999, 2001, 1950, 1980, 1980, None]


def test_sushi_a_has_its_own_ids(saved):
    fetch("sushi", saved(SAMPLES["sushi"]))
    data = cache.load("sushi", "a")
    first_order = SAMPLES["sushi"]["sushi3a.5000.10.order"].splitlines()[1].split()[2:]
    assert (data.kind, data.item[:10].tolist()) == ("rankings", list(map(int, first_order)))
    assert (data.items.labels[7], data.items.attributes["price"][7]) == ("toro", 8.5)
    assert cache.load("sushi", "b").items.labels[7] == "dish_7"


def test_in_jester_zero_is_a_rating_and_99_is_none(saved):
    fetch("jester", saved(SAMPLES["jester"]))
    data = cache.load("jester")
    assert listed(data) == [
        [("joke 1", 0), ("joke 3", np.float32(-9.95))],
        [("joke 3", 10), ("joke 1", 4.5), ("joke 2", 4.5)],
    ]
    assert data.items.details["text"][1] == 'Q: Why 2? A: "So"'


@pytest.mark.parametrize(
    ("source", "name", "line", "text", "message"),
    [
        ("netflix", "combined_data_1.txt", 1, b"5,3,2004-01-02", "line 1: expected a movie's id"),
        ("netflix", "combined_data_1.txt", 21, b"5,6,2004-01-02", "line 21: .*found '5,6,"),
        ("netflix", "combined_data_1.txt", 20, b"x:", "line 20: a line with a colon"),
        ("netflix", "combined_data_1.txt", 1, b"2:", "movie 2 came before"),
        ("netflix", "movie_titles.csv", 2, b"", "no title for movie 2"),
        ("movielens-1m", "ml/ratings.dat", 30, b"1::2::nan::0", "ratings.dat, line 30"),
        ("movielens-1m", "ml/ratings.dat", 9, b"1::2::::0", "line 9"),
        ("movielens-1m", "ml/ratings.dat", 4, b"-1::2::3::0", "line 4"),
        ("movielens-1m", "ml/ratings.dat", 4, b"77::2::3::0\n77::2::3::1", "77 rates item 2 more"),
        ("movielens-32m", "ml/ratings.csv", 1, b"movieId,userId,rating,timestamp", "header"),
        ("movielens-32m", "ml/ratings.csv", 17, b"1,2", "line 17"),
        ("movielens-32m", "ml/movies.csv", 3, b"2,a, b,c", "movies.csv, line 3"),
        ("sushi", "sushi3a.5000.10.order", 5, b"0 10 0 1 2 3 4 5 6 7 8 8", "line 5: .*different"),
        ("sushi", "sushi3.idata", 3, b"", "line 4: expected the id 2"),
    ],
)
def test_a_bad_line_is_named(source, name, line, text, message, saved, monkeypatch):
    monkeypatch.setattr(archives, "BLOCK_BYTES", 150)
    lines = SAMPLES[source][name].split(b"\n")
    lines[line - 1] = text
    with pytest.raises(InputError, match=message):
        fetch(source, saved(SAMPLES[source] | {name: b"\n".join(lines)}))


@pytest.mark.parametrize("cell", [11, "good", ""])
def test_a_bad_jester_cell_is_named(cell, saved):
    with pytest.raises(InputError, match="line 2"):
        fetch("jester", saved(copies.jester([(2, 1, 2), (2, cell, 2)])))


def test_a_folder_of_releases_gives_the_one_asked_for_or_says_that_it_is_unclear(saved):
    other = copies.zipped(copies.movielens(ROWS[:-1], "movielens-10m"))
    folder = saved({"ml-1m.zip": copies.zipped(SAMPLES["movielens-1m"]), "ml-10m.zip": other})
    assert fetch("movielens-1m", folder).ratings == len(ROWS)
    assert fetch("movielens-10m", folder).ratings == len(ROWS) - 1
    (folder / "ml-1m.zip").rename(folder / "renamed.zip")
    with pytest.raises(InputError, match=r"differ\. Give `origin` just one copy"):
        fetch("movielens-1m", folder)


def test_one_release_is_not_taken_for_another(entries, saved):
    small = entries["sources"]["movielens-small"]
    small["expected"] = {"users": 12, "items": 6, "ratings": len(ROWS)}
    with pytest.raises(InputError, match="holds movielens-small, not movielens-32m"):
        fetch("movielens", saved(SAMPLES["movielens-32m"]))


@pytest.mark.parametrize("source", SAMPLES)
def test_a_folder_without_the_data_says_what_it_lacks(source, saved):
    with pytest.raises(InputError, match=r"has no .* Give `origin`"):
        fetch(source, saved({"notes.txt": b"none"}))


@pytest.mark.parametrize(
    "archive",
    [
        copies.zipped(KAGGLE)[:-30],
        copies.prize_archive(NETFLIX)[:-4],
        copies.tarred(dict(reversed(NETFLIX.items())), "")[:3072],
        b"<html>Not here</html>",
        b"",
    ],
    ids=["zip", "gzip checksum", "tar between files", "web page", "empty"],
)
def test_a_broken_archive_is_refused(archive, saved):
    with pytest.raises(InputError, match="get it again"):
        fetch("netflix", saved({"a": archive}) / "a")


@pytest.mark.parametrize("limit", ["ROWS", "ITEMS", "LINE_BYTES", "UNPACKED_BYTES"])
@pytest.mark.parametrize("source", ["netflix", "movielens-1m"])
def test_input_past_a_limit_is_refused(limit, source, saved, monkeypatch):
    monkeypatch.setattr(archives, "BLOCK_BYTES", 4)
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match="past the limit of 5"):
        fetch(source, saved({"a.zip": copies.zipped(SAMPLES[source])}))


def test_archives_nested_without_end_are_refused(saved):
    files = KAGGLE
    for _ in range(6):
        files = {"a.zip": copies.zipped(files)}
    with pytest.raises(InputError, match="Archives around"):
        fetch("netflix", saved(files))


@pytest.mark.parametrize("pack", [copies.zipped, copies.tarred])
def test_an_archive_writes_nothing_of_its_own(pack, saved, tmp_path, home):
    escaping = {f"../../{name}": data for name, data in KAGGLE.items()}
    archive = saved({"a": pack(escaping | {f"{tmp_path}/planted": b"x"})}) / "a"
    fetch("netflix", archive)
    written = {path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".lock"}
    assert written == {archive, home / "data/netflix/unverified.data"}


@pytest.mark.parametrize("source", SAMPLES)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(draws=st.data())
def test_mangled_bytes_give_sound_data_or_a_message(source, draws, saved):
    files = SAMPLES[source]
    pack = draws.draw(st.sampled_from([None, None, copies.zipped, copies.tarred]))
    if pack:
        files = {"a.zip" if pack is copies.zipped else "a.tgz": pack(files)}
    name = draws.draw(st.sampled_from(sorted(files)))
    start = draws.draw(st.integers(0, len(files[name])))
    end = start + draws.draw(st.sampled_from([0, 1, 2, 9, 10**6]))
    junk = draws.draw(st.binary(max_size=3) | st.text(':,|"\n\r\t-9.e', max_size=4).map(str.encode))
    folder = saved(files | {name: files[name][:start] + junk + files[name][end:]})
    entry = find_source(source)
    with suppress(InputError):
        for data in LAYOUTS[entry.layout](archives.Copy([folder]), entry.encoding).values():
            assert len(set(data.items.labels)) == len(data.items) and data.item_counts.all()
            for rows in listed(data):
                labels, levels = zip(*rows, strict=True)
                assert len(set(labels)) == len(labels)
                assert list(levels) == sorted(levels, reverse=True) and np.isfinite(levels).all()


def test_stand_ins_have_the_asked_size_and_are_marked(tmp_path):
    counts = np.array([400_000, 90_000, 9_000, 1_000])
    standins.write_netflix(tmp_path / "nf.tar.gz", counts, fraction=0.001)
    copy = fetch("netflix", tmp_path / "nf.tar.gz")
    assert (copy.users, copy.stand_in, copy.official, copy.complete) == (480, True, False, False)
    assert cache.load("netflix").item_counts.tolist() == [400, 90, 9, 1]
    assert standins.movielens_counts().sum() == find_source("movielens").expected["ratings"]
    standins.write_movielens(tmp_path / "ml.zip", fraction=0.0001)
    assert fetch("movielens", tmp_path / "ml.zip").stand_in


def test_the_real_data(real_data, cli_json):
    names = ["sushi", "jester", "movielens-100k", "movielens-small", "movielens-1m"]
    found = cli_json("fetch", *names, "--from", real_data)["sources"]
    assert [copy["name"] for copy in found if copy["complete"]] == names
    assert found[1]["official"]
    sushi = cache.load("sushi", "a")
    assert np.sum(sushi.item[::10] == sushi.items.labels.index("toro")) == 1713
    assert cache.load("sushi", "b").items.labels[8] == "toro"
    assert len(set(cache.load("jester").items.details["text"])) == 100
    assert fetch("netflix", real_data / "netflix").ratings == 837_586


@pytest.mark.parametrize("source", ["netflix", "movielens-100k", "movielens-32m", "jester"])
def test_users_keep_the_sources_ids(source, saved):
    fetch(source, saved(SAMPLES[source]))
    ids = [1, 2] if source == "jester" else sorted({row[0] for row in ROWS})
    assert cache.load(source).people.labels == ids


def test_sushis_ids_are_in_its_table_of_users(saved):
    ids = list(range(9000, 8960, -1))
    fetch("sushi", saved(SAMPLES["sushi"]))
    assert cache.load("sushi", "a").people.labels == list(range(1, 41))
    users = "".join(f"{id}\t0\t2\n" for id in ids).encode()
    fetch("sushi", saved(SAMPLES["sushi"] | {"sushi3.udata": users}))
    assert [cache.load("sushi", part).people.labels for part in "ab"] == [ids, ids]

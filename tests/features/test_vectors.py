import numpy as np
import pandas as pd
import pytest

from prefbench.data import features
from prefbench.data.observations import Items
from prefbench.errors import InputError

ITEMS = Items(["a", "b", "c"])
KEYS = ["c", "spare", "a", "b"]
VECTORS = np.random.default_rng(0).normal(size=(4, 16)).astype(np.float32)
WANTED = VECTORS[[2, 3, 0]]
FRAME = pd.DataFrame({"id": KEYS, "text": list("wxyz"), "embedding": VECTORS.tolist()})


def npy(path):
    np.save(path, VECTORS)
    path.with_suffix(".keys.txt").write_text("\n".join(KEYS) + "\n")


@pytest.mark.parametrize(
    "source",
    [
        FRAME,
        (KEYS, VECTORS),
        dict(zip(KEYS, VECTORS, strict=True)),
        pd.Series(list(VECTORS), KEYS),
        pd.DataFrame(VECTORS, KEYS),
        pd.DataFrame(VECTORS).add_prefix("e").assign(name=KEYS),
    ],
)
def test_vectors_in_memory_are_matched_by_key_and_unchanged(source):
    built = features.build(ITEMS, source)
    np.testing.assert_array_equal(built.matrix, WANTED)
    assert built.description["vectors"]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("e.parquet", FRAME.to_parquet),
        ("e.csv", FRAME.to_csv),
        ("e.csv", pd.DataFrame(VECTORS, KEYS).to_csv),
        ("e.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True)),
        ("e.npy", npy),
        ("e.npz", lambda path: np.savez(path, ids=KEYS, vectors=VECTORS)),
    ],
)
def test_vectors_in_a_file_are_not_categories(tmp_path, name, save):
    save(tmp_path / name)
    np.testing.assert_allclose(features.build(ITEMS, str(tmp_path / name)).matrix, WANTED, 1e-6)


def test_responses_are_found_by_id_text_or_prompt_and_response():
    details = {"prompt": ["p", "p", "q"], "response": ["Yes", "No", "Yes"], "id": [2, 3, 0]}
    items = Items(["x", "y", "z"], details | {"text": ["p Yes", "p No", "q Yes"]})
    both = {"prompt": list("qqpp"), "response": ["Yes", "No"] * 2, "v": list(VECTORS)}
    for source in (VECTORS, (["q Yes", "", "p Yes", "p No"], VECTORS), pd.DataFrame(both)):
        np.testing.assert_array_equal(features.build(items, source).matrix, WANTED)


@pytest.mark.parametrize("labels", [list("abcd"), [1, 2, 3, 4], [1, 2], ["00", "1", "2", "3"]])
def test_the_order_of_a_bare_array_is_never_guessed(labels):
    for source in (VECTORS, pd.DataFrame(VECTORS)):
        with pytest.raises(InputError, match="does not say which item"):
            features.build(Items(labels), source)


def test_other_columns_join_the_vectors_on_one_scale():
    matrix = features.build(ITEMS, FRAME.assign(price=[1, 2, 30, 400])).matrix
    assert matrix.shape == (3, 17)
    np.testing.assert_allclose([matrix[:, :16].var(0).mean(), matrix[:, 16].var()], 1, 1e-5)


@pytest.mark.parametrize("bad", [[1.0], [1.0, np.nan], None, [1.0, "x"]])
def test_a_bad_vector_is_named_by_its_row(bad):
    with pytest.raises(InputError, match="row 1"):
        features.build(ITEMS, {"a": [1.0, 2.0], "b": bad, "c": [0.0, 1.0]})


def test_a_pickle_is_not_loaded(tmp_path):
    np.save(path := tmp_path / "e.npy", np.array({"a": [1.0]}))
    with pytest.raises(InputError, match="Python objects"):
        features.build(ITEMS, path)


def test_identity_follows_vectors_and_keys(tmp_path):
    assert features.identity((KEYS, VECTORS)) == features.identity((KEYS, VECTORS.copy()))
    assert features.identity((KEYS, VECTORS)) != features.identity((KEYS[::-1], VECTORS))
    npy(path := tmp_path / "e.npy")
    before = features.identity(path)
    path.with_suffix(".keys.txt").write_text("\n".join(KEYS[::-1]))
    assert features.identity(path) != before

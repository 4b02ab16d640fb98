import subprocess
import sys

import pytest

from prefbench.data.sources import cache
from prefbench.data.sources.catalog import (
    Dataset,
    dataset_names,
    find_dataset,
    find_source,
    sources,
)
from prefbench.data.sources.fetch import fetch
from prefbench.data.sources.layouts import LAYOUTS
from prefbench.errors import InputError
from tests.sources import copies


def test_names_lead_to_sources_and_thresholds():
    assert find_dataset("ml-10k") == Dataset("movielens-32m", "all", 10_000)
    assert find_dataset("movielens") == Dataset("movielens-32m", "all", 0)
    assert find_dataset("sushi-b") == Dataset("sushi", "b", 0)
    assert find_dataset("votes.csv") is None
    assert all(find_dataset(name).source in sources() for name in dataset_names())
    assert {source.layout for source in sources().values()} == set(LAYOUTS)


@pytest.mark.parametrize(
    ("find", "name", "message"),
    [
        (find_dataset, "ml-100k", "ambiguous.*movielens-100k.*movielens-32m min_ratings=100000"),
        (find_dataset, "ml-1m", "ambiguous.*movielens-1m"),
        (find_dataset, "nf-50k", "netflix min_ratings=50000"),
        (find_dataset, "ml-latest-small", "movielens-small"),
        (find_dataset, "sushi", "sushi-a, sushi-b"),
        (find_source, "ml-1m", "movielens-1m"),
        (find_source, "nf-10k", "Use netflix"),
        (find_source, "../x", "Choose from: sushi"),
    ],
)
def test_a_near_miss_is_told_the_right_name(find, name, message):
    with pytest.raises(InputError, match=message):
        find(name)


def test_a_new_source_in_a_known_layout_is_one_entry(entries, saved):
    rows = copies.star_rows()
    expected = {"users": 12, "items": 6, "ratings": len(rows)}
    entries["sources"]["club"] = entries["sources"]["movielens-32m"] | {"expected": expected}
    assert fetch("club", saved(copies.movielens(rows, "club"))).complete
    dataset = find_dataset("club")
    assert len(cache.load(dataset.source, dataset.part).item) == len(rows)


def test_finding_a_stored_result_needs_no_heavy_library(saved):
    fetch("sushi", saved(copies.sushi()))
    script = (
        "import sys, prefbench.cli, prefbench.api.fetch, prefbench.data.features as f;"
        "import prefbench.data.sources.cache as c;"
        "c.describe('sushi'); f.identity('llm');"
        "assert not {'numpy', 'pandas', 'requests', 'torch'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

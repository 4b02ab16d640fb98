import pytest

from tests.generated import ratings_frame


@pytest.fixture
def ratings(tmp_path, monkeypatch):
    """A file of 1,000 people's ratings, in the working directory."""
    monkeypatch.chdir(tmp_path)
    ratings_frame(1000).to_csv("ratings.csv", index=False)
    return "ratings.csv"

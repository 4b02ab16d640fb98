import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from prefbench.cli import program

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets an empty home."""
    monkeypatch.setenv("PREFBENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("PREFBENCH_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PREFBENCH_TEST_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture
def cli():
    """Run a command in this process, check its exit code, and return click's result."""

    def run(*words, exit_code=0):
        result = CliRunner().invoke(program, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return run


@pytest.fixture
def cli_json(cli):
    return lambda *words, **checks: json.loads(cli(*words, "--format", "json", **checks).stdout)

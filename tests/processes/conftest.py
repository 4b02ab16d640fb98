import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

# A family that answers ½, after doing whatever a test puts in its fit.
FAMILY = """
import logging, os, signal, time
from pathlib import Path
import numpy as np
import prefbench

HERE = Path(__file__).parent

class Own(prefbench.Model):
    @classmethod
    def fit(cls, data, settings):
        {action}
        return cls()

    def probabilities(self, queries):
        return np.full(len(queries), 0.5)
"""


@pytest.fixture(scope="session")
def ratings(tmp_path_factory):
    """Enough users for one split, so that a cell is one fit."""
    rng, items = np.random.default_rng(0), ["é", "寿司", "c", "d", "e", "f"]
    slope = np.linspace(-1, 1, len(items))
    utility = rng.normal(size=(1000, len(items))) + rng.normal(0.5, 1, (1000, 1)) * slope
    lines = [f"u{u},{items[i]},{value:.2f}\n" for (u, i), value in np.ndenumerate(utility)]
    path = tmp_path_factory.mktemp("données") / "ratings.csv"
    path.write_text("user,item,rating\n" + "".join(lines), "utf-8")
    return path


@pytest.fixture
def family(tmp_path):
    def write(name, *lines):
        path = tmp_path / f"{name}.py"
        path.write_text(FAMILY.format(action="\n        ".join(lines or ["pass"])), "utf-8")
        return path

    return write


@pytest.fixture
def table(ratings):
    """The words of a small table of these models."""

    def words(*models, jobs=1):
        chosen = [word for model in models for word in ("--model", model)]
        return ["table", ratings, "--seeds", 1, "--queries", 300, "--jobs", jobs, *chosen]

    return words


class Process(subprocess.Popen):
    def finish(self, exit_code=0):
        """Its output, once it and everything that it started have closed their pipes."""
        out, err = self.communicate(timeout=300)
        assert self.returncode == exit_code, err
        return out, err

    def table(self):
        out, err = self.finish()
        assert "Traceback" not in err
        return json.loads(out)

    def wait_until(self, happened):
        deadline = time.monotonic() + 300
        while not (result := happened()):
            assert self.poll() is None, self.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return result

    def workers(self):
        found = []
        for child in psutil.Process(self.pid).children():
            with suppress(psutil.Error):
                found += [child] * ("--multiprocessing-fork" in child.cmdline())
        return found


@pytest.fixture
def start():
    """Start a module in a process group of its own, which ends with the test."""
    started = []

    def begin(*words, module="prefbench", env=(), prepare=lambda: None, **options):
        def in_child():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            prepare()

        process = Process(
            [sys.executable, "-m", module, *map(str, words)],
            env=os.environ | {"OMP_NUM_THREADS": "1"} | dict(env),
            start_new_session=True,
            preexec_fn=in_child,
            encoding="utf-8",
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )
        started.append(process)
        return process

    yield begin
    for process in started:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

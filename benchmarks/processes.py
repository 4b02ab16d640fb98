"""What one whole command costs, counting its worker processes."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import click
import psutil


def measure(*arguments, home=None, folder=None):
    """Run Python with these arguments: seconds, peak GB over all its processes, and its output."""
    environment = os.environ | ({"PREFBENCH_HOME": str(home)} if home else {})
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, env=environment, cwd=folder, stdout=output, stderr=errors)
        while True:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.02 if time.perf_counter() - start < 2 else 0.1)
                break
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            raise click.ClickException(
                f"{subprocess.list2cmdline(command)} failed: {errors.read()}"
            )
        return seconds, peak / 1e9, output.read()

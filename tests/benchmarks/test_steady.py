"""The benchmark of steady running still works, at a size where its figures mean nothing."""

import subprocess
import sys

import pytest

from bench import MISSED_TARGET
from tests.harness.paths import REPOSITORY


@pytest.mark.slow
def test_every_part_runs_and_its_rows_pass_their_check():
    command = [sys.executable, "-m", "bench.steady", "--records", "40000", "--repeats", "1", "--runs", "30"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)

    assert done.returncode in (0, MISSED_TARGET), done.stderr
    assert "| Backfill of 400,000: seconds" in done.stdout, done.stderr
    assert "| Failures in 30 scheduled runs | 0 |" in done.stdout
    assert "| Failures in 300 served commits | 0 |" in done.stdout


@pytest.mark.slow
def test_the_benchmark_of_live_tables_runs():
    done = subprocess.run(
        [sys.executable, "-m", "bench.live", "--seconds", "2"], cwd=REPOSITORY, capture_output=True, text=True
    )

    assert done.returncode in (0, MISSED_TARGET), done.stderr
    assert (done.stdout.count("95% visible"), done.stdout.count("% of a core")) == (4, 2), done.stderr

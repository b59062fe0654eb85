"""The benchmarks of exports still run, at a size where their figures mean nothing."""

import subprocess
import sys

import pytest

from bench import MISSED_TARGET
from tests.harness.paths import REPOSITORY


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "figure"),
    [
        (["bench.iceberg", "--only", "avro", "small", "--commits", "60"], "catalog, the later against the earlier"),
        (["bench.publishing"], "export: time for a row against spark"),
    ],
)
def test_each_run_is_measured_and_its_rows_are_checked(arguments, figure):
    command = [sys.executable, "-m", *arguments, "--records", "20000", "--repeats", "1"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)

    assert done.returncode in (0, MISSED_TARGET), done.stderr
    assert figure in done.stdout

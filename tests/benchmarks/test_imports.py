"""The benchmark still runs, at a size where its figures mean nothing."""

import os
import subprocess
import sys

import pytest

from bench import MISSED_TARGET
from bench.workloads import WORKLOADS
from tests.harness.paths import KAFKA_LIBS, REPOSITORY, SPARK_LIBS


@pytest.mark.slow
def test_every_workload_is_generated_imported_and_checked(tmp_path):
    for jars in (KAFKA_LIBS, SPARK_LIBS):
        (tmp_path / jars.name).symlink_to(jars)

    done = subprocess.run(
        [sys.executable, "-m", "bench", "--records", "1001", "--repeats", "1"],
        cwd=REPOSITORY,
        env={**os.environ, "KAFKA_IMPORT_CACHE": str(tmp_path)},
        capture_output=True,
        text=True,
    )

    assert done.returncode in (0, MISSED_TARGET), done.stderr
    # The tables are printed only after every workload's rows have passed their check.
    for workload in WORKLOADS:
        assert f"| {workload.name} " in done.stdout, done.stderr

"""A Spark cluster on loopback, whose two executors are processes of their own."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.harness.ports import LOOPBACK
from tests.harness.waiting import DEADLINE_SECONDS

SETTINGS = {
    "spark.driver.host": LOOPBACK,
    "spark.driver.bindAddress": LOOPBACK,
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
}


def environment(site: Path) -> dict[str, str]:
    """`site` holds the kafka_import package."""
    return {
        "PYTHONPATH": str(site),
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_LOCAL_HOSTNAME": LOOPBACK,
    }


class SparkCluster:
    def __init__(self, session: Any, folder: Path) -> None:
        self.session = session
        self._folder = folder
        self._driver = session.sparkContext._gateway.proc

    def executors(self) -> list[int]:
        """The process ids, among the children of this cluster's driver."""
        threads = Path(f"/proc/{self._driver.pid}/task").iterdir()
        children = [int(child) for thread in threads for child in _read(thread / "children").split()]
        return [pid for pid in children if "CoarseGrainedExecutorBackend" in _read(Path(f"/proc/{pid}/cmdline"))]

    def kill_an_executor(self) -> None:
        executors = self.executors()
        assert len(executors) == 2, executors
        os.kill(executors[0], signal.SIGKILL)

    def logs(self) -> str:
        """The driver's, the executors' and the event log, which holds every plan."""
        return "".join(_read(file) for file in (self._folder / "logs").rglob("*") if file.is_file())

    def stop(self) -> None:
        self.session.stop()
        self._driver.stdin.close()
        self._driver.wait(DEADLINE_SECONDS)


def _read(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


@contextmanager
def spark_cluster(folder: Path) -> Iterator[SparkCluster]:
    """Call it with `environment` set. A process can start one only once."""
    import pyspark

    # Workers keep their executors' logs under Spark's home, so the cluster gets a home of its own.
    home, logs = folder / "home", folder / "logs"
    for each in (home, logs / "work"):
        each.mkdir(parents=True)
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__path__[0], part))
    (home / "work").symlink_to(logs / "work")
    os.environ.update(SPARK_HOME=str(home), SPARK_SCALA_VERSION="2.13")
    short_lived = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        **SETTINGS,
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.extraJavaOptions": short_lived,
        "spark.executor.extraJavaOptions": short_lived,
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": str(logs),
        "spark.local.dir": str(folder / "scratch"),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.shuffle.partitions": "2",
    }
    from pyspark.sql import SparkSession

    cluster = SparkCluster(SparkSession.builder.config(map=dict(settings)).getOrCreate(), folder)
    try:
        yield cluster
    finally:
        cluster.stop()

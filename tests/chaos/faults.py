"""Each fault runs an import and disturbs it. It returns whether it struck, so that a miss is not counted."""

import copy
import random
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from subprocess import Popen, TimeoutExpired

import duckdb
from confluent_kafka import KafkaException
from confluent_kafka.cimpl import NewPartitions

from tests.chaos.checker import Target
from tests.chaos.cluster import NODES, Cluster
from tests.chaos.importer import Importer
from tests.harness.clients import SqlError, StockDuckDB
from tests.harness.registry import Fault, Registry

_MOST_PARTITIONS = 8


def add_partition(cluster: Cluster, partitions: dict[str, int], topic: str) -> bool:
    admin, wanted = cluster.admin(), partitions[topic] + 1
    # Without an answer it may still have been added, so the metadata decides.
    with suppress(KafkaException):
        admin.create_partitions([NewPartitions(topic, wanted)], request_timeout=3)[topic].result()
    if len(cluster.partitions(topic)) < wanted:
        return False
    partitions[topic] = wanted
    return True


class Faults:
    def __init__(
        self, cluster: Cluster, registry: Registry, importer: Importer, partitions: dict[str, int], seed: int
    ) -> None:
        self._cluster, self._registry, self._importer, self._partitions = cluster, registry, importer, partitions
        self._network = cluster.network
        self._chance = random.Random(f"faults {seed}")
        # Of an undisturbed import, so that faults are spread over a whole one on any machine.
        self._seconds, self._chunks = 1.0, 10

    def calibrate(self, target: Target) -> None:
        self._network.hold_at(None)
        started = time.monotonic()
        if self._importer.succeeds(self._importer.statement(target)):
            self._seconds, self._chunks = min(time.monotonic() - started, 2.0), self._network.chunks

    def importer_killed(self, target: Target) -> bool:
        with self._importing(target) as process, suppress(TimeoutExpired):
            try:
                process.wait(self._chance.uniform(0.2, 1.0) * self._seconds)
            finally:
                process.kill()
        return process.returncode == -signal.SIGKILL

    def importer_killed_at_commit(self, target: Target) -> bool:
        """The report is printed just before COMMIT. After that, the file is checkpointed and closed."""
        with self._importer.running(f"BEGIN; {self._importer.statement(target)}; COMMIT") as process:
            assert process.stdout is not None
            process.stdout.readline()
            time.sleep(10 ** self._chance.uniform(-4, -1))
            process.kill()
        return process.returncode == -signal.SIGKILL

    def backfill_killed(self, target: Target) -> bool:
        """The table is dropped and filled again. The first commit passes a row group, and the process dies later."""
        script = f"DROP TABLE IF EXISTS {target.table}; {self._importer.statement(target)}"
        share = 125_000 * self._partitions[target.topic] // len(NODES)
        with self._importer.running(script, ["--until-caught-up", f"--commit-every={share}"]) as process:
            assert process.stderr is not None
            notice = process.stderr.readline()
            time.sleep(10 ** self._chance.uniform(-3, -0.5))
            process.kill()
        return "committed" in notice and process.returncode == -signal.SIGKILL

    def broker_killed(self, target: Target) -> bool:
        if len(self._cluster.healthy()) < len(NODES):
            return False
        node, seconds = self._chance.choice(NODES), self._chance.uniform(0, 2)
        return self._midway(target, lambda: self._cluster.kill(node, seconds))

    def broker_frozen(self, target: Target) -> bool:
        """Some freezes outlast the broker's session, so that it wakes as a deposed leader."""
        if len(healthy := self._cluster.healthy()) < 2:
            return False
        node, seconds = self._chance.choice(healthy), self._chance.choice([0.3, 0.6, 1, 4.5])
        return self._midway(target, lambda: self._cluster.freeze(node, seconds))

    def leaders_moved(self, target: Target) -> bool:
        return self._midway(target, lambda: self._cluster.move_leaders(target.topic))

    def connections_cut(self, target: Target) -> bool:
        return self._midway(target, self._network.cut)

    def connections_slowed(self, target: Target) -> bool:
        try:
            return self._midway(target, lambda: setattr(self._network, "delay", self._chance.uniform(0.01, 0.15)))
        finally:
            self._network.delay = 0

    def registry_down(self, target: Target) -> bool:
        kinds: list[Fault] = [500, 503, "hang-up", "silence"]
        self._registry.requests.clear()
        self._registry.fail(self._chance.choice(kinds))
        with self._importing(target) as process:
            while not self._registry.requests and process.poll() is None:
                time.sleep(0.005)
            has_struck = bool(self._registry.requests)
            with suppress(TimeoutExpired):
                process.wait(self._chance.choice([0.1, 0.3, 0.6, 4]))
            self._registry.recover()
        return has_struck

    def partition_added(self, target: Target) -> bool:
        add = partial(add_partition, self._cluster, self._partitions, target.topic)
        return self._partitions[target.topic] < _MOST_PARTITIONS and self._midway(target, add)

    def two_processes(self, target: Target) -> bool:
        script, options = self._importer.statement(target), self._chance.choice([[], ["--lock-timeout", "30s"]])
        with self._importer.running(script, options) as first, self._importer.running(script, options):
            return first.poll() is None

    def two_connections(self, target: Target) -> bool:
        """Within one process no file lock keeps them apart. It has struck if one of them lost a conflict."""

        def loses(client: StockDuckDB) -> bool:
            try:
                client.run(self._importer.statement(target))
            except SqlError as error:
                if any(sign in str(error).lower() for sign in ("conflict", "duplicate key")):
                    return True
                if not isinstance(error.__cause__, duckdb.ConnectionException):
                    self._importer.wrong_errors.append(repr(error.__cause__))
            return False

        with closing(StockDuckDB(self._importer.database)) as first, ThreadPoolExecutor() as threads:
            second = copy.copy(first)
            second.connection = first.connection.cursor()
            with closing(second):
                return any(list(threads.map(loses, [first, second])))

    def disk_full(self, target: Target) -> bool:
        """A low limit tears the write-ahead log. A higher one stops the checkpoint, which leaves that log behind."""
        database = self._importer.database
        limit = self._chance.randrange(self._chance.choice([20_000, database.stat().st_size]))
        log = database.with_name(f"{database.name}.wal")
        with self._importer.running(self._importer.statement(target), file_size_limit=limit) as process:
            pass
        return process.returncode == 1 or (process.returncode == 0 and log.exists())

    @contextmanager
    def _importing(self, target: Target) -> Iterator[Popen[str]]:
        is_backfill = target.is_created or self._chance.random() < 0.15
        options = (
            ["--until-caught-up", "--commit-every", "20000" if target.is_created else "1000"] if is_backfill else []
        )
        with self._importer.running(self._importer.statement(target), options) as process:
            yield process

    def _midway(self, target: Target, strike: Callable[[], bool | None]) -> bool:
        """Strikes while the importer has half of some answer from a broker."""
        self._network.hold_at(self._chance.randint(1, self._chunks))
        with self._importing(target) as process:
            try:
                while not self._network.is_holding.wait(0.01):
                    if process.poll() is not None:
                        return False
                return strike() is not False
            finally:
                self._network.release()


# How often each is drawn. A killed broker is rare because it takes so long to come back.
WEIGHTS: dict[Callable[[Faults, Target], bool], int] = {
    Faults.importer_killed: 12,
    Faults.importer_killed_at_commit: 24,
    Faults.backfill_killed: 5,
    Faults.broker_killed: 3,
    Faults.broker_frozen: 6,
    Faults.leaders_moved: 10,
    Faults.connections_cut: 14,
    Faults.connections_slowed: 5,
    Faults.registry_down: 6,
    Faults.partition_added: 3,
    Faults.two_processes: 4,
    Faults.two_connections: 5,
    Faults.disk_full: 10,
}

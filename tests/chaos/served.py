"""Faults that strike a server with followers, while readers note what they see."""

import random
import resource
import threading
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import psycopg

from tests.chaos.checker import Target
from tests.chaos.cluster import NODES, Cluster
from tests.chaos.faults import add_partition
from tests.chaos.importer import Importer
from tests.chaos.producers import Entry
from tests.harness.clients import Program
from tests.harness.registry import Registry
from tests.harness.server import Server
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

_VIEW = """SELECT kafka_partition, max(kafka_offset), count(*), count(DISTINCT n), (FROM tally)
    FROM with_offsets GROUP BY ALL"""
# It commits with the import, so a reader finds the two equal unless it sees half a transaction.
_TALLY = "UPDATE tally SET rows = (SELECT count(*) FROM with_offsets)"

# For each partition: its highest offset, its rows, how many of them differ, and the tally.
View = list[tuple[int, int, int, int, int]]


class Served:
    def __init__(
        self,
        cluster: Cluster,
        registry: Registry,
        importer: Importer,
        targets: list[Target],
        partitions: dict[str, int],
        seed: int,
    ) -> None:
        self._cluster, self._registry, self._importer, self._partitions = cluster, registry, importer, partitions
        self._chance = random.Random(f"served {seed}")
        self._server, self._running = Server(Program(importer.database)), ExitStack()
        self._server.jobs_file.write_text("")
        self._scripts = {target.table: importer.statement(target) for target in targets}
        self._scripts["with_offsets"] = f"BEGIN; {self._scripts['with_offsets']}; {_TALLY}; COMMIT"
        for table, script in self._scripts.items():
            self._server.add(table, script, follow=True, min_interval="300ms")
        self._server.program.run(f"CREATE TABLE tally (rows BIGINT); INSERT INTO tally VALUES (0); {_TALLY}")
        # Each reader's, in their order.
        self.views: list[list[View]] = [[], []]

    @contextmanager
    def serving(self) -> Iterator[None]:
        has_ended = threading.Event()
        with self._running, ThreadPoolExecutor() as threads:
            self._start()
            readers = [threads.submit(self._read, views, has_ended) for views in self.views]
            try:
                yield
            finally:
                has_ended.set()
            for reader in readers:
                reader.result()

    def inject(self, wanted: int, log: Callable[[str], object]) -> Counter[str]:
        """Every kind strikes at least once."""
        kinds, struck = list(SERVED_WEIGHTS), Counter[str]()
        drawn = kinds + self._chance.choices(kinds, list(SERVED_WEIGHTS.values()), k=max(0, wanted - len(kinds)))
        for fault in self._chance.sample(drawn, len(drawn)):
            time.sleep(self._chance.uniform(0.2, 1.2))
            wait_until(lambda fault=fault: fault(self) is not False, f"{fault.__name__} to strike")  # type: ignore[misc]
            struck[fault.__name__] += 1
            log(f"served, fault {struck.total()}: {fault.__name__}")
            self._judge_errors()
        return struck

    def await_numbers(self, numbers: set[int]) -> None:
        """The followers must get there by themselves, once a command has ended their waits after failures."""
        tables = "FROM checkpoint_only SELECT n UNION ALL FROM compacted SELECT n"
        self._server.program.run("SELECT 1")
        self._server.await_rows(f"SELECT count(*) FROM ({tables}) WHERE n IN {sorted(numbers)}", [(len(numbers),)])
        self._judge_errors()

    def server_killed(self) -> None:
        self._process.kill()
        self._start()

    def server_stopped(self) -> None:
        self._running.close()
        if self._process.returncode != 0:
            self._importer.wrong_errors.append(f"a stop ended with {self._process.returncode}: {self._server.log}")
        self._start()

    def disk_full(self) -> None:
        """The server either goes on, or ends so that it is started again."""
        _, hard = resource.prlimit(self._process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(self._process.pid, resource.RLIMIT_FSIZE, (self._chance.randrange(20_000, 200_000), hard))
        time.sleep(1.5)
        with suppress(ProcessLookupError):
            resource.prlimit(self._process.pid, resource.RLIMIT_FSIZE, (hard, hard))

        def has_come_through() -> bool:
            # Once it has ended, the command would open the file itself.
            takes_writes = self._server.program.invoke("run", self._importer.database, "-c", _TALLY).returncode == 0
            return self._process.poll() is not None or takes_writes

        wait_until(has_come_through, "the server to take writes or to end")
        if self._process.poll() is not None:
            if self._process.returncode != 75:
                self._importer.wrong_errors.append(
                    f"a full disk ended with {self._process.returncode}: {self._server.log}"
                )
            self._start()

    def command_beside_a_job(self) -> None:
        self._importer.succeeds(self._chance.choice(list(self._scripts.values())))

    def broker_killed(self) -> bool:
        if is_whole := len(self._cluster.healthy()) == len(NODES):
            self._cluster.kill(self._chance.choice(NODES), self._chance.uniform(0, 2))
        return is_whole

    def broker_frozen(self) -> bool:
        if may_freeze := len(healthy := self._cluster.healthy()) >= 2:
            self._cluster.freeze(self._chance.choice(healthy), self._chance.choice([0.3, 0.6, 1, 4.5]))
        return may_freeze

    def leaders_moved(self) -> bool:
        return self._cluster.move_leaders(self._chance.choice(list(self._partitions)))

    def connections_cut(self) -> None:
        self._cluster.network.cut()

    def registry_down(self) -> None:
        """Only a server that has just started asks for schemas."""
        self._registry.fail(503)
        self.server_killed()
        time.sleep(self._chance.uniform(0.2, 2))
        self._registry.recover()

    def partition_added(self) -> bool:
        return add_partition(self._cluster, self._partitions, self._chance.choice(list(self._partitions)))

    def _start(self) -> None:
        self._running.close()
        self._process = self._running.enter_context(self._server.running())

    def _judge_errors(self) -> None:
        for name in self._scripts:
            error = self._server.job(name)["last_error"]
            is_wrong = (
                error
                and not error["retryable"]
                and not any(sign in error["message"] for sign in ("File too large", "invalidated"))
            )
            if is_wrong and error["message"] not in self._importer.wrong_errors:
                self._importer.wrong_errors.append(error["message"])

    def _read(self, views: list[View], has_ended: threading.Event) -> None:
        while not has_ended.wait(0.1):
            # The server is down now and then, and has no port until it has started.
            with (
                suppress(psycopg.OperationalError, psycopg.InternalError, IndexError),
                self._server.reader(connect_timeout=int(DEADLINE_SECONDS)) as reader,
            ):
                while not has_ended.wait(0.3):
                    views.append(reader.execute(_VIEW).fetchall())


def misreadings(views: Sequence[View], consumed: Sequence[Entry]) -> list[str]:
    """Each view must have every record up to its highest offsets once, and no fewer than the view before it."""
    offsets, problems, reached = defaultdict(list), [], dict[int, int]()
    for entry in sorted(consumed, key=lambda entry: entry.offset):
        offsets[entry.partition].append(entry.offset)
    for view in views:
        signs = {
            "a gap": any(different < bisect_right(offsets[part], last) for part, last, _, different, _ in view),
            "a repeat": any(rows > bisect_right(offsets[part], last) for part, last, rows, _, _ in view),
            "half a transaction": any(tally != sum(line[2] for line in view) for *_, tally in view),
            "less than before": any(
                {line[0]: line[1] for line in view}.get(part, -1) < last for part, last in reached.items()
            ),
        }
        problems += [f"a reader saw {sign}: {view}" for sign, is_there in signs.items() if is_there]
        reached = {part: last for part, last, *_ in view}
    return problems[:10] if views else ["a reader saw nothing"]


SERVED_WEIGHTS: dict[Callable[[Served], bool | None], int] = {
    Served.server_killed: 20,
    Served.server_stopped: 5,
    Served.disk_full: 5,
    Served.command_beside_a_job: 12,
    Served.broker_killed: 2,
    Served.broker_frozen: 6,
    Served.leaders_moved: 10,
    Served.connections_cut: 14,
    Served.registry_down: 3,
    Served.partition_added: 2,
}

"""An incremental EXPORT under injected faults. Exits 1 if a row is lost, repeated or out of order."""

import argparse
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import Popen, TimeoutExpired

from tests.chaos.cluster import NODES, Cluster
from tests.harness.clients import Program
from tests.harness.sql import export
from tests.harness.topic import Topic
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

_TOPIC = "published"


class Trial:
    """Each fault disturbs a run that has new rows to send, and says whether it struck."""

    def __init__(self, cluster: Cluster, seed: int) -> None:
        self._cluster, self._network, self._chance = cluster, cluster.network, random.Random(seed)
        # With no file to lock, only Kafka keeps rivals apart.
        self._program = Program(Path(":memory:"))
        # With these, glibc makes a use of freed memory fail.
        self._program.environment |= {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
        self.rows = 0
        # The source has lost this many of its oldest rows, all of them sent. That makes a run audit the others.
        self._pruned = self._sent = 0
        self.faults: Counter[str] = Counter()
        self.endings: Counter[int] = Counter()
        self.problems: list[str] = []
        self._seconds, self._chunks = 1.0, 20

    def run(self, faults: int) -> None:
        replicas = [NODES[place:] + NODES[:place] for place in range(len(NODES))]
        self._cluster.create_topic(_TOPIC, replicas, {})
        self._catch_up()
        weights = {
            self.killed: 10,
            self.killed_before_an_answer: 25,
            self.rival: 12,
            self.overtaken_while_asleep: 14,
            self.connections_cut: 25,
            self.leaders_moved: 6,
            self.broker_frozen: 4,
            self.broker_killed: 2,
        }
        while self.faults.total() < faults or len(+self.faults) < len(weights):
            # Only one broker is away at a time.
            outages = () if len(self._cluster.healthy()) == len(NODES) else (self.broker_frozen, self.broker_killed)
            possible = [fault for fault in weights if fault not in outages]
            unseen = [fault for fault in possible if not self.faults[fault.__name__]]
            [fault] = unseen[:1] or self._chance.choices(possible, [weights[fault] for fault in possible])
            # Some are enough for several steps.
            self.rows += 2 * (100_000 if self._chance.random() < 0.04 else self._chance.randint(1, 500))
            if self._chance.random() < 0.3:
                self._pruned = self._chance.randint(self._pruned, max(self._pruned, self._sent - 2))
            self.faults[fault.__name__] += fault()
        self._cluster.heal()
        self._catch_up()
        self._compare()

    def killed(self) -> bool:
        with self._exporting() as process, suppress(TimeoutExpired):
            try:
                process.wait(self._chance.uniform(0.3, 1) * self._seconds)
            finally:
                process.kill()
        return process.returncode == -signal.SIGKILL

    def killed_before_an_answer(self) -> bool:
        return self._midway(lambda process: process.kill())

    def rival(self) -> bool:
        with self._exporting() as first:
            time.sleep(self._chance.uniform(0, 0.7) * self._seconds)
            with self._exporting():
                return first.poll() is None

    def overtaken_while_asleep(self) -> bool:
        def overtake(process: Popen[str]) -> None:
            process.send_signal(signal.SIGSTOP)
            self._network.release()
            self.rows += 2
            with self._exporting():
                pass
            process.send_signal(signal.SIGCONT)

        return self._midway(overtake, may_be_overtaken=True)

    def connections_cut(self) -> bool:
        return self._midway(lambda _: self._network.cut())

    def leaders_moved(self) -> bool:
        topic = self._chance.choice([_TOPIC, f"__kafka-import-{_TOPIC}", "__transaction_state"])
        return self._midway(lambda _: self._cluster.move_leaders(topic))

    def broker_frozen(self) -> bool:
        node, seconds = self._chance.choice(NODES), self._chance.choice([0.3, 1, 4.5])
        return self._midway(lambda _: self._cluster.freeze(node, seconds))

    def broker_killed(self) -> bool:
        node = self._chance.choice(NODES)
        return self._midway(lambda _: self._cluster.kill(node, 0.5))

    @contextmanager
    def _exporting(self, may_be_overtaken: bool = False) -> Iterator[Popen[str]]:
        properties = {
            "BOOTSTRAP_SERVERS": self._cluster.proxied_servers,
            "TOPIC_NAME": _TOPIC,
            "RECORD_VALUE_FORMAT": "json",
            "KEY_COLUMNS": "id",
            "EXPORT_NAME": _TOPIC,
            "CURSOR_COLUMN": "pair",
            "TRANSACTION_TIMEOUT_MS": 2400,
            "STALL_TIMEOUT_MS": 4000,
        }
        source = f"(SELECT range AS id, range // 2 AS pair FROM range({self._pruned}, {self.rows}))"
        offered = self.rows
        with self._program.running(export(source, properties)) as process:
            yield process
            errors = process.communicate(timeout=DEADLINE_SECONDS)[1]
        self.endings[process.returncode] += 1
        self._sent = max(self._sent, offered) if process.returncode == 0 else self._sent
        # One that slept before it connected finds a cursor past all its own rows.
        is_outdated = may_be_overtaken and "every row lies below the cursor" in errors
        if process.returncode not in (0, 75, -signal.SIGKILL) and not is_outdated:
            self.problems.append(f"exit {process.returncode}: {errors}")

    def _midway(self, strike: Callable[[Popen[str]], bool | None], may_be_overtaken: bool = False) -> bool:
        """Strikes while the export has half of some answer, and most often of one of its last."""
        self._network.hold_at(round(self._chance.triangular(1, self._chunks, self._chunks)))
        with self._exporting(may_be_overtaken) as process:
            try:
                while not self._network.is_holding.wait(0.005):
                    if process.poll() is not None:
                        return False
                return strike(process) is not False
            finally:
                self._network.release()

    def _catch_up(self) -> None:
        def succeeds() -> bool:
            self._network.hold_at(None)
            started = time.monotonic()
            self.rows += 20
            with self._exporting() as process:
                pass
            self._seconds, self._chunks = time.monotonic() - started, self._network.chunks
            return process.returncode == 0

        # The first also makes topics, so the second says what a run takes.
        for _ in range(2):
            wait_until(succeeds, f"an export to succeed: {self.problems}")

    def _compare(self) -> None:
        topic, seen = Topic(self._cluster.brokers[1], _TOPIC), []
        topic.partitions = len(NODES)
        topic.await_leaders()
        topic.await_transactions()
        for partition in range(topic.partitions):
            ids = [json.loads(value or "")["id"] for value in topic.read(partition).values()]
            if ids != sorted(ids):
                self.problems.append(f"partition {partition} is out of order")
            seen += ids
        lost, repeated = len(set(range(self.rows)) - set(seen)), len(seen) - len(set(seen))
        if lost or repeated or len(seen) != self.rows:
            self.problems.append(f"of {self.rows} rows, {lost} are lost and {repeated} repeated")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos.publishing", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=200, help="default: 200")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        trial = Trial(cluster, options.seed)
        trial.run(options.faults)
    print(f"{trial.faults.total()} faults, {trial.rows} rows, {len(trial.problems)} problems")
    print(f"  faults: {dict(trial.faults)}\n  runs by exit code: {dict(trial.endings)}")
    print("".join(f"  PROBLEM: {problem}\n" for problem in trial.problems), end="")
    return 1 if trial.problems else 0


if __name__ == "__main__":
    sys.exit(main())

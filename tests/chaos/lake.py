"""Exports to one Iceberg table under injected faults. Exits 1 if a record is lost or repeated."""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.harness.broker import Broker
from tests.harness.iceberg.proxy import Proxy, is_commit
from tests.harness.iceberg.servers import Catalog, Java, JavaError, Minio
from tests.harness.iceberg.table import IcebergLake
from tests.harness.producer import Record, produce
from tests.harness.secured.web import Request, Response
from tests.harness.waiting import DEADLINE_SECONDS
from tests.harness.world import World

KINDS = ("folder", "bucket", "catalog")
_PARTITIONS = 4
_BAD_EVERY = 29
_HALVES: list[dict[str, object]] = [{"PARTITIONS": "0,1"}, {"PARTITIONS": "2,3"}]
# Upkeep then expires and sweeps all the time.
_RESTLESS = {"history.expire.min-snapshots-to-keep": 8, "kafka-import.orphan-age-ms": 3000}

Export = subprocess.Popen[str]


class Trial:
    """Each fault meets two exports that share the table, with new records to commit."""

    def __init__(self, world: World, lake: IcebergLake, seed: int, cleanup: ExitStack) -> None:
        self._world, self._lake, self._chance = world, lake, random.Random(seed)
        self._topic, self._written = world.new_topic(_PARTITIONS), 0
        self.faults: Counter[str] = Counter()
        self.endings: Counter[int] = Counter()
        self._kinds: list[Callable[[], bool]] = [self._kill, self._kill, self._rival, self._sleep]
        lake.properties.update(REJECT_LIMIT="unlimited", MAX_RECORDS_PER_RUN=3, COLUMNS="n BIGINT")
        if lake.minio:
            self._store = self._judge = cleanup.enter_context(Proxy(lake.minio.url))
            world.program.environment["AWS_ENDPOINT_URL"] = self._store.url
            self._kinds += [self._lost_reply, self._late_commit, self._kill_at_commit, self._errors]
        if lake.catalog:
            self._judge = cleanup.enter_context(Proxy(lake.catalog.url))
            lake.catalog_url = self._judge.url
        if lake.catalog or not lake.minio:
            self._kinds += [self._compaction, self._expiry]

    def run(self, faults: int) -> None:
        self._write()
        self._lake.export("--partition-by=bucket(2, n)")
        self._lake.set_properties(_RESTLESS)
        self._inject(faults * 4 // 5)
        bad = self._check_whole()
        assert bad == list(range(0, self._written, _BAD_EVERY)), "rejected records are lost or repeated"
        # A rollback takes no rejected record back, so from here on these may be there twice.
        if self._expiry in self._kinds:
            self._kinds += [self._rollback] * 2
        self._inject(faults)
        assert set(self._check_whole()) == set(range(0, self._written, _BAD_EVERY)), "rejected records are lost"

    @property
    def records(self) -> int:
        return self._written

    def _inject(self, up_to: int) -> None:
        while self.faults.total() < up_to:
            fault = self._chance.choice(self._kinds)
            self._write()
            has_struck = fault()
            self.faults[fault.__name__.strip("_").replace("_", " ")] += has_struck
            for proxy in [self._store, self._judge] if self._lake.minio else []:
                proxy.respond = proxy.forward
                proxy.requests.clear()
            self._check_prefix()

    def _write(self) -> None:
        numbers = range(self._written, self._written + 9 * _PARTITIONS)
        values = {n: b'{"n":%d}' % n if n % _BAD_EVERY else b'{"n":"bad"}' for n in numbers}
        produce(self._topic, [Record(value, b"%d" % n, n % _PARTITIONS) for n, value in values.items()])
        self._written = numbers.stop

    def _start(self, choices: list[dict[str, object]] = _HALVES) -> list[Export]:
        program = self._world.program
        commands = [[str(program.executable), *self._lake.arguments("--until-caught-up", **each)] for each in choices]
        return [
            subprocess.Popen(
                each, env=program.environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
            )
            for each in commands
        ]

    def _await(self, exports: list[Export]) -> bool:
        """Says whether one was killed."""
        errors = [export.communicate(timeout=DEADLINE_SECONDS)[1] for export in exports]
        self.endings.update(export.returncode for export in exports)
        stops = [error for export, error in zip(exports, errors, strict=True) if export.returncode not in (0, 75, -9)]
        # A rollback may leave no checkpoint to go by, or undo what the export had caught up with.
        for error in stops:
            assert self._rollback in self._kinds, error
            assert "rolled back" in error or "cannot catch up" in error, error
        if any("rolled back" in error for error in stops):
            self._lake.export(RESUME_FROM="table")
        return any(export.returncode == -signal.SIGKILL for export in exports)

    def _pause(self) -> None:
        time.sleep(self._chance.uniform(0.01, 0.25 if self._lake.minio else 0.08))

    def _kill(self) -> bool:
        exports = self._start()
        for export in exports:
            self._pause()
            export.kill()
        return self._await(exports)

    def _rival(self) -> bool:
        self._await(self._start([*_HALVES, {}]))
        return True

    def _sleep(self) -> bool:
        """One stands still, as in a frozen machine, while a rival does its work."""
        exports = self._start()
        self._pause()
        exports[0].send_signal(signal.SIGSTOP)
        is_asleep = exports[0].returncode is None
        self._await(self._start([{"MAX_RECORDS_PER_RUN": 1}]))
        exports[0].send_signal(signal.SIGCONT)
        self._await(exports)
        return is_asleep

    def _at_a_commit(self, respond: Callable[[Request, list[Export]], Response]) -> bool:
        commits_before, exports = iter([False] * self._chance.randrange(4)), list[Export]()
        met = self._judge.once(
            lambda each: is_commit(each) and next(commits_before, True), lambda each: respond(each, exports)
        )
        exports += self._start()
        self._await(exports)
        return bool(met)

    def _lost_reply(self) -> bool:
        status = self._chance.choice([0, 500, 502, 504])

        def respond(request: Request, _: list[Export]) -> Response:
            self._judge.forward(request)
            if not status:
                raise ConnectionResetError
            return Response(status)

        return self._at_a_commit(respond)

    def _late_commit(self) -> bool:
        timers, delay = [], self._chance.uniform(0, 0.2)

        def respond(request: Request, _: list[Export]) -> Response:
            timers.append(threading.Timer(delay, self._judge.forward, [request]))
            timers[0].start()
            return Response(504)

        has_struck = self._at_a_commit(respond)
        for timer in timers:
            timer.join()
        return has_struck

    def _kill_at_commit(self) -> bool:
        arrives = self._chance.random() < 0.7

        def respond(request: Request, exports: list[Export]) -> Response:
            for export in exports:
                export.kill()
            return self._judge.forward(request) if arrives else Response(504)

        return self._at_a_commit(respond)

    def _errors(self) -> bool:
        """Any request may fail, before or after it has had its effect."""
        chance, struck = random.Random(self._chance.random()), []

        def failing(proxy: Proxy) -> Callable[[Request], Response]:
            def respond(request: Request) -> Response:
                if chance.random() > 0.08:
                    return proxy.forward(request)
                struck.append(request)
                if chance.random() < 0.5:
                    proxy.forward(request)
                if chance.random() < 0.3:
                    raise ConnectionResetError
                return Response(chance.choice([500, 503]))

            return respond

        for proxy in self._store, self._judge:
            proxy.respond = failing(proxy)
        self._await(self._start())
        return bool(struck)

    def _other_engine(self, act: Callable[[], object]) -> bool:
        """Hadoop commits to a folder by a rename that can overwrite, so there the exports wait for it."""
        exports, has_acted = self._start(), False
        self._pause()
        for export in exports if not self._lake.catalog else []:
            export.send_signal(signal.SIGSTOP)
        # Its commit may lose against an export's, or its files to that one's upkeep.
        with suppress(JavaError, FileNotFoundError):
            act()
            has_acted = True
        for export in exports:
            export.send_signal(signal.SIGCONT)
        self._await(exports)
        return has_acted

    def _compaction(self) -> bool:
        action = self._chance.choice(["compact", "compact", "rewrite-manifests"])
        return self._other_engine(lambda: self._lake.java(action))

    def _expiry(self) -> bool:
        def act() -> None:
            for _ in range(self._chance.randrange(3)):
                self._lake.java("touch")
            self._lake.java("expire", keep=self._chance.choice([1, 3]))

        return self._other_engine(act)

    def _rollback(self) -> bool:
        def act() -> None:
            self._lake.java("roll-back", snapshot=self._chance.choice(self._lake.table().history()[-6:]).snapshot_id)

        return self._other_engine(act)

    def _good(self, numbers: range) -> list[int]:
        return [n for n in numbers if n % _BAD_EVERY]

    def _check_prefix(self) -> None:
        """Each partition's records, from its first up to some point, once."""
        found = sorted(self._lake.table().scan(selected_fields=("n",)).to_arrow()["n"].to_pylist())
        for partition in range(_PARTITIONS):
            own = [n for n in found if n % _PARTITIONS == partition]
            assert own == self._good(range(partition, self._written, _PARTITIONS))[: len(own)], f"partition {partition}"

    def _check_whole(self) -> list[int]:
        """Gives the rejected records' numbers."""
        self._await(self._start([{}]))
        self._lake.export("--until-caught-up")
        assert self._lake.numbers() == self._good(range(self._written))
        assert self._lake.needed_files() <= self._lake.files(), "a snapshot lacks a file"
        return sorted(int(row["key"]) for row in self._lake.rejected())


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos.lake", description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, help="where the table is (default: each)")
    parser.add_argument("--faults", type=int, default=170, help="for each kind (default: 170)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kafka-import-chaos-lake-")))
        broker, java = cleanup.enter_context(Broker(folder / "broker")), cleanup.enter_context(Java(folder))
        minio = cleanup.enter_context(Minio(folder))
        catalog = cleanup.enter_context(Catalog(folder, minio))
        for kind in options.kinds:
            world = World(folder, cleanup, lambda: broker, lambda: broker)
            lake = IcebergLake(world, java, None if kind == "folder" else minio, catalog if kind == "catalog" else None)
            trial = Trial(world, lake, options.seed, cleanup)
            trial.run(options.faults)
            faults = ", ".join(f"{count} {name}" for name, count in sorted(trial.faults.items()))
            print(f"In a {kind}: {trial.faults.total()} faults, and each of {trial.records} records once", flush=True)
            print(f"  faults: {faults}\n  exit codes: {dict(trial.endings)}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())

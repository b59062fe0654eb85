"""One seed: faults until enough have struck, then calm, catching up and the comparison."""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from tests.chaos.checker import Checker, Target
from tests.chaos.cluster import Cluster
from tests.chaos.faults import WEIGHTS, Faults
from tests.chaos.importer import Importer
from tests.chaos.java_consumer import read_committed
from tests.chaos.producers import Producers
from tests.chaos.served import Served, misreadings
from tests.harness.registry import Registry
from tests.harness.waiting import wait_until

_REPLICAS = [(1, 2, 3), (2, 3, 1), (3, 1, 2)]
_COMPACTION = {"cleanup.policy": "compact", "segment.ms": "3000", "min.cleanable.dirty.ratio": "0.01"}
_CALIBRATE_EVERY = 15
_FILTER = "INSERT INTO filtered FROM ({}) WHERE n % 3 <> 0"
_ROLL_UP = """MERGE INTO rolled_up
    USING (SELECT n // 100 AS bucket, list(n) AS numbers FROM ({}) GROUP BY ALL) AS new USING (bucket)
    WHEN MATCHED THEN UPDATE SET numbers = rolled_up.numbers || new.numbers WHEN NOT MATCHED THEN INSERT"""


@dataclass
class Verdict:
    faults: Counter[str] = field(default_factory=Counter)
    endings: Counter[str] = field(default_factory=Counter)
    records: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)


def fetch_client(seed: int) -> str:
    return "librdkafka" if seed % 2 else "auto"


def run_trial(
    cluster: Cluster,
    folder: Path,
    seed: int,
    faults: int,
    log: Callable[[str], object] = lambda _: None,
    is_served: bool = False,
) -> Verdict:
    """Every kind of fault strikes at least once, even if that makes more than `faults`."""
    kept, compacted = f"kept-{seed}", f"compacted-{seed}"
    cluster.create_topic(kept, _REPLICAS, {})
    cluster.create_topic(compacted, _REPLICAS, _COMPACTION)
    partitions = dict.fromkeys([kept, compacted], len(_REPLICAS))
    targets = [
        Target("with_offsets", kept),
        Target("checkpoint_only", kept, has_offsets=False),
        Target("compacted", compacted, is_compacted=True),
        Target("filtered", kept, has_offsets=False, statement=_FILTER, is_filtered=True),
        Target("rolled_up", kept, has_offsets=False, statement=_ROLL_UP, is_roll_up=True),
        Target("retained", kept, expires=True),
        Target("created", kept, is_created=True),
    ]
    database = folder / f"seed-{seed}.duckdb"
    with duckdb.connect(database) as connection:
        for target in (target for target in targets if not target.is_created):
            connection.execute(target.creation)

    with Registry() as registry, Producers(cluster, registry, partitions, seed) as producers:
        importer = Importer(database, cluster.proxied_servers, registry.url, fetch_client(seed))
        producers.write_backlog(kept)
        producers.await_both_outcomes()
        # Only a backfill should meet the backlog, so that other imports stay short.
        importer.succeeds(";".join(importer.statement(target) for target in targets if not target.is_created))
        if is_served:
            served = Served(cluster, registry, importer, targets, partitions, seed)
            with served.serving():
                struck = served.inject(faults, log)
                cluster.heal()
                last_numbers = producers.finish()
                served.await_numbers(last_numbers)
            views = served.views
        else:
            struck = _inject(Faults(cluster, registry, importer, partitions, seed), targets, seed, faults, log)
            cluster.heal()
            last_numbers, views = producers.finish(), []
        # Once Java has read the last records, no open transaction hides any from the import.
        consumed = read_committed(cluster.direct_servers, partitions, last_numbers)
        catch_up = ";".join(importer.statement(target, stall_timeout_ms=30_000) for target in targets)
        wait_until(lambda: importer.succeeds(catch_up) or importer.wrong_errors, "the import to catch up")

    verdict = Verdict(struck, importer.endings, problems=importer.wrong_errors)
    verdict.records.update(acknowledged=len(producers.acknowledged), aborted=producers.aborted_records)
    for seen in views:
        verdict.problems += misreadings(seen, [entry for entry in consumed if entry.topic == kept])
        verdict.endings["views by readers"] += len(seen)
    with duckdb.connect(database) as connection:
        for target in targets:
            checker = Checker(target, producers.acknowledged, consumed)
            verdict.problems += checker.differences(connection) or checker.overlooked_plants(connection)
            verdict.records["compacted away"] += len(checker.compacted_away)
    return verdict


def _inject(
    faults: Faults, targets: list[Target], seed: int, wanted: int, log: Callable[[str], object]
) -> Counter[str]:
    chance = random.Random(seed)
    struck: Counter[str] = Counter()
    for attempt in range(20 * max(wanted, len(WEIGHTS))):
        unseen = [fault for fault in WEIGHTS if fault.__name__ not in struck]
        if struck.total() + len(unseen) < wanted:
            [fault] = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
        elif unseen:
            fault = chance.choice(unseen)
        else:
            return struck
        target = targets[-1] if fault is Faults.backfill_killed else chance.choice(targets)
        if attempt % _CALIBRATE_EVERY == 0:
            faults.calibrate(targets[0])
        if fault(faults, target):
            struck[fault.__name__] += 1
            log(f"seed {seed}, fault {struck.total()}: {fault.__name__}, importing into {target.table}")
    raise RuntimeError(f"too few faults struck: {dict(struck)}")

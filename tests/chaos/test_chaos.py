"""A short seeded run of every fault, and the two ways in which a cluster itself loses records."""

import random

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.chaos import publishing
from tests.chaos.cluster import Cluster
from tests.chaos.faults import WEIGHTS
from tests.chaos.producers import Entry
from tests.chaos.served import SERVED_WEIGHTS, misreadings
from tests.chaos.trial import run_trial
from tests.harness.clients import Program, SqlError
from tests.harness.sql import OFFSET_COLUMNS, import_into
from tests.harness.topic import Topic
from tests.harness.waiting import DEADLINE_SECONDS, wait_until


@pytest.fixture(scope="module")
def replicated(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("replicated")) as started:
        yield started


@pytest.fixture
def program(tmp_path):
    program = Program(tmp_path / "shop.duckdb")
    program.run(f"CREATE TABLE t (body VARCHAR, {OFFSET_COLUMNS})")
    return program


def write(broker, topic, records, size=10):
    failures = []
    producer = Producer({**broker.client_settings(), "enable.idempotence": True, "batch.size": 100_000})
    for n in range(records):
        value = random.Random(n).randbytes(size).hex()
        producer.produce(topic, value, partition=0, on_delivery=lambda error, _: error and failures.append(error))
    assert (producer.flush(DEADLINE_SECONDS), failures) == (0, [])


def statement(servers, topic, **more):
    return import_into(
        "t", {"BOOTSTRAP_SERVERS": servers, "TOPIC_NAME": topic, "RECORD_VALUE_FORMAT": "string", **more}
    )


def test_retention_during_an_import_is_an_error(replicated, program):
    replicated.create_topic("expiring", [(1, 2, 3)], {})
    leader, network = replicated.brokers[1], replicated.network
    write(leader, "expiring", 5000, size=500)
    before = program.contents()

    # About a fifth of the way through the records, and before the last fetch.
    network.hold_at(80)
    with program.running(statement(replicated.proxied_servers, "expiring", FETCH_MAX_BYTES=1 << 20)) as process:
        assert network.is_holding.wait(DEADLINE_SECONDS)
        retention = ConfigEntry("retention.ms", "1", incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", "expiring", incremental_configs=[retention])
        leader.admin.incremental_alter_configs([resource])[resource].result(DEADLINE_SECONDS)
        wait_until(lambda: not (leader.partition_folder("expiring", 0) / f"{0:020}.log").exists(), "retention")
        network.release()
        _, errors = process.communicate(timeout=DEADLINE_SECONDS)

    assert process.returncode == 1, errors
    assert 'records were lost in topic "expiring", partition 0' in errors
    assert "to 4999 expired before being read" in errors
    assert program.contents() == before


def test_an_unclean_election_that_cuts_the_log_is_an_error(replicated, program):
    unsafe = {"min.insync.replicas": "1", "unclean.leader.election.enable": "true"}
    replicated.create_topic("unclean", [(1, 2)], unsafe)
    leader, follower, bystander = replicated.brokers.values()
    sql = statement(bystander.address, "unclean")

    def await_in_sync(*nodes):
        def are_in_sync():
            partition = replicated.partitions("unclean", 3).get(0)
            return partition and sorted(partition.isrs) == list(nodes) and partition.leader in nodes

        wait_until(are_in_sync, f"brokers {nodes} to be the replicas in sync")

    await_in_sync(1, 2)
    write(bystander, "unclean", 100)
    try:
        follower.freeze()
        await_in_sync(1)
        write(bystander, "unclean", 50)
        assert program.run(sql)[0]["rows_imported"] == 150
        leader.freeze()
        follower.start()
        await_in_sync(2)
    finally:
        leader.start()
        follower.start()
    await_in_sync(1, 2)
    before = program.contents()

    # First the log is shorter than the stored position; then it has grown past it again.
    for more, end in (0, 100), (80, 180):
        write(bystander, "unclean", more)
        topic = Topic(bystander, "unclean")
        topic.partitions = 1
        topic.await_leaders()
        assert topic.end_offsets() == [end]
        with pytest.raises(SqlError, match='records were lost in topic "unclean", partition 0') as failure:
            program.run(sql)
        assert failure.value.exit_code == 1
    assert "offsets 100 to 149" in str(failure.value)
    assert program.contents() == before


def test_every_kind_of_fault_loses_and_repeats_nothing(replicated, tmp_path):
    """The trial also plants a loss and a duplicate in each table, and counts it a problem if either is overlooked."""
    verdict = run_trial(replicated, tmp_path, seed=0, faults=20)

    assert verdict.problems == []
    assert set(verdict.faults) == {fault.__name__ for fault in WEIGHTS}
    assert min(verdict.records[kind] for kind in ("acknowledged", "aborted", "compacted away")) > 0


@pytest.mark.slow
def test_an_export_sends_each_row_once_through_every_kind_of_fault(replicated):
    trial = publishing.Trial(replicated, seed=0)

    trial.run(faults=15)

    assert trial.problems == []
    assert min(trial.faults.values()) > 0


@pytest.mark.slow
def test_readers_of_a_server_see_whole_commits_through_every_kind_of_fault(replicated, tmp_path):
    verdict = run_trial(replicated, tmp_path, seed=10, faults=12, is_served=True)

    assert verdict.problems == []
    assert set(verdict.faults) == {fault.__name__ for fault in SERVED_WEIGHTS}


@pytest.mark.parametrize(
    ("second", "sign"),
    [
        ((0, 4, 2, 2, 2), "a gap"),
        ((0, 4, 4, 3, 4), "a repeat"),
        ((0, 4, 3, 3, 2), "half a"),
        ((0, 0, 1, 1, 1), "less than"),
    ],
)
def test_a_wrong_view_is_found(second, sign):
    consumed, first = [Entry("t", 0, offset, offset) for offset in (0, 2, 4)], [(0, 2, 2, 2, 2)]

    assert misreadings([first, [(0, 4, 3, 3, 3)]], consumed) == []
    assert [sign in problem for problem in misreadings([first, [second]], consumed)] == [True]

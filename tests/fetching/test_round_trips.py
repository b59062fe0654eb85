"""Counts what an import asks of a broker. On a far cluster, each request costs a round trip."""

from collections import Counter

import pytest

from tests.harness.broker import Broker, Listener
from tests.harness.clients import Program
from tests.harness.counting import assert_each_record_once
from tests.harness.link import CountingLink
from tests.harness.producer import Record, produce
from tests.harness.sql import OFFSET_COLUMNS, import_into

TOPICS = 16
# Threads and timers add a request or two, and one for each topic would add many more.
SLACK = 5
TABLE = f"CREATE TABLE t (n INTEGER, kafka_topic VARCHAR, {OFFSET_COLUMNS})"


@pytest.fixture(scope="module")
def far(tmp_path_factory):
    with CountingLink() as link:
        listener = Listener("PLAINTEXT", advertised=link.address)
        with Broker(tmp_path_factory.mktemp("far-broker"), listeners={"FAR": listener}) as broker:
            link.target = broker.addresses["FAR"]
            yield broker, link


@pytest.fixture
def link(world, far):
    world.use_broker(far[0])
    far[1].take_counts()
    return far[1]


def source(link, **more):
    return {"BOOTSTRAP_SERVERS": link.address, "RECORD_VALUE_FORMAT": "json", **more}


def write(topic, count=2):
    produce(topic, [Record(b'{"n":1}', partition=number % topic.partitions) for number in range(count)])


def test_many_topics_take_as_many_requests_as_one(world, link):
    topics = [world.named_topic(f"t{number:02}", partitions=2) for number in range(TOPICS)]
    ways = {
        "a table": (TABLE, "t", {}),
        "a new table": ("", "t", {"CREATE_TABLE": "true"}),
        "from a time": (TABLE, "t", {"START_AT": "2020-01-01T00:00:00Z"}),
        "the last records": (TABLE, "t", {"LAST_RECORDS": 100}),
    }

    def compare(when, imported):
        for way, (setup, target, properties) in ways.items():
            counts = []
            for pattern, matched in [("t00", 1), ("t..", TOPICS)]:
                program = Program(world.folder / f"{way} {matched}.duckdb")
                first = "" if program.database.exists() else setup
                statement = import_into(target, source(link, TOPIC_PATTERN=world.prefix + pattern, **properties))
                report = program.run(f"SET threads = 2; {first}; {statement}")
                assert sum(row["rows_imported"] for row in report) == imported * matched
                counts.append(link.take_counts())
            assert counts[1] <= counts[0] + Counter(dict.fromkeys(counts[1], SLACK)), f"{way}, {when}"

    for topic in topics:
        write(topic)
    compare("at first", 2)
    compare("with nothing new", 0)
    world.topic.broker.stop()
    world.topic.broker.start()
    for topic in topics:
        topic.await_leaders()
        write(topic)
    compare("after a restart", 2)


def test_a_table_for_each_topic_adds_no_requests_once_the_tables_are_made(world, link):
    topics = [world.named_topic(f"t{number:02}") for number in range(TOPICS)]
    counts = []
    for schema, pattern, matched in [("one", "t00", topics[:1]), ("many", "t..", topics)]:
        properties = source(link, TOPIC_PATTERN=world.prefix + pattern, SOURCE_TOPIC_PREFIX=world.prefix)
        for _ in range(2):
            for topic in matched:
                write(topic)
            link.take_counts()
            report = world.program.run(f"SET threads = 2; {import_into(f'SCHEMA {schema}', properties)}")
        assert [row["rows_imported"] for row in report] == [2] * len(matched)
        counts.append(link.take_counts())

    assert counts[1] <= counts[0] + Counter(dict.fromkeys(counts[1], SLACK))


def test_a_backfill_keeps_its_connections(world, link):
    write(world.topic, 20)
    statement = import_into("t", source(link, TOPIC_NAME=world.topic.name, COMMIT_GROUP_OFFSETS="true", GROUP_ID="g"))
    connections = []
    for every in [20, 1]:
        world.database.unlink(missing_ok=True)
        world.program.run(TABLE)
        done = world.program.invoke(
            "run", world.database, "-c", statement, "--until-caught-up", f"--commit-every={every}"
        )
        assert done.returncode == 0, done.stderr
        assert_each_record_once(world.program, 20)
        connections.append(link.take_counts()["connections"])

    assert connections[1] <= connections[0] + SLACK


def test_the_direct_reader_waits_as_long_as_it_is_told(world, link):
    write(world.topic)
    properties = source(link, TOPIC_NAME=world.topic.name, FETCH_CLIENT="direct")

    world.program.run(f"{TABLE}; {import_into('t', {**properties, 'CLIENT_SETTINGS': 'fetch.wait.max.ms=4321'})}")

    assert link.fetch_waits() == {4321}

"""Several topics, by list or by pattern, into one table."""

import pytest

from tests.harness.clients import SqlError
from tests.harness.producer import Record, produce
from tests.harness.sql import OFFSET_COLUMNS, arguments, import_into

COUNTS = (
    "SELECT kafka_topic, count(*) AS rows, count(DISTINCT kafka_offset) AS offsets FROM t GROUP BY ALL ORDER BY ALL"
)


class Family:
    """Topics whose names share a prefix."""

    def __init__(self, world):
        self.world = world
        self.prefix = world.topic.name
        self.source = {"BOOTSTRAP_SERVERS": world.topic.broker.address, "RECORD_VALUE_FORMAT": "json"}
        self.pattern = {"TOPIC_PATTERN": rf"{self.prefix}\.[a-z]"}
        world.program.run(f"CREATE TABLE t (n INTEGER, kafka_topic VARCHAR, {OFFSET_COLUMNS})")

    def topic(self, suffix, records):
        topic = self.world.new_topic(name=f"{self.prefix}.{suffix}")
        produce(topic, [Record(b'{"n":1}')] * records)
        return topic

    def run(self, **properties):
        return self.world.program.run(import_into("t", {**self.source, **properties}))

    def counts(self):
        rows = self.world.program.run(COUNTS)
        assert all(row["rows"] == row["offsets"] for row in rows)
        return {row["kafka_topic"].removeprefix(f"{self.prefix}."): row["rows"] for row in rows}


@pytest.fixture
def family(world):
    return Family(world)


def test_each_listed_topic_resumes_by_itself(family):
    long, short = family.topic("a", 5), family.topic("b", 1)
    family.run(TOPIC_NAME=long.name)
    family.run(TOPIC_NAME=f"{long.name}, {short.name}")
    produce(short, [Record(b'{"n":1}')])

    report = family.run(TOPIC_NAME=f"{long.name},{short.name}")

    assert [(row["topic"], row["rows_imported"]) for row in report] == [(long.name, 0), (short.name, 1)]
    assert family.counts() == {"a": 5, "b": 2}


def test_a_topic_that_matches_later_starts_at_its_first_record(family):
    family.topic("a", 2)
    family.topic("not-whole", 1)
    family.run(**family.pattern, START_AT="latest")
    family.topic("b", 3)

    family.run(**family.pattern, START_AT="latest")

    assert family.counts() == {"b": 3}


def test_a_deleted_topic_is_reported(family):
    family.topic("a", 1)
    gone = family.topic("b", 1)
    family.run(**family.pattern)
    gone.delete()

    [row] = family.run(**family.pattern)

    assert f'"{gone.name}" no longer exists' in row["note"]


def test_deleting_one_topics_rows_is_noticed(world, family):
    family.topic("a", 3)
    second = family.topic("b", 2)
    family.run(**family.pattern)
    world.program.run(f"DELETE FROM t WHERE kafka_topic = '{second.name}'")

    with pytest.raises(SqlError, match=f'newest rows of topic "{second.name}"'):
        family.run(**family.pattern)
    family.run(**family.pattern, RESUME_FROM="table")

    assert family.counts() == {"a": 3, "b": 2}


def test_offsets_name_their_topic(family):
    first, second = family.topic("a", 2), family.topic("b", 2)
    produce(second, [Record(b"junk")])

    with pytest.raises(SqlError, match="must name each offset's topic"):
        family.run(**family.pattern, SKIP_OFFSETS="0:2")
    with pytest.raises(SqlError, match=f"SKIP_OFFSETS = '{second.name}:0:2'"):
        family.run(**family.pattern)
    family.run(**family.pattern, SKIP_OFFSETS=f"{second.name}:0:2", START_AT=f"{first.name}:0:1")

    assert family.counts() == {"a": 1, "b": 2}


def test_a_table_without_a_topic_column_takes_one_topic_until_it_has_one(world, family):
    first, _ = family.topic("a", 2), family.topic("b", 1)
    world.program.run("ALTER TABLE t DROP kafka_topic")
    family.run(TOPIC_NAME=first.name)

    with pytest.raises(SqlError, match="no kafka_topic column"):
        family.run(**family.pattern)
    world.program.run("ALTER TABLE t ADD kafka_topic VARCHAR")
    with pytest.raises(SqlError, match="rows with an offset but no kafka_topic"):
        family.run(**family.pattern)
    world.program.run(f"UPDATE t SET kafka_topic = '{first.name}'")
    family.run(**family.pattern)

    assert family.counts() == {"a": 2, "b": 1}


def test_a_scan_of_several_topics_says_which(world, family):
    names = [family.topic(suffix, 1).name for suffix in "ab"]

    rows = world.program.run(f"FROM kafka_import({arguments({**family.source, **family.pattern})}) ORDER BY ALL")

    assert rows == [{"n": 1, "kafka_topic": name, "kafka_partition": 0, "kafka_offset": 0} for name in names]


@pytest.mark.parametrize(("pattern", "cause"), [("a)|(b", "not a regular expression"), ("nothing", "no topic matches")])
def test_a_pattern_that_cannot_be_meant(family, pattern, cause):
    with pytest.raises(SqlError, match=cause):
        family.run(TOPIC_PATTERN=pattern)

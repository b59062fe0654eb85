"""A table, a roll-up and a folder move to a cluster that real MirrorMaker 2 has filled, after the first was killed."""

import pytest

from tests.harness.broker import Broker
from tests.harness.clients import SqlError, parse_rows
from tests.harness.export import Lake
from tests.harness.ports import LOOPBACK, free_ports
from tests.harness.process import JavaServer, jars, write_properties
from tests.harness.producer import Record, Transaction, produce
from tests.harness.sql import OFFSET_COLUMNS, arguments
from tests.harness.topic import Topic
from tests.harness.waiting import wait_until

PARTITIONS, EXPIRED, IMPORTED, MIRRORED, WRITTEN = 3, 30_000, 45_000, 50_000, 51_000
ROLL_UP = """MERGE INTO totals USING (SELECT n % 10 AS k, count(*) AS n FROM ({}) GROUP BY ALL) AS new USING (k)
    WHEN MATCHED THEN UPDATE SET n = totals.n + new.n WHEN NOT MATCHED THEN INSERT"""


def records(numbers):
    """Thousands share each timestamp."""
    return [Record(b'{"n":%d}' % n, b"%d" % (n % 7), n % PARTITIONS, 1_700_000_000_000 + n // 7000) for n in numbers]


def mirror_maker(folder, east, west):
    internal = ["checkpoints.topic", "heartbeats.topic", "offset-syncs.topic"]
    internal += ["offset.storage", "status.storage", "config.storage"]
    settings = {
        "clusters": "east, west",
        "east.bootstrap.servers": east.address,
        "west.bootstrap.servers": west.address,
        "east->west.enabled": "true",
        "east->west.topics": "orders",
        "east.consumer.isolation.level": "read_committed",
        "emit.heartbeats.enabled": "false",
        "listeners": f"http://{LOOPBACK}:{free_ports(1)[0]}",
        "plugin.discovery": "service_load",
        "offset.storage.partitions": 1,
        "replication.factor": 1,
        **{f"{name}.replication.factor": 1 for name in internal},
    }
    file = write_properties(folder / "mm2.properties", settings)
    return JavaServer(jars("mirror"), "org.apache.kafka.connect.mirror.MirrorMaker", file, log=folder / "mm2.log")


@pytest.mark.slow
def test_everything_goes_on_in_the_mirror(world):
    lake, program = Lake(world, RECORD_VALUE_FORMAT="json"), world.program

    def import_all(**for_the_folder):
        roll_up = ROLL_UP.format(world.import_into("(n BIGINT)", RECORD_VALUE_FORMAT="json"))
        program.run(f"{world.import_into('t', RECORD_VALUE_FORMAT='json')}; {roll_up}")
        lake.export(**for_the_folder)

    def move():
        resets = (f"kafka_reset(TABLE_NAME = '{table}', START_AT = 'checkpoint'" for table in ("t", "totals"))
        return program.run("".join(f"PRAGMA {reset}, {arguments(world.source())});" for reset in resets))

    def verified():
        done = program.invoke("verify", world.database, "t", "--format=json")
        return done.returncode, sum(line["records"] for line in parse_rows(done.stdout))

    with Broker(world.folder / "east") as east, Broker(world.folder / "west") as west:
        orders = Topic(east, "orders").create(PARTITIONS)
        world.use_topic(orders)
        program.run(f"CREATE TABLE t (n BIGINT, {OFFSET_COLUMNS}); CREATE TABLE totals (k BIGINT, n BIGINT)")
        produce(orders, records(range(EXPIRED)))
        import_all()
        for partition in range(PARTITIONS):
            orders.expire(partition, EXPIRED // PARTITIONS)
        Transaction(orders, records(range(EXPIRED, IMPORTED))).commit()
        Transaction(orders, records(range(-9, 0))).abort()
        import_all()
        produce(orders, records(range(IMPORTED, MIRRORED)))

        copy, server = Topic(west, "east.orders"), mirror_maker(world.folder, east, west)
        copy.partitions = PARTITIONS
        try:
            server.start(copy.exists)
            copy.await_leaders()
            wait_until(lambda: sum(copy.end_offsets()) == MIRRORED - EXPIRED, "the mirror to catch up")
            east.kill()
        finally:
            server.kill()
        world.use_topic(copy)
        produce(copy, records(range(MIRRORED, WRITTEN)))

        with pytest.raises(SqlError, match="START_AT = 'checkpoint' finds it"):
            import_all()
        assert {line["next_offset"] for line in move()} == {(IMPORTED - EXPIRED) // PARTITIONS}
        import_all(REPLACE_SOURCE=west.cluster_id, START_AT="checkpoint")
        import_all()

        assert [row["n"] for row in program.run("SELECT n FROM t ORDER BY n")] == list(range(WRITTEN))
        assert program.run("SELECT DISTINCT n FROM totals") == [{"n": WRITTEN // 10}]
        lake.assert_numbers(list(range(WRITTEN)))
        assert verified() == (0, WRITTEN - IMPORTED)
        program.run(f"DELETE FROM t WHERE n < {IMPORTED}")
        import_all()
        assert verified() == (0, WRITTEN - IMPORTED)
        program.run(f"INSERT INTO t FROM t WHERE n = {WRITTEN - 1}; DELETE FROM t WHERE n = {MIRRORED}")
        assert verified()[0] == 1

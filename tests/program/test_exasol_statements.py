"""A script written for Exasol's Kafka connector runs unchanged."""

import pytest

from tests.harness.clients import Program, SqlError
from tests.harness.producer import Record, produce
from tests.harness.sales import produce_sales

SET_UP = """
CREATE SCHEMA KAFKA_EXTENSION;

OPEN SCHEMA KAFKA_EXTENSION;

CREATE OR REPLACE JAVA SET SCRIPT KAFKA_CONSUMER(...) EMITS (...) AS
  %scriptclass com.exasol.cloudetl.kafka.KafkaConsumerQueryGenerator;
  %jar /buckets/bfsdefault/<BUCKET>/exasol-kafka-connector-extension-1.7.9.jar;
/

CREATE OR REPLACE JAVA SET SCRIPT KAFKA_IMPORT(...) EMITS (...) AS
  %scriptclass com.exasol.cloudetl.kafka.KafkaTopicDataImporter;
  %jar /buckets/bfsdefault/<BUCKET>/exasol-kafka-connector-extension-1.7.9.jar;
/

CREATE OR REPLACE JAVA SET SCRIPT KAFKA_METADATA(
  params VARCHAR(2000),
  kafka_partition DECIMAL(18, 0),
  kafka_offset DECIMAL(36, 0)
)
EMITS (partition_index DECIMAL(18, 0), max_offset DECIMAL(36,0)) AS
  %scriptclass com.exasol.cloudetl.kafka.KafkaTopicMetadataReader;
  %jar /buckets/bfsdefault/<BUCKET>/exasol-kafka-connector-extension-1.7.9.jar;
/

COMMIT;
"""

SALES_TABLE = """
CREATE SCHEMA RETAIL;

CREATE OR REPLACE TABLE RETAIL.SALES_POSITIONS (
    PRODUCT     VARCHAR(500),
    PRICE       DECIMAL(4, 2),
    SALE_TIME   TIMESTAMP,

    KAFKA_PARTITION DECIMAL(18, 0),
    KAFKA_OFFSET DECIMAL(36, 0)
);
"""

SALES_IMPORT = """
IMPORT INTO RETAIL.SALES_POSITIONS
FROM SCRIPT KAFKA_CONSUMER WITH
  BOOTSTRAP_SERVERS   = '{BOOTSTRAP_SERVERS},{BOOTSTRAP_SERVERS}'
  SCHEMA_REGISTRY_URL = '{SCHEMA_REGISTRY_URL}'
  TOPIC_NAME          = '{TOPIC_NAME}'
  TABLE_NAME          = 'RETAIL.SALES_POSITIONS'
  GROUP_ID            = 'exasol-kafka-udf-consumers';
"""

STRING_TABLE_AND_IMPORT = """
CREATE OR REPLACE TABLE EVENT_HUBS_TOPIC (
    BODY            VARCHAR(20000),
    KAFKA_PARTITION DECIMAL(18, 0),
    KAFKA_OFFSET    DECIMAL(36, 0)
);

IMPORT INTO EVENT_HUBS_TOPIC
FROM SCRIPT KAFKA_EXTENSION.KAFKA_CONSUMER WITH
    BOOTSTRAP_SERVERS    = '{BOOTSTRAP_SERVERS}'
    RECORD_VALUE_FORMAT  = 'STRING'
    TABLE_NAME           = 'EVENT_HUBS_TOPIC'
    TOPIC_NAME           = '{TOPIC_NAME}';
"""


def test_the_set_up_is_accepted_with_notices(world):
    assert world.program.run(SET_UP + "SELECT current_schema() AS open")[-1] == {"open": "KAFKA_EXTENSION"}

    notices = world.program.stderr.splitlines()
    assert len(notices) == 4
    for notice, subject in zip(notices, ["KAFKA_CONSUMER", "KAFKA_IMPORT", "KAFKA_METADATA", "COMMIT"], strict=True):
        assert subject in notice


# DuckDB names a database after its file, so the second has a database and a schema of one name.
@pytest.mark.parametrize("file", ["shop.duckdb", "retail.duckdb"])
def test_the_sales_import_takes_only_new_records_each_time(world, file):
    program = Program(world.folder / file)
    sales_import = SALES_IMPORT.format(**world.source())
    produce_sales(world, ("tea", "2.50"))
    program.run(SET_UP + SALES_TABLE + sales_import)
    produce_sales(world, ("cake", "12.00"))
    program.run(sales_import + "COMMIT;")

    rows = program.run("FROM RETAIL.SALES_POSITIONS ORDER BY KAFKA_OFFSET")
    assert [list(row.values()) for row in rows] == [
        ["tea", "2.50", "2023-11-14 22:13:20", 0, 0],
        ["cake", "12.00", "2023-11-14 22:13:20", 0, 1],
    ]


def test_an_unqualified_table_is_in_the_open_schema(world):
    produce(world.topic, [Record(b"hello")])
    world.program.run("CREATE TABLE main.EVENT_HUBS_TOPIC (decoy INTEGER)")

    world.program.run(SET_UP + STRING_TABLE_AND_IMPORT.format(**world.source()))

    assert world.program.run("SELECT BODY FROM KAFKA_EXTENSION.EVENT_HUBS_TOPIC") == [{"BODY": "hello"}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_script_saved_on_windows(world, encoding):
    produce_sales(world, ("tea", "2.50"))
    script = world.folder / "job.sql"
    script.write_text(SET_UP + SALES_TABLE + SALES_IMPORT.format(**world.source()), encoding, newline="\r\n")

    assert world.program.run(script)[-1]["rows_imported"] == 1


def test_security_after_a_stray_semicolon_never_leaves_a_plaintext_import(world):
    produce_sales(world, ("tea", "2.50"))
    world.program.run(SALES_TABLE)
    cut_off = "  SECURITY_PROTOCOL = 'SSL'\n  CONNECTION_NAME = 'KAFKA_SSL_CONNECTION';"

    with pytest.raises(SqlError, match="stray"):
        world.program.run(SALES_IMPORT.format(**world.source()) + cut_off)

    assert world.program.run("FROM RETAIL.SALES_POSITIONS") == []

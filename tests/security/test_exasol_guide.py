"""The secure imports of Exasol's guide, with only their placeholders filled in."""

import shutil

import pytest

from tests.harness.sales import produce_sales
from tests.harness.secured.cluster import (
    EVENT_HUBS_PASSWORD,
    KEY_PASSWORD,
    PASSWORD,
    STORE_PASSWORD,
    TRUST_PASSWORD,
    USERNAME,
)
from tests.harness.secured.user import BODIES
from tests.program.test_exasol_statements import SALES_TABLE, SET_UP

SECURE_IMPORT = """
CREATE OR REPLACE CONNECTION {name}
TO ''
USER ''
IDENTIFIED BY '{pairs}';

IMPORT INTO RETAIL.SALES_POSITIONS
FROM SCRIPT KAFKA_CONSUMER WITH
  BOOTSTRAP_SERVERS       = '{servers}'
  SCHEMA_REGISTRY_URL     = '{SCHEMA_REGISTRY_URL}'
  TOPIC_NAME              = '{TOPIC_NAME}'
  TABLE_NAME              = 'RETAIL.SALES_POSITIONS'
  GROUP_ID                = 'exasol-kafka-udf-consumers'{stray}
  -- Secure connection properties
  SECURITY_PROTOCOL       = '{protocol}'
  CONNECTION_NAME         = '{name}';
"""

SSL = {
    "name": "KAFKA_SSL_CONNECTION",
    "protocol": "SSL",
    "listener": "MUTUAL",
    "pairs": f"SSL_KEY_PASSWORD={KEY_PASSWORD};SSL_KEYSTORE_PASSWORD={STORE_PASSWORD};"
    f"SSL_KEYSTORE_LOCATION=/buckets/bfsdefault/kafka/keystore.jks;SSL_TRUSTSTORE_PASSWORD={TRUST_PASSWORD};"
    "SSL_TRUSTSTORE_LOCATION=/buckets/bfsdefault/kafka/truststore.jks",
}
SASL = {
    "name": "KAFKA_SASL_CONNECTION",
    "protocol": "SASL_SSL",
    "listener": "SASL_SSL",
    "pairs": f"SASL_MECHANISM=PLAIN;SASL_USERNAME={USERNAME};SASL_PASSWORD={PASSWORD}",
}

EVENT_HUBS = """
CREATE OR REPLACE CONNECTION EVENT_HUBS_SASL_CONNECTION
TO ''
USER ''
IDENTIFIED BY 'SASL_MECHANISM=PLAIN#SASL_USERNAME=$ConnectionString#SASL_PASSWORD={password}';

CREATE OR REPLACE TABLE EVENT_HUBS_TOPIC (
    BODY            VARCHAR(20000),
    KAFKA_PARTITION DECIMAL(18, 0),
    KAFKA_OFFSET    DECIMAL(36, 0)
);

IMPORT INTO EVENT_HUBS_TOPIC
FROM SCRIPT KAFKA_EXTENSION.KAFKA_CONSUMER WITH
    BOOTSTRAP_SERVERS    = '{servers}'
    RECORD_VALUE_FORMAT  = 'STRING'
    SECURITY_PROTOCOL    = 'SASL_SSL'
    CONNECTION_NAME      = 'EVENT_HUBS_SASL_CONNECTION'
    CONNECTION_SEPARATOR = '#'
    TABLE_NAME           = 'EVENT_HUBS_TOPIC'
    TOPIC_NAME           = '{topic}';
"""


@pytest.fixture(autouse=True)
def bucket_and_system_trust(user, cluster):
    bucket = user.world.folder / "buckets" / "bfsdefault" / "kafka"
    bucket.mkdir(parents=True)
    shutil.copy(cluster.key_store, bucket / "keystore.jks")
    shutil.copy(cluster.trust_store, bucket / "truststore.jks")
    user.world.program.environment |= {
        "BUCKETFS_ROOT": str(bucket.parents[1]),
        "SSL_CERT_FILE": str(cluster.authority.path),
    }


def script(user, example, stray):
    servers = user.addresses[example["listener"]]
    return SET_UP + SALES_TABLE + SECURE_IMPORT.format(**example, **user.world.source(), servers=servers, stray=stray)


@pytest.mark.parametrize("example", [SSL, SASL], ids=["SSL", "SASL"])
def test_the_secure_imports(user, example):
    produce_sales(user.world, ("tea", "2.50"))
    rows = user.run(script(user, example, stray="") + "SELECT PRODUCT, PRICE FROM RETAIL.SALES_POSITIONS")
    assert rows[-1] == {"PRODUCT": "tea", "PRICE": "2.50"}


@pytest.mark.parametrize("example", [SSL, SASL], ids=["SSL", "SASL"])
def test_their_stray_semicolon_is_pointed_at_before_anything_runs(user, example):
    text = script(user, example, stray=";")
    number, line = next((n, line) for n, line in enumerate(text.split("\n"), 1) if "GROUP_ID" in line)

    user.fails(text, f"syntax error at line {number}, column {len(line)}", 'Remove the stray ";"')
    assert not user.world.database.exists()
    assert user.run("FROM kafka_connections()") == []


def test_the_event_hubs_import(user):
    text = EVENT_HUBS.format(password=EVENT_HUBS_PASSWORD, servers=user.addresses["SASL_SSL"], topic=user.topic)

    rows = user.run(f"{SET_UP}{text} SELECT list(BODY ORDER BY KAFKA_OFFSET) AS bodies FROM EVENT_HUBS_TOPIC")
    assert rows[-1] == {"bodies": BODIES}
    user.fails(text.replace("CONNECTION_SEPARATOR = '#'", ""), "CONNECTION_SEPARATOR")

"""Each login imports from real Kafka with only Describe and Read, and each failure names its cause."""

import time

import pytest

from tests.harness.backlog import PausableBacklog
from tests.harness.clients import parse_rows
from tests.harness.producer import Record, produce
from tests.harness.secured.cluster import SCRAM_SESSION_SECONDS
from tests.harness.secured.planted import assert_no_secret
from tests.harness.secured.sasl_ssl import SaslSslBroker
from tests.harness.secured.user import TABLE, User, create_connection
from tests.harness.sql import export
from tests.harness.waiting import DEADLINE_SECONDS, wait_until
from tests.security.cases import LOGINS, OUTAGES, REFUSALS, oidc, sasl, tls

# Everything that can be logged is, and `User` searches all of it for secrets.
DUCKDB_LOG = "CALL enable_logging(level = 'trace', storage = 'stdout');"
CLIENT_LOG = {"CLIENT_SETTINGS": "debug=all"}


@pytest.mark.parametrize("name", LOGINS)
def test_a_login_imports(user, cluster, name):
    user.imports(user.script(LOGINS[name](cluster)))


@pytest.mark.parametrize("client", ["direct", "librdkafka"])
@pytest.mark.parametrize("name", ["mutual TLS, JKS", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"])
def test_each_fetch_client_logs_in_by_itself(user, cluster, name, client):
    user.imports(user.script(LOGINS[name](cluster), FETCH_CLIENT=client))


@pytest.mark.parametrize("name", ["mutual TLS, JKS", "SCRAM-SHA-512", "OAUTHBEARER"])
def test_a_login_exports(user, cluster, name):
    topic = user.world.topic
    properties = {"CONNECTION_NAME": "c", "TOPIC_NAME": topic.name, "RECORD_VALUE_FORMAT": "string", **CLIENT_LOG}

    script = create_connection(LOGINS[name](cluster)) + export("(SELECT 'one')", properties)

    done = user.invoke("run", DUCKDB_LOG + script)

    assert done.returncode == 0, done.stderr
    assert [message.value() for message in topic.committed()] == [b"one"]


def test_an_export_without_the_right_to_write_is_refused(user, cluster):
    properties = {"CONNECTION_NAME": "c", "TOPIC_NAME": user.topic, "RECORD_VALUE_FORMAT": "string"}
    connection = create_connection(sasl(cluster, SASL_USERNAME="describer"))

    user.fails(connection + export("(SELECT 'one')", properties), "Write right")


def test_direct_fetching_logs_in_again_when_its_session_ends(user, cluster):
    backlog = PausableBacklog(user.world)
    user.run(create_connection(LOGINS["SCRAM-SHA-512"](cluster)))

    with backlog.paused_import(CONNECTION_NAME="c", FETCH_CLIENT="direct") as process:
        time.sleep(SCRAM_SESSION_SECONDS)
        backlog.resume()
        stdout, stderr = process.communicate(timeout=DEADLINE_SECONDS)

    assert process.returncode == 0, stderr
    assert sum(row["rows_imported"] for row in parse_rows(stdout)) == backlog.RECORDS


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_is_not_retried_and_names_its_cause(user, cluster, name):
    connection, _, cause = REFUSALS[name]
    user.fails(DUCKDB_LOG + user.script(connection(cluster), **CLIENT_LOG), cause, "Hint:")


@pytest.mark.parametrize("name", OUTAGES)
def test_an_outage_fails_at_the_stall_limit_and_names_its_cause(user, cluster, name):
    connection, _, cause = OUTAGES[name]
    script = DUCKDB_LOG + user.script(connection(cluster), STALL_TIMEOUT_MS=4000, **CLIENT_LOG)
    user.fails(script, cause, "Hint:", exit_code=75)


@pytest.mark.parametrize(
    "name", ["mutual TLS, JKS", "mutual TLS, PEM in the connection", "PLAIN", "SCRAM-SHA-512", "OAUTHBEARER"]
)
def test_no_secret_is_in_logs_generated_sql_or_bookkeeping(user, cluster, name):
    script = user.script(LOGINS[name](cluster), **CLIENT_LOG) + user.statement(DRY_RUN=True)
    done = user.invoke("run", f"{DUCKDB_LOG}{script} FROM kafka_connections(); FROM duckdb_variables()")

    assert done.returncode == 0, done.stderr
    assert "librdkafka CONNECT" in done.stderr
    assert "INSERT" in done.stdout
    # The file's own bytes may be compressed.
    for table in user.world.program.contents():
        user.run(f"FROM {table}")


def test_the_search_for_secrets_finds_one(user):
    for sql in ["SELECT 'pl4' || 'nted-x'", "SELECT base64(encode('a:pl4' || 'nted-x'))"]:
        with pytest.raises(AssertionError, match="has a secret"):
            user.run(sql)


def test_the_systems_trust_store_is_the_default(user, cluster):
    user.world.program.environment["SSL_CERT_FILE"] = str(cluster.authority.path)
    user.imports(user.script(tls(cluster, SSL_TRUSTSTORE_LOCATION="")))


def test_a_second_import_needs_the_same_rights(user, cluster):
    user.imports(user.script(sasl(cluster)))
    produce(user.world.topic, [Record(b"four")])

    user.fails(user.script(sasl(cluster, SASL_USERNAME="describer")), "Describe and Read")
    assert user.run(user.script(sasl(cluster)))[-1]["rows_imported"] == 1


def test_one_wrong_bootstrap_address_does_no_harm(user, cluster):
    servers = ",".join(user.addresses[listener] for listener in ["PLAINTEXT", "EXPIRED", "TLS"])
    user.imports(user.script(tls(cluster, BOOTSTRAP_SERVERS=servers)))


@pytest.mark.parametrize("name", ["PLAIN", "OAUTHBEARER"])
def test_stock_duckdb_uses_a_stored_connection(user, cluster, name):
    user.run(create_connection(LOGINS[name](cluster)))

    arguments = f"CONNECTION_NAME = 'c', TOPIC_NAME = '{user.topic}', RECORD_VALUE_FORMAT = 'string'"
    assert len(user.world.stock_duckdb.run(f"FROM kafka_import({arguments}) LIMIT 2")) == 2
    assert (
        len(user.world.stock_duckdb.run(f"FROM kafka_metadata(CONNECTION_NAME = 'c', TOPIC_NAME = '{user.topic}')"))
        == 1
    )


@pytest.mark.parametrize("client", ["direct", "librdkafka"])
def test_tokens_are_renewed_during_a_long_import(user, cluster, client):
    # librdkafka may get a token at half its life, asks again at four fifths of the rest, and looks once a second.
    # So one that lasts under 11 s can expire in its hands.
    seconds = 12
    backlog = PausableBacklog(user.world)
    user.run(create_connection(oidc(cluster, SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL=cluster.provider.token_url(seconds))))

    with backlog.paused_import(CONNECTION_NAME="c", STALL_TIMEOUT_MS=60_000, FETCH_CLIENT=client) as process:
        issued, all_expired = len(cluster.provider.requests), time.time() + seconds
        wait_until(lambda: time.time() > all_expired and len(cluster.provider.requests) > issued, "a new token")
        backlog.resume()
        stdout, stderr = process.communicate(timeout=DEADLINE_SECONDS)

    assert process.returncode == 0, stderr
    assert sum(row["rows_imported"] for row in parse_rows(stdout)) == backlog.RECORDS
    assert_no_secret(stdout + stderr, "the output")


@pytest.fixture
def sasl_ssl_broker(tmp_path):
    with SaslSslBroker(tmp_path) as started:
        yield started


@pytest.mark.slow
def test_the_benchmarks_broker_is_reached_through_its_variable(sasl_ssl_broker, world):
    user = User(world, sasl_ssl_broker)
    world.program.environment.update(sasl_ssl_broker.environment)
    user.imports(TABLE + user.statement(CONNECTION_NAME=sasl_ssl_broker.CONNECTION_NAME))

"""Connections: their statements, their file, their variables and their text."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.harness.clients import Program
from tests.harness.secured.cluster import PASSWORD, USERNAME
from tests.harness.secured.user import TABLE, create_connection
from tests.harness.sql import literal
from tests.security.cases import WRONG, sasl

LIST = "FROM kafka_connections()"


@pytest.fixture
def file():
    return Path(os.environ["KAFKA_IMPORT_CONNECTIONS"])


def names(user):
    return [row["name"] for row in user.run(LIST)]


def test_a_connection_outlives_its_process_in_a_private_versioned_file(user, cluster, file):
    user.run(create_connection(sasl(cluster), name="Prod"))

    user.imports(TABLE + user.statement(CONNECTION_NAME="prod"))
    assert file.stat().st_mode & 0o777 == 0o600
    assert json.loads(file.read_text())["format_version"] == 1
    assert user.run(LIST) == [
        {
            "name": "PROD",
            "defined_in": "file",
            "bootstrap_servers": user.addresses["SASL_SSL"],
            "properties": ", ".join(sasl(cluster)),
        }
    ]


def test_the_default_file_is_in_the_users_config_folder(user):
    environment = user.world.program.environment
    del environment["KAFKA_IMPORT_CONNECTIONS"]
    environment.pop("XDG_CONFIG_HOME", None)
    environment["HOME"] = str(user.world.folder)
    user.run(create_connection({"SASL_PASSWORD": PASSWORD}))

    folder = user.world.folder / ".config" / "kafka-import"
    assert folder.stat().st_mode & 0o777 == 0o700
    assert PASSWORD in (folder / "connections.json").read_text()


def test_create_alter_and_drop(user, cluster):
    wrong = create_connection(sasl(cluster, SASL_PASSWORD=WRONG))
    right = create_connection(sasl(cluster))
    user.fails(right.replace("CREATE OR REPLACE", "ALTER"), "there is no connection C")
    user.run(wrong.replace(" OR REPLACE", ""))
    user.fails(right.replace(" OR REPLACE", ""), "C already exists")
    user.imports(right.replace("CREATE OR REPLACE", "ALTER") + TABLE + user.statement())

    user.run("DROP CONNECTION c; DROP CONNECTION IF EXISTS c")
    user.fails("DROP CONNECTION c", "there is no connection C")
    user.fails(user.statement(), "there is no connection C", "KAFKA_IMPORT_CONNECTION_")


def test_grant_is_accepted_with_a_notice(user):
    done = user.invoke("run", "GRANT CONNECTION c TO u; GRANT ACCESS ON CONNECTION c FOR SCRIPT s.kafka_import TO u")
    assert done.returncode == 0
    assert done.stderr.count("GRANT and REVOKE change nothing") == 2


def test_a_variable_defines_a_connection_and_wins_over_the_file(user, cluster):
    pairs = ";".join(f"{name}={value}" for name, value in sasl(cluster).items())
    user.world.program.environment["KAFKA_IMPORT_CONNECTION_C"] = pairs

    done = user.invoke("run", create_connection(sasl(cluster, SASL_PASSWORD=WRONG)))
    assert "KAFKA_IMPORT_CONNECTION_C wins" in done.stderr
    user.imports(TABLE + user.statement())
    assert [row["defined_in"] for row in user.run(LIST)] == ["environment"]


def test_scripts_that_run_at_once_lose_no_connection(user):
    def create(number):
        Program(user.world.folder / f"{number}.duckdb").run(
            "".join(create_connection({}, name=f"c{number}_{each}") for each in range(10))
        )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, range(4)))
    assert len(names(user)) == 40


@pytest.mark.parametrize(
    ("text", "mode", "cause"),
    [
        (f'{{"format_version": 1, "connections": {{"C": "{PASSWORD}"}}}}', 0o600, "is damaged at line 1"),
        ('{"format_version": 2, "connections": []}', 0o600, "has format version 2"),
        ('{"format_version": 1}', 0o666, "can be written by anyone"),
    ],
    ids=["damaged", "newer", "open to all"],
)
def test_a_file_that_cannot_be_used_is_refused_and_left_alone(user, file, text, mode, cause):
    file.write_text(text)
    file.chmod(mode)

    user.fails(LIST, cause)
    user.fails(create_connection({}), cause)
    assert file.read_text() == text


def test_user_names_the_brokers_and_pairs_win_over_it_and_the_statement(user, cluster):
    text = f"""
        SASL_MECHANISM = PLAIN;  sasl_username = {USERNAME};

        SASL_PASSWORD = {WRONG};;
        SASL_PASSWORD = {PASSWORD};
        RECORD_VALUE_FORMAT = string;
        SECURITY_PROTOCOL = SASL_PLAINTEXT;
    """
    statement = user.statement(BOOTSTRAP_SERVERS=cluster.silent_address, RECORD_VALUE_FORMAT="avro")
    good = user.addresses["SASL_PLAINTEXT"]
    for servers, pairs in [(good, text), (cluster.silent_address, f"{text}BOOTSTRAP_SERVERS={good}")]:
        create = f"CREATE OR REPLACE CONNECTION c TO 'ignored' USER '{servers}' IDENTIFIED BY {literal(pairs)};"
        user.imports(create + TABLE + statement)


def test_the_statement_names_the_separator_and_the_assignment(user, cluster):
    text = "|".join(f"{name}->{value}" for name, value in sasl(cluster).items())
    create = f"CREATE CONNECTION c TO '' USER '' IDENTIFIED BY {literal(text)};"
    user.imports(create + TABLE + user.statement(CONNECTION_SEPARATOR="|", CONNECTION_KEYVALUE_ASSIGNMENT="->"))
    user.fails(user.statement(), "pair 1 is not NAME=value")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"SASL_PASSWORD": f"a;{WRONG}"}, "CONNECTION_SEPARATOR"),
        ({"SASL_PASSWORD": f"a;{WRONG}=b"}, "is not a property"),
        ({"SECURITY_PROTOCOL": WRONG}, "one of plaintext, ssl"),
        ({"SECURITY_PROTOCOL": '"SSL"'}, "has quotes around its value"),
        ({"SASL_MECHANISM": WRONG}, "not a known mechanism"),
        ({"SASL_MECHANISM": ""}, "SASL_MECHANISM is missing"),
        ({"SASL_PASSWORD": ""}, "needs SASL_PASSWORD"),
        ({"TABLE_NAME": "t"}, "TABLE_NAME cannot be set in a connection"),
        ({"SSL_TRUSTSTORE_LOCATION": "/buckets/bfsdefault/b/trust.jks"}, "BUCKETFS_ROOT"),
        ({"SSL_TRUSTSTORE_LOCATION": "/dev/zero"}, "it is not a file"),
        ({"SSL_TRUSTSTORE_LOCATION": __file__}, "is not a JKS, PKCS#12 or PEM file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_in_a_connection_is_named_without_its_text(user, cluster, changes, cause):
    user.fails(user.script(sasl(cluster, **changes)), cause)


def test_a_file_past_the_limit_is_refused(user, cluster):
    huge = user.world.folder / "huge.jks"
    with huge.open("wb") as file:
        file.truncate(1 << 36)
    user.fails(user.script(sasl(cluster, SSL_TRUSTSTORE_LOCATION=huge)), "limit of 16 MiB")


def test_a_store_that_is_cut_short_or_lacks_its_certificate(user, cluster):
    cut = user.world.folder / "cut"
    for store in [cluster.trust_store, cluster.pkcs12_trust_store, cluster.authority.path]:
        cut.write_bytes(store.read_bytes()[:300])
        user.fails(user.script(sasl(cluster, SSL_TRUSTSTORE_LOCATION=cut)), "damaged or cut short")
    pairs = sasl(cluster, SSL_KEY_LOCATION=cluster.client.key, SSL_CERTIFICATE_LOCATION=cluster.server.path)
    user.fails(user.script(pairs), "no certificate belongs to the key")

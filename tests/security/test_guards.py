"""Secrets stay out of statements, go only where their connection says, and no setting runs code."""

import select
import socket
from pathlib import Path

import pytest

from tests.harness import paths
from tests.harness.clients import SqlError
from tests.harness.ports import LOOPBACK
from tests.harness.secured.certificates import run_tool
from tests.harness.secured.cluster import PASSWORD
from tests.harness.secured.user import TABLE, create_connection
from tests.harness.sql import arguments, import_into, literal
from tests.security.cases import sasl, tls
from tests.security.test_logins import DUCKDB_LOG


@pytest.fixture
def bystander():
    """The address of a port that nothing may connect to."""
    with socket.create_server((LOOPBACK, 0)) as server:
        yield f"{LOOPBACK}:{server.getsockname()[1]}"
        assert not select.select([server], [], [], 0)[0], "something connected to it"


@pytest.mark.parametrize(
    "statement",
    [
        "IMPORT INTO t FROM SCRIPT KAFKA_CONSUMER WITH {pair}",
        "PRAGMA kafka_sql($$ IMPORT INTO t FROM SCRIPT KAFKA_CONSUMER WITH {pair} $$)",
        "PRAGMA kafka_consumer({pair})",
        "SELECT 1 FROM kafka_import(TOPIC_NAME = lower('T'), {pair})",
    ],
)
def test_a_secret_in_a_statement_is_refused_before_duckdb_can_quote_or_log_it(user, statement):
    for name, value, cause in [
        ("SASL_PASSWORD", PASSWORD, "CREATE CONNECTION"),
        ("SASL_PASWORD", PASSWORD, "Did you mean SASL_PASSWORD?"),
        ("SCHEMA_REGISTRY_URL", f"https://me:{PASSWORD}@{LOOPBACK}", "must not hold a user name or password"),
        ("CLIENT_SETTINGS", f"sasl.password={PASSWORD}", "cannot set sasl.password"),
    ]:
        user.fails(DUCKDB_LOG + statement.format(pair=f"{name} = '{value}'"), cause)
    assert not user.world.database.exists()


def test_a_connection_statement_never_reaches_duckdb(user):
    create = create_connection({"SASL_PASSWORD": PASSWORD})
    user.fails(f"PRAGMA kafka_sql({literal(create)})", "expected an IMPORT statement")
    user.fails(create.replace("CONNECTION", "CONECTION"), "takes no IDENTIFIED BY")
    user.fails(f"SELECT 1 {create}", "takes no IDENTIFIED BY")


def test_a_statement_cannot_replace_the_servers_of_a_connection(user, cluster, bystander):
    user.imports(user.script(sasl(cluster), BOOTSTRAP_SERVERS=bystander, SECURITY_PROTOCOL="SASL_PLAINTEXT"))


def test_a_statement_cannot_add_a_server_for_a_connections_secrets(user, cluster, bystander):
    refusal = "its secrets go only to the servers it names, so a statement cannot set"
    registry_login = {"SCHEMA_REGISTRY_USER_INFO": f"me:{PASSWORD}"}
    script = user.script(sasl(cluster, **registry_login), SCHEMA_REGISTRY_URL=f"http://{bystander}")
    user.fails(script, f"{refusal} SCHEMA_REGISTRY_URL")

    only_registry = sasl(cluster, SCHEMA_REGISTRY_URL=user.world.registry.url)
    del only_registry["BOOTSTRAP_SERVERS"]
    user.fails(user.script(only_registry, BOOTSTRAP_SERVERS=bystander), f"{refusal} BOOTSTRAP_SERVERS")

    for name, value in [("SSL_ENDPOINT_IDENTIFICATION_ALGORITHM", ""), ("SASL_KRB5CONF_LOCATION", "krb5.conf")]:
        user.fails(user.script(sasl(cluster), **{name: value}), f"{refusal} {name}")
    endpoint = {"SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL": f"http://{bystander}"}
    user.fails(user.script(sasl(cluster), **endpoint), "cannot be set in a statement")


def test_another_separator_cannot_hide_the_servers(user, cluster, bystander):
    text = f"SASL_USERNAME=u#SASL_PASSWORD={PASSWORD};BOOTSTRAP_SERVERS={user.addresses['SASL_PLAINTEXT']}"
    user.run(f"CREATE CONNECTION c TO '' IDENTIFIED BY '{text}'; {TABLE}")
    elsewhere = {"BOOTSTRAP_SERVERS": bystander, "SECURITY_PROTOCOL": "SASL_PLAINTEXT", "SASL_MECHANISM": "PLAIN"}

    user.fails(user.statement(CONNECTION_SEPARATOR="#", **elsewhere), "runs on into BOOTSTRAP_SERVERS")
    user.fails(user.statement(CONNECTION_SEPARATOR="S_", **elsewhere), "cannot hold letters")


def test_a_forgotten_protocol_never_means_plaintext(user, cluster, bystander):
    for connection in [sasl(cluster, BOOTSTRAP_SERVERS=bystander), tls(cluster, BOOTSTRAP_SERVERS=bystander)]:
        del connection["SECURITY_PROTOCOL"]
        user.fails(user.script(connection), "SECURITY_PROTOCOL is missing")
    user.fails(user.script({"BOOTSTRAP_SERVERS": f"SASL_SSL://{bystander}"}), "SECURITY_PROTOCOL")


def test_ssl_enabled_turns_tls_on(user, cluster):
    connection = tls(cluster, SSL_ENABLED="true")
    del connection["SECURITY_PROTOCOL"]
    user.imports(user.script(connection))


def test_only_settings_on_the_allow_list_pass_through(user, cluster):
    for name in [
        "plugin.library.paths",
        "ssl.engine.location",
        "ssl.providers",
        "sasl.kerberos.kinit.cmd",
        "sasl.oauthbearer.metadata.authentication.type",
        "enable.ssl.certificate.verification",
        "isolation.level",
        "auto.offset.reset",
        "bootstrap.servers",
    ]:
        user.fails(user.script(tls(cluster, CLIENT_SETTINGS=f"{name}=x")), f"cannot set {name}")
    user.fails(user.script(tls(cluster), CLIENT_SETTINGS="socket.timeout.ms=soon"), "socket.timeout.ms is not valid")

    done = user.invoke("run", user.script(tls(cluster), CLIENT_SETTINGS="client.id=nightly-job,debug=generic,conf"))
    assert done.returncode == 0, done.stderr
    assert "client.id = nightly-job" in done.stderr


def test_without_external_access_no_function_opens_a_socket_or_a_file(world, bystander, monkeypatch):
    # A function that looked at either file would say that it is not one.
    monkeypatch.setenv("KAFKA_IMPORT_CONNECTIONS", str(world.folder))
    source = {"BOOTSTRAP_SERVERS": bystander, "TOPIC_NAME": "events", "RECORD_VALUE_FORMAT": "string"}
    database = world.stock_duckdb
    database.run(TABLE)
    [dry_run] = database.run(import_into("t", {**source, "DRY_RUN": True}))
    database.run(f"PREPARE earlier AS FROM kafka_metadata({arguments(source)}); SET enable_external_access = false")
    functions = database.run("FROM duckdb_functions() WHERE starts_with(function_name, 'kafka_')")
    given = arguments({**source, "CONNECTION_NAME": "c"})
    calls = {
        "table": f"FROM {{}}({given})",
        "pragma": f"PRAGMA {{}}(TABLE_NAME = 't', {given})",
        "scalar": "SELECT {}('', '', '')",
    }
    statements = [
        f"FROM {name}('', '')" if name.endswith("_rows") else calls[kind].format(name)
        for name, kind in {(each["function_name"], each["function_type"]) for each in functions}
    ]

    assert len(statements) > 10
    for statement in [*statements, "EXECUTE earlier", dry_run["sql"]]:
        with pytest.raises(SqlError, match="enable_external_access is false"):
            database.run(statement)


def test_without_external_access_the_program_changes_no_connection(user):
    user.fails(f"SET enable_external_access = false; {create_connection({})}", "enable_external_access is false")
    assert user.run("FROM kafka_connections()") == []


def test_the_extension_needs_no_tls_sasl_or_kerberos_library():
    lines = run_tool("ldd", paths.extension()).decode().splitlines()
    libraries = {Path(line.split()[0]).name.partition(".so")[0] for line in lines}

    of_the_c_runtime = {"libc", "libm", "libdl", "librt", "libpthread", "libresolv", "libgcc_s", "linux-vdso"}
    assert {name for name in libraries if not name.startswith("ld-linux")} <= of_the_c_runtime

"""GSSAPI against a real KDC and a real broker."""

import shutil
import time

import pytest

from tests.harness.backlog import PausableBacklog
from tests.harness.broker import Broker, Listener
from tests.harness.clients import SqlError, parse_rows
from tests.harness.secured.kdc import REALM, Kdc, client_configuration
from tests.harness.secured.user import TABLE, User, create_connection
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

pytestmark = pytest.mark.slow

MODULE = "com.sun.security.auth.module.Krb5LoginModule required"


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    with Kdc(tmp_path_factory.mktemp("kdc")) as started:
        yield started


@pytest.fixture(scope="module")
def keytab(kdc):
    """The wanted principal is not its first."""
    for name in ["other", "alice"]:
        kdc.add(name)
        path = kdc.new_key(name, "client.keytab")
    return path


@pytest.fixture(scope="module")
def kerberized(kdc, tmp_path_factory):
    kdc.add("kafka/localhost")
    keytab = kdc.new_key("kafka/localhost", "kafka.keytab")
    login = f'{MODULE} useKeyTab=true storeKey=true keyTab="{keytab}" principal="kafka/localhost@{REALM}";'
    settings = {
        "sasl.enabled.mechanisms": "GSSAPI",
        "gssapi.sasl.jaas.config": login,
        "sasl.kerberos.service.name": "kafka",
        # So that a long import has to log in again.
        "gssapi.connections.max.reauth.ms": "2000",
    }
    with Broker(
        tmp_path_factory.mktemp("kerberized"),
        listeners={"KERBEROS": Listener("SASL_PLAINTEXT", settings, "localhost:{port}")},
        java_options=[f"-Djava.security.krb5.conf={kdc.configuration}"],
    ) as started:
        yield started


@pytest.fixture
def user(kerberized, world):
    # Nothing can be run, kinit included.
    world.program.environment["PATH"] = ""
    return User(world, kerberized)


@pytest.fixture
def connection(user, kdc, keytab):
    return {
        "BOOTSTRAP_SERVERS": user.addresses["KERBEROS"].replace("127.0.0.1", "localhost"),
        "SECURITY_PROTOCOL": "SASL_PLAINTEXT",
        "SASL_KRB5CONF_LOCATION": kdc.configuration,
        "SASL_KERBEROS_KEYTAB_LOCATION": keytab,
        "SASL_KERBEROS_PRINCIPAL": "alice",
    }


def test_a_keytab(user, connection):
    user.imports(user.script(connection, CLIENT_SETTINGS="debug=all"))


def test_the_guides_jaas_file_with_its_files_in_bucketfs(user, connection, kdc, keytab):
    options = f'useKeyTab=true\nstoreKey=true\nkeyTab="/buckets/bfsdefault/b/kafka.keytab"\nprincipal="alice@{REALM}"'
    bucket = user.write("buckets/bfsdefault/b/jaas.conf", f"{MODULE}\ndoNotPrompt=true\n{options};").parent
    shutil.copy(keytab, bucket / "kafka.keytab")
    shutil.copy(kdc.configuration, bucket)
    user.world.program.environment["BUCKETFS_ROOT"] = str(bucket.parents[1])
    files = {
        "SASL_JAAS_LOCATION": "/buckets/bfsdefault/b/jaas.conf",
        "SASL_KRB5CONF_LOCATION": "/buckets/bfsdefault/b/krb5.conf",
    }
    user.imports(
        user.script(files, BOOTSTRAP_SERVERS=connection["BOOTSTRAP_SERVERS"], SECURITY_PROTOCOL="SASL_PLAINTEXT")
    )


def test_the_users_own_ticket_cache_and_configuration(user, connection, kdc, keytab):
    cache = user.world.folder / "tickets"
    user.world.program.environment |= {"KRB5_CONFIG": str(kdc.configuration), "KRB5CCNAME": f"FILE:{cache}"}
    script = user.script({name: connection[name] for name in ["BOOTSTRAP_SERVERS", "SECURITY_PROTOCOL"]})

    user.fails(script, "the Kerberos login failed", "kinit")
    kdc.kinit("alice", keytab, cache)
    user.imports(script)


def test_a_path_stays_a_path(user, connection, keytab):
    odd = user.world.folder / 'a "b" $(touch ran) `touch ran`.keytab'
    shutil.copy(keytab, odd)
    user.world.program.environment["PATH"] = "/usr/bin:/bin"

    user.imports(user.script({**connection, "SASL_KERBEROS_KEYTAB_LOCATION": odd}))
    assert not (user.world.folder / "ran").exists()


def test_each_failure_names_its_cause(user, connection, kdc):
    kdc.add("bob")
    outdated = kdc.new_key("bob", "outdated.keytab")
    kdc.new_key("bob", "current.keytab")
    for changes, cause in [
        ({"SASL_KERBEROS_KEYTAB_LOCATION": outdated, "SASL_KERBEROS_PRINCIPAL": "bob"}, "principal's current key"),
        ({"SASL_KERBEROS_PRINCIPAL": "carol"}, "carol"),
        ({"SASL_KERBEROS_SERVICE_NAME": "kafak"}, f"kafak/localhost@{REALM} not found"),
        ({"SASL_KERBEROS_KEYTAB_LOCATION": kdc.configuration}, "is not a keytab"),
        ({"SASL_KRB5CONF_LOCATION": "missing.conf"}, "cannot read SASL_KRB5CONF_LOCATION"),
    ]:
        user.fails(user.script({**connection, **changes}), cause)


def test_a_kdc_that_is_down_is_an_outage(user, connection):
    configuration = user.write("krb5.conf", client_configuration(user.world.closed_port))
    script = user.script({**connection, "SASL_KRB5CONF_LOCATION": configuration}, STALL_TIMEOUT_MS=3000)
    user.fails(script, "KDC", exit_code=75)


def test_two_connections_in_one_host_keep_their_own_settings(user, connection, kdc):
    kdc.add("dave")
    outdated = kdc.new_key("dave", "dave-outdated.keytab")
    good = {
        **connection,
        "SASL_KERBEROS_PRINCIPAL": "dave",
        "SASL_KERBEROS_KEYTAB_LOCATION": kdc.new_key("dave", "dave"),
    }
    bad = {**good, "SASL_KERBEROS_KEYTAB_LOCATION": outdated}
    user.run(create_connection(good) + create_connection(bad, name="bad") + TABLE)
    database = user.world.stock_duckdb

    assert database.run(user.statement())[0]["rows_imported"] == 3
    with pytest.raises(SqlError, match="the Kerberos login failed"):
        database.run(user.statement(CONNECTION_NAME="bad"))
    assert database.run(user.statement())[0]["rows_imported"] == 0


def test_a_ticket_is_renewed_during_a_long_import(user, connection, kdc):
    seconds = 6
    kdc.add("brief", "-maxlife", f"{seconds} seconds")
    login = {"SASL_KERBEROS_PRINCIPAL": "brief", "SASL_KERBEROS_KEYTAB_LOCATION": kdc.new_key("brief", "brief")}
    backlog = PausableBacklog(user.world)
    user.run(create_connection({**connection, **login}))

    with backlog.paused_import(CONNECTION_NAME="c", STALL_TIMEOUT_MS=60_000) as process:
        expired = time.time() + seconds + 1
        wait_until(lambda: time.time() > expired, "the ticket to expire")
        backlog.resume()
        stdout, stderr = process.communicate(timeout=DEADLINE_SECONDS)

    assert process.returncode == 0, stderr
    assert sum(row["rows_imported"] for row in parse_rows(stdout)) == backlog.RECORDS

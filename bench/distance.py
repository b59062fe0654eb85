"""Imports from a cluster that is far away: a proxy on loopback delays the way to its broker and its registry."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import duckdb
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from bench import KEPT_BROKER, generate
from bench.contenders import Course, fill
from bench.race import Contender
from tests.harness import paths
from tests.harness.broker import Broker, Listener
from tests.harness.link import Link
from tests.harness.measure import Usage, measure
from tests.harness.secured.certificates import Certificate
from tests.harness.secured.identity_provider import CLIENT_ID, CLIENT_SECRET, IdentityProvider
from tests.harness.secured.planted import secret
from tests.harness.secured.sasl_ssl import SaslSslBroker, oauth_settings, scram_settings, tls_settings
from tests.harness.sql import import_into
from tests.harness.waiting import DEADLINE_SECONDS

_TOPICS = 50
_PASSWORD = secret("password")


@dataclass(frozen=True)
class FarCluster:
    broker: Broker
    to_broker: Link
    to_registry: Link
    # Defines the connections SCRAM and OAUTH, which take the long way, and the broker's own.
    environment: Mapping[str, str]

    def contenders(self, course: Course) -> list[Contender]:
        return [*self._large_topic(course), *self._small_topics(course)]

    def _large_topic(self, course: Course) -> Iterator[Contender]:
        for login in ["scram", "oauth"]:
            run = partial(fill, course, import_into(course.workload.dataset.name, self._properties(course, login)))
            yield course.contender(login, partial(self._at, 0, course, run))
            yield course.contender(f"{login}-50ms", partial(self._at, 0.05, course, run))

    def _small_topics(self, course: Course) -> Iterator[Contender]:
        small = replace(course.workload, dataset=replace(course.workload.dataset, records=1000, partitions=2))
        topics = [generate.filled_topic(small, self.broker, course.registry, f"-{copy}") for copy in range(_TOPICS)]
        for suffix, count in [("1-topic", 1), (f"{_TOPICS}-topics", _TOPICS)]:
            names = ",".join(topic.name for topic in topics[:count])
            properties = {**self._properties(course, "scram"), "TOPIC_NAME": names}
            run = partial(_fill_from_several, replace(course, workload=small), properties, count)
            # As many records for both, so that their whole times are compared.
            yield course.contender(f"{suffix}-100ms", partial(self._at, 0.1, course, run), small.dataset.records)

    def _properties(self, course: Course, login: str) -> dict[str, str]:
        near = {name: value for name, value in course.properties.items() if name != "BOOTSTRAP_SERVERS"}
        return {**near, "CONNECTION_NAME": login, "SCHEMA_REGISTRY_URL": f"http://{self.to_registry.address}"}

    def _at(self, round_trip: float, course: Course, run: partial[Usage]) -> Usage:
        self.to_registry.target = course.registry.url.removeprefix("http://")
        self.to_broker.round_trip = self.to_registry.round_trip = round_trip
        return run()


@contextmanager
def far_cluster(folder: Path) -> Iterator[FarCluster]:
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as servers:
        authority = Certificate.authority(folder, "far-authority")
        provider = servers.enter_context(IdentityProvider(authority))
        to_broker, to_registry = servers.enter_context(Link()), servers.enter_context(Link())
        key_set = provider.write_key_set(folder / "keys.json").as_uri()
        logins = {**scram_settings(), **oauth_settings(key_set), "sasl.enabled.mechanisms": "SCRAM-SHA-512,OAUTHBEARER"}
        far = Listener("SASL_SSL", {**tls_settings(authority.issue("far")), **logins}, to_broker.address)
        may_read_keys = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={key_set}"
        broker = servers.enter_context(
            SaslSslBroker(folder, KEPT_BROKER, listeners={"FAR": far}, java_options=[may_read_keys])
        )
        servers.callback(broker.stop)
        to_broker.target = broker.addresses["FAR"]
        _add_scram_user(broker)
        way = (
            f"BOOTSTRAP_SERVERS={to_broker.address};SECURITY_PROTOCOL=SASL_SSL;SSL_TRUSTSTORE_LOCATION={authority.path}"
        )
        connections = {
            "KAFKA_IMPORT_CONNECTION_SCRAM": f"{way};SASL_MECHANISM=SCRAM-SHA-512;"
            f"SASL_USERNAME=reader;SASL_PASSWORD={_PASSWORD}",
            "KAFKA_IMPORT_CONNECTION_OAUTH": f"{way};SASL_MECHANISM=OAUTHBEARER;"
            f"SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL={provider.token_url()};"
            f"SASL_OAUTHBEARER_CLIENT_ID={CLIENT_ID};SASL_OAUTHBEARER_CLIENT_SECRET={CLIENT_SECRET}",
        }
        yield FarCluster(broker, to_broker, to_registry, {**broker.environment, **connections})


def _add_scram_user(broker: Broker) -> None:
    credential = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    user = UserScramCredentialUpsertion("reader", credential, _PASSWORD.encode())
    broker.admin.alter_user_scram_credentials([user])["reader"].result(DEADLINE_SECONDS)


def _fill_from_several(course: Course, properties: Mapping[str, str], topics: int) -> Usage:
    dataset = course.workload.dataset
    with tempfile.TemporaryDirectory(dir=course.folder) as scratch:
        database = Path(scratch) / "bench.duckdb"
        table = f"{dataset.create_table}; ALTER TABLE {dataset.name} ADD kafka_topic VARCHAR"
        script = f"{table}; {import_into(dataset.name, properties)}; CHECKPOINT"
        usage = measure([str(paths.program()), "run", str(database), "-c", script])
        with duckdb.connect(database) as connection:
            if (
                len(names := connection.execute(f"SELECT DISTINCT kafka_topic FROM {dataset.name}").fetchall())
                != topics
            ):
                raise RuntimeError(f"{len(names)} topics were imported, and not {topics}")
            for (name,) in names:
                course.check(
                    connection, f"(SELECT * EXCLUDE kafka_topic FROM {dataset.name} WHERE kafka_topic = '{name}')"
                )
    return usage

"""One real broker with a listener for each login, and for each way in which a listener can be wrong."""

import socket
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Self

from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from tests.harness.broker import Broker, Listener
from tests.harness.ports import LOOPBACK, ClosedPort
from tests.harness.secured.certificates import Certificate
from tests.harness.secured.identity_provider import CLIENT_ID, IdentityProvider
from tests.harness.secured.planted import secret
from tests.harness.secured.sasl_ssl import oauth_settings, plain_settings, scram_settings, tls_settings
from tests.harness.waiting import DEADLINE_SECONDS

SCRAM_SESSION_SECONDS = 4

USERNAME = secret("user")
PASSWORD = secret("password")
STORE_PASSWORD = secret("store")
KEY_PASSWORD = secret("key-größe")
TRUST_PASSWORD = secret("trust")
EVENT_HUBS_PASSWORD = (
    f"Endpoint=sb://namespace.invalid/;SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey={secret('hub')}="
)
# As OCI Streaming forms user names, and with signs that its tokens have.
OCI_USERNAME = "tenancy/domain/importer/ocid1.streampool.oc1.phx.example"
OCI_PASSWORD = f"{secret('oci')};#<[+(:"


class SecuredCluster:
    """Every user who can log in has only Describe and Read on the tests' topics; `describer` and `stranger` less."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._cleanup = ExitStack()
        self.authority = Certificate.authority(folder, "authority")
        self.other_authority = Certificate.authority(folder, "other-authority")
        self.intermediate = self.authority.issue("intermediate", is_authority=True)
        self.server = self.authority.issue("broker")
        self.client = self.intermediate.issue("client", kind="rsa")
        self.expired = self.authority.issue("expired", days=0)
        self.elsewhere = self.authority.issue("elsewhere", "DNS:elsewhere.invalid")

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self.provider = cleanup.enter_context(IdentityProvider(self.authority))
            self.closed_address = cleanup.enter_context(closing(ClosedPort())).address
            silent = cleanup.enter_context(socket.create_server((LOOPBACK, 0), backlog=1000))
            self.silent_address = f"{LOOPBACK}:{silent.getsockname()[1]}"
            self.broker = cleanup.enter_context(self._new_broker())
            self._grant_rights()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @cached_property
    def key_store(self) -> Path:
        return self.client.java_key_store("JKS", STORE_PASSWORD, KEY_PASSWORD)

    @cached_property
    def trust_store(self) -> Path:
        return self.authority.java_trust_store("JKS", TRUST_PASSWORD)

    @cached_property
    def pkcs12_trust_store(self) -> Path:
        return self.authority.java_trust_store("PKCS12", TRUST_PASSWORD)

    def _new_broker(self) -> Broker:
        key_set = self.provider.write_key_set(self.folder / "keys.json").as_uri()
        passwords = dict.fromkeys([USERNAME, "describer", "stranger"], PASSWORD)
        plain = plain_settings({**passwords, "$ConnectionString": EVENT_HUBS_PASSWORD, OCI_USERNAME: OCI_PASSWORD})
        logins = {
            **plain,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            **scram_settings(),
            **oauth_settings(key_set),
            "scram-sha-512.connections.max.reauth.ms": str(SCRAM_SESSION_SECONDS * 1000),
        }
        tls = tls_settings(self.server)
        trust = {"ssl.truststore.type": "PEM", "ssl.truststore.location": str(self.authority.path)}
        listeners = {
            "TLS": Listener("SSL", tls),
            "MUTUAL": Listener("SSL", {**tls, **trust, "ssl.client.auth": "required"}),
            "SASL_SSL": Listener("SASL_SSL", {**tls, **logins}),
            "SASL_PLAINTEXT": Listener("SASL_PLAINTEXT", {**plain, "sasl.enabled.mechanisms": "PLAIN"}),
            "CHAINED": Listener("SSL", tls_settings(self.intermediate.issue("chained"))),
            "EXPIRED": Listener("SSL", tls_settings(self.expired)),
            "ELSEWHERE": Listener("SSL", tls_settings(self.elsewhere)),
            "ADVERTISES_CLOSED": Listener("PLAINTEXT", advertised=self.closed_address),
            "ADVERTISES_SILENT": Listener("PLAINTEXT", advertised=self.silent_address),
            "ADVERTISES_ANOTHER_NAME": Listener(
                "SSL", tls_settings(self.authority.issue("by-address", f"IP:{LOOPBACK}")), "localhost:{port}"
            ),
        }
        return Broker(
            self.folder / "broker",
            {
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                # Whoever needs no login: the harness, and the broker itself.
                "super.users": "User:ANONYMOUS",
                "num.network.threads": "1",
            },
            listeners=listeners,
            format_options=[
                f"--add-scram=SCRAM-SHA-{bits}=[name={USERNAME},password={PASSWORD}]" for bits in (256, 512)
            ],
            java_options=[f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={key_set}"],
        )

    def _grant_rights(self) -> None:
        readers = [USERNAME, "CN=client", CLIENT_ID, "$ConnectionString", OCI_USERNAME]
        rights = [(name, AclOperation.READ) for name in readers]
        rights += [(name, AclOperation.WRITE) for name in readers]
        rights += [(name, AclOperation.DESCRIBE) for name in [*readers, "describer"]]
        topics = (ResourceType.TOPIC, "events-", ResourcePatternType.PREFIXED)
        bindings = [AclBinding(*topics, f"User:{name}", "*", right, AclPermissionType.ALLOW) for name, right in rights]
        ids = (ResourceType.TRANSACTIONAL_ID, "kafka-import-", ResourcePatternType.PREFIXED)
        bindings += [
            AclBinding(*ids, f"User:{name}", "*", AclOperation.WRITE, AclPermissionType.ALLOW) for name in readers
        ]
        for granted in self.broker.admin.create_acls(bindings).values():
            granted.result(DEADLINE_SECONDS)

"""A broker with a SASL_SSL listener beside its plaintext one, to compare the two."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.harness.broker import Broker, Listener
from tests.harness.secured.certificates import Certificate
from tests.harness.secured.identity_provider import AUDIENCE, ISSUER
from tests.harness.secured.planted import secret

_SECURITY = "org.apache.kafka.common.security"


def tls_settings(certificate: Certificate) -> dict[str, str]:
    return {"ssl.keystore.type": "PEM", "ssl.keystore.location": str(certificate.pem())}


def plain_settings(passwords: Mapping[str, str]) -> dict[str, str]:
    users = " ".join(f'"user_{name}"="{password}"' for name, password in passwords.items())
    return {"plain.sasl.jaas.config": f"{_SECURITY}.plain.PlainLoginModule required {users};"}


def scram_settings() -> dict[str, str]:
    return {
        f"scram-sha-{bits}.sasl.jaas.config": f"{_SECURITY}.scram.ScramLoginModule required;" for bits in (256, 512)
    }


def oauth_settings(key_set_url: str) -> dict[str, str]:
    return {
        "oauthbearer.sasl.jaas.config": f"{_SECURITY}.oauthbearer.OAuthBearerLoginModule required;",
        "oauthbearer.sasl.server.callback.handler.class": f"{_SECURITY}.oauthbearer"
        ".OAuthBearerValidatorCallbackHandler",
        # A session ends with its token, so a client that does not renew it is cut off.
        "oauthbearer.connections.max.reauth.ms": "600000",
        "sasl.oauthbearer.jwks.endpoint.url": key_set_url,
        "sasl.oauthbearer.expected.audience": AUDIENCE,
        "sasl.oauthbearer.expected.issuer": ISSUER,
        "sasl.oauthbearer.clock.skew.seconds": "0",
    }


class SaslSslBroker(Broker):
    """Add `environment` to the program's, and `CONNECTION_NAME = CONNECTION_NAME` to an import."""

    CONNECTION_NAME = "SASL_SSL"

    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, str] | None = None,
        *,
        listeners: Mapping[str, Listener] | None = None,
        java_options: Sequence[str] = (),
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        authority = Certificate.authority(folder, "authority")
        password = secret("password")
        secured = {**tls_settings(authority.issue("broker")), **plain_settings({"reader": password})}
        listener = Listener("SASL_SSL", {**secured, "sasl.enabled.mechanisms": "PLAIN"})
        super().__init__(
            folder, settings, listeners={"SECURED": listener, **(listeners or {})}, java_options=java_options
        )
        self.environment = {
            f"KAFKA_IMPORT_CONNECTION_{self.CONNECTION_NAME}": f"BOOTSTRAP_SERVERS={self.addresses['SECURED']};"
            f"SECURITY_PROTOCOL=SASL_SSL;SSL_TRUSTSTORE_LOCATION={authority.path};"
            f"SASL_MECHANISM=PLAIN;SASL_USERNAME=reader;SASL_PASSWORD={password}"
        }

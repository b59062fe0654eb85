"""A broker with a SASL_SSL listener beside its plaintext one, to compare the two."""

from collections.abc import Mapping
from pathlib import Path

from tests.harness.broker import Broker, Listener
from tests.harness.secured.certificates import Certificate
from tests.harness.secured.planted import secret


def tls_settings(certificate: Certificate) -> dict[str, str]:
    return {"ssl.keystore.type": "PEM", "ssl.keystore.location": str(certificate.pem())}


def plain_settings(passwords: Mapping[str, str]) -> dict[str, str]:
    users = " ".join(f'"user_{name}"="{password}"' for name, password in passwords.items())
    return {"plain.sasl.jaas.config": f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};"}


class SaslSslBroker(Broker):
    """Add `environment` to the program's, and `CONNECTION_NAME = CONNECTION_NAME` to an import."""

    CONNECTION_NAME = "SASL_SSL"

    def __init__(self, folder: Path, settings: Mapping[str, str] | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        authority = Certificate.authority(folder, "authority")
        password = secret("password")
        secured = {**tls_settings(authority.issue("broker")), **plain_settings({"reader": password})}
        listener = Listener("SASL_SSL", {**secured, "sasl.enabled.mechanisms": "PLAIN"})
        super().__init__(folder, settings, listeners={"SECURED": listener})
        self.environment = {
            f"KAFKA_IMPORT_CONNECTION_{self.CONNECTION_NAME}": f"BOOTSTRAP_SERVERS={self.addresses['SECURED']};"
            f"SECURITY_PROTOCOL=SASL_SSL;SSL_TRUSTSTORE_LOCATION={authority.path};"
            f"SASL_MECHANISM=PLAIN;SASL_USERNAME=reader;SASL_PASSWORD={password}"
        }

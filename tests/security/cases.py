"""Every login that must work, and every one that must fail, as a connection's pairs."""

from tests.harness.secured.cluster import KEY_PASSWORD, PASSWORD, STORE_PASSWORD, TRUST_PASSWORD, USERNAME
from tests.harness.secured.identity_provider import CLIENT_ID, CLIENT_SECRET
from tests.harness.secured.planted import secret


def plaintext(cluster, listener, **more):
    return {"BOOTSTRAP_SERVERS": cluster.broker.addresses[listener], **more}


def tls(cluster, listener="TLS", **more):
    usual = {"SECURITY_PROTOCOL": "SSL", "SSL_TRUSTSTORE_LOCATION": cluster.authority.path}
    return plaintext(cluster, listener, **{**usual, **more})


def mutual(cluster, key_store, **more):
    return tls(cluster, "MUTUAL", SSL_KEYSTORE_LOCATION=key_store, **more)


def jks(cluster, **more):
    passwords = {
        "SSL_KEYSTORE_PASSWORD": STORE_PASSWORD,
        "SSL_KEY_PASSWORD": KEY_PASSWORD,
        "SSL_TRUSTSTORE_PASSWORD": TRUST_PASSWORD,
    }
    return mutual(cluster, cluster.key_store, SSL_TRUSTSTORE_LOCATION=cluster.trust_store, **{**passwords, **more})


def sasl(cluster, mechanism="PLAIN", listener="SASL_SSL", **more):
    login = {"SASL_MECHANISM": mechanism, "SASL_USERNAME": USERNAME, "SASL_PASSWORD": PASSWORD}
    return tls(cluster, listener, **{"SECURITY_PROTOCOL": "SASL_SSL", **login, **more})


def oidc(cluster, **more):
    login = {
        "SASL_MECHANISM": "OAUTHBEARER",
        "SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL": cluster.provider.token_url(),
        "SASL_OAUTHBEARER_CLIENT_ID": CLIENT_ID,
        "SASL_OAUTHBEARER_CLIENT_SECRET": CLIENT_SECRET,
    }
    return tls(cluster, "SASL_SSL", SECURITY_PROTOCOL="SASL_SSL", **{**login, **more})


def encrypted_pem(cluster, password, *options):
    key = cluster.client.encrypted_key(KEY_PASSWORD, *options)
    return mutual(cluster, key, SSL_CERTIFICATE_LOCATION=cluster.client.pem(), SSL_KEY_PASSWORD=password)


WRONG = secret("wrong")

LOGINS = {
    "TLS": tls,
    "TLS, JKS trust store without its password": lambda c: tls(c, SSL_TRUSTSTORE_LOCATION=c.trust_store),
    "TLS, PKCS#12 trust store": lambda c: tls(
        c, SSL_TRUSTSTORE_LOCATION=c.pkcs12_trust_store, SSL_TRUSTSTORE_PASSWORD=TRUST_PASSWORD
    ),
    "TLS, only the intermediate trusted": lambda c: tls(c, "CHAINED", SSL_TRUSTSTORE_LOCATION=c.intermediate.path),
    "TLS, only the broker trusted": lambda c: tls(c, SSL_TRUSTSTORE_LOCATION=c.server.path),
    "TLS, host name check off": lambda c: tls(c, "ELSEWHERE", SSL_ENDPOINT_IDENTIFICATION_ALGORITHM=""),
    "TLS, with a key store that has no key": lambda c: tls(c, SSL_KEYSTORE_LOCATION=c.trust_store),
    "TLS, with an expired key store": lambda c: tls(c, SSL_KEYSTORE_LOCATION=c.expired.pem()),
    "mutual TLS, JKS": jks,
    "mutual TLS, PKCS#12": lambda c: mutual(c, c.client.pkcs12(STORE_PASSWORD), SSL_KEYSTORE_PASSWORD=STORE_PASSWORD),
    "mutual TLS, PKCS#12 as Java 8 writes it": lambda c: mutual(
        c, c.client.pkcs12(STORE_PASSWORD, "-legacy"), SSL_KEYSTORE_PASSWORD=STORE_PASSWORD
    ),
    "mutual TLS, PEM": lambda c: mutual(c, c.client.pem()),
    "mutual TLS, PEM in the connection": lambda c: mutual(c, c.client.pem().read_text().replace("\n", " ")),
    "mutual TLS, encrypted PEM": lambda c: encrypted_pem(c, KEY_PASSWORD),
    "mutual TLS, encrypted PKCS#1 PEM": lambda c: encrypted_pem(c, KEY_PASSWORD, "-traditional"),
    "PLAIN": sasl,
    "PLAIN without TLS": lambda c: sasl(c, listener="SASL_PLAINTEXT", SECURITY_PROTOCOL="SASL_PLAINTEXT"),
    "SCRAM-SHA-256": lambda c: sasl(c, "SCRAM-SHA-256"),
    "SCRAM-SHA-512": lambda c: sasl(c, "scram-sha-512"),
    "OAUTHBEARER": oidc,
}

# The connection, the step at which `check` stops, and what it and the import must both say.
REFUSALS = {
    "wrong PLAIN password": (lambda c: sasl(c, SASL_PASSWORD=WRONG), "login", "Invalid username or password"),
    "wrong SCRAM-SHA-256 password": (
        lambda c: sasl(c, "SCRAM-SHA-256", SASL_PASSWORD=WRONG),
        "login",
        "invalid credentials with SASL mechanism SCRAM-SHA-256",
    ),
    "unknown SCRAM-SHA-512 user": (
        lambda c: sasl(c, "SCRAM-SHA-512", SASL_USERNAME=WRONG),
        "login",
        "Check the user name and password",
    ),
    "wrong client secret": (lambda c: oidc(c, SASL_OAUTHBEARER_CLIENT_SECRET=WRONG), "login", "invalid_client"),
    "token for another audience": (lambda c: oidc(c, SASL_OAUTHBEARER_SCOPE="billing"), "login", "invalid_token"),
    "mechanism not offered": (
        lambda c: sasl(c, "SCRAM-SHA-256", "SASL_PLAINTEXT", SECURITY_PROTOCOL="SASL_PLAINTEXT"),
        "login",
        "one that it offers: PLAIN",
    ),
    "no login at a SASL port": (lambda c: tls(c, "SASL_SSL"), "login", "wants a SASL login"),
    "a login at a port without SASL": (lambda c: sasl(c, listener="TLS"), "login", "takes no SASL login"),
    "expired certificate": (lambda c: tls(c, "EXPIRED"), "TLS", "has expired"),
    "untrusted certificate": (lambda c: tls(c, SSL_TRUSTSTORE_LOCATION=c.other_authority.path), "TLS", "not trusted"),
    "certificate unknown to the system": (lambda c: tls(c, SSL_TRUSTSTORE_LOCATION=""), "TLS", "not trusted"),
    "another intermediate trusted": (
        lambda c: tls(c, SSL_TRUSTSTORE_LOCATION=c.intermediate.path),
        "TLS",
        "not trusted",
    ),
    "wrong host name": (lambda c: tls(c, "ELSEWHERE"), "TLS", "It is for elsewhere.invalid"),
    "wrong host name on a trusted certificate": (
        lambda c: tls(c, "ELSEWHERE", SSL_TRUSTSTORE_LOCATION=c.elsewhere.path),
        "TLS",
        "is not for the host name 127.0.0.1",
    ),
    "TLS at a plaintext port": (lambda c: tls(c, "PLAINTEXT"), "TLS", "is a plaintext port"),
    "plaintext at a TLS port": (lambda c: plaintext(c, "TLS"), "TLS", "expects TLS"),
    "no client certificate": (lambda c: tls(c, "MUTUAL"), "TLS", "wants a client certificate"),
    "a trust store as the key store": (lambda c: mutual(c, c.trust_store), "TLS", "a store that holds a private key"),
    "untrusted client certificate": (
        lambda c: mutual(c, c.other_authority.issue("outsider").pem()),
        "TLS",
        "does not accept the client's certificate",
    ),
    "expired client certificate": (lambda c: mutual(c, c.expired.pem()), "TLS", "client's certificate expired"),
    "wrong store password": (lambda c: jks(c, SSL_KEYSTORE_PASSWORD=WRONG), "properties", "SSL_KEYSTORE_PASSWORD does"),
    "wrong key password": (lambda c: jks(c, SSL_KEY_PASSWORD=WRONG), "properties", "SSL_KEY_PASSWORD does not open"),
    "wrong trust store password": (
        lambda c: jks(c, SSL_TRUSTSTORE_PASSWORD=WRONG),
        "properties",
        "SSL_TRUSTSTORE_PASSWORD does not open",
    ),
    "wrong PKCS#12 password": (
        lambda c: mutual(c, c.client.pkcs12(STORE_PASSWORD), SSL_KEYSTORE_PASSWORD=WRONG),
        "properties",
        "SSL_KEYSTORE_PASSWORD does not open",
    ),
    "no password for a PEM key": (lambda c: encrypted_pem(c, ""), "properties", "Add SSL_KEY_PASSWORD"),
    "DIGEST-MD5": (lambda c: sasl(c, "DIGEST-MD5"), "properties", "Kafka's brokers do not offer it"),
    "advertised name is not in the certificate": (
        lambda c: tls(c, "ADVERTISES_ANOTHER_NAME"),
        "brokers",
        "is not for the host name localhost",
    ),
    "no right on the topic": (lambda c: sasl(c, SASL_USERNAME="stranger"), "topic", "Describe and Read"),
    "no Read right": (lambda c: sasl(c, SASL_USERNAME="describer"), "topic", "Describe and Read"),
}

OUTAGES = {
    "closed port": (lambda c: {"BOOTSTRAP_SERVERS": c.closed_address}, "TCP", "refuses connections"),
    "silent port": (
        lambda c: {"BOOTSTRAP_SERVERS": c.silent_address},
        "TLS",
        "accepts connections and does not answer",
    ),
    "silent TLS port": (lambda c: sasl(c, BOOTSTRAP_SERVERS=c.silent_address), "TLS", "and does not answer"),
    "advertised port is closed": (lambda c: plaintext(c, "ADVERTISES_CLOSED"), "brokers", "broker 1 advertises"),
    "advertised port is silent": (lambda c: plaintext(c, "ADVERTISES_SILENT"), "brokers", "broker 1 advertises"),
    "silent token endpoint": (
        lambda c: oidc(c, SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL=f"http://{c.silent_address}/token"),
        "login",
        "the token endpoint at",
    ),
}

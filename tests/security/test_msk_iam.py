"""What an MSK broker would be sent. The signature itself is tested against AWS's examples, in the engine."""

from base64 import urlsafe_b64decode
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.harness.secured.planted import secret
from tests.harness.secured.token_catcher import TokenCatcher
from tests.security.cases import tls

KEYS = {
    "AWS_ACCESS_KEY_ID": secret("key-id"),
    "AWS_SECRET_ACCESS_KEY": secret("access-key"),
    "AWS_SESSION_TOKEN": secret("session+token"),
}


@pytest.fixture
def msk(cluster):
    with TokenCatcher(cluster.server.server_context()) as started:
        yield started


def connection(cluster, msk, **more):
    usual = {"SECURITY_PROTOCOL": "SASL_SSL", "SASL_MECHANISM": "AWS_MSK_IAM", "AWS_REGION": "eu-west-1"}
    return tls(cluster, BOOTSTRAP_SERVERS=msk.address, **{**usual, **more})


@pytest.mark.parametrize("source", ["connection", "environment", "profile in client.properties"])
def test_the_token_is_a_presigned_request_to_connect(user, cluster, msk, source):
    pairs = KEYS if source == "connection" else {}
    environment = user.world.program.environment
    if source == "environment":
        environment.update(KEYS)
    elif source != "connection":
        keys = "".join(f"{name.lower()} = {value}\n" for name, value in KEYS.items())
        Path(environment["AWS_SHARED_CREDENTIALS_FILE"]).write_text(f"[default]\naws_access_key_id=x\n[etl]\n{keys}")
        lines = [
            "sasl.mechanism=AWS_MSK_IAM",
            'sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required awsProfileName="etl";',
            "sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler",
        ]
        pairs = {"CLIENT_PROPERTIES_LOCATION": user.write("client.properties", "\n".join(lines))}

    script = user.script(connection(cluster, msk, **pairs), CLIENT_SETTINGS="debug=all")
    user.fails(script, "Access denied", "kafka-cluster:Connect")

    url = urlsplit(urlsafe_b64decode(msk.logins[0]["auth"].removeprefix("Bearer ") + "==").decode())
    query = dict(parse_qsl(url.query))
    assert url.hostname.split(".")[:2] == ["kafka", "eu-west-1"]
    assert query["Action"] == "kafka-cluster:Connect"
    day = query["X-Amz-Date"][:8]
    assert query["X-Amz-Credential"] == f"{KEYS['AWS_ACCESS_KEY_ID']}/{day}/eu-west-1/kafka-cluster/aws4_request"
    assert query["X-Amz-Security-Token"] == KEYS["AWS_SESSION_TOKEN"]
    assert len(query["X-Amz-Signature"]) == 64


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ({}, "there are no AWS credentials"),
        ({"AWS_ACCESS_KEY_ID": "x"}, "only one of"),
        ({**KEYS, "AWS_REGION": ""}, "needs the cluster's region"),
        ({**KEYS, "SECURITY_PROTOCOL": "SASL_PLAINTEXT"}, "needs TLS"),
    ],
    ids=["no keys", "half a key", "no region", "no TLS"],
)
def test_what_is_missing_is_named(user, cluster, msk, pairs, cause):
    user.fails(user.script(connection(cluster, msk, **pairs)), cause)
    assert msk.logins == []

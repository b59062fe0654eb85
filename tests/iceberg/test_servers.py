"""Stores and catalogs that want a login, misbehave or go away."""

import json
import time
from base64 import b64encode
from dataclasses import replace

import pytest

from tests.harness.iceberg.proxy import Proxy, is_commit
from tests.harness.iceberg.servers import ACCESS_KEY, SECRET_KEY
from tests.harness.secured.certificates import Certificate
from tests.harness.secured.web import Response, json_response

pytestmark = pytest.mark.slow


@pytest.fixture
def proxy(world, remote):
    """Before whatever decides a commit."""
    with Proxy((remote.catalog or remote.minio).url) as started:
        if remote.catalog:
            remote.catalog_url = started.url
        else:
            world.program.environment["AWS_ENDPOINT_URL"] = started.url
        yield started


def connect(world, lake, **secrets):
    for name in [name for name in world.program.environment if name.startswith("AWS_") and "METADATA" not in name]:
        if "SHARED" not in name:
            del world.program.environment[name]
    world.program.environment["KAFKA_IMPORT_CONNECTION_LAKE"] = ";".join(f"{n}={v}" for n, v in secrets.items())
    lake.properties["CONNECTION_NAME"] = "lake"


@pytest.mark.parametrize("fate", ["hang-up", "502", "sent-twice", "never-sent", "late"])
def test_a_commit_whose_reply_goes_astray_is_made_once(events, remote, proxy, fate):
    def respond(request):
        if fate == "late":
            # It arrives just before the export's next attempt.
            proxy.once(is_commit, lambda later: (proxy.forward(request), proxy.forward(later))[1])
        if fate in ("never-sent", "late"):
            return Response(504)
        proxy.forward(request)
        if fate == "hang-up":
            raise ConnectionResetError
        return Response(502) if fate == "502" else proxy.forward(request)

    events.write(4)
    met = proxy.once(is_commit, respond)

    assert sum(row["rows_imported"] for row in remote.export()) == 4

    assert met
    assert (remote.numbers(), len(remote.table().snapshots())) == ([0, 1, 2, 3], 1)


def test_a_commit_that_arrives_after_the_export_gave_up_has_its_files(world, events, remote, proxy):
    events.write(4)
    proxy.respond = lambda request: Response(504) if is_commit(request) else proxy.forward(request)
    done = world.program.invoke(*remote.arguments(STALL_TIMEOUT_MS=1000))
    assert (done.returncode, "may have been made" in done.stderr) == (75, True)
    proxy.respond = proxy.forward
    assert proxy.forward(next(filter(is_commit, proxy.requests))).status == 200

    assert sum(row["rows_imported"] for row in remote.export()) == 0

    assert remote.numbers() == [0, 1, 2, 3]


@pytest.mark.parametrize(("rival", "rows"), [({"PARTITIONS": 1}, 2), ({}, 0)], ids=["other-partition", "same"])
def test_a_rival_just_before_the_commit_repeats_nothing(events, remote, proxy, rival, rows):
    events.write(2)
    remote.export()
    events.write(4)
    proxy.once(is_commit, lambda request: (remote.export(**rival), proxy.forward(request))[1])

    assert [row["rows_imported"] for row in remote.export(PARTITIONS=0)] == [rows]

    assert remote.numbers() == list(range(6))
    assert remote.files("data") <= remote.needed_files()


def test_a_writer_that_slept_through_many_commits_makes_no_second_history(events, remote, proxy):
    def after_many(request):
        remote.export("--until-caught-up", PARTITIONS=1, MAX_RECORDS_PER_RUN=1)
        return proxy.forward(request)

    events.write(2)
    remote.export()
    events.write(60)
    proxy.once(is_commit, after_many)

    remote.export(PARTITIONS=0)

    assert remote.numbers() == list(range(62))


def test_a_store_that_ignores_conditions_is_refused(world, events, in_bucket):
    def overwrite(request):
        if "If-None-Match" in request.headers:
            in_bucket.minio.files.open_output_stream(request.path[1:]).close()
            return Response(200, headers={"ETag": '"1"'})
        return proxy.forward(request)

    events.write(1)
    with Proxy(in_bucket.minio.url) as proxy:
        proxy.respond = overwrite
        world.program.environment["AWS_ENDPOINT_URL"] = proxy.url
        assert "does not honour conditional writes" in in_bucket.failure()
    assert not in_bucket.files("metadata")


def test_keys_come_from_a_connection_and_are_never_shown(world, events, in_bucket):
    events.write(2)
    store = {"AWS_ENDPOINT_URL": in_bucket.minio.url}
    connect(world, in_bucket, **store)
    assert "no AWS credentials" in in_bucket.failure()
    connect(world, in_bucket, **store, AWS_ACCESS_KEY_ID=ACCESS_KEY, AWS_SECRET_ACCESS_KEY="planted-wrong")
    error = in_bucket.failure()
    assert ("SignatureDoesNotMatch" in error, "planted" in error, ACCESS_KEY in error) == (True, False, False)
    connect(world, in_bucket, **store, AWS_ACCESS_KEY_ID=ACCESS_KEY, AWS_SECRET_ACCESS_KEY=SECRET_KEY)
    missing = world.program.invoke("export", "s3://missing/t", *in_bucket.arguments()[2:])
    assert (missing.returncode, "there is no bucket missing" in missing.stderr) == (1, True)

    in_bucket.export()

    assert in_bucket.numbers() == [0, 1]
    assert not any(SECRET_KEY.encode() in in_bucket.read_file(name) for name in in_bucket.files())


def test_a_server_that_is_down_is_an_outage(world, events, remote):
    remote.catalog_url = world.program.environment["AWS_ENDPOINT_URL"] = f"http://{world.closed_port}"

    done = world.program.invoke(*remote.arguments(STALL_TIMEOUT_MS=300))

    assert (done.returncode, "did not answer" in done.stderr) == (75, True)


def test_a_store_behind_tls_needs_a_trusted_certificate(world, events, in_bucket):
    authority = Certificate.authority(world.folder, "authority")
    events.write(2)
    with Proxy(in_bucket.minio.url, authority.issue("store").server_context()) as proxy:
        world.program.environment["AWS_ENDPOINT_URL"] = proxy.url
        assert "certificate" in in_bucket.failure()
        world.program.environment["AWS_CA_BUNDLE"] = str(authority.path)
        in_bucket.export()
    assert in_bucket.numbers() == [0, 1]


@pytest.mark.parametrize("login", ["token", "oauth"])
def test_a_catalog_takes_a_login_and_vends_the_stores_keys(world, events, in_catalog, login):
    """The servlet has no login, no prefix and no keys of its own to give, so a proxy adds them."""
    minio, vended = in_catalog.minio, []

    def guard(request):
        sent = request.headers["Authorization"]
        if request.path == "/v1/oauth/tokens" and sent == "Basic " + b64encode(b"client:planted-secret").decode():
            assert request.body == b"grant_type=client_credentials&scope=catalog"
            return json_response(200, {"access_token": "planted-token", "token_type": "bearer", "expires_in": 3600})
        if sent != "Bearer planted-token":
            return json_response(401, {"error": {"message": f"who is {sent}?"}})
        if request.path == "/v1/config?warehouse=main%20hall":
            return json_response(200, {"defaults": {"s3.endpoint": minio.url}, "overrides": {"prefix": "hall"}})
        assert request.path.startswith("/v1/hall/")
        reply = proxy.forward(replace(request, path=request.path.replace("/hall", "")))
        if is_commit(request):
            time.sleep(1.1)
        if request.method != "GET" or reply.status != 200:
            return reply
        assert request.headers["X-Iceberg-Access-Delegation"] == "vended-credentials"
        vended.append(minio.temporary_keys() | {"s3.session-token-expires-at-ms": str(int(time.time() * 1000) + 2000)})
        useless = {"prefix": "s3://other/", "config": {"s3.access-key-id": "x", "s3.secret-access-key": "x"}}
        credentials = [useless, {"prefix": in_catalog.location, "config": vended[-1]}]
        return json_response(200, json.loads(reply.body) | {"storage-credentials": credentials})

    def log_in(secret):
        oauth = {"CATALOG_OAUTH_CLIENT_ID": "client", "CATALOG_OAUTH_CLIENT_SECRET": f"planted-{secret or 'secret'}"}
        connect(world, in_catalog, **(oauth if login == "oauth" else {"CATALOG_TOKEN": f"planted-{secret or 'token'}"}))

    events.write(6)
    with Proxy(in_catalog.catalog.url) as proxy:
        proxy.respond, in_catalog.catalog_url = guard, proxy.url
        log_in("wrong")
        error = in_catalog.failure("--warehouse=main hall")
        assert ("401" in error, "planted" in error) == (True, False)
        log_in(None)
        in_catalog.export("--warehouse=main hall", "--until-caught-up", MAX_RECORDS_PER_RUN=1)

    assert in_catalog.numbers() == list(range(6))
    assert len(vended) >= 3, "keys are fetched again before they expire"

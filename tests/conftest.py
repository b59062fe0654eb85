import os
from contextlib import ExitStack

import pytest

from tests.harness.backlog import PausableBacklog
from tests.harness.broker import Broker
from tests.harness.events import Events
from tests.harness.scheduler import Scheduler
from tests.harness.secured.cluster import SecuredCluster
from tests.harness.secured.user import User
from tests.harness.world import World


@pytest.fixture(autouse=True)
def no_credentials_of_this_machine(monkeypatch, tmp_path_factory):
    """No test reads or writes the real connections, finds a cloud's credentials or asks its metadata service."""
    for name in list(os.environ):
        if name.startswith(("KAFKA_IMPORT_CONNECTION", "AWS_", "KRB5", "BUCKETFS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("config")
    monkeypatch.setenv("KAFKA_IMPORT_CONNECTIONS", str(folder / "connections.json"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(folder / "aws-credentials"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker")) as started:
        yield started


@pytest.fixture(scope="session")
def spare_broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("spare-broker")) as started:
        yield started


@pytest.fixture
def world(request, tmp_path_factory):
    # Not `tmp_path`: its name holds the test's, whose words an expected error could then find in a quoted path.
    folder = tmp_path_factory.mktemp("world")
    with ExitStack() as cleanup:
        yield World(
            folder,
            cleanup,
            broker=lambda: request.getfixturevalue("broker"),
            spare_broker=lambda: request.getfixturevalue("spare_broker"),
        )


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with SecuredCluster(tmp_path_factory.mktemp("secured")) as started:
        yield started


@pytest.fixture
def user(world, cluster):
    return User(world, cluster.broker)


@pytest.fixture
def backlog(world):
    return PausableBacklog(world)


@pytest.fixture
def events(world):
    return Events(world)


@pytest.fixture
def scheduler(world):
    return Scheduler(world.program)

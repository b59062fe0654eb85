from contextlib import ExitStack

import pytest

from tests.harness.backlog import PausableBacklog
from tests.harness.broker import Broker
from tests.harness.world import World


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


@pytest.fixture
def backlog(world):
    return PausableBacklog(world)

import pytest

from tests.harness.events import Events
from tests.harness.scheduler import Scheduler


@pytest.fixture
def events(world):
    return Events(world)


@pytest.fixture
def scheduler(world):
    return Scheduler(world.program)

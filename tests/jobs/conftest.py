import pytest

from tests.harness.scheduler import Scheduler


@pytest.fixture
def scheduler(world):
    return Scheduler(world.program)

import pytest

from tests.harness.export import Lake
from tests.jobs.conftest import events, scheduler  # noqa: F401


@pytest.fixture
def lake(world):
    return Lake(world, RECORD_VALUE_FORMAT="json")

import pytest

from tests.harness.export import Lake


@pytest.fixture
def lake(world):
    return Lake(world, RECORD_VALUE_FORMAT="json")

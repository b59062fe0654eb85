import shutil

import pytest

from tests.harness.containers import Buildah
from tests.harness.sales import produce_sales
from tests.harness.sql import OFFSET_COLUMNS


@pytest.fixture(scope="session")
def buildah(tmp_path_factory):
    folder = tmp_path_factory.mktemp("containers")
    yield Buildah(folder)
    shutil.rmtree(folder)


@pytest.fixture
def sales_script(world):
    """Imports two sales, and ends in their revenue of 4.70."""
    produce_sales(world, ("tea", "1.20"), ("cake", "3.50"))
    table = f"CREATE TABLE t (product VARCHAR, price DECIMAL(4, 2), sale_time TIMESTAMP, {OFFSET_COLUMNS})"
    return f"{table}; {world.import_into('t')}; SELECT sum(price) AS revenue FROM t"

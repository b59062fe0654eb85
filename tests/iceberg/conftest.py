import pytest

from tests.harness.iceberg.servers import Catalog, Java, Minio
from tests.harness.iceberg.table import IcebergLake


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    with Java(tmp_path_factory.mktemp("java")) as started:
        yield started


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as started:
        yield started


@pytest.fixture(scope="session")
def catalog(tmp_path_factory, minio):
    with Catalog(tmp_path_factory.mktemp("catalog"), minio) as started:
        yield started


@pytest.fixture
def in_folder(world, java):
    return IcebergLake(world, java)


@pytest.fixture
def in_bucket(world, java, minio):
    return IcebergLake(world, java, minio)


@pytest.fixture
def in_catalog(world, java, minio, catalog):
    return IcebergLake(world, java, minio, catalog)


IN_BUCKET, IN_CATALOG = (pytest.param(name, marks=pytest.mark.slow) for name in ("in_bucket", "in_catalog"))


@pytest.fixture(params=["in_folder", IN_BUCKET, IN_CATALOG])
def lake(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["in_folder", IN_CATALOG])
def shared(request):
    """A table that Java can write to too."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[IN_BUCKET, IN_CATALOG])
def remote(request):
    return request.getfixturevalue(request.param)

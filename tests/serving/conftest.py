import pytest

from tests.harness.clients import Program
from tests.harness.server import Server

SHOP = """
CREATE TABLE orders (
    id BIGINT PRIMARY KEY, item VARCHAR NOT NULL DEFAULT 'tea', price DECIMAL(12, 2), placed TIMESTAMP,
    tags VARCHAR[], address STRUCT(city VARCHAR, zip INTEGER)
);
INSERT INTO orders
SELECT range, 'item ' || range, range * 1.25, TIMESTAMP '2026-01-01' + to_hours(range), ['a', 'b'], ('Bonn', 53111)
FROM range(100);
COMMENT ON COLUMN orders.item IS 'What was sold';
CREATE VIEW dear AS SELECT id, price FROM orders WHERE price > 100;
CREATE SCHEMA stock;
CREATE TABLE stock."Shelf 1" (item VARCHAR, count INTEGER);
INSERT INTO stock."Shelf 1" VALUES ('tea', 7);
CREATE SCHEMA _kafka;
CREATE TABLE _kafka.rejected AS SELECT 'a raw secret' AS value;
"""


@pytest.fixture
def server(world):
    return Server(world.program)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A running server with a few tables, whose jobs may use the folder `files`."""
    server = Server(Program(tmp_path_factory.mktemp("shop") / "shop.duckdb"))
    server.program.run(SHOP)
    (server.folder / "files").mkdir()
    server.jobs_file.write_text('folders = ["files"]\n')
    with server.running():
        yield server

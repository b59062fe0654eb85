"""Every script in sql/ runs, and gives what it promises."""

import json
from contextlib import ExitStack

import pytest

from tests.harness.paths import REPOSITORY
from tests.harness.producer import Record, produce
from tests.harness.sales import produce_sales

# The last rows that each example prints.
RESULTS = {
    "avro-import.sql": [
        {"PRODUCT": "cake", "SALES": 1, "REVENUE": "12.00"},
        {"PRODUCT": "tea", "SALES": 2, "REVENUE": "5.25"},
    ],
    "json-fields.sql": [{"page": "/x", "visitors": 2, "last_click": "2023-11-14 22:13:20"}],
    "pragma.sql": [{"sales": 3}],
}


@pytest.fixture
def example_topics(world):
    with ExitStack() as topics:
        topics.callback(world.new_topic(name="SALES-POSITIONS").delete)
        produce_sales(world, ("tea", "2.50"), ("cake", "12.00"), ("tea", "2.75"))
        topics.callback(world.new_topic(name="clicks").delete)
        clicks = ({"user_id": user, "page": "/x", "at": 1_700_000_000_000} for user in (1, 2))
        produce(world.topic, (Record(json.dumps(click).encode()) for click in clicks))
        yield


@pytest.mark.usefixtures("example_topics")
@pytest.mark.parametrize("name", sorted(file.name for file in (REPOSITORY / "sql").glob("*.sql")))
def test_example_runs_and_a_second_run_adds_nothing(world, name):
    assert name in RESULTS, "add the rows that this example should print to RESULTS"
    text = (REPOSITORY / "sql" / name).read_text()
    text = text.replace("localhost:9092", world.topic.broker.address)
    text = text.replace("http://localhost:8081", world.registry.url)
    assert "localhost" not in text, "the example names a server that this test does not stand in for"
    script = world.folder / name
    script.write_text(text)

    for _ in range(2):
        assert world.program.run(script)[-len(RESULTS[name]) :] == RESULTS[name]


def test_the_demo_imports_each_sale_once(world):
    done = world.program.invoke("demo")

    assert done.returncode == 0, done.stderr
    *_, morning, both = [part for part in done.stdout.split("\n\n") if part.startswith("PRODUCT")]
    assert (morning.endswith("(5 rows)"), both.endswith("(8 rows)")) == (True, True)
    assert both.count("Coffee beans") == both.count("Gruyère") == 1

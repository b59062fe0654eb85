"""Each recipe in sql/recipes/ gives what it promises, and the manual shows it as it is."""

import json
import re
import time
from hashlib import sha256

import pytest

from tests.harness.clients import SqlError, parse_rows
from tests.harness.paths import REPOSITORY
from tests.harness.producer import Record, produce

RECIPES = REPOSITORY / "sql" / "recipes"
NOW_MS, DAY_MS = int(time.time() * 1000), 86_400_000


@pytest.fixture
def topics(world):
    """The recipes name their topics, so each test deletes those that it made."""
    made = []
    yield lambda name: made.append(world.new_topic(name=name))
    for topic in made:
        topic.delete()


def click(world, *ids, days_ago=0, bot=False):
    fields = {"page": "/", "email": "ann@example.com", "at": NOW_MS - days_ago * DAY_MS, "bot": bot}
    produce(world.topic, [Record(json.dumps({"id": each, **fields}).encode(), timestamp=NOW_MS) for each in ids])


def follow(world, recipe, **parameters):
    options = [f"--set={name}={value}" for name, value in {"brokers": world.topic.broker.address, **parameters}.items()]
    done = world.program.invoke("run", world.database, RECIPES / f"{recipe}.sql", "--format=json", *options)
    if done.returncode != 0:
        raise SqlError(done.stderr)
    return parse_rows(done.stdout)


def ids(world, table):
    return [row["id"] for row in world.program.run(f"SELECT id FROM {table} ORDER BY id")]


def test_deduplicate(world, topics):
    topics("clicks")
    for batch in [(1, 2, 1), (2, 3)]:
        click(world, *batch)
        follow(world, "deduplicate")

    assert ids(world, "unique_clicks") == [1, 2, 3]


def test_mask(world, topics):
    topics("clicks")
    click(world, 1)
    click(world, 2, bot=True)
    with pytest.raises(SqlError, match="add --set salt"):
        follow(world, "mask")
    for _ in range(2):
        follow(world, "mask", salt="pepper")

    visitor = sha256(b"pepperann@example.com").hexdigest()
    assert world.program.run("FROM masked_clicks") == [{"id": 1, "visitor": visitor, "page": "/"}]
    stored = b"".join(file.read_bytes() for file in world.folder.iterdir())
    assert (b"ann@" in stored, b"pepper" in stored) == (False, False)


def test_retain(world, topics):
    topics("clicks")
    click(world, 1, days_ago=6)
    click(world, 2, days_ago=8)
    for _ in range(2):
        follow(world, "retain")

    assert ids(world, "recent_clicks") == [1]


def test_many_topics(world, topics):
    for number, name in enumerate(["web.views", "web.carts"]):
        topics(name)
        click(world, number)
        follow(world, "many-topics")

    assert (ids(world, "web.views"), ids(world, "web.carts")) == ([0], [1])


def test_back_up_and_restore(world, topics):
    topics("clicks")
    click(world, 1)
    follow(world, "retain")
    follow(world, "back-up", file="monday.duckdb")
    click(world, 2)
    follow(world, "retain")
    world.database.unlink()

    follow(world, "restore", file="monday.duckdb")

    assert follow(world, "retain")[0]["first_offset"] == 1
    assert ids(world, "recent_clicks") == [1, 2]


def test_fail_over(world, topics, spare_broker):
    topics("clicks")
    click(world, 1, 2, 3)
    follow(world, "retain")
    world.use_broker(spare_broker)
    topics("clicks")
    click(world, 2, 3, 4)

    assert follow(world, "fail-over", table="recent_clicks", topic="clicks")[0]["next_offset"] == 2
    follow(world, "retain")

    assert ids(world, "recent_clicks") == [1, 2, 3, 4]


def test_the_manual_quotes_each_recipe():
    def words(sql):
        return " ".join(re.sub(r"--.*", "", sql).split())

    page = (REPOSITORY / "docs" / "recipes.md").read_text()
    quoted = dict(
        re.findall(r"\]\(\.\./(sql/\S+\.sql)\)[^`]*?```sql\n(.*?)```", re.sub(r"(?<!`)`(?!`)", "", page), re.DOTALL)
    )

    assert {f"sql/recipes/{file.name}" for file in RECIPES.iterdir()} < quoted.keys()
    for path, sql in quoted.items():
        assert words((REPOSITORY / path).read_text()).endswith(words(sql)), path

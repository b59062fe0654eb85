"""The jobs in sql/jobs/ run, and give what they promise."""

import json
import shutil
import time

import pytest

from tests.harness.paths import REPOSITORY
from tests.harness.producer import Record, produce

EXAMPLES = REPOSITORY / "sql" / "jobs"
TOTALS = "SELECT page, clicks FROM clicks_by_hour ORDER BY hour, page"


@pytest.fixture
def click(world):
    topic = world.new_topic(name="clicks")

    def write(*pages, at=1_700_000_000_000):
        produce(topic, (Record(json.dumps({"page": page, "at": at}).encode()) for page in pages))

    yield write
    topic.delete()


def run(world, script, *options):
    return world.program.invoke("run", world.database, script, f"--set=brokers={world.topic.broker.address}", *options)


def test_the_roll_up_counts_each_click_once_through_a_failure_and_a_backfill(world, click):
    roll_up, failing = EXAMPLES / "roll-up.sql", world.folder / "failing.sql"
    failing.write_text(f"BEGIN; {roll_up.read_text()} SELECT error('power cut'); COMMIT;")
    click("/a", "/b", "/a")
    assert run(world, roll_up).returncode == 0
    click("/a", "/c", "/a")
    assert "power cut" in run(world, failing).stderr
    assert run(world, roll_up, "--until-caught-up", "--commit-every=2").returncode == 0
    assert run(world, roll_up).returncode == 0

    assert [tuple(row.values()) for row in world.program.run(TOTALS)] == [("/a", 4), ("/b", 1), ("/c", 1)]


def test_the_jobs_file(world, scheduler, click):
    click("/old")
    click("/new", at=int(time.time() * 1000))
    shutil.copytree(EXAMPLES, world.folder, dirs_exist_ok=True)
    text = scheduler.jobs_file.read_text().replace("localhost:9092", world.topic.broker.address)
    scheduler.jobs_file.write_text(text.replace("30 2 * * *", "* * * * * *"))
    with scheduler.running():
        scheduler.await_first_runs("clicks", "prune")

    assert world.program.run(TOTALS) == [{"page": "/new", "clicks": 1}]
    assert not (world.folder / "alerts.jsonl").exists()

"""Other ways to load the Avro orders. Each is a program of its own, which fails unless it stored every row."""

import json
import sys
import tempfile
from functools import partial

from bench import generate
from bench.contenders import Course
from bench.race import Contender
from tests.harness.measure import Usage, measure

# All ten million would take Python minutes, so its rate is measured on a part.
_PYTHON_SHARE = 20


def contenders(course: Course) -> list[Contender]:
    dataset = course.workload.dataset
    file = generate.avro_file(dataset, course.folder)
    few = max(dataset.records // _PYTHON_SHARE, 1)
    source = json.dumps({**course.topic.broker.client_settings(), "group.id": "bench"})
    consumer = [source, course.registry.url, course.topic.name, dataset.create_table, dataset.name]
    return [
        course.contender("clickhouse", partial(_run, course, "clickhouse", dataset.records, str(file))),
        course.contender("python", partial(_run, course, "python_consumer", few, *consumer), few),
    ]


def _run(course: Course, program: str, records: int, *arguments: str) -> Usage:
    # By its path, so that the program does not spend time importing this package.
    script = f"{__path__[0]}/{program}.py"
    with tempfile.TemporaryDirectory(dir=course.folder) as scratch:
        return measure([sys.executable, script, scratch, str(records), *arguments])

"""A topic into zstd Parquet files: by the export, by Spark with its own Kafka source, and by Spark with ours."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from bench import generate
from bench.contenders import Course
from bench.formats import Avro
from bench.race import Contender
from tests.harness import paths, spark
from tests.harness.measure import Usage, measure
from tests.harness.package import lay_out_package
from tests.harness.sql import literal

# Given the folder to write to.
_Command = Callable[[Course, Path], list[str]]


def contenders(course: Course) -> list[Contender]:
    commands: dict[str, _Command] = {
        "export": _export,
        "spark": partial(_spark, "own"),
        "spark-kafka-import": partial(_spark, "ours"),
    }
    return [course.contender(suffix, partial(_run, course, command)) for suffix, command in commands.items()]


def properties(course: Course) -> dict[str, str]:
    columns = ", ".join(f"{field.name} {field.column_type}" for field in course.workload.dataset.fields)
    return {**course.properties, "COLUMNS": columns}


def _export(course: Course, output: Path) -> list[str]:
    return [str(paths.program()), "export", str(output), *map("=".join, properties(course).items())]


def _spark(source: str, course: Course, output: Path) -> list[str]:
    dataset = course.workload.dataset
    job = {
        "properties": properties(course),
        "avro_schema": Avro.schema(dataset),
        "spark_schema": ", ".join(f"{field.name} {_spark_type(field.column_type)}" for field in dataset.fields),
    }
    return spark_command(source, output, job, output.parent)


def spark_command(way: str, path: Path, job: Mapping[str, object], scratch: Path) -> list[str]:
    jars = sorted(map(str, paths.SPARK_LIBS.glob("*.jar")))
    if not jars:
        raise FileNotFoundError(f"Spark's Kafka source is not in {paths.SPARK_LIBS}: `make bench` fetches it")
    settings = {
        **spark.SETTINGS,
        "spark.master": f"local[{os.cpu_count()}]",
        "spark.driver.memory": "4g",
        "spark.driver.extraClassPath": ":".join(jars),
        "spark.local.dir": str(scratch),
        "spark.sql.parquet.compression.codec": "zstd",
        # By default it writes the obsolete INT96, which is slower.
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.hadoop.parquet.compression.codec.zstd.level": "1",
    }
    variables = map("=".join, spark.environment(lay_out_package(scratch / "site")).items())
    script = Path(__file__).parent / "peers" / "spark_job.py"
    return ["env", *variables, sys.executable, str(script), way, str(path), json.dumps({**job, "settings": settings})]


def _spark_type(column_type: str) -> str:
    return {"VARCHAR": "STRING", "TIMESTAMP": "TIMESTAMP_NTZ"}.get(column_type, column_type)


def _run(course: Course, command: _Command) -> Usage:
    with tempfile.TemporaryDirectory(dir=course.folder) as scratch:
        output = Path(scratch) / "output"
        usage = measure(command(course, output))
        with generate.connect() as connection:
            course.check(connection, f"read_parquet({literal(output / '*.parquet')})")
    return usage

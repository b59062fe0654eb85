"""Spark's part in a race: WAY PATH JOB.

It writes a topic to Parquet through its `own` Kafka source or `ours`, or Parquet to a topic through its `sink`.
"""

import json
import sys
from typing import Any

from pyspark.sql import SparkSession, functions
from pyspark.sql.avro.functions import from_avro, to_avro


def own_source(spark: Any, job: Any) -> Any:
    properties = job["properties"]
    options = {"kafka.bootstrap.servers": properties["BOOTSTRAP_SERVERS"], "subscribe": properties["TOPIC_NAME"]}
    records = spark.read.format("kafka").options(**options).load()
    if properties["RECORD_VALUE_FORMAT"] == "avro":
        # The first five bytes name the schema, which from_avro must be given.
        value = from_avro(functions.expr("substring(value, 6)"), json.dumps(job["avro_schema"]))
    else:
        value = functions.from_json(records.value.cast("string"), job["spark_schema"])
    decoded = records.select(value.alias("value"), "partition", "offset")
    return decoded.selectExpr("value.*", "partition AS kafka_partition", "offset AS kafka_offset")


def our_source(spark: Any, job: Any) -> Any:
    from kafka_import.spark import register

    register(spark)
    return spark.read.format("kafka_import").options(**job["properties"]).load()


def sink(spark: Any, path: str, job: Any) -> None:
    rows = spark.read.parquet(path)
    record = to_avro(functions.struct(*rows.columns), json.dumps(job["avro_schema"]))
    value = functions.concat(functions.lit(job["schema_id"].to_bytes(5)), record)
    options = {"kafka.bootstrap.servers": job["servers"], "topic": job["topic"], "kafka.compression.type": "lz4"}
    options |= {"kafka.linger.ms": 20, "kafka.batch.size": 750_000}
    records = rows.select(rows.order_id.cast("string").alias("key"), value.alias("value"))
    records.write.format("kafka").options(**options).save()


def main(way: str, path: str, job: Any) -> None:
    spark = SparkSession.builder.config(map=job["settings"]).getOrCreate()
    if way == "sink":
        sink(spark, path, job)
    else:
        {"own": own_source, "ours": our_source}[way](spark, job).write.parquet(path)
    # Java's CPU time and memory count towards this process only if it is waited for.
    java = spark.sparkContext._gateway.proc
    spark.stop()
    java.stdin.close()
    java.wait()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], json.loads(sys.argv[3]))

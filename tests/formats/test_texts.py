"""DuckDB stores a text of up to 12 bytes in another way than a longer one, and compares them by what is stored."""

import json
import random

from tests.harness.producer import Record, produce
from tests.harness.sql import arguments


def test_texts_of_every_length_equal_the_same_texts_from_a_file(world):
    draw = random.Random(3)

    def text():
        return None if draw.random() < 0.2 else "".join(draw.choices("aab\0é€😀", k=draw.randrange(15)))

    lines = [json.dumps({"a": text(), "n": n, "b": text()}) for n in range(20_000)]
    produce(world.topic, (Record(line.encode()) for line in lines))
    (world.folder / "lines.json").write_text("\n".join(lines))
    properties = {**world.source(), "RECORD_VALUE_FORMAT": "json", "COLUMNS": "a VARCHAR, n BIGINT, b VARCHAR"}
    topic, file = f"kafka_import({arguments(properties)})", "'lines.json'"

    matches = world.program.run(f"""
        SELECT count(*) AS n FROM {topic} AS t JOIN {file} AS f
        ON t.n = f.n AND t.a IS NOT DISTINCT FROM f.a AND t.b IS NOT DISTINCT FROM f.b;
        SELECT count(*) AS n FROM (SELECT b FROM {topic} INTERSECT ALL SELECT b FROM {file})""")

    assert matches == [{"n": len(lines)}] * 2

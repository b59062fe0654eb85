"""Schemas that grow, that others change, and that others have made."""

import json
from decimal import Decimal

import pytest

from tests.harness.iceberg.table import plain
from tests.harness.producer import Record, produce


def produce_json(world, *rows):
    produce(world.topic, [Record(json.dumps(row).encode()) for row in rows])


def types(lake):
    schema = lake.table().schema()
    names = [name for name in schema.column_names if not name.startswith("kafka_")]
    return {name: str(kind) for name in names if (kind := schema.find_type(name)).is_primitive}


def field(number, name, kind, required=False):
    return {"id": number, "name": name, "type": kind, "required": required}


def create(lake, *fields, spec=(), **properties):
    if lake.catalog:
        lake.rest().create_namespace(lake.name.partition(".")[0])
    schema = {"type": "struct", "fields": fields}
    lake.java("create", schema=schema, spec={"spec-id": 0, "fields": spec}, properties=properties)


def test_new_fields_get_columns_at_any_depth(world, lake):
    produce_json(world, {"n": 1, "who": {"name": "a"}, "lines": [{"sku": "x"}]})
    lake.export()
    produce_json(
        world,
        {"n": 2, "who": {"age": 7}, "lines": [{"count": 3}], "paid": True},
        {"n": 3, "lines": [], "more": {"a": [1]}},
    )

    [report] = lake.export()

    assert 'columns were added: more STRUCT("a" BIGINT[]), paid BOOLEAN' in report["note"]
    nothing = dict.fromkeys(["who", "lines", "paid", "more"])
    assert lake.rows() == [
        nothing | {"n": 1, "who": {"name": "a", "age": None}, "lines": [{"sku": "x", "count": None}]},
        nothing | {"n": 2, "who": {"name": None, "age": 7}, "lines": [{"sku": None, "count": 3}], "paid": True},
        nothing | {"n": 3, "lines": [], "more": {"a": [1]}},
    ]
    assert [snapshot.schema_id for snapshot in lake.table().snapshots()] == [0, 1]


def test_columns_widen_as_iceberg_allows(world, lake):
    def write(row, whole, real, precision):
        price = {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": 2}
        writer = world.avro_writer(n=whole, x=real, price=price, list={"type": "array", "items": whole})
        produce(world.topic, [writer.record(row)])
        return lake.export("--partition-by=truncate(10, n),price")

    lake.properties = {}
    rows = [
        {"n": -1, "x": 0.5, "price": Decimal("1.25"), "list": [1]},
        {"n": 2**40, "x": 0.1, "price": Decimal(f"{10**19}.01"), "list": [-(2**40)]},
    ]
    write(rows[0], "int", "float", 5)

    [report] = write(rows[1], "long", "double", 22)

    assert "columns were widened: n BIGINT" in report["note"]
    assert types(lake) == {"n": "long", "x": "double", "price": "decimal(22, 2)", "list.element": "long"}
    assert lake.rows() == plain(rows)
    assert lake.java("audit")


def test_only_the_first_commit_may_choose_any_type(world, lake):
    produce_json(world, *({"n": n} for n in range(30_000)), {"n": 0.5}, *({"n": n} for n in range(30_000)))
    lake.export()
    chosen = types(lake)
    assert 0.5 in lake.table().scan().to_arrow()["n"].to_pylist()
    produce_json(world, {"n": "many"})

    assert "which the table's files cannot be read as" in lake.failure()
    lake.export(REJECT_LIMIT=1)

    assert types(lake) == chosen
    assert [(row["kafka_offset"], row["value"]) for row in lake.rejected()] == [(60_001, b'{"n": "many"}')]


def test_columns_fixes_the_schema_and_can_grow_it(world, in_folder):
    produce_json(world, {"n": 1, "word": "a"})
    assert "Make it INTEGER" in in_folder.failure(COLUMNS="n SMALLINT")
    in_folder.export(COLUMNS="n INTEGER")
    produce_json(world, {"n": 2**40, "word": "b", "late": 1})
    assert "does not fit" in in_folder.failure(COLUMNS="n INTEGER")
    assert "is INTEGER in the table, and cannot become VARCHAR" in in_folder.failure(COLUMNS="n VARCHAR")

    [report] = in_folder.export(COLUMNS="n BIGINT, word VARCHAR")

    assert "value.late" in report["note"]
    assert in_folder.rows() == [{"n": 1, "word": None}, {"n": 2**40, "word": "b"}]


def test_an_empty_topic_keeps_its_start_and_leaves_the_columns_open(world, lake):
    produce_json(world, {"shop": "old"})
    lake.export("--partition-by=shop", START_AT="latest")
    produce_json(world, {"shop": "a"}, {"shop": "b"})

    lake.export("--partition-by=shop", START_AT="latest")

    assert lake.rows() == [{"shop": "a"}, {"shop": "b"}]
    assert len(lake.table().scan("shop = 'a'").plan_files()) == 1


def test_a_failed_first_export_fixes_nothing(world, lake):
    produce_json(world, {"n": "x", "m": 1})
    assert "INTEGER" in lake.failure(COLUMNS="n INTEGER, m INTEGER, spare DATE")

    lake.export(COLUMNS="m INTEGER, n VARCHAR")

    assert lake.rows() == [{"m": 1, "n": "x"}]


def test_a_column_keeps_its_field_through_others_changes(world, shared):
    produce_json(world, {"n": 1, "a": "a1", "b": "b1", "who": {"name": "x"}, "gone": 1})
    shared.export()
    for old, new in [("a", "spare"), ("b", "a"), ("spare", "b"), ("who.name", "surname")]:
        shared.java("rename", column=old, to=new)
    shared.java("drop", column="gone")
    shared.java("bucket", column="n")
    produce_json(world, {"n": 2, "a": "a2", "b": "b2", "who": {"name": "y"}, "gone": 2})

    shared.export()

    assert shared.rows() == [
        {"n": 1, "b": "a1", "a": "b1", "who": {"surname": "x"}},
        {"n": 2, "b": "a2", "a": "b2", "who": {"surname": "y"}},
    ]
    assert shared.java("audit")


def test_a_new_column_under_a_renamed_ones_name_takes_its_field(world, in_folder):
    produce_json(world, {"n": 1, "size": 5})
    in_folder.export()
    in_folder.java("rename", column="size", to="old_size")
    in_folder.java("add", column="size", type="double")
    produce_json(world, {"n": 2, "size": 0.5})

    in_folder.export()

    assert in_folder.rows() == plain([{"n": 1, "old_size": 5, "size": None}, {"n": 2, "old_size": None, "size": 0.5}])


def test_a_new_field_with_a_renamed_columns_name_stops(world, in_folder):
    produce_json(world, {"a": 1})
    in_folder.export()
    in_folder.java("rename", column="a", to="b")
    produce_json(world, {"b": 2})

    assert "the name of a column that another field feeds" in in_folder.failure()


def test_a_table_of_another_engine_is_filled_by_its_own_rules(world, shared):
    who = {"type": "struct", "fields": [field(4, "name", "string", required=True)]}
    fields = field(1, "code", "fixed[2]"), field(2, "who", who), field(3, "n", "int", required=True)
    create(shared, *fields, spec=[{"source-id": 1, "name": "the code", "transform": "identity"}])
    produce_json(world, {"n": 1, "code": "ab", "who": {"name": "x"}}, {"n": 2}, {"code": "cd"})
    assert "NULL" in shared.failure()
    shared.export(REJECT_LIMIT=1)
    for wrong in {"n": 3, "code": "abc"}, {"n": 4, "who": {}}:
        produce_json(world, wrong)
        assert "does not fit column" in shared.failure()
        shared.export(SKIP_OFFSETS="0:3-4")

    assert shared.rows() == [{"code": "6162", "who": {"name": "x"}, "n": 1}, {"code": None, "who": None, "n": 2}]
    assert len(shared.table().schemas()) == 1
    assert shared.java("audit")


@pytest.mark.parametrize("version", ["1", "3"])
def test_other_format_versions_are_refused(events, in_folder, version):
    create(in_folder, field(1, "n", "long"), **{"format-version": version})
    events.write(1)

    assert f"format version {version}, and exports write only version 2" in in_folder.failure()


def test_change_streams_are_refused_with_the_reason(events, in_folder):
    assert "updates and deletes rows, and an export only appends" in in_folder.failure(CDC_FORMAT="debezium")

CREATE TABLE IF NOT EXISTS ${kafka}.held (
    table_schema VARCHAR, table_name VARCHAR, kafka_topic VARCHAR, topic_id VARCHAR, kafka_partition INTEGER,
    kafka_offset BIGINT, key BLOB, value BLOB, headers STRUCT(name BLOB, value BLOB)[], timestamp_ms BIGINT
);
DELETE FROM ${kafka}.held WHERE ${is_ours};
INSERT INTO ${kafka}.held BY NAME SELECT * EXCLUDE (field, error) FROM kafka_run_rows(getvariable('kafka_run'), 'held');

-- The ids of applied changes, under their table's name, and of applied transactions, under an empty one.
CREATE TABLE IF NOT EXISTS ${kafka}.applied (
    table_schema VARCHAR, table_name VARCHAR, scope VARCHAR, id VARCHAR, applied_at_ms BIGINT
);
DELETE FROM ${kafka}.applied WHERE ${is_ours} AND list_contains(${forgotten}::VARCHAR[], scope);
INSERT INTO ${kafka}.applied SELECT ${schema}, ${name}, scope, id, ${now} FROM ${ids};
DELETE FROM ${kafka}.applied WHERE ${is_ours} AND applied_at_ms <= ${expired};


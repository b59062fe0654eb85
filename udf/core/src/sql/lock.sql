CREATE SCHEMA IF NOT EXISTS ${kafka};
CREATE TABLE IF NOT EXISTS ${kafka}.tables (
    table_schema VARCHAR, table_name VARCHAR, format_version INTEGER NOT NULL, last_run VARCHAR NOT NULL,
    had_rows BOOLEAN, statement VARCHAR, field_map VARCHAR, resets VARCHAR, changes VARCHAR,
    PRIMARY KEY (table_schema, table_name)
);
CREATE TABLE IF NOT EXISTS ${kafka}.checkpoints (
    table_schema VARCHAR, table_name VARCHAR, cluster_id VARCHAR, topic VARCHAR, topic_id VARCHAR, partition INTEGER,
    next_offset BIGINT, leader_epoch INTEGER, table_offset BIGINT
);
CREATE TABLE IF NOT EXISTS ${kafka}.rejected (
    table_schema VARCHAR, table_name VARCHAR, kafka_topic VARCHAR, kafka_partition INTEGER, kafka_offset BIGINT,
    field VARCHAR, error VARCHAR, key BLOB, value BLOB, headers STRUCT(name BLOB, value BLOB)[], timestamp_ms BIGINT,
    topic_id VARCHAR, rejected_at TIMESTAMPTZ DEFAULT current_timestamp
);

-- Of two transactions that give this row a new value, at most one commits.
INSERT INTO ${kafka}.tables BY NAME FROM kafka_run_rows(getvariable('kafka_run'), 'lock')
ON CONFLICT DO UPDATE SET last_run = excluded.last_run, format_version = excluded.format_version;


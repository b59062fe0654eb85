CREATE SCHEMA IF NOT EXISTS ${kafka};
CREATE TABLE IF NOT EXISTS ${kafka}.tables (
    table_schema VARCHAR, table_name VARCHAR, format_version INTEGER NOT NULL, last_run VARCHAR NOT NULL,
    had_rows BOOLEAN, statement VARCHAR, field_map VARCHAR, resets VARCHAR, changes VARCHAR,
    mark VARCHAR, row_count BIGINT, identity VARCHAR,
    PRIMARY KEY (table_schema, table_name)
);
CREATE TABLE IF NOT EXISTS ${kafka}.checkpoints (
    table_schema VARCHAR, table_name VARCHAR, cluster_id VARCHAR, topic VARCHAR, topic_id VARCHAR, partition INTEGER,
    next_offset BIGINT, leader_epoch INTEGER, table_offset BIGINT, doubt VARCHAR,
    first_offset BIGINT, foreign_offset BIGINT, last_records VARCHAR
);
CREATE TABLE IF NOT EXISTS ${kafka}.rejected (
    table_schema VARCHAR, table_name VARCHAR, kafka_topic VARCHAR, kafka_partition INTEGER, kafka_offset BIGINT,
    field VARCHAR, error VARCHAR, key BLOB, value BLOB, headers STRUCT(name BLOB, value BLOB)[], timestamp_ms BIGINT,
    topic_id VARCHAR, rejected_at TIMESTAMPTZ DEFAULT current_timestamp
);
CREATE TABLE IF NOT EXISTS ${kafka}.runs (
    table_schema VARCHAR, table_name VARCHAR, run VARCHAR, started_at TIMESTAMPTZ, seconds DOUBLE, rows_imported BIGINT,
    rows_rejected BIGINT, lag BIGINT, complete_until TIMESTAMPTZ, note VARCHAR
);
CREATE TABLE IF NOT EXISTS ${kafka}.held (
    table_schema VARCHAR, table_name VARCHAR, kafka_topic VARCHAR, topic_id VARCHAR, kafka_partition INTEGER,
    kafka_offset BIGINT, key BLOB, value BLOB, headers STRUCT(name BLOB, value BLOB)[], timestamp_ms BIGINT
);
-- The ids of applied changes, under their table's name, and of applied transactions, under an empty one.
CREATE TABLE IF NOT EXISTS ${kafka}.applied (
    table_schema VARCHAR, table_name VARCHAR, scope VARCHAR, id VARCHAR, applied_at_ms BIGINT
);

-- What version 1 lacks.
ALTER TABLE ${kafka}.tables ADD COLUMN IF NOT EXISTS mark VARCHAR;
ALTER TABLE ${kafka}.tables ADD COLUMN IF NOT EXISTS row_count BIGINT;
ALTER TABLE ${kafka}.tables ADD COLUMN IF NOT EXISTS identity VARCHAR;
ALTER TABLE ${kafka}.checkpoints ADD COLUMN IF NOT EXISTS doubt VARCHAR;
ALTER TABLE ${kafka}.checkpoints ADD COLUMN IF NOT EXISTS first_offset BIGINT;
ALTER TABLE ${kafka}.checkpoints ADD COLUMN IF NOT EXISTS foreign_offset BIGINT;
ALTER TABLE ${kafka}.checkpoints ADD COLUMN IF NOT EXISTS last_records VARCHAR;


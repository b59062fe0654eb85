SELECT json_object(
    'schema', table_schema,
    'name', table_name,
    'run', last_run,
    'properties', coalesce(statement::JSON -> 'properties', '{}'),
    'positions', coalesce(positions, [])
)::VARCHAR
FROM ${kafka}.tables
LEFT JOIN (
    SELECT table_schema, table_name, list(json_array(topic, partition, next_offset) ORDER BY topic, partition) AS positions
    FROM ${kafka}.checkpoints
    WHERE next_offset IS NOT NULL
    GROUP BY ALL
) USING (table_schema, table_name)
-- Bookkeeping outlasts a dropped table.
SEMI JOIN (
    SELECT schema_name AS table_schema, unnest([table_name, '*']) AS table_name
    FROM duckdb_tables() WHERE database_name = ${database}
) USING (table_schema, table_name)
ORDER BY table_schema, table_name

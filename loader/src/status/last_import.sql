SELECT json_object(
    'entries', (SELECT list(entry) FROM ${kafka}.tables AS entry),
    'checkpoints', (SELECT list(entry) FROM ${kafka}.checkpoints AS entry WHERE next_offset IS NOT NULL),
    'tables', (SELECT list(json_array([schema_name, table_name], comment)) FROM duckdb_tables() WHERE database_name = ${database})
)::VARCHAR

WITH places AS (
    SELECT schema_name, table_name, string_agg(comment, '') AS comments
    FROM (FROM duckdb_tables() UNION ALL BY NAME FROM duckdb_columns())
    WHERE database_name = ${database}
    GROUP BY ALL
    HAVING count(column_count) > 0
),
-- Version 1 lacks the columns `mark` and `doubt`.
entries AS (FROM ${kafka}.tables UNION ALL BY NAME SELECT NULL::VARCHAR AS mark WHERE false),
checkpoints AS (FROM ${kafka}.checkpoints UNION ALL BY NAME SELECT NULL::VARCHAR AS doubt WHERE false),
carriers AS (SELECT DISTINCT schema_name, table_name, unnest(regexp_extract_all(comments, '\[kafka-import (\w+)\]', 1)) AS mark FROM places),
-- A renamed table's entry stays under the old name until its next import. Bookkeeping outlasts a dropped table.
found AS (
    SELECT entries.*, coalesce(carriers.schema_name, table_schema) AS schema, coalesce(carriers.table_name, entries.table_name) AS name
    FROM entries LEFT JOIN carriers USING (mark)
    WHERE table_schema <> 'temp' AND (schema, name) IN (SELECT (schema_name, unnest([table_name, '*'])) FROM places)
    QUALIFY row_number() OVER (PARTITION BY schema, name ORDER BY carriers.table_name IS NULL) = 1
)
SELECT json_object(
    'schema', schema,
    'name', name,
    'filed', json_array(table_schema, table_name),
    'run', last_run,
    'properties', coalesce(statement::JSON -> 'properties', '{}'),
    'positions', coalesce((
        SELECT list(json_array(topic, partition, next_offset) ORDER BY topic, partition) FROM checkpoints AS own
        WHERE own.table_schema = found.table_schema AND own.table_name = found.table_name AND ${is_position}
    ), [])
)::VARCHAR
FROM found
ORDER BY schema, name

-- Each kafka_step takes the answer to one query and gives the next query.
SET VARIABLE kafka_run = kafka_step('begin', getvariable('kafka_run')::VARCHAR, ${request});

-- Find the tables, their bookkeeping and their highest offsets.
SET VARIABLE kafka_query = kafka_step('catalog', getvariable('kafka_run'), (
    WITH tables AS (
        SELECT
            database_name AS database, schema_name AS schema, table_name AS name, temporary, tables.table_oid AS oid,
            in_search_path(database_name, schema_name) AS in_search_path, tables.comment,
            list(json_array(column_name, data_type, is_nullable, columns.comment) ORDER BY column_index) FILTER (
                NOT is_generated AND (lower(table_name) IN (${names}) OR contains(columns.comment, '[kafka-import '))
            ) AS columns,
            bool_and(is_nullable AND column_default IS NULL AND check_constraint_count = 0) AS takes_nulls
        FROM duckdb_tables() AS tables JOIN duckdb_columns() AS columns USING (database_name, schema_name, table_name)
        GROUP BY ALL
    )
    SELECT json_object(
        'current_database', current_database(),
        'current_schema', current_schema(),
        'schemas', (SELECT list([database_name, schema_name]) FROM duckdb_schemas()),
        'triggers', (SELECT coalesce(list([database_name, schema_name, table_name]), []) FROM duckdb_triggers()),
        'tables', coalesce(list(tables ORDER BY
            temporary DESC,
            list_position(list_transform(current_schemas(false), lambda each: lower(each)), lower(schema)) NULLS LAST,
            database <> current_database()
        ), [])
    )::VARCHAR
    FROM tables
));
SET VARIABLE kafka_query = kafka_step('stored', getvariable('kafka_run'), (FROM query(getvariable('kafka_query'))));
SET VARIABLE kafka_query = kafka_step('offsets', getvariable('kafka_run'), (FROM query(getvariable('kafka_query'))));
SET VARIABLE kafka_query = kafka_step('evidence', getvariable('kafka_run'), (FROM query(getvariable('kafka_query'))));


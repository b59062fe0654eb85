(SELECT json_object(
    'current_database', current_database(),
    'current_schema', current_schema(),
    'memory_limit', try(parse_formatted_bytes(current_setting('memory_limit'))),
    'transaction', current_transaction_id()::VARCHAR,
    'search_path', current_schemas(false),
    'schemas', (SELECT list([database_name, schema_name]) FROM duckdb_schemas()),
    'triggers', (SELECT list([database_name, schema_name, table_name]) FROM duckdb_triggers()),
    'tables', (
        SELECT list(json_array(
            database_name, schema_name, table_name, table_oid, temporary, in_search_path(database_name, schema_name),
            check_constraint_count, comment, hash(sql)
        ))
        FROM duckdb_tables()
    ),
    'columns', (
        SELECT list(json_array(table_oid, column_index, column_default, json_array(column_name, data_type, is_nullable, comment)))
        FROM duckdb_columns()
        WHERE NOT is_generated AND (
            ${is_wanted} OR contains(comment, '[kafka-import ')
            OR schema_name = '_kafka' AND column_name IN ('mark', 'last_records')
        )
    )
)::VARCHAR)

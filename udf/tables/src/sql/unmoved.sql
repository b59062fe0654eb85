(SELECT json_object(
    'entries', (SELECT list(json_array(json_array(table_schema, table_name), last_run)) FROM ${kafka}.tables),
    'tables', (SELECT list(json_array(table_name, [table_oid::UBIGINT, hash(sql)])) FROM duckdb_tables() WHERE ${is_beside}),
    'comments', ${comments}
)::VARCHAR)

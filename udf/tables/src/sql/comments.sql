(SELECT list(json_array(table_name, column_name, comment)) FROM (
    FROM duckdb_tables() UNION ALL BY NAME FROM duckdb_columns()
) WHERE ${is_beside})

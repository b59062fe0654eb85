WITH constraints AS (FROM duckdb_constraints() WHERE lower(database_name) = lower(${database}) AND schema_name = ${schema}),
tables AS (
    SELECT
        table_name AS name, tables.comment,
        list(json_array(column_name, data_type, is_nullable, columns.comment) ORDER BY column_index) FILTER (NOT is_generated) AS columns
    FROM duckdb_tables() AS tables JOIN duckdb_columns() AS columns USING (database_name, schema_name, table_name)
    WHERE lower(database_name) = lower(${database}) AND schema_name = ${schema} AND ${name} IN (table_name, '*')
    GROUP BY ALL
)
SELECT coalesce(to_json(list(entry))::VARCHAR, '[]') FROM (
    SELECT
        *,
        (SELECT any_value(constraint_column_names) FROM constraints WHERE table_name = name AND constraint_type = 'PRIMARY KEY') AS primary_key,
        (SELECT min(table_name) FROM constraints WHERE lower(referenced_table) = lower(name)) AS referenced_by
    FROM tables
) AS entry

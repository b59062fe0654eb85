(SELECT list(entry) FROM ${kafka}.checkpoints AS entry SEMI JOIN (
    FROM (VALUES ${entries}) AS entries(table_schema, table_name, row_count) WHERE row_count = ${row_count}
) USING (table_schema, table_name))

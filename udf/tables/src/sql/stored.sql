SELECT json_object(
    'format_version', max(format_version),
    'headings', list(struct_pack(table_schema, table_name, format_version, last_run, ${added_columns})),
    'rows', list(entry) FILTER (${is_near}),
    'checkpoints', (
        SELECT list(entry) FROM ${kafka}.checkpoints AS entry
        WHERE table_name IN (SELECT table_name FROM ${kafka}.tables WHERE ${is_near})
    )
)::VARCHAR
FROM ${kafka}.tables AS entry

-- Version 1 lacks the last two columns.
WITH entries AS (FROM ${kafka}.tables UNION ALL BY NAME SELECT NULL::VARCHAR AS mark, NULL::BIGINT AS row_count WHERE false),
near AS (
    FROM entries
    WHERE lower(table_schema) = lower(${schema}) AND lower(table_name) = lower(${name}) OR list_contains(${marks}, mark)
)
SELECT json_object(
    'format_version', max(format_version),
    'headings', coalesce(list(struct_pack(table_schema, table_name, format_version, last_run, mark, row_count)), []),
    'rows', (SELECT coalesce(list(near), []) FROM near),
    'checkpoints', (
        SELECT coalesce(list(entry), []) FROM ${kafka}.checkpoints AS entry SEMI JOIN near USING (table_schema, table_name)
    )
)::VARCHAR
FROM entries

SELECT json_object(
    'format_version', (SELECT max(format_version) FROM ${kafka}.tables),
    'row', (SELECT entry FROM ${kafka}.tables AS entry WHERE table_schema = ${schema} AND table_name = ${name}),
    'checkpoints', (SELECT list(entry) FROM ${kafka}.checkpoints AS entry WHERE table_schema = ${schema} AND table_name = ${name})
)::VARCHAR

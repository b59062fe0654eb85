DELETE FROM ${kafka}.checkpoints AS earlier USING kafka_run_rows(getvariable('kafka_run'), 'lock') AS locked
WHERE earlier.table_schema = locked.table_schema AND earlier.table_name = locked.table_name;
INSERT INTO ${kafka}.checkpoints BY NAME FROM kafka_run_rows(getvariable('kafka_run'), 'checkpoints');
UPDATE ${kafka}.tables AS entry
SET had_rows = state.had_rows, statement = state.statement, field_map = state.field_map, resets = state.resets,
    changes = state.changes, mark = state.mark, row_count = state.row_count, identity = state.identity
FROM kafka_run_rows(getvariable('kafka_run'), 'state') AS state
WHERE entry.table_schema = state.table_schema AND entry.table_name = state.table_name;


-- Of two transactions that give this row a new value, at most one commits.
INSERT INTO ${kafka}.tables BY NAME FROM kafka_run_rows(getvariable('kafka_run'), 'lock')
ON CONFLICT DO UPDATE SET last_run = excluded.last_run, format_version = excluded.format_version;


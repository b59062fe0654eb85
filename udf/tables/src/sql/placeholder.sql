-- A row that comes and goes keeps DuckDB 2.0.0 from hiding those that the user moves into an empty table next.
INSERT INTO ${owner} BY NAME FROM kafka_run_rows(getvariable('kafka_run'), 'placeholder');
DELETE FROM ${owner} WHERE getvariable('kafka_query') = 'true' AND rowid = (SELECT max(rowid) FROM ${owner});


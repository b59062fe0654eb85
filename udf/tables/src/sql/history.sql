-- An import that saw no record of what it left cannot say how old that is, and the last that could still holds.
INSERT INTO ${kafka}.runs BY NAME
SELECT this.* REPLACE (coalesce(this.complete_until, (
    SELECT arg_max(complete_until, started_at) FROM ${kafka}.runs
    WHERE table_schema = this.table_schema AND table_name = this.table_name
)) AS complete_until)
FROM kafka_run_rows(getvariable('kafka_run'), 'run') AS this;
DELETE FROM ${kafka}.runs WHERE run IN (
    SELECT run FROM ${kafka}.runs JOIN kafka_run_rows(getvariable('kafka_run'), 'lock') USING (table_schema, table_name)
    QUALIFY row_number() OVER (PARTITION BY table_schema, table_name ORDER BY started_at DESC) > 1000
);


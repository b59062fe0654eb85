SET VARIABLE kafka_run = ${run};
SET VARIABLE kafka_query = kafka_step('stored again', getvariable('kafka_run'), (
    SELECT count(*)::VARCHAR FROM duckdb_tables()
    WHERE lower(database_name) = lower(${database}) AND schema_name = '_kafka' AND table_name = 'tables'
));
SET VARIABLE kafka_query = kafka_step('unmoved', getvariable('kafka_run'), (FROM query(getvariable('kafka_query'))));


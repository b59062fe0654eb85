SET VARIABLE kafka_query = (SELECT count(*) FROM kafka_run_scan(getvariable('kafka_run')));

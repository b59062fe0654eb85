SET VARIABLE kafka_query = (SELECT count(*) FROM kafka_import(RUN = getvariable('kafka_run')));

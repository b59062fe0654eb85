-- Without offset columns, a count and a few hashes tell the table from a copy of it.
SET VARIABLE kafka_query = kafka_step('ask for fingerprint', getvariable('kafka_run'), '');
SET VARIABLE kafka_query = kafka_step('fingerprint', getvariable('kafka_run'), (FROM query(getvariable('kafka_query'))));


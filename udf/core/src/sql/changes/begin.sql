-- Find the tables that the changes may go to, which of them have rows, and the records that were held back.
SET VARIABLE kafka_query = kafka_step('ask for tables', getvariable('kafka_run'), '');
SET VARIABLE kafka_query = kafka_step('tables', getvariable('kafka_run'), (FROM query(getvariable('kafka_query'))));
SET VARIABLE kafka_query = kafka_step('tables with rows', getvariable('kafka_run'), (FROM query(getvariable('kafka_query'))));
SET VARIABLE kafka_query = (
    SELECT count(kafka_step('held record', getvariable('kafka_run'), record)) FROM query(getvariable('kafka_query'))
);


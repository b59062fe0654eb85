
-- Look up what is stored of the keys and ids that the changes have, and fold them.
SET VARIABLE kafka_query = kafka_step('ask for keys', getvariable('kafka_run'), '');
SET VARIABLE kafka_query = kafka_step('fold', getvariable('kafka_run'), (FROM query(getvariable('kafka_query'))));

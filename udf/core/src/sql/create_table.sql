SET VARIABLE kafka_query = kafka_step('definition', getvariable('kafka_run'), '');
CREATE TABLE IF NOT EXISTS ${into} AS FROM query(getvariable('kafka_query'));


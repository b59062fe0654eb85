CREATE TABLE IF NOT EXISTS ${into} AS FROM query(getvariable('kafka_query'));


-- While it waits for a server, the scan emits marked rows, so that DuckDB can notice an interrupt.
-- The first statement takes one row, and the second all others: DuckDB 2.0.0 can hide a large first insert.
INSERT INTO ${into} BY NAME
SELECT * EXCLUDE (_kafka_waiting) FROM kafka_import(RUN = getvariable('kafka_run')) WHERE NOT _kafka_waiting;
INSERT INTO ${into} BY NAME
SELECT * EXCLUDE (_kafka_waiting) FROM kafka_import(RUN = getvariable('kafka_run')) WHERE NOT _kafka_waiting;


-- While it waits for a server, the scan emits marked rows, so that DuckDB can notice an interrupt.
INSERT INTO ${into} BY NAME
SELECT * EXCLUDE (_kafka_waiting) FROM kafka_import(RUN = getvariable('kafka_run')) WHERE NOT _kafka_waiting;


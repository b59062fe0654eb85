-- Moves a table to a mirror of its topic. Give its import the new servers and topic afterwards.
--
--   kafka-import run shop.duckdb sql/recipes/fail-over.sql --set table=recent_clicks \
--     --set brokers=west:9092 --set topic=east.clicks

PRAGMA kafka_reset(
  TABLE_NAME        = getvariable('table'),
  BOOTSTRAP_SERVERS = getvariable('brokers'),
  TOPIC_NAME        = getvariable('topic'),
  START_AT          = 'checkpoint'
);

-- Fills web.views from the topic web.views, and so on for every topic that starts with "web.".
--
--   kafka-import run shop.duckdb sql/recipes/many-topics.sql --set brokers=localhost:9092

IMPORT INTO SCHEMA web FROM SCRIPT KAFKA_CONSUMER WITH
  BOOTSTRAP_SERVERS   = '${brokers}'
  TOPIC_PATTERN       = 'web\..*'
  SOURCE_TOPIC_PREFIX = 'web.'
  RECORD_VALUE_FORMAT = 'json';

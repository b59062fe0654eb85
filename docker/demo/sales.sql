-- The demo of docker/compose.yaml. Each run adds only the records that are new.

IMPORT INTO sales FROM SCRIPT KAFKA_CONSUMER WITH
  BOOTSTRAP_SERVERS   = '${brokers}'
  SCHEMA_REGISTRY_URL = '${registry}'
  TOPIC_NAME          = 'sales'
  CREATE_TABLE        = 'true';

SELECT product, count(*) AS sales, sum(cents) * 0.01 AS revenue FROM sales GROUP BY product ORDER BY revenue DESC;

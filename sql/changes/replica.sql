-- Keeps a copy of every table that Debezium writes to the topics shop and shop.*, one whole transaction at a time.
IMPORT INTO SCHEMA replica
FROM SCRIPT KAFKA_CONSUMER WITH
  BOOTSTRAP_SERVERS   = 'localhost:9092'
  SCHEMA_REGISTRY_URL = 'http://localhost:8081'
  TOPIC_PATTERN       = 'shop(\..*)?'
  CDC_FORMAT          = 'debezium'
  CONSISTENCY         = 'transaction'
  CREATE_TABLE        = 'true';

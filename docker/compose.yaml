# docker compose --file docker/compose.yaml run --rm host         the demo
# docker compose --file docker/compose.yaml run --rm scenarios    the end-to-end scenarios

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:9092", --list]
      interval: 5s
      timeout: 20s
      retries: 20

  registry:
    image: confluentinc/cp-schema-registry:7.9.0
    depends_on:
      kafka: { condition: service_healthy }
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: kafka:9092
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://localhost:8081/subjects"]
      interval: 5s
      retries: 20

  # Writes the example sales, with the producer that the registry's image has.
  sales:
    image: confluentinc/cp-schema-registry:7.9.0
    depends_on:
      registry: { condition: service_healthy }
    volumes: ["./demo:/demo:ro"]
    command:
      - sh
      - -c
      - >-
        kafka-avro-console-producer --bootstrap-server kafka:9092 --topic sales
        --property schema.registry.url=http://registry:8081 --property value.schema.file=/demo/sale.avsc
        < /demo/sales.jsonl

  host:
    build: { context: .., dockerfile: docker/Dockerfile, target: host }
    depends_on:
      sales: { condition: service_completed_successfully }
    volumes: ["data:/data", "./demo:/demo:ro"]
    command: [run, shop.duckdb, /demo/sales.sql, "--set=brokers=kafka:9092", "--set=registry=http://registry:8081"]

  scenarios:
    build: { context: .., dockerfile: docker/Dockerfile, target: scenarios }
    profiles: [test]
    init: true

volumes:
  data: {}

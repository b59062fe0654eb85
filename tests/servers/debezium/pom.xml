<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- Debezium's PostgreSQL connector, as a plugin of Kafka Connect. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>kafka-import</groupId>
  <artifactId>test-debezium</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-postgres</artifactId>
      <version>3.7.1.Final</version>
    </dependency>
  </dependencies>
</project>

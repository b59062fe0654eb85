<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- Debezium's MySQL connector, as a plugin of Kafka Connect. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>kafka-import</groupId>
  <artifactId>test-debezium-mysql</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-mysql</artifactId>
      <version>3.7.1.Final</version>
    </dependency>
  </dependencies>
</project>

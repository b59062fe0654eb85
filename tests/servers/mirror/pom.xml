<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- MirrorMaker 2. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>kafka-import</groupId>
  <artifactId>test-mirror</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>connect-mirror</artifactId>
      <version>4.3.1</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>

<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- PostgreSQL's JDBC driver, as a reader of a served database. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>kafka-import</groupId>
  <artifactId>jdbc</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.postgresql</groupId>
      <artifactId>postgresql</artifactId>
      <version>42.7.15</version>
    </dependency>
  </dependencies>
</project>

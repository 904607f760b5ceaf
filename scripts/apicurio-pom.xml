<?xml version="1.0" encoding="UTF-8"?>
<!-- The schema registry that the tests start. install.sh unpacks it in .tools/apicurio. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>polybolt</groupId>
  <artifactId>test-registry</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <configuration>
          <artifactItems>
            <artifactItem>
              <groupId>io.apicurio</groupId>
              <artifactId>apicurio-registry-app</artifactId>
              <version>2.3.1.Final</version>
              <type>tar.gz</type>
              <classifier>all</classifier>
            </artifactItem>
          </artifactItems>
          <outputDirectory>.</outputDirectory>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>

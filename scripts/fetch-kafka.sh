#!/usr/bin/env bash
# Fetches the jars of the broker that the tests start.
source scripts/common.sh

pom=tests/servers/pom.xml
libs=$(realpath -- "$KAFKA_IMPORT_CACHE")/kafka-libs

lock_cache_entry kafka-libs
is_made_from "$libs" "$(<$pom)" && exit

echo "Fetching Apache Kafka"
rm -rf -- "$libs.new"
mvn --batch-mode --quiet --file $pom dependency:copy-dependencies "-DoutputDirectory=$libs.new"
stamp_made_from "$libs.new" "$(<$pom)"
# The jars of an older version must not stay on the class path.
rm -rf -- "$libs"
mv -- "$libs.new" "$libs"

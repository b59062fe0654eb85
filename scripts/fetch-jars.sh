#!/usr/bin/env bash
# Fetches the jars that tests/servers/NAME/pom.xml lists, for the slow suites.
source scripts/common.sh

name=${1:?give the name of a folder in tests/servers}
pom=tests/servers/$name/pom.xml
libs=$(realpath -- "$KAFKA_IMPORT_CACHE")/$name-libs

lock_cache_entry "$name-libs"
is_made_from "$libs" "$(<"$pom")" && exit

echo "Fetching $name"
rm -rf -- "$libs.new"
mvn --batch-mode --quiet --file "$pom" dependency:copy-dependencies -DincludeScope=runtime "-DoutputDirectory=$libs.new"
stamp_made_from "$libs.new" "$(<"$pom")"
rm -rf -- "$libs"
mv -- "$libs.new" "$libs"

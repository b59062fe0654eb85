#!/usr/bin/env bash
# Packs the dist folder, and leaves the tarball and its checksum in it.
source scripts/common.sh
source scripts/duckdb-version.sh

name=kafka-import-$(project_version)-$duckdb_platform

cd -- "$KAFKA_IMPORT_DIST"
rm -f kafka-import-*.tar.gz kafka-import-*.tar.gz.sha256
tar --create --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX --transform "s|^|$name/|" \
    bin lib share LICENSE LICENSE.duckdb LICENSE.third-party | gzip --no-name >"$name.tar.gz"
sha256sum "$name.tar.gz" >"$name.tar.gz.sha256"
echo "Packed $KAFKA_IMPORT_DIST/$name.tar.gz"

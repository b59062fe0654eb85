#!/usr/bin/env bash
# Builds franz-go's fake schema registry: a second registry for the slow tests, written by others.
source scripts/common.sh

module=tests/servers/srfake
folder=$(realpath -- "$KAFKA_IMPORT_CACHE")/srfake
recipe=$(cat $module/*)

lock_cache_entry srfake
is_made_from "$folder" "$recipe" && exit

echo "Building srfake"
mkdir -p -- "$folder"
go build -C $module -buildvcs=false -o "$folder/srfake" .
stamp_made_from "$folder" "$recipe"

#!/usr/bin/env bash
# Fetches libduckdb.so from DuckDB's own npm package: building it from source is slow.
source scripts/common.sh
source scripts/duckdb-version.sh

lock_cache_entry duckdb
is_made_from "$duckdb_dir" "$duckdb_checksum" && exit

echo "Fetching DuckDB $duckdb_version"
download=$(mktemp -d)
trap 'rm -rf -- "$download"' EXIT
tarball=$download/$(cd -- "$download" && npm pack --loglevel=error "$duckdb_npm_package@$duckdb_npm_version")

read -r checksum _ < <("$duckdb_checksum_tool" <"$tarball")
if [[ $checksum != "$duckdb_checksum" ]]; then
    echo "$duckdb_npm_package@$duckdb_npm_version has the checksum $checksum, not the pinned $duckdb_checksum." >&2
    exit 1
fi

mkdir -p -- "$duckdb_dir"
tar -xz --no-same-owner --strip-components=1 -C "$duckdb_dir" package/libduckdb.so package/LICENSE <"$tarball"
stamp_made_from "$duckdb_dir" "$duckdb_checksum"

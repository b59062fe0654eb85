#!/usr/bin/env bash
# assemble-dist.sh PROFILE: lays out the program, the extension and DuckDB in a folder that works wherever it is copied.
source scripts/common.sh
source scripts/duckdb-version.sh

built=$CARGO_TARGET_DIR/${1:?name the profile that was built}
dist=$KAFKA_IMPORT_DIST
version=$(project_version)

padded() {
    printf '%s' "$2"
    head -c $(($1 - ${#2})) /dev/zero
}

# DuckDB reads an extension's last 512 bytes: eight fields of 32 bytes, in reverse order, and room for a signature.
extension_with_footer() {
    cat -- "$built/libkafka_import.so"
    for field in "" "" "" C_STRUCT_UNSTABLE "v$version" "v$duckdb_version" "$duckdb_platform" 4; do
        padded 32 "$field"
    done
    padded 256 ""
}

# Stores a command's output. Renaming leaves the old file whole for a program that is still running it.
place() {
    local mode=$1 file=$dist/$2
    shift 2
    "$@" >"$file.$$" || { rm -f -- "$file.$$" && return 1; }
    chmod "$mode" -- "$file.$$"
    mv -f -- "$file.$$" "$file"
}

mkdir -p -- "$dist/bin" "$dist/lib"
cmp -s -- "$duckdb_dir/libduckdb.so" "$dist/lib/libduckdb.so" || place 644 lib/libduckdb.so cat -- "$duckdb_dir/libduckdb.so"
place 644 lib/kafka_import.duckdb_extension extension_with_footer
place 755 bin/kafka-import cat -- "$built/kafka-import"
place 644 LICENSE cat LICENSE
place 644 LICENSE.duckdb cat -- "$duckdb_dir/LICENSE"
echo "Built $dist/bin/kafka-import"

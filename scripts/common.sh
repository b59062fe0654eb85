# Sourced by the scripts that the Makefile runs from the repository's root.

set -euo pipefail
: "${KAFKA_IMPORT_CACHE:?is not set: run this through make}"
mkdir -p -- "$KAFKA_IMPORT_CACHE"

# Two runs may share the cache. The lock is released when the script ends.
lock_cache_entry() {
    exec 9>"$KAFKA_IMPORT_CACHE/.$1.lock"
    flock 9
}

# A folder's stamp holds the text that it was made from, and is written last.
is_made_from() {
    [[ -f $1/.made-from && $(<"$1/.made-from") == "$2" ]]
}

stamp_made_from() {
    printf '%s\n' "$2" >"$1/.made-from"
}

project_version() {
    sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml
}

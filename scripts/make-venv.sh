#!/usr/bin/env bash
# Keeps the Python environment of the tests, the benchmark and the linters up to date.
source scripts/common.sh
source scripts/duckdb-version.sh

venv=$KAFKA_IMPORT_CACHE/venv
wanted="duckdb==$duckdb_version
$(<tests/requirements.txt)"

lock_cache_entry venv
# This also catches an environment whose Python has been removed or upgraded.
"$venv/bin/python" -c 'import pip' 2>/dev/null || python3 -m venv --clear "$venv"
is_made_from "$venv" "$wanted" && exit

echo "Installing the Python packages"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    --requirement tests/requirements.txt "duckdb==$duckdb_version"
stamp_made_from "$venv" "$wanted"

#!/usr/bin/env bash
# make-venv.sh NAME REQUIREMENTS...: keeps a Python environment in the cache up to date.
source scripts/common.sh
source scripts/duckdb-version.sh

name=${1:?give the environment a name}
requirements=("${@:2}")
venv=$KAFKA_IMPORT_CACHE/$name
wanted="duckdb==$duckdb_version
$(cat -- "${requirements[@]}")"

lock_cache_entry "$name"
# This also catches an environment whose Python has been removed or upgraded.
"$venv/bin/python" -c 'import pip' 2>/dev/null || python3 -m venv --clear "$venv"
is_made_from "$venv" "$wanted" && exit

echo "Installing the Python packages in ${requirements[*]}"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    "${requirements[@]/#/--requirement=}" "duckdb==$duckdb_version"
stamp_made_from "$venv" "$wanted"

#!/usr/bin/env bash
# Installs conda-forge's MySQL into the cache, for the slow suites. Debian has only MariaDB.
source scripts/common.sh

packages=(mysql-server=9.6 mysql-client=9.6)
folder=$(realpath -- "$KAFKA_IMPORT_CACHE")/mysql

lock_cache_entry mysql
is_made_from "$folder" "${packages[*]}" && exit

echo "Fetching MySQL"
rm -rf -- "$folder"
micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "${packages[@]}"
stamp_made_from "$folder" "${packages[*]}"

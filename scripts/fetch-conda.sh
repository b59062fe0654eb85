#!/usr/bin/env bash
# fetch-conda.sh NAME PACKAGES...: installs servers that Debian lacks from conda-forge into the cache, for the slow suites.
source scripts/common.sh

name=${1:?give the folder a name}
packages=("${@:2}")
folder=$(realpath -- "$KAFKA_IMPORT_CACHE")/$name

lock_cache_entry "$name"
is_made_from "$folder" "${packages[*]}" && exit

echo "Fetching $name"
rm -rf -- "$folder"
micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "${packages[@]}"
stamp_made_from "$folder" "${packages[*]}"

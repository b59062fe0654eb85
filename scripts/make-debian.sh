#!/usr/bin/env bash
# Makes a bare Debian 12 for the slow tests, in place of an image from a registry.
source scripts/common.sh

folder=$KAFKA_IMPORT_CACHE/debian
recipe=(--variant=apt bookworm)

lock_cache_entry debian
is_made_from "$folder" "${recipe[*]}" && exit

echo "Making a Debian base"
mkdir -p -- "$folder"
mmdebstrap --quiet "${recipe[@]}" "$folder/base.tar"
stamp_made_from "$folder" "${recipe[*]}"

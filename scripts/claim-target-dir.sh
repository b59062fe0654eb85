#!/usr/bin/env bash
# Checkouts share one target folder, and Cargo judges freshness by file times alone. Without this, a checkout whose
# files are older than another's last build would be given that other checkout's code.
source scripts/common.sh

checkout=$(pwd -P)
mkdir -p -- "$CARGO_TARGET_DIR"
if [[ -f $CARGO_TARGET_DIR/.made-from ]] && ! is_made_from "$CARGO_TARGET_DIR" "$checkout"; then
    for profile in release dist fuzz; do
        cargo clean --profile "$profile" --quiet --workspace
    done
fi
stamp_made_from "$CARGO_TARGET_DIR" "$checkout"

#!/usr/bin/env bash
# Adds shell completions to the dist folder, and the licences of all that is compiled into it.
source scripts/common.sh

dist=$KAFKA_IMPORT_DIST

completions() {
    mkdir -p -- "$(dirname -- "$dist/share/$2")"
    "$dist/bin/kafka-import" completions "$1" >"$dist/share/$2"
}

completions bash bash-completion/completions/kafka-import
completions zsh zsh/site-functions/_kafka-import
completions fish fish/vendor_completions.d/kafka-import.fish

# Build dependencies count too: OpenSSL and Kerberos come as the sources inside two of them.
crate_folders() {
    cargo metadata --locked --format-version 1 --filter-platform "$(rustc --print host-tuple)" |
        grep -o '"manifest_path":"[^"]*/registry/src/[^"]*"' | cut -d '"' -f 4 | sed 's|/Cargo.toml$||'
}

licences=$dist/LICENSE.third-party
[[ $licences -nt Cargo.lock ]] && exit

folders=$(crate_folders)
while read -r folder; do
    printf '\n======== %s: %s\n' "${folder##*/}" "$(sed -n 's/^license = "\(.*\)"$/\1/p' "$folder/Cargo.toml")"
    find "$folder" -maxdepth 3 -type f -regextype egrep -iregex '.*/(licen[cs]e|copying|notice)[^/]*' -printf '%P\n' |
        sort | while read -r file; do
        printf '\n---- %s\n\n' "$file"
        cat -- "$folder/$file"
    done
done <<<"$folders" >"$licences.$$"
mv -- "$licences.$$" "$licences"

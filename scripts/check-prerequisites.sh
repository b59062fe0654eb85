#!/usr/bin/env bash
# Names all that is missing from the given groups (see the `case` below), each with its install command.
# With --install first it installs them instead, which takes root on Debian or Ubuntu.
set -euo pipefail

install=false
if [[ ${1-} == --install ]]; then
    install=true
    shift
fi

names=()
commands=()

# need NAME INSTALL_COMMAND CHECK...
need() {
    if ! "${@:3}" >/dev/null 2>&1; then
        names+=("$1")
        commands+=("$2")
    fi
}

apt="sudo apt-get install -y"

need_program() {
    need "$1" "$apt $2" command -v "$1"
}

# version_at_least MINIMUM COMMAND...
version_at_least() {
    local output
    output=$("${@:2}" 2>/dev/null) && [[ $output =~ [0-9]+(\.[0-9]+)* ]] &&
        printf '%s\n' "$1" "${BASH_REMATCH[0]}" | sort -C -V
}

need_program flock util-linux
for group in "$@"; do
    case $group in
        rust)
            minimum=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
            get_rust="rustup update stable && rustup default stable"
            command -v rustup >/dev/null || get_rust="$apt rustup && $get_rust"
            need "Rust $minimum or newer, by rustup" "$get_rust" version_at_least "$minimum" cargo --version
            # librdkafka, zlib, zstd, OpenSSL, Cyrus SASL and MIT Kerberos are built from source.
            need_program cc build-essential
            need_program c++ build-essential
            need_program make make
            need "Perl, with its standard modules" "$apt perl" perl -MFindBin -MIPC::Cmd -MFile::Compare -e 1
            ;;
        rust-lints)
            need rustfmt "rustup component add rustfmt" cargo fmt --version
            need clippy "rustup component add clippy" cargo clippy --version
            ;;
        npm)
            need_program npm npm
            need_program tar tar
            need_program gzip gzip
            ;;
        python)
            need "Python 3.11 or newer, with venv" "$apt python3 python3-venv" \
                python3 -c 'import ensurepip, sys, venv; sys.exit(sys.version_info < (3, 11))'
            ;;
        kafka)
            need "Java 17 or newer" "$apt default-jre-headless" version_at_least 17 java --version
            need_program mvn maven
            # They make the certificates and key stores of the secured test cluster.
            need_program openssl openssl
            need_program keytool default-jre-headless
            ;;
        readers)
            need_program psql postgresql-client
            # Java runs a test from its source.
            need_program javac default-jdk-headless
            ;;
        go)
            # From 1.21 on, Go fetches the toolchain that a module asks for.
            need "Go 1.21 or newer" "$apt golang-go" version_at_least 1.21 go version
            ;;
        postgres)
            need PostgreSQL "$apt postgresql" bash -c 'command -v initdb || ls /usr/lib/postgresql/*/bin/initdb'
            ;;
        micromamba)
            need "micromamba, which fetches MySQL" "echo See https://mamba.readthedocs.io" command -v micromamba
            ;;
        browser)
            need_program chromium chromium
            ;;
        containers)
            need_program buildah buildah
            need_program mmdebstrap mmdebstrap
            need_program docker-compose docker-compose
            need_program git git
            ;;
        kerberos)
            PATH=$PATH:/usr/sbin:/sbin
            need_program krb5kdc krb5-kdc
            need_program kadmin.local krb5-admin-server
            need_program kinit krb5-user
            ;;
        *)
            echo "There is no group of prerequisites called $group." >&2
            exit 2
            ;;
    esac
done

((${#names[@]} > 0)) || exit 0

if $install; then
    apt-get update
    for command in "${commands[@]}"; do
        DEBIAN_FRONTEND=noninteractive bash -c "${command#sudo }"
    done
    exec "$0" "$@"
fi

echo "Install these first (the commands are for Debian and Ubuntu):" >&2
for index in "${!names[@]}"; do
    printf '  %-34s %s\n' "${names[index]}" "${commands[index]}" >&2
done
exit 1

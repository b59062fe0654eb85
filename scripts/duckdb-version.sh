# The DuckDB release that is shipped, tested and named in the extension's footer. Sourced.
# The extension fits this one release only, so move duckdb-neo in udf/duckdb/Cargo.toml with it.

duckdb_version=2.0.0
duckdb_npm_version=$duckdb_version-r.1

case "$(uname -s) $(uname -m)" in
    "Linux x86_64")
        duckdb_platform=linux_amd64
        duckdb_npm_package=@duckdb/node-bindings-linux-x64
        duckdb_checksum_tool=sha256sum
        duckdb_checksum=2f9b6e86ad150db10be37ba9488840ef80d13e5bc19cc9c38a67f0969ef3e556
        ;;
    "Linux aarch64")
        duckdb_platform=linux_arm64
        duckdb_npm_package=@duckdb/node-bindings-linux-arm64
        duckdb_checksum_tool=sha512sum
        duckdb_checksum=57ea0e59563caaaeede5487e8fc1dffa2c1be292f1d86b3102ca35a0604feee6dfdfc40dd451a83dc949f01c99a1bf9970b7520e0c254bb4146cc07da670a2d8
        ;;
    *)
        echo "kafka-import has no DuckDB library for this platform, and is tested only on Linux x86_64. This is $(uname -s) $(uname -m)." >&2
        exit 1
        ;;
esac

duckdb_dir=$KAFKA_IMPORT_CACHE/duckdb-$duckdb_npm_version-$duckdb_platform

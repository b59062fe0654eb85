//! Sends the Kerberos library's reads of the environment to `udf/kafka`; see its `security::kerberos::environment`.
//! Also tells the program which DuckDB it is for.

fn main() {
    // GNU ld has passed the engine by the time Kerberos asks for the symbol, so it is asked for up front.
    println!("cargo::rustc-link-arg=-Wl,--wrap=secure_getenv,--undefined=__wrap_secure_getenv");
    println!("cargo::rerun-if-changed=build.rs");

    const PINS: &str = "../scripts/duckdb-version.sh";
    let pins = std::fs::read_to_string(PINS).expect("the script is in the repository");
    let version = pins.lines().find_map(|line| line.strip_prefix("duckdb_version=")).expect("it pins a version");
    println!("cargo::rustc-env=DUCKDB_VERSION={version}");
    println!("cargo::rerun-if-changed={PINS}");
}

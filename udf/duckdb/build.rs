//! Sends the Kerberos library's reads of the environment to the engine; see its `security::kerberos::environment`.

fn main() {
    // GNU ld has passed the engine by the time Kerberos asks for the symbol, so it is asked for up front.
    println!("cargo::rustc-link-arg=-Wl,--wrap=secure_getenv,--undefined=__wrap_secure_getenv");
    println!("cargo::rerun-if-changed=build.rs");
}

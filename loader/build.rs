//! Sends the Kerberos library's reads of the environment to the engine; see its `security::kerberos::environment`.

fn main() {
    println!("cargo::rustc-link-arg=-Wl,--wrap=secure_getenv");
    println!("cargo::rerun-if-changed=build.rs");
}

//! Tells dependent build scripts where these sources are, as `DEP_FIRSTBAD_OPTIMIZER_ROOT`.

fn main() {
    println!("cargo::metadata=root={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=build.rs");
}

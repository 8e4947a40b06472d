//! Embeds what the demo makes its history from, so that it runs far from this checkout.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=migrations");
    let ours = env::var("CARGO_MANIFEST_DIR")?;
    let optimizer = env::var("DEP_FIRSTBAD_OPTIMIZER_ROOT")?;
    let sources = ["Cargo.toml", "build.rs", "examples", "src", "tests"];
    let mut code = table("OPTIMIZER", Path::new(&optimizer), &sources)?;
    code += &table(
        "OURS",
        Path::new(&ours),
        &["Cargo.lock", "bot/demo/faults", "corpus"],
    )?;
    fs::write(Path::new(&env::var("OUT_DIR")?).join("embedded.rs"), code)?;
    Ok(())
}

/// A constant that lists the files in `parts`, by their paths from `root`.
fn table(name: &str, root: &Path, parts: &[&str]) -> Result<String, Box<dyn std::error::Error>> {
    let mut code = format!("const {name}: &[(&str, &str)] = &[\n");
    for part in parts {
        println!("cargo::rerun-if-changed={}", root.join(part).display());
        let walk = WalkDir::new(root.join(part))
            .sort_by_file_name()
            .into_iter();
        // The full-size corpus is generated, and far too large.
        for entry in walk.filter_entry(|entry| entry.path() != root.join("corpus/full")) {
            let path = entry?.into_path();
            if path.is_file() {
                writeln!(
                    code,
                    "({:?}, include_str!({path:?})),",
                    path.strip_prefix(root)?
                )?;
            }
        }
    }
    Ok(code + "];\n")
}

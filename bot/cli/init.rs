//! `firstbad init`

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::Printout;
use crate::config::FILE_NAME;
use crate::error::advise;
use crate::repo::Origin;
use crate::text;

const CORPUS: &str = "reproducers";

/// Write a short firstbad.toml here, for the repository that is found
#[derive(clap::Args)]
pub struct Args {
    /// The compiler's repository
    #[arg(long, value_name = "DIR|URL", default_value = ".")]
    repo: String,
}

/// How a repository seems to be built.
struct Guess {
    system: &'static str,
    build: &'static str,
    artifacts: Vec<String>,
}

/// Assertions make faults show early, and without the revision equal sources give equal binaries.
const LLVM_BUILD: &str = "cmake -S llvm -B build -G Ninja -DCMAKE_BUILD_TYPE=Release \\
  -DLLVM_ENABLE_ASSERTIONS=ON -DLLVM_APPEND_VC_REV=OFF &&
ninja -C build opt llc FileCheck";

pub fn run(args: &Args) -> Result<Printout> {
    if Path::new(FILE_NAME).exists() {
        return Err(advise(
            format!("there is a {FILE_NAME} here already"),
            "edit it, or remove it to start afresh",
        ));
    }
    let guess = match Origin::find(&args.repo)? {
        Origin::Local(top) => guess(&top),
        Origin::Url(_) => None,
    };
    fs::write(FILE_NAME, settings(&args.repo, guess.as_ref()))
        .with_context(|| format!("cannot write {FILE_NAME}"))?;
    fs::create_dir_all(CORPUS).with_context(|| format!("cannot create {CORPUS}"))?;
    let first = match &guess {
        Some(guess) => format!(
            "Check its build command, which is a guess for {}.",
            guess.system
        ),
        None => "Give it the command that builds the compiler.".to_owned(),
    };
    let first = match guess
        .as_ref()
        .is_some_and(|guess| !guess.artifacts.is_empty())
    {
        true => first,
        false => first + " Name what it makes in `artifacts`.",
    };
    Ok(Printout {
        text: format!(
            "Wrote {FILE_NAME}.\n\n  1. {first}\n  2. Put files with a RUN line in {CORPUS}/, and try them with `firstbad replay`.\n  3. Start `firstbad serve`.\n"
        ),
        json: json!({ "config": FILE_NAME, "corpus": CORPUS, "system": guess.map(|guess| guess.system) }),
        status: 0,
    })
}

fn guess(top: &Path) -> Option<Guess> {
    let (marker, system, build) = [
        ("llvm/CMakeLists.txt", "LLVM", LLVM_BUILD),
        ("Cargo.toml", "Cargo", "cargo build --release"),
        (
            "CMakeLists.txt",
            "CMake",
            "cmake -S . -B build -DCMAKE_BUILD_TYPE=Debug && cmake --build build",
        ),
        (
            "meson.build",
            "Meson",
            "meson setup --reconfigure build && meson compile -C build",
        ),
        ("configure", "configure and make", "./configure && make"),
        ("Makefile", "make", "make"),
        ("build.sh", "a build script", "sh build.sh"),
    ]
    .into_iter()
    .find(|(marker, ..)| top.join(marker).is_file())?;
    let artifacts = match system {
        "LLVM" => Vec::from(["opt", "llc", "FileCheck"].map(|tool| format!("build/bin/{tool}"))),
        "Cargo" => Vec::from_iter(cargo_program(&top.join(marker))),
        _ => Vec::new(),
    };
    Some(Guess {
        system,
        build,
        artifacts,
    })
}

fn cargo_program(manifest: &Path) -> Option<String> {
    let table: toml::Table = text::read(manifest).ok()?.parse().ok()?;
    let has_main = manifest.with_file_name("src").join("main.rs").exists();
    let first_bin = table.get("bin").and_then(|bins| bins.get(0));
    let program = first_bin.or(table.get("package").filter(|_| has_main))?;
    Some(format!("target/release/{}", program.get("name")?.as_str()?))
}

fn settings(repo: &str, guess: Option<&Guess>) -> String {
    let build = guess.map_or("# build = \"make\"".to_owned(), |guess| {
        format!("build = {}", toml::Value::from(guess.build))
    });
    let artifacts = match guess.filter(|guess| !guess.artifacts.is_empty()) {
        Some(guess) => format!("artifacts = {}", toml::Value::from(guess.artifacts.clone())),
        None => "# artifacts = [\"build/bin\"]".to_owned(),
    };
    format!(
        r#"# Paths are relative to this file. `firstbad serve --help` describes these keys and more.
repo = {repo}

# Run by sh at the top of firstbad's own worktree, never in your checkout.
{build}

# What to keep of each build, so that no commit is built twice. Reproducers then see only these
# paths, so list the compiler's own headers and libraries too.
{artifacts}

# Files with RUN lines, replayed on every commit. Changes count without a restart.
corpus = ["{CORPUS}"]
# For files that have no RUN line. %s is the file, and %t a scratch path.
# run = "mycc %s -o %t && %t"

[serve]
# branch = "main"
poll = "1m"  # an interval or a crontab line
listen = "127.0.0.1:8787"
"#,
        repo = toml::Value::from(repo)
    )
}

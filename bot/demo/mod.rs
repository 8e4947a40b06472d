//! The demo's subject: a git history of the optimizer's own sources, with real faults in it.
//!
//! Only the repository and its settings reach the triage. Which commits carry the faults is kept
//! here, to mark its answers by.

mod history;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::error::advise;
pub use history::Planted;

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

const SETTINGS: &str = r#"repo = "optimizer"
state = "state"
corpus = ["corpus"]
build = "cargo build --quiet --example opt"
artifacts = ["target/debug/examples/opt"]
bin = "target/debug/examples"
# These reproducers take milliseconds, so a hang need not be given the usual 30s.
min-timeout = "1s"
"#;

pub struct Demo {
    pub settings: PathBuf,
    /// The first commit, at which every reproducer passes.
    pub first: String,
    pub commits: usize,
    pub planted: Vec<Planted>,
}

/// Writes the repository, the corpus and a `firstbad.toml` into `folder`. With `only`, the
/// history carries just the faults of those names.
pub async fn create(folder: &Path, only: &[String]) -> Result<Demo> {
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(advise(
            format!("{} is not empty", folder.display()),
            "name a new folder",
        ));
    }
    for (path, text) in OURS.iter().filter(|(path, _)| path.starts_with("corpus/")) {
        write(&folder.join(path), text)?;
    }
    let settings = folder.join("firstbad.toml");
    write(&settings, SETTINGS)?;
    let (commits, planted) = history::create(&folder.join("optimizer"), only).await?;
    Ok(Demo {
        settings,
        first: commits[0].to_string(),
        commits: commits.len(),
        planted,
    })
}

/// The names that [`create`] takes.
pub fn faults() -> impl Iterator<Item = &'static str> {
    OURS.iter().filter_map(|(path, _)| {
        path.strip_prefix("bot/demo/faults/")?
            .strip_suffix(".patch")
    })
}

fn embedded(path: &str) -> &'static str {
    let found = OURS.iter().find(|(embedded, _)| *embedded == path);
    found.expect("build.rs embeds it").1
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    Ok(fs::write(path, text)?)
}

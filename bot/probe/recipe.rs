//! How sources become a build, and everything outside the sources that bears on it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::corpus::Mentions;
use crate::files;

/// Programs that a build may use without its command naming them.
const HOST_TOOLS: [&str; 9] = [
    "cc", "c++", "gcc", "g++", "clang", "clang++", "as", "ld", "rustc",
];

/// Variables that choose or steer those programs.
const HOST_VARIABLES: [&str; 12] = [
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "RUSTFLAGS",
    "RUSTUP_TOOLCHAIN",
];

/// Changes with the C library's headers.
const HOST_HEADER: &str = "/usr/include/features.h";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipe {
    /// Run by `sh` at the top of the worktree. Without one, checking out is all the building.
    pub command: Option<String>,
    /// Paths or patterns to store. Without any, tests run in the worktree itself.
    pub artifacts: Vec<String>,
    pub patches: Vec<PathBuf>,
    pub skipped_submodules: Vec<PathBuf>,
    pub time_limit: Duration,
    pub(super) host: Host,
    key: String,
}

/// The names of what a recipe's key covers of the machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Host {
    pub programs: BTreeSet<String>,
    pub files: BTreeSet<PathBuf>,
    pub variables: BTreeSet<String>,
}

/// Enough to tell that a program was replaced, without reading it.
pub type Stamp = Option<(PathBuf, u64, SystemTime)>;

impl Recipe {
    pub fn new(
        command: Option<String>,
        artifacts: Vec<String>,
        patches: Vec<PathBuf>,
        skipped_submodules: Vec<PathBuf>,
        time_limit: Duration,
    ) -> Result<Self> {
        let mut mentions = Mentions::of_build_command(command.as_deref().unwrap_or_default());
        for name in HOST_VARIABLES {
            mentions
                .variables
                .extend(std::env::var(name).map(|value| (name.to_owned(), value)));
        }
        let chosen = ["CC", "CXX"]
            .iter()
            .filter_map(|name| mentions.variables.get(*name));
        let tools = (mentions.words.iter().map(String::as_str))
            .chain(chosen.flat_map(|command| command.split_whitespace()))
            .chain(HOST_TOOLS);
        let inputs = mentions.files.iter().chain(&patches);
        let host = Host {
            programs: tools
                .clone()
                .filter(is_looked_up)
                .map(str::to_owned)
                .collect(),
            files: inputs
                .clone()
                .cloned()
                .chain([HOST_HEADER.into()])
                .collect(),
            variables: mentions.variables.keys().cloned().collect(),
        };
        let key = files::key_of(&(
            (&command, &artifacts, &skipped_submodules),
            digests(inputs)?,
            stamps_of_programs(tools),
            stamp(Path::new(HOST_HEADER)),
            &mentions.variables,
        ));
        Ok(Self {
            command,
            artifacts,
            patches,
            skipped_submodules,
            time_limit,
            host,
            key,
        })
    }

    /// The same recipe in a state that was moved to `folder`. Builds from before may have their old
    /// path baked in, and would load whatever is there now.
    pub fn moved_to(self, folder: &Path) -> Self {
        let key = files::key_of(&(&self.key, folder.as_os_str()));
        Self { key, ..self }
    }

    /// Builds are shared only between equal keys.
    pub fn key(&self) -> &str {
        &self.key
    }
}

pub fn digests<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<Vec<String>> {
    paths
        .map(|path| Ok(files::digest(path)?.to_string()))
        .collect()
}

/// The stamps of those of `names` that are programs on `PATH`.
pub fn stamps_of_programs<'a>(names: impl Iterator<Item = &'a str>) -> BTreeMap<&'a str, Stamp> {
    let on_path = names.filter(is_looked_up);
    let found = on_path.filter_map(|name| Some((name, stamp(&which::which(name).ok()?))));
    found.collect()
}

/// Any other is a path inside the build.
fn is_looked_up(name: &&str) -> bool {
    name.starts_with('/') || !name.contains('/')
}

pub fn stamp(path: &Path) -> Stamp {
    let path = path.canonicalize().ok()?;
    let found = path.metadata().ok()?;
    Some((path, found.len(), found.modified().ok()?))
}

//! Settings as the user gives them: as flags, and in `firstbad.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use serde::Deserialize;

use super::{ChannelOptions, ChatOptions, GitHubOptions, ServeOptions, Slurm};
use crate::corpus::Sandbox;
use crate::error::advise;
use crate::{files, text};

/// Settings as the user gave them.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(next_help_heading = "Project (each is also a key in firstbad.toml)")]
pub struct Options {
    /// The settings file [default: ./firstbad.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,

    /// The compiler's repository [default: the current one]
    #[arg(long, value_name = "DIR|URL")]
    pub repo: Option<String>,

    /// Where builds and verdicts are kept [default: a folder per repository in your data folder]
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,

    /// The shell command that builds the compiler, run at the top of firstbad's own worktree
    #[arg(long, value_name = "CMD")]
    pub build: Option<String>,

    /// A file, folder or pattern to keep from each build, so that it is never built again
    #[arg(long = "artifact", value_name = "PATH")]
    pub artifacts: Vec<String>,

    /// The folder in the build that comes first on PATH [default: where the tools are found]
    #[arg(long, value_name = "DIR")]
    pub bin: Option<String>,

    /// The time limit of a reproducer [default: ten times a passing run, and at least --min-timeout]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,

    /// The least time limit, when it is worked out from a passing run [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub min_timeout: Option<Duration>,

    /// The time limit of a build [default: 12h]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub build_timeout: Option<Duration>,

    /// A patch to apply to every commit before it is built
    #[arg(long = "patch", value_name = "FILE")]
    pub patches: Vec<PathBuf>,

    /// A submodule that the build does not need
    #[arg(long = "skip-submodule", value_name = "PATH")]
    pub skip_submodules: Vec<PathBuf>,

    /// Reproducers to use when none is named, and to check each revert against
    #[arg(long, value_name = "DIR")]
    pub corpus: Vec<PathBuf>,

    /// The RUN line of reproducer files that have none, such as 'cc %s -o %t && %t'
    #[arg(long, value_name = "LINE")]
    pub run: Option<String>,

    /// A name that REQUIRES lines find true, such as asserts
    #[arg(long = "feature", value_name = "NAME")]
    pub features: Vec<String>,

    /// Text to replace in RUN lines.
    #[arg(skip)]
    pub substitutions: BTreeMap<String, String>,

    /// The least probability at which a culprit is named [default: 0.999]
    #[arg(long, value_name = "P")]
    pub confidence: Option<f64>,

    /// The most disk space for stored builds [default: 20GB]
    #[arg(long, value_name = "SIZE")]
    pub store_limit: Option<ByteSize>,

    /// How many reproducers run at once [default: one per core]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,

    /// How many builds run at once, each in a worktree of its own [default: 1]
    #[arg(long, value_name = "N")]
    pub slots: Option<NonZeroUsize>,

    /// The time for reducing each culprit's reproducer; 0s turns that off [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub reduce_for: Option<Duration>,

    /// Patterns for the names of reproducers whose inputs and logs may be posted in public.
    #[arg(skip)]
    pub publishable: Vec<String>,

    #[arg(skip)]
    pub github: Option<GitHubOptions>,

    #[arg(skip)]
    pub slack: ChannelOptions,

    #[arg(skip)]
    pub discord: ChannelOptions,

    #[arg(skip)]
    pub chat: ChatOptions,

    /// The `[sandbox]` table.
    #[arg(skip)]
    pub sandbox: Sandbox,

    /// The `[slurm]` table.
    #[arg(skip)]
    pub slurm: Option<Slurm>,

    /// The `[serve]` table.
    #[arg(skip)]
    pub serve: ServeOptions,
}

impl Options {
    /// Paths in a file are relative to that file.
    pub fn read(path: &Path) -> Result<Self> {
        let source = text::read(path)?;
        let mut file: Self = toml::from_str(&source).map_err(|error| {
            let before = &source[..error.span().map_or(0, |span| span.start)];
            let line = before.matches('\n').count() + 1;
            let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
            let cause = format!(
                "{}:{line}:{column}: {}",
                path.display(),
                error.message().trim()
            );
            advise(cause, "`firstbad bisect --help` describes each setting")
        })?;
        let folder = path.parent().unwrap_or(path);
        let paths = file
            .state
            .iter_mut()
            .chain(file.slurm.iter_mut().flat_map(|slurm| &mut slurm.shared))
            .chain(&mut file.patches)
            .chain(&mut file.corpus)
            .chain(file.serve.suites.values_mut().flat_map(|s| &mut s.corpus));
        paths.for_each(|path| *path = folder.join(&path));
        for path in &mut file.sandbox.readable {
            *path = files::tidy(&std::path::absolute(folder.join(&path))?);
        }
        if let Some(repo) = file.repo.as_mut().filter(|repo| !repo.contains(':')) {
            *repo = folder.join(&repo).display().to_string();
        }
        Ok(file)
    }
}

//! Settings: each is a flag and a key in `firstbad.toml`, and the flag wins.

mod delivery;
mod schedule;
pub mod secrets;
mod serve;
mod slurm;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use serde::Deserialize;

use crate::corpus::{Dialect, Sandbox};
use crate::error::advise;
use crate::repo::Origin;
use crate::{files, text};
pub use delivery::{ChannelOptions, ChatOptions, Delivery, GitHubOptions, is_repository_name};
pub use schedule::Schedule;
pub use serve::{ServeConfig, ServeOptions};
pub use slurm::Slurm;

pub const FILE_NAME: &str = "firstbad.toml";

/// The time limit of a reproducer that has never been seen to pass, and the usual least one.
pub const USUAL_TIMEOUT: Duration = Duration::from_secs(30);

const MOST_SLOTS: usize = 1000;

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

/// Settings with the file read, the defaults filled in and the values checked.
#[derive(Clone, Debug)]
pub struct Config {
    pub origin: Origin,
    pub state: PathBuf,
    pub build: Option<String>,
    pub artifacts: Vec<String>,
    pub bin: Option<String>,
    pub timeout: Option<Duration>,
    pub min_timeout: Duration,
    pub build_timeout: Duration,
    pub patches: Vec<PathBuf>,
    pub skipped_submodules: Vec<PathBuf>,
    pub corpus: Vec<PathBuf>,
    pub dialect: Dialect,
    pub confidence: f64,
    pub store_limit: u64,
    pub jobs: usize,
    pub slots: usize,
    pub slurm: Option<Slurm>,
    pub reduce_for: Duration,
    pub delivery: Delivery,
    /// As the file has them. Only `serve` has flags for these, and resolves them.
    pub serve: ServeOptions,
}

impl Options {
    pub fn resolve(self) -> Result<Config> {
        let found = Some(PathBuf::from(FILE_NAME)).filter(|path| path.exists());
        let file = self.config.clone().or(found).map(|path| Self::read(&path));
        self.resolve_over(file.transpose()?.unwrap_or_default())
    }

    pub fn resolve_over(self, file: Self) -> Result<Config> {
        fn either<T>(flags: Vec<T>, file: Vec<T>) -> Vec<T> {
            if flags.is_empty() { file } else { flags }
        }
        let origin = Origin::find(self.repo.or(file.repo).as_deref().unwrap_or("."))?;
        let state = self
            .state
            .or(file.state)
            .map_or_else(|| default_state(&origin), Ok)?;
        let artifacts = either(self.artifacts, file.artifacts);
        let patches = either(self.patches, file.patches);
        let slots = self
            .slots
            .or(file.slurm.as_ref().and_then(|slurm| slurm.slots));
        let config = Config {
            origin,
            state,
            build: self.build.or(file.build),
            artifacts: (artifacts.iter().map(|path| inside_build("artifact", path)))
                .collect::<Result<_>>()?,
            bin: self
                .bin
                .or(file.bin)
                .map(|path| inside_build("bin", &path))
                .transpose()?,
            timeout: self.timeout.or(file.timeout),
            min_timeout: self
                .min_timeout
                .or(file.min_timeout)
                .unwrap_or(USUAL_TIMEOUT),
            build_timeout: (self.build_timeout.or(file.build_timeout))
                .unwrap_or(Duration::from_secs(12 * 3600)),
            patches: patches
                .iter()
                .map(std::path::absolute)
                .collect::<Result<_, _>>()?,
            skipped_submodules: either(self.skip_submodules, file.skip_submodules),
            corpus: either(self.corpus, file.corpus),
            dialect: Dialect {
                features: either(self.features, file.features),
                substitutions: file.substitutions,
                default_run: self.run.or(file.run),
                sandbox: file.sandbox,
            },
            confidence: self.confidence.or(file.confidence).unwrap_or(0.999),
            store_limit: (self.store_limit.or(file.store_limit))
                .unwrap_or(ByteSize::gb(20))
                .as_u64(),
            jobs: (self
                .jobs
                .or(file.jobs)
                .or(std::thread::available_parallelism().ok()))
            .map_or(1, usize::from),
            slots: slots.or(file.slots).map_or(1, usize::from),
            slurm: file.slurm,
            reduce_for: (self.reduce_for.or(file.reduce_for)).unwrap_or(Duration::from_secs(120)),
            delivery: Delivery {
                github: file.github,
                slack: file.slack,
                discord: file.discord,
                chat: file.chat,
                publishable: file.publishable,
            },
            serve: file.serve,
        };
        config.check()?;
        config.delivery.check()?;
        Ok(config)
    }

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

impl Config {
    /// Where the mirror, the slots and the stored builds are.
    pub fn work_folder(&self) -> &Path {
        let shared = self.slurm.as_ref().and_then(|slurm| slurm.shared.as_ref());
        shared.unwrap_or(&self.state)
    }

    fn check(&self) -> Result<()> {
        let private = [&self.state, self.work_folder()];
        if let Some(shown) = private.iter().find(|path| self.dialect.sandbox.shows(path)) {
            return Err(advise(
                format!("the sandbox would show {}", shown.display()),
                "keep the state outside the system's libraries and `readable` under [sandbox]",
            ));
        }
        if !(0.9..=0.999_999).contains(&self.confidence) {
            let cause = format!("a confidence of {} is out of range", self.confidence);
            return Err(advise(cause, "give a probability from 0.9 to 0.999999"));
        }
        if self.slots > MOST_SLOTS {
            let cause = format!("{} slots are more than {MOST_SLOTS}", self.slots);
            return Err(advise(
                cause,
                "give the number of builds that can run at once",
            ));
        }
        if [
            self.timeout,
            Some(self.min_timeout),
            Some(self.build_timeout),
        ]
        .contains(&Some(Duration::ZERO))
        {
            return Err(advise(
                "a time limit of zero fails every run",
                "give one such as 30s or 2h",
            ));
        }
        Ok(())
    }
}

fn inside_build(setting: &str, path: &str) -> Result<String> {
    let parts: PathBuf = Path::new(path)
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect();
    if parts
        .components()
        .any(|part| !matches!(part, Component::Normal(_)))
    {
        return Err(advise(
            format!("the {setting} path `{path}` is not inside the build"),
            "give it from the top of the repository, such as build/bin",
        ));
    }
    Ok(if parts.as_os_str().is_empty() {
        ".".to_owned()
    } else {
        parts.display().to_string()
    })
}

fn default_state(origin: &Origin) -> Result<PathBuf> {
    let data = dirs::data_local_dir().context("cannot find your data folder; use --state")?;
    let place = origin.to_string();
    let name = Path::new(&place).file_stem().unwrap_or_default().display();
    Ok(data
        .join("firstbad")
        .join(format!("{name}-{}", &files::key_of(&place)[..8])))
}

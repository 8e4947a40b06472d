//! Settings: each is a flag and a key in `firstbad.toml`, and the flag wins.

mod delivery;
mod options;
mod schedule;
pub mod secrets;
mod serve;
mod slurm;

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;

use crate::corpus::Dialect;
use crate::error::advise;
use crate::files;
use crate::repo::Origin;
pub use delivery::{ChannelOptions, ChatOptions, Delivery, GitHubOptions, is_repository_name};
pub use options::Options;
pub use schedule::Schedule;
pub use serve::{ServeConfig, ServeOptions};
pub use slurm::Slurm;

pub const FILE_NAME: &str = "firstbad.toml";

/// The time limit of a reproducer that has never been seen to pass, and the usual least one.
pub const USUAL_TIMEOUT: Duration = Duration::from_secs(30);

const MOST_SLOTS: usize = 1000;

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

//! The one workflow, shared by every way in: replay, group, bisect, verify the revert, report.

mod bench;
mod bisect;
mod broken_build;
mod clues;
mod distrust;
mod draft;
mod drive;
mod explain;
mod lane;
mod later;
mod ledger;
mod notes;
mod probes;
mod range;
mod reduce;
mod replay;
mod resume;
mod revert;
mod rewind;
mod round;
#[cfg(test)]
mod round_tests;
mod study;
mod submodule;
mod surroundings;
mod sweep;
mod trials;

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::config::Config;
use crate::corpus::Reproducer;
use crate::db::Db;
use crate::probe::slurm::Cluster;
use crate::probe::{Prober, Recipe, Site, Source};
use crate::repo::{Id, Origin, Repo};
use crate::report::{Report, Step};
use crate::search::{Goal, Purpose};
use bench::Bench;

/// A repository, its state folder, and the right to build there.
pub struct Triage {
    config: Config,
    repo: Repo,
    db: Db,
    prober: Prober,
    /// Builds are now made at another path than the database's first ones.
    was_moved: bool,
    _locks: Arc<Vec<File>>,
}

/// A request to find where reproducers broke, or were fixed.
#[derive(Clone, Debug, Default)]
pub struct Bisection {
    pub goal: Goal,
    /// Without it, history is searched backwards for a good commit.
    pub good: Option<String>,
    /// `HEAD` if not given.
    pub bad: Option<String>,
    /// Each of these gets an answer.
    pub reproducers: Vec<Reproducer>,
    /// A revert must not break these either.
    pub bystanders: Vec<Reproducer>,
    /// The most commits to test between the ends.
    pub most_probes: Option<usize>,
    /// Revisions whose builds and verdicts are struck out first; `all` for every one.
    pub redo: Vec<String>,
}

/// What is going on, for whoever is watching.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Searching {
        reproducer: String,
    },
    Building {
        what: String,
        clean: bool,
    },
    Running {
        what: String,
        tests: usize,
    },
    Probed {
        step: Step,
        subject: String,
        purpose: Purpose,
    },
    /// What a build of the tip with commits undone showed.
    Tried(String),
    /// A revert cures the failure, but the proof is not finished. It names no author.
    Provisional(String),
    Note(String),
    /// A finished report, while others may still be in the making.
    Report(Box<Report>),
}

pub type Observer = Arc<dyn Fn(Event) + Send + Sync>;

impl Triage {
    /// Waits while another firstbad uses the same state folder.
    pub async fn open(config: Config, observer: &Observer) -> Result<Self> {
        let triage = Self::open_as_it_is(config, observer).await?;
        triage.repo.catch_up().await?;
        Ok(triage)
    }

    /// The same, without fetching into a mirror that exists.
    pub async fn open_as_it_is(mut config: Config, observer: &Observer) -> Result<Self> {
        fs::create_dir_all(&config.state).with_context(|| {
            format!("cannot create the state folder {}", config.state.display())
        })?;
        config.state = config.state.canonicalize()?;
        let mut locks = vec![lock(&config.state, observer).await?];
        if let Some(shared) = config
            .slurm
            .as_mut()
            .and_then(|slurm| slurm.shared.as_mut())
        {
            // The mirror's settings may hold credentials, and reproducers may be private.
            let made = fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&shared);
            made.with_context(|| format!("cannot create the shared folder {}", shared.display()))?;
            *shared = shared.canonicalize()?;
            if *shared != config.state {
                locks.push(lock(shared, observer).await?);
            }
        }
        let db = Db::open(&config.state).await?;
        let repo = Repo::open_as_it_is(config.origin.clone(), config.work_folder()).await?;
        let was_moved = !db.began_at(config.work_folder()).await?;
        let prober = open_prober(&config, &repo, config.work_folder(), was_moved)?;
        Ok(Self {
            config,
            repo,
            db,
            prober,
            was_moved,
            _locks: Arc::new(locks),
        })
    }

    /// What others may read while it works.
    pub(crate) fn parts(&self) -> (&Config, &Repo, &Db) {
        (&self.config, &self.repo, &self.db)
    }

    /// Where a report's files are kept.
    fn report_folder(&self, culprit: &Id, bad: &Id) -> PathBuf {
        let name = format!("{}-at-{}", culprit.short(), bad.short());
        self.config.state.join("reports").join(name)
    }

    async fn source(&self, commit: &Id) -> Result<Source> {
        Ok(Source {
            commit: commit.clone(),
            tree: self.repo.tree_of(commit).await?,
            edit: None,
        })
    }
}

fn open_prober(config: &Config, repo: &Repo, folder: &Path, was_moved: bool) -> Result<Prober> {
    let mut recipe = Recipe::new(
        config.build.clone(),
        config.artifacts.clone(),
        config.patches.clone(),
        config.skipped_submodules.clone(),
        config.build_timeout,
    )?;
    if was_moved {
        recipe = recipe.moved_to(folder);
    }
    let site = Site {
        folder: folder.to_owned(),
        recipe,
        store_limit: config.store_limit,
        workers: config
            .slurm
            .as_ref()
            .map_or(config.jobs, |slurm| slurm.cpus()),
    };
    let repository = match &config.origin {
        Origin::Local(path) => Some(path.as_path()),
        Origin::Url(_) => None,
    };
    let open = |slurm| Cluster::open(slurm, site.clone(), config.slots, &config.state, repository);
    let cluster = config.slurm.clone().map(open).transpose()?;
    Prober::open(repo.clone(), site, config.slots, cluster)
}

async fn lock(state: &Path, observer: &Observer) -> Result<File> {
    let file = File::create(state.join("lock"))?;
    let mut has_waited = false;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {}
            locked => return Ok(locked.map(|()| file)?),
        }
        if !std::mem::replace(&mut has_waited, true) {
            let note = format!(
                "Waiting for the firstbad that is using {}.",
                state.display()
            );
            observer(Event::Note(note));
        }
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
}

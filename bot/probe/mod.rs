//! A probe: build some sources, or find their build, and run tests on it.
//!
//! Requests and answers are plain data. The prober owns the worktree and the stored builds, and
//! knows neither why it was asked nor where answers are kept.

mod confined;
mod execute;
mod libraries;
mod loans;
pub mod logs;
mod patches;
mod recipe;
mod replay;
mod store;
mod test;
pub mod vetting;
mod worktree;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::corpus::is_executable;
use crate::error::advise;
use crate::repo::{Id, Repo, Unavailable};
use crate::search::{BuildId, Runs};
use crate::verdict::{Trouble, Verdict};
pub use confined::{check_sandbox, run_inside};
pub use execute::{Invocation, Place, run_with_log};
pub use recipe::Recipe;
use store::Store;
pub use test::{Test, Unbound};
use worktree::Worktree;

/// The sources to build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub commit: Id,
    pub tree: Id,
    pub edit: Option<Edit>,
}

/// A change made to a commit before it is built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edit {
    Revert(Id),
    /// Moves the submodule at `path` to `commit`.
    Pin {
        path: PathBuf,
        commit: Id,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub id: BuildId,
    /// The [`Source::key`] of what was built.
    pub source: String,
    pub clean: bool,
    /// The source that the worktree had built just before.
    pub after: Option<String>,
    pub failure: Option<BuildFailure>,
    /// The digest of its stored artifacts.
    pub artifacts: Option<String>,
    pub duration: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BuildFailure {
    pub reason: String,
    /// The end of the build's output.
    pub log: String,
    /// Whether another try on another day would fail too.
    pub is_lasting: bool,
}

/// A test to run on a build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub test: Test,
    pub runs: Runs,
    pub limit: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub verdict: Verdict,
    pub duration: Duration,
    pub limit: Duration,
}

/// What a build holds at each of some paths.
pub type Survey = BTreeMap<String, Found>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Found {
    Nothing,
    Program,
    Other,
}

/// The build is neither stored nor in the worktree any more.
#[derive(Debug, thiserror::Error)]
#[error("a stored build is gone or damaged")]
pub struct Lost;

pub struct Prober {
    repo: Repo,
    recipe: Recipe,
    worktree: Worktree,
    store: Store,
    scratch: PathBuf,
    workers: usize,
}

const WORK_FOLDER: &str = "work";

/// How long to wait before each new try after [`Trouble`].
const PAUSES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_secs(1),
    Duration::from_secs(3),
];

impl Source {
    /// Equal for equal sources, whatever their commits are called.
    pub fn key(&self) -> String {
        match &self.edit {
            None => self.tree.to_string(),
            Some(edit) => format!("{}+{}", self.tree, crate::files::key_of(edit)),
        }
    }
}

impl Prober {
    /// `folder` must be this prober's alone.
    pub fn open(
        repo: Repo,
        recipe: Recipe,
        folder: &Path,
        store_limit: u64,
        workers: usize,
    ) -> Result<Self> {
        let scratch = folder.join("scratch");
        crate::files::remove(&scratch)?;
        std::fs::create_dir_all(&scratch)?;
        Ok(Self {
            worktree: Worktree::open(&folder.join(WORK_FOLDER), recipe.key())?,
            store: Store::open(&folder.join("builds"), store_limit)?,
            repo,
            recipe,
            scratch,
            workers,
        })
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// The source that the next incremental build starts from.
    pub fn warm_source(&self) -> Option<&str> {
        self.worktree.holds().map(|(_, source)| source)
    }

    /// Whether tests can run on `build` without making it again.
    pub fn has(&self, build: &Build) -> bool {
        match &build.artifacts {
            _ if build.failure.is_some() => false,
            Some(digest) => self.store.has(digest),
            None => self.worktree.holds().is_some_and(|(id, _)| id == build.id),
        }
    }

    /// Fails only for trouble that outlasts several tries. Sources that do not build are an
    /// answer, not an error.
    pub async fn build(&mut self, source: &Source, mut clean: bool) -> Result<Build> {
        let mut pauses = PAUSES.iter();
        loop {
            let error = match self.try_build(source, clean).await {
                Err(error) if !error.is::<crate::error::Advice>() => error,
                settled => return settled,
            };
            // Whatever was half written must not be built on.
            clean = true;
            self.worktree.discard()?;
            if error.is::<Trouble>() {
                self.store.make_room()?;
            }
            pause_or_give_up(pauses.next(), &error).await?;
        }
    }

    async fn try_build(&mut self, source: &Source, clean: bool) -> Result<Build> {
        let started = std::time::Instant::now();
        let mut build = self.worktree.begin(source.key(), clean)?;
        let made = async {
            let commit = self.commit_of(source).await?;
            self.worktree
                .check_out(&self.repo, &commit, &self.recipe)
                .await?;
            self.worktree.make(&self.recipe, &mut build).await
        };
        let made = made.await;
        build.failure = match made {
            Ok(failure) => failure,
            Err(error) => Some(BuildFailure {
                reason: error.downcast::<Unavailable>()?.0,
                log: String::new(),
                is_lasting: false,
            }),
        };
        if build.failure.is_none() && !self.recipe.artifacts.is_empty() {
            let place = self.repo.describe(&source.commit).await?.time.as_second();
            match self
                .store
                .put(&self.worktree.path(), &self.recipe.artifacts, place)
                .await?
            {
                Ok(digest) => build.artifacts = Some(digest),
                Err(failure) => build.failure = Some(failure),
            }
        }
        build.duration = started.elapsed();
        self.worktree.finish(&build)?;
        Ok(build)
    }

    async fn commit_of(&self, source: &Source) -> Result<Id> {
        let tree = match &source.edit {
            None => return Ok(source.commit.clone()),
            Some(Edit::Pin { path, commit }) => self.repo.pin(&source.commit, path, commit).await?,
            Some(Edit::Revert(commit)) => {
                let reverted = self.repo.revert(commit, &source.commit).await?;
                let alone = reverted.tree.filter(|_| reverted.with.is_empty());
                alone
                    .ok_or_else(|| Unavailable(format!("reverting {} conflicts", commit.short())))?
            }
        };
        self.repo.commit_tree(&tree, &source.commit, "Probe").await
    }

    /// The runs of each job. Fails with [`Lost`] unless it [has](Self::has) the build.
    pub async fn run(&mut self, build: &Build, jobs: &[Job]) -> Result<Vec<Vec<Run>>> {
        let root = self.enter(build).await?;
        let place = execute::Place {
            root: &root,
            scratch: &self.scratch,
        };
        let mut pauses = PAUSES.iter();
        loop {
            match replay::run_all(jobs, place, self.workers).await {
                Err(error) if error.is::<Trouble>() => {
                    self.store.make_room()?;
                    pause_or_give_up(pauses.next(), &error).await?;
                }
                settled => return settled,
            }
        }
    }

    pub async fn survey(&mut self, build: &Build, paths: &BTreeSet<String>) -> Result<Survey> {
        let root = self.enter(build).await?;
        let look = |path: &str| match root.join(path) {
            path if is_executable(&path) => Found::Program,
            path if path.exists() => Found::Other,
            _ => Found::Nothing,
        };
        Ok(paths
            .iter()
            .map(|path| (path.clone(), look(path)))
            .collect())
    }

    /// Makes `build` what is found at the worktree's path, and returns that path.
    pub async fn enter(&mut self, build: &Build) -> Result<PathBuf> {
        if !self.has(build) {
            return Err(Lost.into());
        }
        if let Some(digest) = &build.artifacts {
            self.worktree.show_stored(&self.store, digest).await?;
        }
        Ok(self.worktree.path())
    }
}

async fn pause_or_give_up(pause: Option<&Duration>, error: &anyhow::Error) -> Result<()> {
    let pause = pause.ok_or_else(|| {
        advise(
            format!("gave up after {} tries: {error:#}", PAUSES.len() + 1),
            "mend that and run the same command again; finished work is kept",
        )
    })?;
    tokio::time::sleep(*pause).await;
    Ok(())
}

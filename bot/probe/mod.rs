//! A probe: build some sources, or find their build, and run tests on it.
//!
//! Requests and answers are plain data. The prober owns the slots and the stored builds, and knows
//! neither why it was asked nor where answers are kept.
//!
//! [`prober`] starts a probe, [`conduct`] splits it into requests, and [`request`] carries one out,
//! here or by way of [`slurm`].

mod conduct;
mod confined;
mod crew;
mod execute;
mod inventory;
mod leftovers;
mod libraries;
mod loans;
pub mod logs;
mod make;
mod patches;
mod prober;
mod recipe;
mod replay;
mod request;
mod runaway;
mod saved;
mod shell;
mod slot;
pub mod slurm;
mod store;
mod test;
pub mod vetting;
mod worktree;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::repo::{Id, Unavailable};
use crate::search::{BuildId, Runs};
use crate::verdict::Verdict;
pub use conduct::{News, Order, Target};
pub use confined::{check_sandbox, run_inside};
pub use execute::{Place, run_with_log};
pub use prober::{Prober, Vacancy};
pub use recipe::Recipe;
pub use replay::Task;
pub use request::{Site, make_room};
pub use saved::Saved;
pub use shell::Invocation;
pub use test::{Test, Unbound};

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
    /// Where it was made, and so where it must run.
    pub slot: usize,
    pub clean: bool,
    /// The source that the worktree had built just before.
    pub after: Option<String>,
    pub failure: Option<BuildFailure>,
    /// The digest of its stored artifacts.
    pub artifacts: Option<String>,
    /// Of the checkout and the build command.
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
    /// Whether one timeout will do, on a machine that is not busy.
    pub is_hang_expected: bool,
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
#[error("its build is gone or damaged")]
pub struct Lost;

#[derive(Debug, thiserror::Error)]
#[error("the probe was cancelled")]
struct Cancelled;

impl Source {
    /// Equal for equal sources, whatever their commits are called.
    pub fn key(&self) -> String {
        match &self.edit {
            None => self.tree.to_string(),
            Some(edit) => format!("{}+{}", self.tree, crate::files::key_of(edit)),
        }
    }
}

impl Build {
    /// Its sources could not be had, which may be no fault of theirs.
    pub fn was_never_begun(&self) -> bool {
        self.failure.is_some() && self.duration.is_zero()
    }

    fn new(source: String, slot: usize) -> Self {
        Self {
            id: fastrand::i64(0..),
            source,
            slot,
            clean: false,
            after: None,
            failure: None,
            artifacts: None,
            duration: Duration::ZERO,
        }
    }
}

impl BuildFailure {
    /// Gives any other error back.
    fn of_unavailable(error: anyhow::Error) -> Result<Self> {
        Ok(Self {
            reason: error.downcast::<Unavailable>()?.0,
            log: String::new(),
            is_lasting: false,
        })
    }
}

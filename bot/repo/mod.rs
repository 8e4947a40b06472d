//! The repository under test, seen through a mirror of our own.
//!
//! The mirror is a bare repository in the state folder. For a local repository it borrows the
//! user's objects and copies none, so that nothing is ever written to theirs. git2 does the
//! reading and the in-memory reverts. `git` itself does checkouts and fetches, because git2 runs
//! no filters (LFS), cannot complete a partial clone, and knows none of the user's credentials.

mod borrow;
mod changes;
mod checkout;
mod describe;
mod diffs;
mod fetch;
mod history;
mod line;
mod mirror;
mod push;
mod related;
mod revert;
mod submodule;
mod weave;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use git2::{Oid, Repository};
use serde::{Deserialize, Serialize};

use crate::error::advise;
use crate::{process, text};
pub use checkout::{Checkout, Unavailable, differing_files};
pub use describe::{Commit, FileChange};
pub use diffs::{Diff, FileDiff, Version};
pub use history::Window;
pub use push::{Remote, says_it_reverts};
pub use related::Relanding;
pub use revert::{Reverted, is_test_or_doc};
pub use submodule::Bump;
pub use weave::Weave;

/// The full id of a commit or a tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Id(pub String);

/// Where the user's repository is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    /// The top of a checkout, or a bare repository.
    Local(PathBuf),
    Url(String),
}

#[derive(Clone)]
pub struct Repo {
    origin: Origin,
    /// Holds the mirror, and those of its submodules.
    folder: PathBuf,
    mirror: Arc<Mutex<Repository>>,
}

/// Far above the first fetch of LLVM, but not for ever.
const GIT_TIME_LIMIT: Duration = Duration::from_secs(2 * 3600);

impl Origin {
    /// `place` is a URL, or any folder inside a repository.
    pub fn find(place: &str) -> Result<Self> {
        if !Path::new(place).exists() && place.contains(':') {
            return Ok(Self::Url(place.to_owned()));
        }
        let found = Repository::discover(place).map_err(|error| {
            advise(
                format!(
                    "cannot open a git repository at `{place}`: {}",
                    error.message()
                ),
                "run firstbad inside the compiler's checkout, or name it with --repo",
            )
        })?;
        // A git folder with no config is not marked as bare, and takes its parent for a checkout.
        let checkout = found.workdir().filter(|top| top.join(".git").exists());
        Ok(Self::Local(
            checkout.unwrap_or(found.path()).canonicalize()?,
        ))
    }
}

/// Without the password that a URL may hold.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::Url(url) => f.write_str(&without_credentials(url)),
        }
    }
}

fn without_credentials(text: &str) -> String {
    let credentials = regex::Regex::new(r"(https?://)[^/@\s]*@").expect("it is valid");
    credentials.replace_all(text, "$1").into_owned()
}

impl Repo {
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The commit that a revision such as `main~3` or a short id names.
    pub async fn resolve(&self, revision: &str) -> Result<Id> {
        if let Some(id) = self.look_up(revision).await? {
            return Ok(id);
        }
        if self.lacks_history()? {
            let missing = format!("`{revision}` is not in this shallow or single-branch clone");
            self.fetch_everything().await.context(missing)?;
            if let Some(id) = self.look_up(revision).await? {
                return Ok(id);
            }
        }
        Err(advise(
            format!("`{revision}` is not a commit in {}", self.origin),
            "check its spelling with `git log`, and run `git fetch` if it is new",
        ))
    }

    /// Like [`Self::resolve`], without fetching.
    pub async fn look_up(&self, revision: &str) -> Result<Option<Id>> {
        let (revision, origin) = (revision.to_owned(), self.origin.clone());
        self.with_git(move |mirror| {
            let find = |git: &Repository, revision: &str| {
                let commit = git.revparse_single(revision).ok()?.peel_to_commit().ok()?;
                Some(Id::from(commit.id()))
            };
            let mut revision = revision;
            if let Origin::Local(path) = origin {
                let theirs = Repository::open(path)?;
                if let Some(id) = find(&theirs, &revision) {
                    return Ok(Some(id));
                }
                // In `HEAD~50` the name is theirs, though the history may be only ours.
                let (name, steps) = revision.split_at(revision.find(['~', '^']).unwrap_or(0));
                if let Some(id) = find(&theirs, name) {
                    revision = format!("{id}{steps}");
                }
            }
            let as_fetched = revision.strip_prefix("origin/").unwrap_or(&revision);
            Ok(find(mirror, &revision).or_else(|| find(mirror, as_fetched)))
        })
        .await
    }

    /// git2 blocks and its objects cannot leave their thread, so `work` returns plain data.
    async fn with_git<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Repository) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mirror = Arc::clone(&self.mirror);
        let work = move || work(&mirror.lock().unwrap_or_else(PoisonError::into_inner));
        tokio::task::spawn_blocking(work).await?
    }
}

/// Stops libgit2 from hashing each object that it reads, which takes a quarter of its time. zlib's
/// checksum still shows damage.
///
/// # Safety
///
/// No other thread may be using libgit2.
pub(crate) unsafe fn trust_object_ids() {
    // SAFETY: as above.
    unsafe { git2::opts::strict_hash_verification(false) }
}

/// A `git` command in `folder` that asks no questions and runs no hooks.
pub(crate) fn git(folder: &Path, arguments: &[&str]) -> tokio::process::Command {
    let mut command = process::command("git");
    command
        .current_dir(folder)
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("LC_ALL", "C");
    for setting in [
        "core.hooksPath=/dev/null",
        "gc.auto=0",
        "maintenance.auto=false",
        "core.logAllRefUpdates=false",
        // A server that has fallen silent would otherwise be waited for until the time limit.
        "http.lowSpeedLimit=1",
        "http.lowSpeedTime=600",
    ] {
        command.args(["-c", setting]);
    }
    command.args(arguments);
    command
}

pub(crate) async fn run_git(command: tokio::process::Command) -> Result<process::Output> {
    let output = (process::run(command, GIT_TIME_LIMIT).await)
        .map_err(|error| advise(format!("cannot run git: {error}"), "install git"))?;
    if !output.succeeded() {
        let complaint = without_credentials(&text::plain(&output.stderr));
        bail!("git: {}", text::last_lines(&complaint, 6));
    }
    Ok(output)
}

impl Id {
    pub fn short(&self) -> &str {
        &self.0[..self.0.len().min(12)]
    }

    fn oid(&self, git: &Repository) -> Result<Oid> {
        Ok(Oid::from_str_ext(&self.0, git.object_format())?)
    }

    fn commit<'git>(&self, git: &'git Repository) -> Result<git2::Commit<'git>> {
        Ok(git.find_commit(self.oid(git)?)?)
    }
}

impl From<Oid> for Id {
    fn from(oid: Oid) -> Self {
        Self(oid.to_string())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

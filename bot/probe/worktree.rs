//! The one folder in which builds are made, each on top of the last.
//!
//! A stored build is also run at this folder's path, with the worktree moved aside. A path that
//! the build baked into a program, such as a run path, then leads to that same build.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::patches::Patched;
use super::store::Store;
use super::{Build, BuildFailure, Recipe};
use crate::repo::{Id, Repo};
use crate::search::BuildId;
use crate::signature::Ending;
use crate::verdict::Trouble;
use crate::{files, process, text};

const LOG_LINES_KEPT: usize = 60;

pub struct Worktree {
    folder: PathBuf,
    state: State,
    /// The stored build that stands at the worktree's path, if one does.
    showing: Option<String>,
    needed_two_tries: HashSet<String>,
}

/// Kept beside the worktree, so that it stays warm between invocations.
#[derive(Default, Serialize, Deserialize)]
struct State {
    recipe: String,
    /// The build last finished here, and its source. `None` while one is under way.
    holds: Option<(BuildId, String)>,
}

impl Worktree {
    pub fn open(folder: &Path, recipe: &str) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let saved = fs::read(folder.join("state.json")).unwrap_or_default();
        let mut worktree = Self {
            folder: folder.to_owned(),
            state: serde_json::from_slice(&saved).unwrap_or_default(),
            showing: None,
            needed_two_tries: HashSet::new(),
        };
        worktree.put_back()?;
        // Build systems do not notice a changed compiler or command.
        if worktree.state.recipe != recipe || !worktree.path().exists() {
            worktree.state.recipe = recipe.to_owned();
            worktree.discard()?;
        }
        Ok(worktree)
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join("tree")
    }

    fn aside(&self) -> PathBuf {
        self.folder.join("aside")
    }

    pub fn holds(&self) -> Option<(BuildId, &str)> {
        (self.state.holds.as_ref()).map(|(id, source)| (*id, source.as_str()))
    }

    pub fn discard(&mut self) -> Result<()> {
        self.put_back()?;
        self.state.holds = None;
        files::remove(&self.path())?;
        self.save()
    }

    pub fn begin(&mut self, source: String, clean: bool) -> Result<Build> {
        self.put_back()?;
        if clean {
            self.discard()?;
        }
        let after = self.state.holds.take().map(|(_, source)| source);
        self.save()?;
        Ok(Build {
            id: fastrand::i64(0..),
            source,
            clean: !self.path().exists(),
            after,
            failure: None,
            artifacts: None,
            duration: Duration::ZERO,
        })
    }

    pub fn finish(&mut self, build: &Build) -> Result<()> {
        self.state.holds = Some((build.id, build.source.clone()));
        self.save()
    }

    pub async fn check_out(&self, repo: &Repo, commit: &Id, recipe: &Recipe) -> Result<()> {
        let tree = self.path();
        let patched = Patched::take_out(&recipe.patches, &tree).await?;
        repo.check_out(commit, &tree, &recipe.skipped_submodules)
            .await?;
        patched.apply().await
    }

    /// Runs the build command, and once more if it fails, since some failures are chance.
    pub async fn make(
        &mut self,
        recipe: &Recipe,
        build: &mut Build,
    ) -> Result<Option<BuildFailure>> {
        let started = Instant::now();
        let first = self.make_once(recipe, build.id).await?;
        if first.is_none() || started.elapsed() >= recipe.time_limit {
            return Ok(first);
        }
        let second = self.make_once(recipe, build.id).await?;
        // It may have passed only by taking a half-written file for finished, so it proves nothing,
        // unless these sources turn out always to need two tries.
        if second.is_none() && self.needed_two_tries.insert(build.source.clone()) {
            (build.clean, build.after) = (false, None);
        }
        Ok(second)
    }

    async fn make_once(&self, recipe: &Recipe, id: BuildId) -> Result<Option<BuildFailure>> {
        let Some(script) = &recipe.command else {
            return Ok(None);
        };
        let mut command = process::command("/bin/sh");
        command
            .args(["-c", script])
            .current_dir(self.path())
            .env("PWD", self.path());
        let output = process::run(command, recipe.time_limit).await?;
        let log = [output.stdout.as_slice(), &output.stderr].concat();
        // A log that cannot be kept is no reason to lose the build.
        let _ = super::logs::keep(&self.folder, id, &text::plain(&log));
        if output.succeeded() {
            return Ok(None);
        }
        Trouble::check(&log)?;
        let log = text::last_lines(&text::plain(&log), LOG_LINES_KEPT).to_owned();
        // As when the machine runs out of memory.
        let was_killed = log.contains("Killed");
        let (reason, is_lasting) = match output.ending {
            Ending::Exit(code) => (
                format!("the build exits with status {code}"),
                !matches!(code, 126 | 127 | 137 | 143) && !was_killed,
            ),
            Ending::Signal(signal) => (format!("the build dies of signal {signal}"), false),
            Ending::TimedOut => {
                let limit = humantime::format_duration(recipe.time_limit);
                (
                    format!("the build takes over {limit} (--build-timeout)"),
                    false,
                )
            }
        };
        Ok(Some(BuildFailure {
            reason,
            log,
            is_lasting,
        }))
    }

    pub async fn show_stored(&mut self, store: &Store, digest: &str) -> Result<()> {
        if self.showing.as_deref() == Some(digest) {
            return Ok(());
        }
        self.put_back()?;
        // An empty folder stands in for a discarded worktree, so that `aside` always tells.
        fs::create_dir_all(self.path())?;
        fs::rename(self.path(), self.aside())?;
        store.restore(digest, &self.path()).await?;
        self.showing = Some(digest.to_owned());
        Ok(())
    }

    fn put_back(&mut self) -> Result<()> {
        self.showing = None;
        if self.aside().exists() {
            files::remove(&self.path())?;
            if fs::remove_dir(self.aside()).is_err() {
                fs::rename(self.aside(), self.path())?;
            }
        }
        Ok(())
    }

    fn save(&self) -> Result<()> {
        // A torn write reads back as no state at all, which discards the worktree.
        let path = self.folder.join("state.json");
        (fs::write(&path, serde_json::to_vec(&self.state)?))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

//! A slot: a folder in which builds are made, each on top of the last, and in which they run.
//!
//! This is its layout, and what anyone may read of it. Only a [`super::worktree::Worktree`]
//! changes what it holds.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::files;
use crate::search::BuildId;

const FOLDER: &str = "work";

#[derive(Clone)]
pub struct Slot {
    pub number: usize,
    pub folder: PathBuf,
}

/// Kept beside the worktree, so that it stays warm between invocations.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub recipe: String,
    /// The build last finished here, and its source. `None` while one is under way.
    pub holds: Option<(BuildId, String)>,
    /// The source of the build last begun here.
    pub begun: Option<String>,
    /// Whether it came back from a saved copy, and the build command has not run since.
    pub is_rewound: bool,
    /// The latest sources that built only at the second try.
    pub needed_two_tries: Vec<String>,
    /// Whether a build has succeeded since the worktree was last empty.
    pub has_built: bool,
    /// In bytes, after the first such build.
    pub first_size: Option<u64>,
}

impl Slot {
    pub fn new(top: &Path, number: usize) -> Self {
        let folder = match number {
            0 => top.join(FOLDER),
            _ => top.join(format!("{FOLDER}-{number}")),
        };
        Self { number, folder }
    }

    /// Those that have ever been used.
    pub fn all_in(top: &Path) -> Result<Vec<Self>> {
        let number = |entry: fs::DirEntry| match entry.file_name().to_str()?.strip_prefix(FOLDER)? {
            "" => Some(0),
            rest => rest.strip_prefix('-')?.parse().ok(),
        };
        let numbers = fs::read_dir(top)?.flatten().filter_map(number);
        Ok(numbers.map(|number| Self::new(top, number)).collect())
    }

    /// Where builds are made and run.
    pub fn tree(&self) -> PathBuf {
        self.folder.join("tree")
    }

    /// Where the worktree waits while a stored build stands in its place.
    pub fn aside(&self) -> PathBuf {
        self.folder.join("aside")
    }

    /// Holds a [`super::Saved`] copy of the worktree.
    pub fn saved(&self) -> PathBuf {
        self.folder.join("saved")
    }

    /// The digest of that stored build is in this file, once all of it is there.
    pub fn showing_file(&self) -> PathBuf {
        self.folder.join("showing")
    }

    pub fn state_file(&self) -> PathBuf {
        self.folder.join("state.json")
    }

    pub fn scratch(&self) -> PathBuf {
        self.folder.join("scratch")
    }

    /// Where the worktree is right now, if there is one.
    pub fn worktree(&self) -> Option<PathBuf> {
        let is_one = |folder: &PathBuf| folder.join(".git").exists();
        [self.aside(), self.tree()].into_iter().find(is_one)
    }

    /// `None` if there is none, or it is torn, or it is that of another recipe.
    pub fn state(&self, recipe: &str) -> Option<State> {
        let state: State = serde_json::from_slice(&fs::read(self.state_file()).ok()?).ok()?;
        (state.recipe == recipe).then_some(state)
    }

    /// The build that the worktree holds, and its source.
    pub fn holds(&self, recipe: &str) -> Option<(BuildId, String)> {
        self.worktree().and(self.state(recipe)?.holds)
    }

    /// The source of a build that was cut short, on top of one that succeeded.
    pub fn cut_short(&self, recipe: &str) -> Option<String> {
        let state = self.worktree().and(self.state(recipe))?;
        (state.begun).filter(|_| state.holds.is_none() && state.has_built)
    }

    pub fn is_showing(&self, digest: &str) -> bool {
        let shown = fs::read_to_string(self.showing_file());
        shown.is_ok_and(|shown| shown == digest) && self.tree().exists()
    }

    /// The node on which a job may still be at work here, unknown to Slurm.
    pub fn fenced_from(&self) -> Option<String> {
        fs::read_to_string(self.fence_file()).ok()
    }

    pub fn fence_off(&self, node: &str) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        files::replace(&self.fence_file(), node.as_bytes())
    }

    /// Lifts the fence unless the job is still there. Nothing that it left is built on or run.
    pub fn reopen(&self) -> Result<()> {
        let Some(_lock) = self.try_lock(false)? else {
            return Ok(());
        };
        let marks = [self.state_file(), self.showing_file(), self.fence_file()];
        marks.iter().try_for_each(|mark| files::remove(mark))
    }

    fn fence_file(&self) -> PathBuf {
        self.folder.join("fenced")
    }

    /// The lock that whoever works here holds, unless another has it.
    pub fn try_lock(&self, is_shared: bool) -> Result<Option<File>> {
        let file = files::open_lock(&self.folder.join("lock"))?;
        let locked = match is_shared {
            true => file.try_lock_shared(),
            false => file.try_lock(),
        };
        match locked {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => (locked.map(|()| Some(file)))
                .with_context(|| format!("cannot lock {}", self.folder.display())),
        }
    }
}

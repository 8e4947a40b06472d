//! The right to change a slot, and the changes: readying it for a build, or for running one.
//!
//! A stored build is run at the path at which it was made, with the worktree moved aside. A path
//! that the build baked into a program, such as a run path, then leads to that same build.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use walkdir::WalkDir;

use super::slot::{Slot, State};
use super::store::Store;
use super::{Build, Lost, inventory};
use crate::files;
use crate::search::BuildId;

/// Builds and tests leave files behind. A worktree is emptied once it is this many times as large
/// as after its first build, and this many bytes on top.
const GROWTH_ALLOWED: (u64, u64) = (4, 1 << 30);

/// File times come from a coarse clock, so one this far ahead is no sign of a jump.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

const MOST_SECOND_TRIES_KEPT: usize = 64;

pub struct Worktree {
    pub slot: Slot,
    state: State,
    /// Build systems do not notice a changed compiler or command.
    is_of_recipe: bool,
    _lock: File,
}

impl Worktree {
    /// `None` if another process has the slot. Those that share it may only run what is there.
    pub fn try_take(slot: &Slot, recipe: &str, is_shared: bool) -> Result<Option<Self>> {
        let Some(lock) = slot.try_lock(is_shared)? else {
            return Ok(None);
        };
        if !is_shared {
            // What a test made hard to remove is no reason to stop.
            let _ = files::remove(&slot.scratch());
        }
        let state = slot.state(recipe);
        Ok(Some(Self {
            slot: slot.clone(),
            is_of_recipe: state.is_some(),
            state: state.unwrap_or_else(|| State {
                recipe: recipe.to_owned(),
                ..State::default()
            }),
            _lock: lock,
        }))
    }

    /// Needs no room on the disk.
    pub fn discard(&mut self) -> Result<()> {
        let State {
            holds,
            has_built,
            first_size,
            ..
        } = &mut self.state;
        (*holds, *has_built, *first_size) = (None, false, None);
        let slot = &self.slot;
        let inventory = inventory::file(&slot.tree());
        let parts = [slot.state_file(), slot.showing_file(), inventory];
        (parts.into_iter().chain([slot.aside(), slot.tree()]))
            .try_for_each(|part| files::remove(&part))
    }

    pub async fn begin(&mut self, source: String, clean: bool) -> Result<Build> {
        self.put_back()?;
        let mut after = self.state.holds.take().map(|(_, source)| source);
        let may_stay = !clean && self.is_of_recipe && self.slot.worktree().is_some();
        if !(may_stay && self.is_fit_to_build_on().await?) {
            self.discard()?;
            after = None;
        }
        self.state.begun = Some(source.clone());
        self.save()?;
        self.is_of_recipe = true;
        Ok(Build {
            clean: !self.slot.tree().exists(),
            after,
            ..Build::new(source, self.slot.number)
        })
    }

    /// An output that is dated in the future would pass for up to date whatever is checked out.
    async fn is_fit_to_build_on(&mut self) -> Result<bool> {
        let tree = self.slot.tree();
        let (size, newest) = tokio::task::spawn_blocking(move || measure(&tree)).await?;
        if self.state.has_built {
            let first = *self.state.first_size.get_or_insert(size);
            if size > first * GROWTH_ALLOWED.0 + GROWTH_ALLOWED.1 {
                return Ok(false);
            }
        }
        // The time by the clock that dates files, which may be a file server's.
        self.save()?;
        let now = self.slot.state_file().metadata()?.modified()?;
        let ahead = newest.duration_since(now).unwrap_or_default();
        if !ahead.is_zero() && ahead <= CLOCK_SLACK {
            tokio::time::sleep(ahead + Duration::from_millis(20)).await;
        }
        Ok(ahead <= CLOCK_SLACK)
    }

    /// Notes that `source` built only at the second try, and says whether it has done so before.
    pub fn has_needed_two_tries(&mut self, source: &str) -> bool {
        let known = &mut self.state.needed_two_tries;
        let is_known = known.iter().any(|other| other == source);
        if !is_known {
            known.insert(0, source.to_owned());
            known.truncate(MOST_SECOND_TRIES_KEPT);
        }
        is_known
    }

    pub fn finish(&mut self, build: &Build) -> Result<()> {
        self.state.has_built |= build.failure.is_none();
        self.state.holds = Some((build.id, build.source.clone()));
        self.state.is_rewound = false;
        self.save()
    }

    pub fn finish_rewinding(&mut self, build: (BuildId, String)) -> Result<()> {
        (self.state.holds, self.state.is_rewound) = (Some(build), true);
        self.save()
    }

    pub fn is_rewound(&self) -> bool {
        self.state.is_rewound
    }

    /// Whether `build` is what is found at the slot's path.
    pub fn is_showing(&self, build: &Build) -> bool {
        match &build.artifacts {
            Some(digest) => self.slot.is_showing(digest),
            None => {
                let held = self.slot.holds(&self.state.recipe);
                held.is_some_and(|(id, _)| id == build.id) && !self.slot.aside().exists()
            }
        }
    }

    /// Makes it so, or fails with [`Lost`].
    pub async fn show(&mut self, build: &Build, store: &Store) -> Result<()> {
        if self.is_showing(build) {
            return Ok(());
        }
        self.put_back()?;
        if let Some(digest) = &build.artifacts {
            let tree = self.slot.tree();
            // An empty folder stands in for a discarded worktree, so that `aside` always tells.
            fs::create_dir_all(&tree)?;
            fs::rename(&tree, self.slot.aside())?;
            store.restore(digest, &tree).await?;
            inventory::after_restoring(&tree).await?;
            fs::write(self.slot.showing_file(), digest)?;
        }
        match self.is_showing(build) {
            true => Ok(()),
            false => Err(Lost.into()),
        }
    }

    /// Removes the stored build that is shown, if one is.
    pub fn put_back(&mut self) -> Result<()> {
        let (tree, aside) = (self.slot.tree(), self.slot.aside());
        files::remove(&self.slot.showing_file())?;
        if aside.exists() {
            files::remove(&tree)?;
            if fs::remove_dir(&aside).is_err() {
                fs::rename(aside, tree)?;
            }
        }
        Ok(())
    }

    fn save(&self) -> Result<()> {
        fs::create_dir_all(&self.slot.folder)?;
        files::replace(&self.slot.state_file(), &serde_json::to_vec(&self.state)?)
    }
}

/// The size of the files in `tree`, and the latest of their times.
pub fn measure(tree: &Path) -> (u64, SystemTime) {
    let entries = WalkDir::new(tree).into_iter().flatten();
    let found = entries.filter_map(|entry| entry.metadata().ok());
    found.fold((0, SystemTime::UNIX_EPOCH), |(size, newest), found| {
        let time = found.modified().unwrap_or(newest);
        (size + found.len(), newest.max(time))
    })
}

/// A folder held open, to tell later whether somebody deleted it meanwhile.
pub struct Watched<'a>(&'a Path, File);

impl<'a> Watched<'a> {
    pub fn start(folder: &'a Path) -> std::io::Result<Self> {
        Ok(Self(folder, File::open(folder)?))
    }

    pub fn is_still_there(&self) -> bool {
        let both = self.0.metadata().ok().zip(self.1.metadata().ok());
        both.is_some_and(|(now, then)| now.ino() == then.ino())
    }
}

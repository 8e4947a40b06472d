//! A copy of a built worktree, to come back to without compiling.
//!
//! Putting commits back costs as much as undoing them did. Copying the few outputs that changed
//! costs next to nothing, and with their old times they leave the build system none the wiser.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use tokio::task::spawn_blocking;
use walkdir::WalkDir;

use super::slot::Slot;
use super::worktree::{Worktree, measure};
use super::{Prober, inventory};
use crate::files;
use crate::repo::{Id, differing_files, git, run_git};
use crate::search::BuildId;

/// A copy is made only where the disk has room for this many.
const ROOM_NEEDED: u64 = 4;

/// The copy is removed when this is dropped.
pub struct Saved {
    slot: Slot,
    holds: (BuildId, String),
    commit: Id,
    inventory: Vec<u8>,
}

impl Prober {
    /// Copies the worktree that holds `source`, the sources of `commit`, if that can be done.
    pub async fn save(&mut self, source: &str, commit: &Id) -> Result<Option<Saved>> {
        self.settle().await?;
        let mut vacancies = self.vacancies().into_iter();
        let holder = vacancies.find(|vacancy| vacancy.holds.as_deref() == Some(source));
        let Some(slot) = holder.map(|holder| self.site().slot(holder.slot)) else {
            return Ok(None);
        };
        let (Some(tree), Some(holds)) = (slot.worktree(), slot.holds(self.recipe().key())) else {
            return Ok(None);
        };
        let saved = Saved {
            inventory: fs::read(inventory::file(&slot.tree())).unwrap_or_default(),
            slot,
            holds,
            commit: commit.clone(),
        };
        let copy = move || {
            // Copying goes on if the search is cancelled, and the next one must wait for it.
            let _lock = saved.slot.try_lock(true).ok()??;
            let has_room = files::room(&tree)?.free >= measure(&tree).0 * ROOM_NEEDED;
            // A submodule has an index of its own, which going back would not mend.
            (has_room && !tree.join(".gitmodules").exists()).then_some(())?;
            mirror(&tree, &saved.slot.saved()).ok()?;
            Some(saved)
        };
        Ok(spawn_blocking(copy).await?)
    }

    /// Makes the worktree what it was when it was saved. If that fails, it is left empty.
    ///
    /// A source that `may_be_built_elsewhere` comes back with a new time, since its outputs do not
    /// come back with it.
    pub async fn rewind(
        &mut self,
        saved: &Saved,
        may_be_built_elsewhere: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        self.settle().await?;
        let (slot, recipe) = (&saved.slot, self.recipe().key());
        let is_out_of_reach = slot.worktree().is_none() || slot.fenced_from().is_some();
        if is_out_of_reach || slot.holds(recipe).as_ref() == Some(&saved.holds) {
            return Ok(());
        }
        let mut worktree = Worktree::try_take(slot, recipe, false)?.context("the slot is busy")?;
        worktree.put_back()?;
        // With no state, a worktree that is left half way is discarded.
        files::remove(&slot.state_file())?;
        let tree = slot.tree();
        let mut sources = differing_files(&tree, &saved.commit, "AMT").await?;
        sources.retain(|path| may_be_built_elsewhere(path));
        // It keeps the slot until it is done, even if we stop waiting.
        let copy = move || {
            let tree = worktree.slot.tree();
            mirror(&worktree.slot.saved(), &tree)?;
            for source in &sources {
                File::open(tree.join(source))?.set_modified(SystemTime::now())?;
            }
            anyhow::Ok((worktree, sources))
        };
        let (mut worktree, touched) = spawn_blocking(copy).await??;
        // Unless the index learns the files' times, the next checkout writes them all again. Before
        // git 2.36, `--quiet` would keep it from that.
        run_git(git(&tree, &["reset", &saved.commit.0, "--"])).await?;
        files::replace(&inventory::file(&tree), &saved.inventory)?;
        inventory::adopt(&tree, &touched)?;
        worktree.finish_rewinding(saved.holds.clone())
    }
}

impl Saved {
    pub fn build(&self) -> BuildId {
        self.holds.0
    }

    /// It is given up when the disk fills.
    pub fn is_there(&self) -> bool {
        self.slot.saved().exists() && self.slot.fenced_from().is_none()
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        // The next command clears what is left.
        let _ = files::remove(&self.slot.saved());
    }
}

/// Makes `to` equal to `from`, times included, copying only the files whose size or time differs.
fn mirror(from: &Path, to: &Path) -> Result<()> {
    let found = |path: &Path| fs::symlink_metadata(path).ok();
    for entry in WalkDir::new(to).contents_first(true).into_iter().flatten() {
        let kind = |path: &Path| found(path).map(|found| found.file_type());
        if kind(&from.join(entry.path().strip_prefix(to)?)) != kind(entry.path()) {
            files::remove(entry.path())?;
        }
    }
    let stamp = |found: &Metadata| (found.len(), found.mode(), found.modified().ok());
    let mut folders = Vec::new();
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let original = fs::symlink_metadata(entry.path())?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        if original.is_dir() {
            fs::create_dir_all(&copy)?;
            folders.push((copy, original.modified()?));
        } else if original.is_symlink() {
            let target = fs::read_link(entry.path())?;
            if fs::read_link(&copy).ok().as_ref() != Some(&target) {
                files::remove(&copy)?;
                std::os::unix::fs::symlink(target, copy)?;
            }
        } else if original.is_file() && found(&copy).as_ref().map(stamp) != Some(stamp(&original)) {
            // Writing over it would reach its hard links too.
            files::remove(&copy)?;
            fs::copy(entry.path(), &copy)?;
            File::open(copy)?.set_modified(original.modified()?)?;
        }
    }
    for (folder, modified) in folders {
        File::open(folder)?.set_modified(modified)?;
    }
    Ok(())
}

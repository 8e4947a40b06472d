//! Creates and opens the mirror, and keeps it tidy.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use git2::Repository;
use walkdir::{DirEntry, WalkDir};

use super::borrow::borrow;
use super::{Id, Origin, Repo, git, run_git};
use crate::error::outage;
use crate::{files, text};

/// With more loose objects than this, or more files for its packs, the mirror is repacked.
const MOST_LOOSE: usize = 2000;
const MOST_PACK_FILES: usize = 150;

impl Repo {
    /// Opens or creates the mirror in `folder`, and brings it up to date. Nobody else may be using it.
    pub async fn open(origin: Origin, folder: &Path) -> Result<Self> {
        let repo = Self::open_as_it_is(origin, folder).await?;
        repo.catch_up().await?;
        Ok(repo)
    }

    /// The same, for those who can do without the origin once there is a mirror.
    pub async fn open_as_it_is(origin: Origin, folder: &Path) -> Result<Self> {
        remove_stale_locks(&mirror_in(folder))?;
        Self::attach(origin, folder).await
    }

    /// What is left to do after [`Self::open_as_it_is`]. A local origin is followed from the start.
    pub async fn catch_up(&self) -> Result<()> {
        match self.origin {
            Origin::Url(_) => self.refresh().await,
            Origin::Local(_) => Ok(()),
        }
    }

    /// Opens or creates the mirror, without fetching into one that exists.
    pub(super) async fn attach(origin: Origin, folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let path = mirror_in(folder);
        let mirror = match &origin {
            Origin::Local(theirs) => borrow(&Repository::open(theirs)?, &path)?,
            Origin::Url(url) => clone_once(url, &path).await?,
        };
        Ok(Self {
            origin,
            folder: folder.to_owned(),
            mirror: Arc::new(Mutex::new(mirror)),
        })
    }

    /// Opens a mirror that exists, for what needs nothing of the origin.
    pub(super) fn of_mirror(folder: &Path) -> Result<Self> {
        let path = mirror_in(folder);
        Ok(Self {
            mirror: Arc::new(Mutex::new(Repository::open(&path)?)),
            origin: Origin::Local(path),
            folder: folder.to_owned(),
        })
    }

    /// Fetching and adding a worktree each fail if they meet another half done, so whoever does
    /// either holds this, in any process.
    pub(super) async fn take_turn(&self) -> Result<fs::File> {
        let file = files::open_lock(&self.path().join("firstbad-turn"))?;
        loop {
            match file.try_lock() {
                Err(fs::TryLockError::WouldBlock) => {}
                locked => return Ok(locked.map(|()| file)?),
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    pub(super) fn path(&self) -> PathBuf {
        mirror_in(&self.folder)
    }

    pub(super) fn lock(&self) -> std::sync::MutexGuard<'_, Repository> {
        self.mirror.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// libgit2 reads the shallow cut only when it opens a repository, and not in `open_bare`.
    pub(super) fn reopen(&self) -> Result<()> {
        *self.lock() = Repository::open(self.path())?;
        Ok(())
    }

    /// Packs what many small fetches have left. Nothing is dropped, so a commit that a force-push
    /// took away can still be shown.
    pub async fn compact(&self) -> Result<()> {
        let count = |folder| fs::read_dir(self.path().join(folder)).map_or(0, Iterator::count);
        // As git estimates it, from one of the 256 folders.
        let is_untidy =
            count("objects/17") * 256 > MOST_LOOSE || count("objects/pack") > MOST_PACK_FILES;
        if is_untidy && matches!(self.origin, Origin::Url(_)) {
            let _turn = self.take_turn().await?;
            let repack = ["repack", "-d", "-n", "--quiet", "--geometric=2"];
            let repacked = run_git(git(&self.path(), &repack)).await;
            remove_partial_files(&self.path())?;
            repacked?;
            self.reopen()?;
        }
        Ok(())
    }

    /// The origin's branches, by name.
    pub async fn branches(&self) -> Result<BTreeMap<String, Id>> {
        let origin = self.origin.clone();
        self.with_git(move |mirror| match origin {
            Origin::Local(theirs) => branches_of(&Repository::open(theirs)?),
            Origin::Url(_) => branches_of(mirror),
        })
        .await
    }
}

/// git leaves what it had written of a pack or an object when the line or the disk gave out.
pub(super) fn remove_partial_files(mirror: &Path) -> Result<()> {
    let entries = WalkDir::new(mirror.join("objects")).min_depth(2);
    let is_partial = |entry: &DirEntry| entry.file_name().to_string_lossy().starts_with("tmp_");
    let mut partial = entries.into_iter().flatten().filter(is_partial);
    partial.try_for_each(|entry| files::remove(entry.path()))
}

fn branches_of(git: &Repository) -> Result<BTreeMap<String, Id>> {
    let named = |(branch, _): (git2::Branch, _)| {
        Some((
            text::decode(branch.name_bytes().ok()?),
            branch.get().target()?.into(),
        ))
    };
    Ok(git.branches(None)?.flatten().filter_map(named).collect())
}

fn mirror_in(folder: &Path) -> PathBuf {
    folder.join("mirror.git")
}

/// A process that is killed while it writes a ref or the config leaves a lock that fails every
/// later fetch.
fn remove_stale_locks(mirror: &Path) -> Result<()> {
    let walk = WalkDir::new(mirror).into_iter();
    let is_own = |entry: &DirEntry| {
        entry.depth() != 1 || entry.file_type().is_file() || entry.file_name() == "refs"
    };
    let mut paths = walk
        .filter_entry(is_own)
        .flatten()
        .map(|entry| entry.into_path());
    paths.try_for_each(|path| match path.extension() {
        Some(extension) if extension == "lock" => files::remove(&path),
        _ => Ok(()),
    })
}

async fn clone_once(url: &str, path: &Path) -> Result<Repository> {
    if !path.exists() {
        // Always the same, so that what a killed clone left is cleared.
        let partial = path.with_extension("partial");
        files::remove(&partial)?;
        fs::create_dir(&partial)?;
        let clone = git(&partial, &["clone", "--quiet", "--bare", "--", url, "."]);
        if let Err(error) = run_git(clone).await {
            let cause = format!("cannot clone: {error}");
            return Err(outage(cause, "check the address and your access"));
        }
        fs::rename(partial, path)?;
    }
    Ok(Repository::open(path)?)
}

//! Which files of a slot's tree the build made, as against those that tests have left there.
//!
//! Trusted tests run at the top of the build, and what they write may be private source. So the
//! sandbox is never shown the tree itself, but a [`view`] that holds the build's files alone.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::task::spawn_blocking;
use walkdir::{DirEntry, WalkDir};

use super::Lost;
use crate::files;

/// Stands for a file's path, size and time, so a file that is written over becomes another.
type Mark = u64;

#[derive(Serialize, Deserialize)]
enum Inventory {
    /// While a build is under way, or was cut short: what is not the build's.
    Strays(HashSet<Mark>),
    Built(HashSet<Mark>),
}

/// Where the inventory of `tree` is kept.
pub fn file(tree: &Path) -> PathBuf {
    tree.with_file_name("inventory")
}

/// Whatever has come since the last build stays a stray through the next, unless that replaces it.
pub async fn before_build(tree: &Path) -> Result<()> {
    update(tree, |tree| match read(tree) {
        Some(Inventory::Strays(strays)) => Inventory::Strays(strays),
        Some(Inventory::Built(built)) => Inventory::Strays(marks_but(tree, &built)),
        None => Inventory::Strays(marks_but(tree, &HashSet::new())),
    })
    .await
}

pub async fn after_build(tree: &Path) -> Result<()> {
    update(tree, |tree| match read(tree) {
        Some(Inventory::Strays(strays)) => Inventory::Built(marks_but(tree, &strays)),
        _ => Inventory::Built(HashSet::new()),
    })
    .await
}

pub async fn after_restoring(tree: &Path) -> Result<()> {
    update(tree, |tree| {
        Inventory::Built(marks_but(tree, &HashSet::new()))
    })
    .await
}

/// For files of the build that we have given a new time.
pub fn adopt(tree: &Path, paths: &[PathBuf]) -> Result<()> {
    let Some(Inventory::Built(mut built)) = read(tree) else {
        return Ok(());
    };
    for path in paths {
        built.insert(mark(path, &tree.join(path).symlink_metadata()?));
    }
    files::replace(&file(tree), &serde_json::to_vec(&Inventory::Built(built))?)
}

/// A folder of hard links to the build's files. Fails with [`Lost`] if those are not known.
pub async fn view(tree: &Path) -> Result<TempDir> {
    let tree = tree.to_owned();
    spawn_blocking(move || {
        let Some(Inventory::Built(built)) = read(&tree) else {
            return Err(Lost.into());
        };
        // The slot's own, since a link cannot leave its disk.
        let scratch = tree.with_file_name("scratch");
        fs::create_dir_all(&scratch)?;
        let view = tempfile::tempdir_in(scratch)?;
        for (entry, _) in walk(&tree).filter(|(_, mark)| built.contains(mark)) {
            let link = view.path().join(entry.path().strip_prefix(&tree)?);
            let linked = match link.parent().filter(|_| !entry.file_type().is_dir()) {
                Some(folder) => {
                    fs::create_dir_all(folder).and_then(|()| fs::hard_link(entry.path(), &link))
                }
                None => fs::create_dir_all(&link),
            };
            linked.with_context(|| format!("cannot link {}", entry.path().display()))?;
        }
        Ok(view)
    })
    .await?
}

async fn update(tree: &Path, next: fn(&Path) -> Inventory) -> Result<()> {
    let owned = tree.to_owned();
    let inventory = spawn_blocking(move || next(&owned)).await?;
    files::replace(&file(tree), &serde_json::to_vec(&inventory)?)
}

fn read(tree: &Path) -> Option<Inventory> {
    serde_json::from_slice(&fs::read(file(tree)).ok()?).ok()
}

fn marks_but(tree: &Path, known: &HashSet<Mark>) -> HashSet<Mark> {
    let marks = walk(tree).map(|(_, mark)| mark);
    marks.filter(|mark| !known.contains(mark)).collect()
}

fn walk(tree: &Path) -> impl Iterator<Item = (DirEntry, Mark)> {
    let entries = WalkDir::new(tree).min_depth(1).into_iter();
    let entries = entries.filter_entry(|entry| entry.file_name() != ".git");
    entries.flatten().filter_map(move |entry| {
        let mark = mark(
            entry.path().strip_prefix(tree).ok()?,
            &entry.path().symlink_metadata().ok()?,
        );
        Some((entry, mark))
    })
}

fn mark(path: &Path, found: &Metadata) -> Mark {
    let mut hasher = blake3::Hasher::new();
    hasher.update(path.as_os_str().as_bytes());
    // A folder's time changes with what is in it, and a link's when it is copied.
    if found.is_file() {
        hasher.update(&found.len().to_le_bytes());
        hasher.update(&found.mtime().to_le_bytes());
        hasher.update(&found.mtime_nsec().to_le_bytes());
    }
    let mut mark = [0; 8];
    hasher.finalize_xof().fill(&mut mark);
    Mark::from_le_bytes(mark)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn shown(tree: &Path) -> Vec<String> {
        let view = view(tree).await.unwrap();
        let name = |(entry, _): (DirEntry, _)| entry.file_name().display().to_string();
        let mut names: Vec<String> = walk(view.path()).map(name).collect();
        names.sort();
        names
    }

    #[tokio::test]
    async fn a_stray_stays_hidden_until_a_build_replaces_it() {
        let slot = tempfile::tempdir().unwrap();
        let tree = slot.path().join("tree");
        let write = |name: &str, text: &str| fs::write(tree.join(name), text).unwrap();
        assert!(view(&tree).await.unwrap_err().is::<Lost>());
        before_build(&tree).await.unwrap();
        fs::create_dir_all(tree.join("out")).unwrap();
        write("out/cc", "built");
        write("log", "built");
        after_build(&tree).await.unwrap();

        write("out/a.o", "private");
        write("log", "private");
        assert_eq!(shown(&tree).await, ["cc", "out"]);

        // The first try is cut short, after it has made a file that the second leaves alone.
        before_build(&tree).await.unwrap();
        write("out/ld", "built");
        before_build(&tree).await.unwrap();
        write("log", "built again");
        after_build(&tree).await.unwrap();
        assert_eq!(shown(&tree).await, ["cc", "ld", "log", "out"]);

        let log = fs::File::open(tree.join("log")).unwrap();
        log.set_modified(std::time::UNIX_EPOCH).unwrap();
        adopt(&tree, &["log".into()]).unwrap();
        assert_eq!(shown(&tree).await, ["cc", "ld", "log", "out"]);
    }
}

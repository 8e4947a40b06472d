//! Which files differ between two trees, and in which lines.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{Commit, FileMode, Oid, Patch, Repository, Tree, TreeEntry};

use super::{Id, Repo};
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub id: Oid,
    mode: i32,
}

/// The lines of one file's diff, without their indentation.
#[derive(Default)]
pub struct Lines {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub nearby: Vec<String>,
}

impl Repo {
    /// For each pair of trees, the files that differ. `None` where a tree is gone.
    pub async fn differences(&self, pairs: Vec<[Id; 2]>) -> Result<Vec<Option<Vec<PathBuf>>>> {
        self.with_git(move |git| {
            let paths = |pair: [Id; 2]| {
                let trees = pair.map(|tree| tree.oid(git).ok());
                let mut changes = Vec::new();
                compare(
                    git,
                    Path::new(""),
                    [Some(trees[0]?), Some(trees[1]?)],
                    &mut changes,
                )
                .ok()?;
                Some(changes.into_iter().map(|change| change.path).collect())
            };
            Ok(pairs.into_iter().map(paths).collect())
        })
        .await
    }
}

/// What `commit` changed in its first parent.
pub fn of_commit(git: &Repository, commit: &Commit) -> Result<Vec<Change>> {
    let parent = commit.parent(0).ok().map(|parent| parent.tree_id());
    let mut changes = Vec::new();
    compare(
        git,
        Path::new(""),
        [parent, Some(commit.tree_id())],
        &mut changes,
    )?;
    Ok(changes)
}

/// Skips folders that are equal, which libgit2's own diff would read through.
fn compare(
    git: &Repository,
    folder: &Path,
    trees: [Option<Oid>; 2],
    changes: &mut Vec<Change>,
) -> Result<()> {
    let [old, new] = trees.map(|tree| tree.map(|id| git.find_tree(id)).transpose());
    let (old, new) = (old?, new?);
    let [old, new] = [&old, &new].map(|tree| tree.iter().flatten().collect::<Vec<_>>());
    // A folder of tests has thousands of entries, and nearly all lie outside the changed stretch.
    let same = |(a, b): &(&TreeEntry, &TreeEntry)| {
        Entry::from(*a) == Entry::from(*b) && a.name_bytes() == b.name_bytes()
    };
    let head = old.iter().zip(&new).take_while(same).count();
    let backwards = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = backwards.take_while(same).count();
    let mut sides: BTreeMap<&[u8], [Option<Entry>; 2]> = BTreeMap::new();
    for (side, entries) in [&old, &new].into_iter().enumerate() {
        for entry in &entries[head..entries.len() - tail] {
            sides.entry(entry.name_bytes()).or_default()[side] = Some(Entry::from(entry));
        }
    }
    for (name, entries) in sides.into_iter().filter(|(_, [old, new])| old != new) {
        let path = folder.join(OsStr::from_bytes(name));
        let folders = entries.map(|entry| entry.filter(Entry::is_folder).map(|entry| entry.id));
        if folders != [None, None] {
            compare(git, &path, folders, changes)?;
        }
        let [old, new] = entries.map(|entry| entry.filter(|entry| !entry.is_folder()));
        if old != new {
            changes.push(Change { path, old, new });
        }
    }
    Ok(())
}

/// What `commit` changed in its first parent at one path. It reads no folder that both share.
pub fn at_path(git: &Repository, commit: &Commit, path: &Path) -> Result<Option<Change>> {
    let mut trees = [
        commit.parent(0).ok().map(|parent| parent.tree_id()),
        Some(commit.tree_id()),
    ];
    let mut entries = [None, None];
    for name in path {
        if trees[0] == trees[1] {
            return Ok(None);
        }
        entries = trees.map(|id| entry_at(&git.find_tree(id?).ok()?, name.as_ref()));
        trees = entries.map(|entry| entry.filter(Entry::is_folder).map(|entry| entry.id));
    }
    let ([old, new], path) = (entries, path.to_owned());
    Ok((old != new).then_some(Change { path, old, new }))
}

pub fn entry_at(tree: &Tree, path: &Path) -> Option<Entry> {
    tree.get_path(path).ok().map(|entry| Entry::from(&entry))
}

impl Change {
    pub fn lines(&self, git: &Repository) -> Result<Lines> {
        let content = |entry: Option<Entry>| -> Result<Vec<u8>> {
            Ok(match entry {
                Some(entry) if entry.is_submodule() => format!("{}\n", entry.id).into_bytes(),
                Some(entry) if !entry.is_folder() => git.find_blob(entry.id)?.content().to_vec(),
                _ => Vec::new(),
            })
        };
        let (old, new) = (content(self.old)?, content(self.new)?);
        let mut lines = Lines::default();
        Patch::from_buffers(&old, None, &new, None, None)?.print(&mut |_, _, line| {
            let text = text::decode(line.content().trim_ascii());
            match line.origin() {
                '+' => lines.added.push(text),
                '-' => lines.removed.push(text),
                ' ' => lines.nearby.push(text),
                _ => {}
            }
            true
        })?;
        Ok(lines)
    }
}

impl Entry {
    fn is_folder(&self) -> bool {
        self.mode == i32::from(FileMode::Tree)
    }

    pub fn mode(&self) -> FileMode {
        let modes = [FileMode::BlobExecutable, FileMode::Link, FileMode::Commit];
        let special = modes.into_iter().find(|&mode| i32::from(mode) == self.mode);
        special.unwrap_or(FileMode::Blob)
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == i32::from(FileMode::Commit)
    }
}

impl From<&TreeEntry<'_>> for Entry {
    fn from(entry: &TreeEntry) -> Self {
        Self {
            id: entry.id(),
            mode: entry.filemode(),
        }
    }
}

//! Removes the objects of sources that a checkout takes away.
//!
//! Nothing ever rebuilds such an object, so the proof's round trip cannot give it away, and a build
//! that links every object it finds would put a later commit's code into an earlier one. Removing
//! it costs nothing: a source that comes back is compiled again anyway.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use crate::files;
use crate::repo::{Checkout, is_test_or_doc};

const SOURCES: [&str; 9] = ["c", "cc", "cpp", "cxx", "C", "m", "mm", "s", "S"];

/// Comes before the checkout, which then brings back any such object that is tracked.
pub async fn remove(tree: &Path, next: &Checkout) -> Result<()> {
    let gone = next.deletes_from(tree).await.into_iter();
    let gone = gone.filter(|path| is_source(path) && !is_test_or_doc(path));
    let gone: HashSet<PathBuf> = gone.map(|path| tree.join(path)).collect();
    if gone.is_empty() {
        return Ok(());
    }
    let tree = tree.to_owned();
    let remove_all = move || {
        orphans(&tree, &gone)
            .iter()
            .try_for_each(|o| files::remove(o))
    };
    tokio::task::spawn_blocking(remove_all).await?
}

/// The objects named after a source that is `gone`, unless another source has that name too.
fn orphans(tree: &Path, gone: &HashSet<PathBuf>) -> Vec<PathBuf> {
    let mut names: HashSet<OsString> = gone.iter().map(|path| unit(path).to_owned()).collect();
    let is_visible = |entry: &DirEntry| entry.file_name() != ".git";
    let entries = WalkDir::new(tree).into_iter().filter_entry(is_visible);
    let mut objects = Vec::new();
    for path in entries.flatten().map(DirEntry::into_path) {
        if !names.contains(unit(&path)) {
            continue;
        }
        if has_extension(&path, &["o", "obj"]) && path.is_file() {
            objects.push(path);
        } else if is_source(&path)
            && !gone.contains(&path)
            && !path.strip_prefix(tree).is_ok_and(is_test_or_doc)
        {
            names.remove(unit(&path));
        }
    }
    objects.retain(|object| names.contains(unit(object)));
    objects
}

/// What `x.c`, `x.o` and `x.c.o` have in common.
fn unit(path: &Path) -> &OsStr {
    path.file_prefix().unwrap_or_default()
}

fn is_source(path: &Path) -> bool {
    has_extension(path, &SOURCES)
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    (path.extension()).is_some_and(|found| extensions.iter().any(|known| found == *known))
}

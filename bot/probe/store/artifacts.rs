//! Which files of a build are stored, and the name that they are stored under.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use crate::corpus::is_executable;
use crate::files;
use crate::probe::libraries;

/// The files that `patterns` name, relative to `tree`, with the files in `tree` that they link to
/// or load. A plain path must exist; a pattern may match nothing as long as another does.
pub fn find(tree: &Path, patterns: &[String]) -> Result<Result<BTreeSet<PathBuf>, String>> {
    let mut pending = Vec::new();
    for pattern in patterns {
        let top = glob::Pattern::escape(&tree.to_string_lossy());
        if tree.join(pattern).exists() {
            pending.push(tree.join(pattern));
        } else if pattern.contains(['*', '?', '[']) {
            pending.extend(glob::glob(&format!("{top}/{pattern}"))?.flatten());
        } else {
            return Ok(Err(pattern.clone()));
        }
    }
    let mut paths = BTreeSet::new();
    while let Some(start) = pending.pop() {
        let walk = WalkDir::new(start).follow_root_links(false).into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
            let path = files::tidy(entry?.path());
            let Ok(relative) = path.strip_prefix(tree) else {
                continue;
            };
            if relative.as_os_str().is_empty() || !paths.insert(relative.to_owned()) {
                continue;
            }
            let needed = match fs::read_link(&path) {
                Ok(target) => vec![path.with_file_name(target)],
                Err(_) => libraries::loaded_by(&path),
            };
            let needed = needed.iter().map(|path| files::tidy(path));
            pending.extend(needed.filter(|path| path.starts_with(tree) && path.exists()));
        }
    }
    Ok(if paths.is_empty() {
        Err(patterns.join("`, `"))
    } else {
        Ok(paths)
    })
}

/// Leaves out times and owners, so that equal builds have equal digests.
pub fn digest(tree: &Path, paths: &BTreeSet<PathBuf>) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    for relative in paths {
        let path = tree.join(relative);
        hasher.update(relative.as_os_str().as_bytes());
        hasher.update(&[0, u8::from(is_executable(&path))]);
        if let Ok(target) = fs::read_link(&path) {
            hasher.update(target.as_os_str().as_bytes());
        } else if path.is_file() {
            hasher.update(files::digest(&path)?.as_bytes());
        }
    }
    Ok(hasher.finalize().to_hex()[..32].to_owned())
}

/// About the length of what [`pack`] writes.
pub fn size(tree: &Path, paths: &BTreeSet<PathBuf>) -> u64 {
    let found = paths
        .iter()
        .flat_map(|path| tree.join(path).symlink_metadata());
    let lengths = found.map(|found| if found.is_file() { found.len() } else { 0 });
    lengths
        .map(|length| 512 + length.next_multiple_of(512))
        .sum()
}

/// Writes a tar archive. The files come in order of name, so two builds' archives line up.
pub fn pack<W: Write>(tree: &Path, paths: &BTreeSet<PathBuf>, to: W) -> io::Result<W> {
    let mut archive = tar::Builder::new(to);
    archive.follow_symlinks(false);
    for path in paths {
        archive.append_path_with_name(tree.join(path), path)?;
    }
    archive.into_inner()
}

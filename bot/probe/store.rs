//! Stored builds: compressed archives of their artifacts, named by content.
//!
//! Half of the space goes to the builds used last, which a search under way comes back to. The
//! rest is thinned out evenly over history, so that a later search finds a build near any commit.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use tokio::task::spawn_blocking;
use walkdir::WalkDir;

use super::{BuildFailure, Lost, libraries};
use crate::corpus::is_executable;
use crate::files;

#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
    /// In bytes. The build in use is kept even if it alone is larger.
    limit: u64,
}

impl Store {
    pub fn open(folder: &Path, limit: u64) -> Result<Self> {
        let store = Self {
            folder: folder.to_owned(),
            limit,
        };
        files::remove(&store.incoming())?;
        fs::create_dir_all(store.incoming())?;
        fs::create_dir_all(store.places())?;
        Ok(store)
    }

    pub fn has(&self, digest: &str) -> bool {
        self.archive(digest).exists()
    }

    /// Stores the artifacts found in `tree` and returns their digest, or says which is missing.
    /// `place` is where the build belongs in history: its commit's time.
    pub async fn put(
        &self,
        tree: &Path,
        patterns: &[String],
        place: i64,
    ) -> Result<Result<String, BuildFailure>> {
        let (store, tree, patterns) = (self.clone(), tree.to_owned(), patterns.to_owned());
        spawn_blocking(move || {
            let paths = match find_artifacts(&tree, &patterns)? {
                Ok(paths) => paths,
                Err(missing) => {
                    return Ok(Err(BuildFailure {
                        reason: format!("the build leaves no `{missing}` (--artifact)"),
                        log: String::new(),
                        is_lasting: true,
                    }));
                }
            };
            let digest = digest_of(&tree, &paths)?;
            if !store.has(&digest) {
                fs::write(store.place_of(&store.archive(&digest)), place.to_string())?;
                store
                    .write(&digest, &tree, &paths)
                    .context("cannot store the build")?;
            }
            store.touch(&digest)?;
            store.evict_down_to(store.limit)?;
            Ok(Ok(digest))
        })
        .await?
    }

    fn write(&self, digest: &str, tree: &Path, paths: &BTreeSet<PathBuf>) -> Result<()> {
        let mut encoder = zstd::Encoder::new(NamedTempFile::new_in(self.incoming())?, 1)?;
        encoder.include_checksum(true)?;
        let mut archive = tar::Builder::new(encoder);
        archive.follow_symlinks(false);
        for path in paths {
            archive.append_path_with_name(tree.join(path), path)?;
        }
        archive
            .into_inner()?
            .finish()?
            .persist(self.archive(digest))?;
        Ok(())
    }

    /// Fails with [`Lost`], and drops the archive, if it cannot be read back whole.
    pub async fn restore(&self, digest: &str, to: &Path) -> Result<()> {
        let (path, to) = (self.archive(digest), to.to_owned());
        self.touch(digest)?;
        spawn_blocking(move || {
            let unpack = || -> std::io::Result<u64> {
                let mut archive = tar::Archive::new(zstd::Decoder::new(File::open(&path)?)?);
                archive.unpack(&to)?;
                // The checksum is only verified at the very end.
                std::io::copy(&mut archive.into_inner(), &mut std::io::sink())
            };
            match unpack() {
                Ok(_) => Ok(()),
                Err(error) if error.kind() == std::io::ErrorKind::StorageFull => Err(error.into()),
                Err(_) => files::remove(&path).and(Err(Lost.into())),
            }
        })
        .await?
    }

    /// Gives up half of the stored builds, when the disk is full.
    pub fn make_room(&self) -> Result<()> {
        let size: u64 = self.by_last_use()?.iter().map(|(_, size, _)| size).sum();
        self.evict_down_to(size / 2)
    }

    fn evict_down_to(&self, limit: u64) -> Result<()> {
        let archives = self.by_last_use()?;
        if archives.iter().map(|(_, size, _)| size).sum::<u64>() <= limit {
            return Ok(());
        }
        let place = |path| fs::read_to_string(self.place_of(path)).ok()?.parse().ok();
        let described = (archives.iter()).map(|(_, size, path)| (*size, place(path).unwrap_or(0)));
        for index in victims(&described.collect::<Vec<_>>(), limit) {
            let path = &archives[index].2;
            files::remove(path)?;
            files::remove(&self.place_of(path))?;
        }
        Ok(())
    }

    /// The most recently used first.
    fn by_last_use(&self) -> Result<Vec<(SystemTime, u64, PathBuf)>> {
        let mut archives = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            let found = path.metadata()?;
            if found.is_file() {
                archives.push((found.modified()?, found.len(), path));
            }
        }
        archives.sort_by(|a, b| b.cmp(a));
        Ok(archives)
    }

    fn touch(&self, digest: &str) -> Result<()> {
        Ok(File::open(self.archive(digest))?.set_modified(SystemTime::now())?)
    }

    fn archive(&self, digest: &str) -> PathBuf {
        self.folder.join(format!("{digest}.tar.zst"))
    }

    fn places(&self) -> PathBuf {
        self.folder.join("places")
    }

    /// The file that holds an archive's place in history.
    fn place_of(&self, archive: &Path) -> PathBuf {
        self.places()
            .join(archive.file_prefix().unwrap_or_default())
    }

    fn incoming(&self) -> PathBuf {
        self.folder.join("incoming")
    }
}

/// Which builds to drop, given the size and place of each, the most recently used first.
fn victims(builds: &[(u64, i64)], limit: u64) -> Vec<usize> {
    let mut size = 0;
    let fits = |(one, _): &&(u64, i64)| {
        size += one;
        size <= limit / 2
    };
    let protected = builds.iter().take_while(fits).count().max(1);
    let mut total: u64 = builds.iter().map(|(size, _)| size).sum();
    let mut line: Vec<usize> = (0..builds.len()).collect();
    line.sort_by_key(|&index| builds[index].1);
    let mut victims = Vec::new();
    while total > limit {
        // The hole that dropping it would leave. The two ends go last.
        let hole = |at: usize| match (at.checked_sub(1), line.get(at + 1)) {
            (Some(before), Some(&after)) => builds[after].1.abs_diff(builds[line[before]].1),
            _ => u64::MAX,
        };
        let candidates = (0..line.len()).filter(|&at| line[at] >= protected);
        let Some(at) = candidates.min_by_key(|&at| (hole(at), std::cmp::Reverse(line[at]))) else {
            break;
        };
        total -= builds[line[at]].0;
        victims.push(line.remove(at));
    }
    victims
}

/// The files that `patterns` name, relative to `tree`, with the files in `tree` that they link to
/// or load. A plain path must exist; a pattern may match nothing as long as another does.
fn find_artifacts(tree: &Path, patterns: &[String]) -> Result<Result<BTreeSet<PathBuf>, String>> {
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
fn digest_of(tree: &Path, paths: &BTreeSet<PathBuf>) -> Result<String> {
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

#[cfg(test)]
mod tests {
    use super::victims;

    #[test]
    fn what_remains_is_the_latest_and_a_spread_of_the_rest() {
        let mut builds: Vec<(u64, i64)> = Vec::new();
        for commit in 0..1000 {
            builds.insert(0, (1, commit));
            victims(&builds, 40)
                .into_iter()
                .for_each(|index| _ = builds.remove(index));
        }
        let places: Vec<i64> = builds.iter().rev().map(|&(_, place)| place).collect();
        assert_eq!((places.len(), places[0], places[20]), (40, 0, 980));
        // An even spread of the 20 would leave holes of 49.
        assert!(
            places.windows(2).all(|pair| pair[1] - pair[0] <= 100),
            "{places:?}"
        );
    }

    #[test]
    fn the_build_in_use_is_kept_however_large() {
        assert_eq!(victims(&[(9, 5), (1, 0)], 3), [1]);
    }
}

//! File operations that several parts share.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

/// Removes a file, a link or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}

/// A file that the user named, where `-` is standard input.
pub fn read_input(path: &Path) -> Result<Vec<u8>> {
    let mut piped = Vec::new();
    let read = match path == "-" {
        true => std::io::stdin().read_to_end(&mut piped).map(|_| piped),
        false => std::fs::read(path),
    };
    read.with_context(|| format!("cannot read {}", path.display()))
}

pub fn digest(path: &Path) -> Result<blake3::Hash> {
    let hash = |file| Ok(blake3::Hasher::new().update_reader(file)?.finalize());
    (fs::File::open(path).and_then(hash)).with_context(|| format!("cannot read {}", path.display()))
}

/// A short key for everything in `value`.
pub fn key_of(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_vec(value).expect("keys are made of plain data");
    blake3::hash(&json).to_hex()[..32].to_owned()
}

/// Without `.` and `..`, so that each file has one name.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = tidy.pop(),
            other => tidy.push(other),
        }
    }
    tidy
}

/// The first part of a file: enough to tell what it is and what it refers to. Empty if unreadable.
pub fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = fs::File::open(path).and_then(|file| file.take(256 << 10).read_to_end(&mut start));
    start
}

/// Writes a file so that nobody ever sees half of it.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let written = || {
        if path.exists() && !path.is_file() {
            return fs::write(path, content);
        }
        let draft = path.with_added_extension(format!("{}.tmp", std::process::id()));
        fs::write(&draft, content)?;
        fs::rename(&draft, path)
    };
    written().with_context(|| format!("cannot write {}", path.display()))
}

/// Opens a file that is there to be locked, and makes it and its folder if need be.
pub fn open_lock(path: &Path) -> Result<fs::File> {
    let mut options = fs::File::options();
    // Over NFS, a shared lock takes the right to read and an exclusive one the right to write.
    options.read(true).write(true).create(true).truncate(false);
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    (made.and_then(|()| options.open(path)))
        .with_context(|| format!("cannot open {}", path.display()))
}

/// Removes all but the newest `most` entries of a folder, if it is there. After the clock was set
/// back the newest is not the last by date, so whatever is dated in the future goes first.
pub fn keep_newest(folder: &Path, most: usize) -> Result<()> {
    let soon = SystemTime::now() + Duration::from_secs(60);
    let dated = |entry: fs::DirEntry| {
        let time = entry.metadata().ok()?.modified().ok()?;
        Some((time <= soon, time, entry.path()))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> = entries.filter_map(dated).collect();
    entries.sort();
    (entries.iter().rev().skip(most)).try_for_each(|(.., path)| remove(path))
}

/// Whether so little is left on the disk that a write may just have failed.
pub fn is_disk_full(path: &Path) -> bool {
    room(path).is_some_and(|room| room.free < 256 << 10)
}

/// Whether so much is left that a complaint about space must be of some other disk.
pub fn has_room(path: &Path) -> bool {
    room(path).is_some_and(|room| room.free > 256 << 20)
}

/// The size of a disk, and how much more we may write to it, in bytes.
pub struct Room {
    pub total: u64,
    pub free: u64,
}

/// `None` for a file system that does not say.
pub fn room(path: &Path) -> Option<Room> {
    let disk = rustix::fs::statvfs(path).ok()?;
    let is_root = rustix::process::geteuid().is_root();
    let free = if is_root { disk.f_bfree } else { disk.f_bavail };
    (disk.f_blocks > 0).then(|| Room {
        total: disk.f_blocks.saturating_mul(disk.f_frsize),
        free: free.saturating_mul(disk.f_frsize),
    })
}

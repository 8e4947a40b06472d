//! The diffs of many commits, read in parallel.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use git2::{DiffOptions, Patch, Repository};

use super::changes::{self, Change, Entry};
use super::{Id, Repo, is_test_or_doc};
use crate::text;

/// Files past these limits are listed without their lines: they are generated or swept wholesale.
const MOST_FILES_READ: usize = 200;
const MOST_BYTES_OF_A_FILE: usize = 4 << 20;
const MOST_BYTES_OF_A_COMMIT: usize = 32 << 20;

/// Each holds a cache of its own, and more do not help.
const MOST_THREADS: usize = 8;

/// What a commit changed. For a merge, only the files that differ from every parent.
pub struct Diff {
    pub subject: String,
    pub body: String,
    pub files: Vec<FileDiff>,
}

pub struct FileDiff {
    pub path: String,
    pub is_test_or_doc: bool,
    /// Both are empty if the file is binary, too large, or missing from the repository.
    pub old: Version,
    pub new: Version,
}

/// A file before or after a commit.
#[derive(Default)]
pub struct Version {
    pub text: Vec<u8>,
    /// The lines that the other version lacks, in order, as ranges of `text`.
    pub changed: Vec<Range<usize>>,
}

impl Repo {
    /// What `digest` makes of each commit's diff, in order. Only a few diffs are held at a time.
    pub async fn digest_diffs<T: Send + 'static>(
        &self,
        commits: &[Id],
        digest: impl Fn(Diff) -> T + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let (path, commits) = (self.path(), commits.to_vec());
        tokio::task::spawn_blocking(move || in_parallel(&path, &commits, digest)).await?
    }
}

fn in_parallel<T: Send>(
    mirror: &Path,
    commits: &[Id],
    digest: impl Fn(Diff) -> T + Sync,
) -> Result<Vec<T>> {
    // Neighbours share trees and delta bases, so each thread takes a run of them.
    let runs: Vec<&[Id]> = commits.chunks(16).collect();
    let next = AtomicUsize::new(0);
    let work = || -> Result<Vec<(usize, T)>> {
        let git = Repository::open(mirror)?;
        let mut digests = Vec::new();
        loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            let Some(&run) = runs.get(number) else {
                return Ok(digests);
            };
            for commit in run {
                digests.push((number, digest(read(&git, commit)?)));
            }
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let mut digests = Vec::new();
    std::thread::scope(|scope| -> Result<()> {
        let threads: Vec<_> = (0..cores.min(MOST_THREADS).min(runs.len()))
            .map(|_| scope.spawn(work))
            .collect();
        for thread in threads {
            digests.extend(thread.join().expect("reading a diff does not panic")?);
        }
        Ok(())
    })?;
    digests.sort_by_key(|(number, _)| *number);
    Ok(digests.into_iter().map(|(_, digest)| digest).collect())
}

fn read(git: &Repository, id: &Id) -> Result<Diff> {
    let commit = id.commit(git)?;
    let mut changes = changes::of_commit(git, &commit)?;
    for merged in commit.parents().skip(1) {
        let merged = merged.tree()?;
        changes.retain(|change| changes::entry_at(&merged, &change.path) != change.new);
    }
    // Sources come first, for the limits to fall on tests.
    changes.sort_by_cached_key(|change| is_test_or_doc(&change.path));
    let mut bytes = 0;
    let mut files = Vec::new();
    for change in &changes {
        let has_room = files.len() < MOST_FILES_READ && bytes < MOST_BYTES_OF_A_COMMIT;
        let versions = has_room.then(|| versions(git, change)).flatten();
        let [old, new] = versions.unwrap_or_default();
        bytes += old.text.len() + new.text.len();
        files.push(FileDiff {
            path: text::plain(change.path.as_os_str().as_encoded_bytes()),
            is_test_or_doc: is_test_or_doc(&change.path),
            old,
            new,
        });
    }
    Ok(Diff {
        subject: text::plain(commit.summary_bytes().unwrap_or_default()),
        body: text::plain(commit.body_bytes().unwrap_or_default()),
        files,
    })
}

pub(super) fn versions(git: &Repository, change: &Change) -> Option<[Version; 2]> {
    let (old, new) = (content(git, change.old)?, content(git, change.new)?);
    let (head, tail) = shared_ends(&old, &new);
    let mut changed = [Vec::new(), Vec::new()];
    let [before, after] = [&old, &new].map(|text| &text[head..text.len() - tail]);
    let mut options = DiffOptions::new();
    options.context_lines(0).force_text(true);
    let mut patch = Patch::from_buffers(before, None, after, None, Some(&mut options)).ok()?;
    let printed = patch.print(&mut |_, _, line| {
        let side = ['-', '+'].iter().position(|&sign| sign == line.origin());
        if let (Some(side), Ok(offset)) = (side, usize::try_from(line.content_offset())) {
            changed[side].push(head + offset..head + offset + line.content().len());
        }
        true
    });
    drop(patch);
    printed.ok()?;
    let [removed, added] = changed;
    Some([(old, removed), (new, added)].map(|(text, changed)| Version { text, changed }))
}

fn content(git: &Repository, entry: Option<Entry>) -> Option<Vec<u8>> {
    let Some(entry) = entry else {
        return Some(Vec::new());
    };
    let (size, _) = git.odb().ok()?.read_header(entry.id).ok()?;
    let blob = (size <= MOST_BYTES_OF_A_FILE).then(|| git.find_blob(entry.id).ok())??;
    (!blob.is_binary()).then(|| blob.content().to_vec())
}

/// How many bytes of whole lines both texts start and end with. The diff would hash them all.
fn shared_ends(old: &[u8], new: &[u8]) -> (usize, usize) {
    const STEP: usize = 256;
    let same = |(a, b): &(&[u8], &[u8])| a == b;
    let steps = old.chunks_exact(STEP).zip(new.chunks_exact(STEP));
    let head = &old[..steps.take_while(same).count() * STEP];
    let head = memchr::memrchr(b'\n', head).map_or(0, |end| end + 1);
    let steps = (old[head..].rchunks_exact(STEP)).zip(new[head..].rchunks_exact(STEP));
    let tail = &old[old.len() - steps.take_while(same).count() * STEP..];
    let tail = memchr::memchr(b'\n', tail).map_or(0, |end| tail.len() - end - 1);
    (head, tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_ends_are_equal_whole_lines() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let old: Vec<u8> = (0..random.usize(..2000))
                .map(|_| b"aaa\n"[random.usize(..4)])
                .collect();
            let mut new = old.clone();
            let start = random.usize(..=old.len());
            let end = old.len().min(start + random.usize(..9));
            new.splice(start..end, b"b\n".repeat(random.usize(..3)));
            let (head, tail) = shared_ends(&old, &new);
            assert_eq!(old[..head], new[..head]);
            assert_eq!(old[old.len() - tail..], new[new.len() - tail..]);
            for text in [&old, &new] {
                assert!(head + tail <= text.len());
                assert!(head == 0 || text[head - 1] == b'\n');
                assert!(tail == 0 || text[text.len() - tail - 1] == b'\n');
                assert!(text.len() - head - tail < 700);
            }
        }
    }
}

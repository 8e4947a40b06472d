//! Stops a trusted reproducer that forks or writes without end, before the machine suffers.
//!
//! The kernel's limits do not fit: one counts all of a user's processes and spares root, and the
//! other takes one file at a time. So cheap totals are watched, and only when one looks wrong is it
//! worked out whether this run is the cause.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use walkdir::WalkDir;

use super::Place;
use crate::files;
use crate::process::Kin;

/// Well above a build with a job for each of several hundred cores, which may be the reproducer.
const MOST_PROCESSES: usize = 2000;

/// A run that has written more than this must leave as much free, or an eighth of a smaller disk.
const MARGIN: u64 = 256 << 20;

/// A smaller file that a stopped run has changed may be a source that others need.
const LEAST_REMOVED: u64 = 1 << 20;

const GLANCE: Duration = Duration::from_millis(50);

pub struct Runaway<'a> {
    place: Place<'a>,
    kin: Kin,
    /// By the clock that dates files.
    started: (i64, i64),
}

impl<'a> Runaway<'a> {
    /// The scratch folder must be new, and this run's alone.
    pub fn watch(place: Place<'a>, kin: Kin) -> Result<Self> {
        Ok(Self {
            started: changed(&place.scratch.metadata()?),
            place,
            kin,
        })
    }

    /// Ends, with the reason, when the run has to be stopped.
    pub async fn caught(&self) -> String {
        let mut fewest = usize::MAX;
        loop {
            tokio::time::sleep(GLANCE).await;
            let tasks = tasks_on_this_machine().unwrap_or(0);
            fewest = fewest.min(tasks);
            if tasks - fewest > MOST_PROCESSES / 2 && self.kin.are_more_than(MOST_PROCESSES) {
                return format!("it ran more than {MOST_PROCESSES} processes at once");
            }
            if let Some(why) = self.filled_disk() {
                return why;
            }
        }
    }

    pub fn filled_disk(&self) -> Option<String> {
        let Place { root, scratch } = self.place;
        [scratch, root].into_iter().find_map(|folder| {
            let room = files::room(folder)?;
            let margin = MARGIN.min(room.total / 8);
            let written = || self.written_in(folder).map(|(_, size)| size).sum();
            let written: u64 = (room.free < margin).then(written)?;
            let size = ByteSize(written).display().si();
            (written > margin).then(|| format!("it wrote {size}, and was filling the disk"))
        })
    }

    /// Frees the room that it took in the build's folder.
    pub fn clear_up(&self) -> Result<()> {
        let mut large =
            (self.written_in(self.place.root)).filter(|(_, size)| *size > LEAST_REMOVED);
        large.try_for_each(|(path, _)| files::remove(&path))
    }

    /// The files that it has written in one of its two folders, and the room that each takes.
    fn written_in(&self, folder: &Path) -> impl Iterator<Item = (PathBuf, u64)> {
        let is_all_ours = folder == self.place.scratch;
        let entries = WalkDir::new(folder).into_iter().flatten();
        entries.filter_map(move |entry| {
            let found = (entry.path().symlink_metadata().ok()).filter(Metadata::is_file)?;
            let is_ours = is_all_ours || changed(&found) > self.started;
            is_ours.then(|| (entry.into_path(), found.blocks() * 512))
        })
    }
}

fn changed(found: &Metadata) -> (i64, i64) {
    (found.ctime(), found.ctime_nsec())
}

fn tasks_on_this_machine() -> Option<usize> {
    let loads = std::fs::read_to_string("/proc/loadavg").ok()?;
    loads.split(['/', ' ']).nth(4)?.parse().ok()
}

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
    /// By the clock that dates files.
    started: (i64, i64),
}

pub enum Excess {
    Processes,
    Bytes(u64),
}

impl<'a> Runaway<'a> {
    /// The scratch folder must be new, and this run's alone.
    pub fn watch(place: Place<'a>) -> Result<Self> {
        Ok(Self {
            started: changed(&place.scratch.metadata()?),
            place,
        })
    }

    /// Ends when the run has to be stopped.
    pub async fn caught(&self, kin: Kin) -> Excess {
        let mut fewest = usize::MAX;
        loop {
            tokio::time::sleep(GLANCE).await;
            let tasks = tasks_on_this_machine().unwrap_or(0);
            fewest = fewest.min(tasks);
            if tasks - fewest > MOST_PROCESSES / 2 && kin.are_more_than(MOST_PROCESSES) {
                return Excess::Processes;
            }
            if let Some(excess) = self.filled_disk() {
                return excess;
            }
        }
    }

    pub fn filled_disk(&self) -> Option<Excess> {
        let Place { root, scratch, .. } = self.place;
        [scratch, root].into_iter().find_map(|folder| {
            let room = files::room(folder)?;
            let margin = MARGIN.min(room.total / 8);
            let written = || self.written_in(folder).map(|(_, size)| size).sum();
            let written: u64 = (room.free < margin).then(written)?;
            (written > margin).then_some(Excess::Bytes(written))
        })
    }

    /// Frees the room that the stopped run took in the build's folder, and says why it was stopped.
    pub fn clear_up(&self, excess: Excess) -> Result<String> {
        let Excess::Bytes(written) = excess else {
            return Ok(format!(
                "it ran more than {MOST_PROCESSES} processes at once"
            ));
        };
        if self.place.is_root_ours {
            let mut large =
                (self.written_in(self.place.root)).filter(|(_, size)| *size > LEAST_REMOVED);
            large.try_for_each(|(path, _)| files::remove(&path))?;
        }
        let size = ByteSize(written).display().si();
        Ok(format!("it wrote {size}, and was filling the disk"))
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

/// The earlier of its two times: a new link moves one, and the other can be set to any time.
fn changed(found: &Metadata) -> (i64, i64) {
    (found.ctime(), found.ctime_nsec()).min((found.mtime(), found.mtime_nsec()))
}

fn tasks_on_this_machine() -> Option<usize> {
    let loads = std::fs::read_to_string("/proc/loadavg").ok()?;
    loads.split(['/', ' ']).nth(4)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// The large files that are left after a run that wrote one, while another was linked to.
    fn left_after(excess: Excess, is_root_ours: bool) -> Vec<&'static str> {
        let [root, scratch] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (root, scratch) = (root.path(), scratch.path());
        let write = |name| fs::write(root.join(name), vec![1; 2 << 20]).unwrap();
        write("built");
        // The folder's time is that of the start.
        fs::write(scratch.join("started"), "").unwrap();
        let place = Place {
            root,
            scratch,
            is_root_ours,
        };
        let runaway = Runaway::watch(place).unwrap();
        // File times are coarser than the clock.
        std::thread::sleep(Duration::from_millis(30));
        fs::hard_link(root.join("built"), scratch.join("link")).unwrap();
        write("written");
        runaway.clear_up(excess).unwrap();
        let names = ["built", "written"].into_iter();
        names.filter(|name| root.join(name).exists()).collect()
    }

    #[test]
    fn only_what_filled_a_worktree_of_ours_is_removed() {
        assert_eq!(left_after(Excess::Bytes(1), true), ["built"]);
        assert_eq!(left_after(Excess::Bytes(1), false), ["built", "written"]);
        assert_eq!(left_after(Excess::Processes, true), ["built", "written"]);
    }
}

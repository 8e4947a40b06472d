//! The ends of recent builds' output, a file for each build.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::slot::Slot;
use crate::search::BuildId;
use crate::{files, text};

const LINES_KEPT: usize = 400;
const BUILDS_KEPT: usize = 500;

/// On average, over the lines that are kept.
const MOST_BYTES_A_LINE: usize = 500;

/// Where the log of a build is, if it is still kept. `top` is the folder of the slots.
pub fn path(top: &Path, build: BuildId) -> PathBuf {
    folder(top).join(format!("{build}.log"))
}

fn folder(top: &Path) -> PathBuf {
    Slot::new(top, 0).folder.join("logs")
}

pub(super) fn keep(top: &Path, build: BuildId, log: &str) -> Result<()> {
    fs::create_dir_all(folder(top))?;
    fs::write(path(top, build), end_of(log, LINES_KEPT))?;
    files::keep_newest(&folder(top), BUILDS_KEPT)
}

pub(super) fn end_of(log: &str, lines: usize) -> &str {
    let end = text::last_lines(log, lines);
    &end[end.ceil_char_boundary(end.len().saturating_sub(lines * MOST_BYTES_A_LINE))..]
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn logs_are_bounded_in_size_and_number_and_the_newest_stays_whatever_its_date() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path();
        fs::create_dir_all(folder(top)).unwrap();
        let tomorrow = SystemTime::now() + Duration::from_secs(86_400);
        for build in 1..=600 {
            let file = fs::File::create(path(top, build)).unwrap();
            file.set_modified(tomorrow).unwrap();
        }
        keep(top, 0, &("é".repeat(1 << 20) + "!")).unwrap();
        assert_eq!(fs::read_dir(folder(top)).unwrap().count(), 500);
        let kept = fs::read_to_string(path(top, 0)).unwrap();
        assert!(kept.ends_with("é!") && kept.len() <= 200_000);
    }
}

//! The ends of recent builds' output, a file for each build.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::search::BuildId;
use crate::text;

const LINES_KEPT: usize = 400;
const BUILDS_KEPT: usize = 500;

/// Where the log of a build is, if it is still kept.
pub fn path(state: &Path, build: BuildId) -> PathBuf {
    in_work_folder(&state.join(super::WORK_FOLDER), build)
}

fn in_work_folder(work: &Path, build: BuildId) -> PathBuf {
    work.join("logs").join(format!("{build}.log"))
}

pub(super) fn keep(work: &Path, build: BuildId, log: &str) -> Result<()> {
    let path = in_work_folder(work, build);
    let folder = path.parent().unwrap_or(work);
    fs::create_dir_all(folder)?;
    fs::write(&path, text::last_lines(log, LINES_KEPT))?;
    let mut logs = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        logs.push((entry.metadata()?.modified()?, entry.path()));
    }
    logs.sort();
    let mut oldest = logs.iter().rev().skip(BUILDS_KEPT);
    Ok(oldest.try_for_each(|(_, path)| fs::remove_file(path))?)
}

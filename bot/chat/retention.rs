//! Keeps the state's `inputs` folder from growing without end.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::task::spawn_blocking;

use crate::corpus::Form;
use crate::db::Work;
use crate::delivery::Courier;
use crate::files;
use crate::service::corpus;

/// Of the inputs that nothing needs any more, the newest are kept for `redo` and `add`: this many,
/// and this many bytes.
const MOST_SPARE: (usize, u64) = (1000, 256 << 20);

pub async fn thin_out(courier: &Courier, inputs: PathBuf) -> Result<()> {
    let mut stored = spawn_blocking(move || newest_first(&inputs)).await??;
    // Finding what is needed takes reading the corpus.
    if past_the_limit(&stored, MOST_SPARE).is_empty() {
        return Ok(());
    }
    let needed = needed_files(courier).await?;
    spawn_blocking(move || {
        let real = needed.iter().flat_map(|path| path.canonicalize());
        let needed: HashSet<_> =
            (real.filter_map(|path| Some(path.parent()?.to_owned()))).collect();
        stored.retain(|(folder, _)| !needed.contains(folder));
        let mut old = past_the_limit(&stored, MOST_SPARE).iter();
        old.try_for_each(|(folder, _)| files::remove(folder))
    })
    .await?
}

/// Each input's folder, and its size.
fn newest_first(inputs: &Path) -> Result<Vec<(PathBuf, u64)>> {
    let measure = |entry: fs::DirEntry| {
        let files = fs::read_dir(entry.path()).ok()?.flatten();
        let size = files.flat_map(|file| file.metadata()).map(|f| f.len());
        Some((entry.path(), size.sum()))
    };
    let entries = fs::read_dir(inputs.canonicalize()?)?.flatten();
    let mut stored: Vec<_> = entries.filter_map(measure).collect();
    let time = |folder: &Path| folder.metadata().and_then(|found| found.modified()).ok();
    stored.sort_by_cached_key(|(folder, _)| Reverse(time(folder)));
    Ok(stored)
}

fn past_the_limit(stored: &[(PathBuf, u64)], (count, bytes): (usize, u64)) -> &[(PathBuf, u64)] {
    let mut total = 0;
    let fits = |(_, size): &&(PathBuf, u64)| {
        total += size;
        total <= bytes
    };
    &stored[stored.iter().take(count).take_while(fits).count()..]
}

/// Those of unfinished jobs and of the jobs of open regressions, and the corpus, which may link here.
async fn needed_files(courier: &Courier) -> Result<Vec<PathBuf>> {
    let mut needed = Vec::new();
    for suite in corpus::suites(&courier.service) {
        let entries = corpus::load(&courier.service, suite).await?;
        needed.extend(entries.into_iter().map(|entry| entry.path));
    }
    let mut tx = courier.db.read().await?;
    let (jobs, regressions) = (tx.unfinished_jobs().await?, tx.live_regressions().await?);
    let of_regressions = regressions.iter().filter_map(|regression| regression.job);
    for job in jobs.iter().map(|job| job.id).chain(of_regressions) {
        let reproducers = match tx.work(job).await? {
            Work::Bisect(order) => order.one_offs,
            Work::Replay { reproducers, .. } => reproducers,
            Work::Tip | Work::Fill(_) | Work::Suite(_) => continue,
        };
        needed.extend(reproducers.into_iter().filter_map(|one| match one.form {
            Form::Lit { path } => Some(path),
            Form::Command { .. } => None,
        }));
    }
    Ok(needed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_the_count_and_the_size_are_bounded() {
        let stored = [5, 5, 1, 1].map(|size| (PathBuf::new(), size));
        let dropped = |limit| past_the_limit(&stored, limit).len();
        assert_eq!([(4, 12), (3, 12), (4, 10)].map(dropped), [0, 1, 2]);
    }
}

//! Makes an untrusted reproducer of what a request brings, and keeps it under `inputs` in the state.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::task::spawn_blocking;

use super::grammar::Ask;
use super::{Request, gather};
use crate::corpus::{Dialect, Form, Reproducer};
use crate::db::Work;
use crate::delivery::Courier;
use crate::error::advise;
use crate::files;
use crate::intake::{self, Assembled};
use crate::probe::{self, vetting};
use crate::service::corpus;

/// Of the inputs that nothing needs any more, the newest are kept for `redo` and `add`: this many,
/// and this many bytes.
const MOST_SPARE: (usize, u64) = (1000, 256 << 20);

pub struct Input {
    pub reproducer: Reproducer,
    pub path: PathBuf,
    /// Those who will read the verdict could see the input already.
    pub may_quote: bool,
}

pub async fn take(courier: &Courier, request: &Request, ask: &Ask) -> Result<Input> {
    let config = &courier.service.config;
    let (link, name) = match ask.subject.as_deref() {
        Some(link) if gather::is_link(link) => (Some(link), None),
        name => (None, name.map(str::to_owned)),
    };
    let (pieces, may_quote) = gather::pieces(courier, request, link).await?;
    let (command, dialect) = (ask.command.clone(), config.dialect.clone());
    // A large file takes a while, and other requests have a deadline.
    let (file, mut reproducer) = spawn_blocking(move || {
        let has_default = dialect.default_run.is_some();
        let file = intake::assemble(&pieces, name.as_deref(), command.as_deref(), has_default)?;
        read(&file, &dialect).map(|reproducer| (file, reproducer))
    })
    .await??;
    probe::check_sandbox(&config.dialect.sandbox).await?;

    let inputs = config.state.join("inputs");
    let top = inputs.clone();
    let path = spawn_blocking(move || store(&file, &top)).await??;
    if let Err(error) = thin_out(courier, inputs).await {
        tracing::warn!(error = format!("{error:#}"), "Could not remove old inputs");
    }
    reproducer.form = Form::Lit { path: path.clone() };
    Ok(Input {
        reproducer,
        path,
        may_quote,
    })
}

/// From a scratch copy, so that what is refused is not kept.
fn read(file: &Assembled, dialect: &Dialect) -> Result<Reproducer> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(&file.name);
    fs::write(&path, &file.text)?;
    let read = Reproducer::of_file(&path, dialect).map_err(|error| {
        let cause = (error.to_string()).replace(&format!("{}/", folder.path().display()), "");
        advise(cause, "mend that line; no `RUN:` line is given to a shell")
    })?;
    let Some(reproducer) = read.filter(Reproducer::is_untrusted) else {
        let cause = "the input has no `RUN:` line that runs anything";
        let next_step = "give the command, as in `/bisect -- opt -O2 {}`";
        return Err(advise(cause, next_step));
    };
    // What the build has is checked again when there is one.
    vetting::check(&reproducer.lines, &dialect.sandbox, |_| true)
        .map_err(|why| advise(why, "change the command"))?;
    let name = file.name.clone();
    Ok(Reproducer { name, ..reproducer })
}

/// The same input has the same path, and so joins the same job.
fn store(file: &Assembled, inputs: &Path) -> Result<PathBuf> {
    let folder = inputs.join(files::key_of(&(&file.name, &file.text)));
    let path = std::path::absolute(folder.join(&file.name))?;
    fs::create_dir_all(&folder)?;
    files::replace(&path, file.text.as_bytes())?;
    Ok(path)
}

async fn thin_out(courier: &Courier, inputs: PathBuf) -> Result<()> {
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

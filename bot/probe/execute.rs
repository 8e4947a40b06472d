//! One run of a test, and its verdict.
//!
//! Every test starts in [`run_with_log`], which is what keeps an untrusted one in the sandbox.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::loans::Lent;
use super::runaway::Runaway;
use super::shell::{Ended, Shell};
use super::{Run, Test, confined};
use crate::corpus::is_executable;
use crate::files;
use crate::signature::Ending;
use crate::verdict::{Trouble, Verdict};

#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// The top of the build.
    pub root: &'a Path,
    pub scratch: &'a Path,
    /// Whether files in `root` may be removed. It may be the user's own folder.
    pub is_root_ours: bool,
}

pub async fn run_once(test: &Test, place: Place<'_>, limit: Duration) -> Result<Run> {
    Ok(run_with_log(test, place, limit).await?.0)
}

/// Also gives what the test printed: standard error, then standard output.
pub async fn run_with_log(
    test: &Test,
    place: Place<'_>,
    limit: Duration,
) -> Result<(Run, Vec<u8>)> {
    let mut run = Run {
        verdict: Verdict::Passes,
        duration: Duration::ZERO,
        limit,
    };
    if let Some(reason) = why_untestable(test, place.root) {
        run.verdict = Verdict::Untestable(reason);
        return Ok((run, Vec::new()));
    }
    let ended = match &test.reproducer.sandbox {
        Some(sandbox) => confined::run(test, sandbox, place.root, limit).await?,
        None => run_trusted(test, place, limit).await?,
    };
    let ended = match ended {
        Ok(ended) => ended,
        Err(refusal) => {
            run.verdict = Verdict::CannotRun(refusal);
            return Ok((run, Vec::new()));
        }
    };
    let output = ended.output;
    run.verdict = match Verdict::of(&test.reproducer, &output, ended.is_unexpected_success) {
        // Our disk is not the full one, so making room on it would not help.
        Err(trouble) if files::has_room(place.scratch) => Verdict::CannotRun(trouble.0),
        verdict => verdict?,
    };
    if let (Verdict::Fails(hang), Ending::TimedOut) = (&mut run.verdict, output.ending) {
        let limit = Duration::from_millis(limit.as_millis() as u64);
        hang.excerpt = format!("still running after {}", humantime::format_duration(limit));
    }
    run.duration = output.duration;
    Ok((run, output.log()))
}

/// The inner error says why it was stopped.
async fn run_trusted(
    test: &Test,
    place: Place<'_>,
    limit: Duration,
) -> Result<Result<Ended, String>> {
    let folder = tempfile::tempdir_in(place.scratch)?;
    let (root, scratch) = (place.root, folder.path());
    let _lent = Lent::copy_in(&test.loans, root)?;
    let shell = Shell::new(test, root, scratch)?;
    let runaway = Runaway::watch(Place { scratch, ..place })?;
    let kin = shell.kin();
    let ended = tokio::select! {
        ended = shell.run_to_end(test.reproducer.commands(scratch), limit) => ended,
        excess = runaway.caught(kin) => return runaway.clear_up(excess).map(Err),
    };
    // On a small disk it may have ended by filling it between two looks.
    if let Some(excess) = runaway.filled_disk() {
        return runaway.clear_up(excess).map(Err);
    }
    Trouble::check_disk(scratch)?;
    ended.map(Ok)
}

pub(super) async fn run_lines(
    test: &Test,
    root: &Path,
    scratch: &Path,
    limit: Duration,
) -> Result<Ended> {
    let shell = Shell::new(test, root, scratch)?;
    (shell.run_to_end(test.reproducer.commands(scratch), limit)).await
}

fn why_untestable(test: &Test, root: &Path) -> Option<String> {
    if let Some(directive) = &test.reproducer.unsupported {
        return Some(format!("ruled out by `{directive}` (see --feature)"));
    }
    let is_built = |tool: &&String| {
        test.bins
            .iter()
            .any(|bin| is_executable(&root.join(bin).join(tool)))
    };
    let missing = test.tools.iter().find(|tool| !is_built(tool))?;
    Some(format!("this build has no `{missing}`"))
}

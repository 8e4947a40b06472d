//! Runs many tests on one build, several at a time.

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::execute::{Place, run_once};
use super::{Job, Run};
use crate::verdict::Verdict;

/// The most that a time limit is stretched on a busy machine.
const MOST_STRETCH: f64 = 4.0;

pub async fn run_all(jobs: &[Job], place: Place<'_>, workers: usize) -> Result<Vec<Vec<Run>>> {
    let side_by_side = (0..jobs.len()).filter(|&index| !jobs[index].test.runs_alone);
    let start = |index: usize| async move {
        let mut runs = Vec::new();
        repeat_until_timeout(&jobs[index], place, &mut runs).await?;
        anyhow::Ok((index, runs))
    };
    let started: Vec<_> = side_by_side.map(start).collect();
    let finished: Vec<_> = stream::iter(started)
        .buffer_unordered(workers)
        .try_collect()
        .await?;
    let mut all = vec![Vec::new(); jobs.len()];
    finished
        .into_iter()
        .for_each(|(index, runs)| all[index] = runs);

    for (job, runs) in jobs.iter().zip(&mut all) {
        while !is_done(job, runs) || needs_recheck(runs) {
            match needs_recheck(runs) {
                true => recheck(job, place, runs).await?,
                false => repeat_until_timeout(job, place, runs).await?,
            }
        }
    }
    Ok(all)
}

async fn repeat_until_timeout(job: &Job, place: Place<'_>, runs: &mut Vec<Run>) -> Result<()> {
    while !is_done(job, runs) && !needs_recheck(runs) {
        runs.push(run_once(&job.test, place, job.limit).await?);
    }
    Ok(())
}

/// A timeout counts only if it happens again with no other test running, under a limit that allows
/// for whatever else the machine is doing.
async fn recheck(job: &Job, place: Place<'_>, runs: &mut Vec<Run>) -> Result<()> {
    let mut again = run_once(&job.test, place, job.limit.mul_f64(crowding())).await?;
    again.limit = job.limit;
    if !again.verdict.is_hang() {
        runs.pop();
    }
    runs.push(again);
    Ok(())
}

fn needs_recheck(runs: &[Run]) -> bool {
    runs.iter().filter(|run| run.verdict.is_hang()).count() == 1
}

fn is_done(job: &Job, runs: &[Run]) -> bool {
    let failures = runs
        .iter()
        .filter_map(|run| run.verdict.signature())
        .count();
    let is_untestable =
        |run: &Run| matches!(run.verdict, Verdict::Untestable(_) | Verdict::CannotRun(_));
    runs.len() >= job.runs.at_most as usize
        || failures >= job.runs.enough_failures as usize
        || runs.last().is_some_and(is_untestable)
}

/// Runnable processes for each core, where the system says.
fn crowding() -> f64 {
    let loads = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let load = loads.split(' ').next().and_then(|load| load.parse().ok());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (load.unwrap_or(0.0) / cores as f64).clamp(1.0, MOST_STRETCH)
}

//! Runs many tests on one build, several at a time.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::crew;
use super::execute::{Place, run_once};
use super::{Job, Run};
use crate::verdict::Verdict;

/// The most that a time limit is stretched on a busy machine.
const MOST_STRETCH: f64 = 4.0;

/// A job, and its runs so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    /// Its position among the jobs of its probe.
    pub number: usize,
    pub job: Job,
    pub runs: Vec<Run>,
}

/// Unless this `is_alone` on the machine, a task that times out is left unsettled.
pub async fn run_all(
    tasks: Vec<Task>,
    place: Place<'_>,
    workers: usize,
    is_alone: bool,
) -> Result<Vec<Task>> {
    let (in_turn, side_by_side): (Vec<_>, Vec<_>) =
        (tasks.into_iter()).partition(|task| is_alone || task.job.test.runs_alone);
    let (root, scratch) = (place.root.to_owned(), place.scratch.to_owned());
    let is_root_ours = place.is_root_ours;
    let advance = async move |task: Task| {
        let (root, scratch) = (root.as_path(), scratch.as_path());
        let place = Place {
            root,
            scratch,
            is_root_ours,
        };
        task.advance(place, false).await
    };
    let mut tasks = crew::work_through(side_by_side, workers, advance).await?;
    for task in in_turn {
        tasks.push(task.advance(place, is_alone).await?);
    }
    tasks.sort_by_key(|task| task.number);
    Ok(tasks)
}

impl Task {
    pub fn for_each(jobs: Vec<Job>) -> Vec<Self> {
        let task = |(number, job)| Self {
            number,
            job,
            runs: Vec::new(),
        };
        jobs.into_iter().enumerate().map(task).collect()
    }

    /// Whether its runs are complete, and can be believed.
    pub fn is_settled(&self) -> bool {
        self.has_enough_runs() && !self.needs_recheck()
    }

    async fn advance(mut self, place: Place<'_>, is_alone: bool) -> Result<Self> {
        while !self.is_settled() {
            match (self.needs_recheck(), is_alone) {
                (true, true) => self.recheck(place).await?,
                (true, false) => break,
                (false, _) => {
                    let run = run_once(&self.job.test, place, self.job.limit).await?;
                    self.job.is_hang_expected &= run.verdict.is_hang() && crowding() <= 1.0;
                    self.runs.push(run);
                }
            }
        }
        Ok(self)
    }

    /// A timeout counts only if it happens again with nothing else of ours running, under a limit
    /// that allows for whatever else the machine is doing.
    async fn recheck(&mut self, place: Place<'_>) -> Result<()> {
        let Job { test, limit, .. } = &self.job;
        let mut again = run_once(test, place, limit.mul_f64(crowding())).await?;
        again.limit = *limit;
        if !again.verdict.is_hang() {
            self.runs.pop();
        }
        self.runs.push(again);
        Ok(())
    }

    fn needs_recheck(&self) -> bool {
        let hangs = self.runs.iter().filter(|run| run.verdict.is_hang());
        hangs.count() == 1 && !self.job.is_hang_expected
    }

    fn has_enough_runs(&self) -> bool {
        let Self { job, runs, .. } = self;
        let failures = runs.iter().filter_map(|run| run.verdict.signature());
        let is_untestable =
            |run: &Run| matches!(run.verdict, Verdict::Untestable(_) | Verdict::CannotRun(_));
        runs.len() >= job.runs.at_most as usize
            || failures.count() >= job.runs.enough_failures as usize
            || runs.last().is_some_and(is_untestable)
    }
}

/// Runnable processes for each core, where the system says.
fn crowding() -> f64 {
    let loads = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let load = loads.split(' ').next().and_then(|load| load.parse().ok());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (load.unwrap_or(0.0) / cores as f64).clamp(1.0, MOST_STRETCH)
}

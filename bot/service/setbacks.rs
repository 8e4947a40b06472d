//! What follows an error. An outage of a disk or a remote is waited out, and anything else is tried
//! a few times.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};

use super::Service;
use crate::db::{Job, JobSetback, JobState, Priority, Tx, Work};
use crate::error::{Advice, is_outage};
use crate::files;
use crate::triage::Event;
use crate::verdict::Trouble;

/// The seconds to wait before each new try at a job that ended in an error.
const PAUSES: [i64; 2] = [2, 20];

/// After this, an outage counts against a job as any other error does.
const LONGEST_OUTAGE: Duration = Duration::from_secs(24 * 3600);

/// The jobs that wait for an outage to end, and since when.
#[derive(Default)]
pub struct Setbacks(HashMap<i64, Instant>);

/// The time until the next try, in an outage that began at `since`. It doubles up to a minute.
pub fn pause_in_outage(since: Instant) -> Duration {
    (since.elapsed()).clamp(Duration::from_secs(2), Duration::from_secs(60))
}

impl Setbacks {
    /// Puts the job off, or ends it as failed.
    pub async fn take(
        &mut self,
        service: &Service,
        tx: &mut Tx,
        (job, work): (&Job, &Work),
        error: &Error,
    ) -> Result<()> {
        let (cause, advice) = (format!("{error:#}"), error.downcast_ref::<Advice>());
        // The tip is tried again at each poll anyway, and its failure is an alarm.
        let may_wait = !matches!(work, Work::Tip) && may_pass(service, error);
        let since = may_wait.then(|| *self.0.entry(job.id).or_insert_with(Instant::now));
        let outage = since.filter(|since| since.elapsed() < LONGEST_OUTAGE);
        let pause = match outage {
            Some(since) => Some(pause_in_outage(since).as_secs().cast_signed()),
            // A person who is told what to mend would rather hear it at once.
            None if advice.is_some() && job.priority == Priority::Person => None,
            None => PAUSES.get(job.failures as usize).copied(),
        };
        let fate = if outage.is_some() { "waits" } else { "failed" };
        tracing::warn!(job = job.id, error = cause, "{} {fate}", job.title);
        if outage.is_some() && job.error.is_none() {
            let note = Event::Note(format!("Waiting to try again: {cause}"));
            tx.add_job_event(job.id, &note, None).await?;
        }
        let setback = JobSetback {
            error: &cause,
            hint: advice.map(|advice| advice.next_step.as_str()),
            seconds: pause.unwrap_or(0),
            is_failure: outage.is_none(),
        };
        tx.put_off_job(job.id, &setback).await?;
        if pause.is_none() {
            self.forget(job);
            give_up(tx, job, work, &cause).await?;
        }
        Ok(())
    }

    pub fn forget(&mut self, job: &Job) {
        self.0.remove(&job.id);
    }
}

/// A full disk shows in many ways, and not every tool says so.
fn may_pass(service: &Service, error: &Error) -> bool {
    let folders = [&service.config.state, service.config.work_folder()];
    match error.is::<Advice>() {
        true => is_outage(error),
        false => Trouble::is_in(error) || folders.into_iter().any(files::is_disk_full),
    }
}

async fn give_up(tx: &mut Tx, job: &Job, work: &Work, cause: &str) -> Result<()> {
    tx.end_job(job.id, JobState::Failed).await?;
    let commit = match work {
        Work::Fill(commit) => Some(commit.clone()),
        Work::Tip => tx.tip().await?.map(|tip| tip.id),
        _ => None,
    };
    match commit {
        Some(commit) => tx.give_up_on(&commit, cause).await,
        None => Ok(()),
    }
}

//! Follows the branch, the corpus and the clock, and queues the work that they call for.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;

use super::corpus::{self, MAIN};
use super::setbacks::pause_in_outage;
use super::{Service, regressions};
use crate::db::{Heartbeat, Priority, Work, now};
use crate::error::advise;
use crate::repo::Id;

/// The clock is read at least this often, since it may jump and the machine may sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// How long to wait when the database cannot be written.
const REST: Duration = Duration::from_secs(3);

pub async fn run(service: Arc<Service>) -> Infallible {
    let mut watcher = Watcher::default();
    loop {
        let next = watcher.look(&service).await.unwrap_or_else(|error| {
            tracing::warn!(error = format!("{error:#}"), "The watcher is held up");
            Timestamp::now() + REST
        });
        let wait = Duration::try_from(next.duration_since(Timestamp::now())).unwrap_or_default();
        let pushed = tokio::time::timeout(wait.min(LONGEST_SLEEP), service.pushed.notified());
        if pushed.await.is_ok() {
            watcher.due = None;
        }
    }
}

#[derive(Default)]
struct Watcher {
    last_seen: Option<(Id, String)>,
    /// The times of the last poll and of the next. Without them, one is due now.
    due: Option<Range<Timestamp>>,
    failing_since: Option<Instant>,
}

impl Watcher {
    /// Does what is due, and returns when more will be. An error is the database's.
    async fn look(&mut self, service: &Service) -> Result<Timestamp> {
        let (now, settings) = (Timestamp::now(), &service.settings);
        let due = match self.due.take().filter(|due| due.contains(&now)) {
            Some(due) => due,
            None => {
                let polled = poll(service, &mut self.last_seen).await;
                let since = self.failing_since.unwrap_or_else(Instant::now);
                self.failing_since = polled.is_err().then_some(since);
                beat(service, polled).await?;
                let again = (self.failing_since).map(|s| Timestamp::now() + pause_in_outage(s));
                let usual = settings.poll.after(now, &settings.time_zone);
                now..again.map_or(usual, |again| again.min(usual))
            }
        };
        let next_poll = self.due.insert(due).end;
        Ok(queue_due_suites(service).await?.min(next_poll))
    }
}

/// `last_seen` is the tip and the corpus for which a test was last queued.
async fn poll(service: &Service, last_seen: &mut Option<(Id, String)>) -> Result<()> {
    service.repo.try_to_refresh().await?;
    let tip = service.repo.resolve(&service.branch).await?;
    take_in(service, &tip).await?;

    let seen = Some((tip, corpus::stamp(service, MAIN).await?));
    let mut tx = service.db.write().await?;
    let is_in_hand = (tx.unfinished_jobs().await?.iter()).any(|job| job.kind == "tip");
    let is_wanting =
        (tx.tip().await?).is_some_and(|tip| tip.tested.is_none() || tip.trouble.is_some());
    if seen != *last_seen || is_wanting && !is_in_hand {
        tx.enqueue(&Work::Tip, Priority::Tip).await?;
    }
    tx.commit().await?;
    *last_seen = seen;
    service.wake_worker();
    Ok(())
}

/// Records the commits up to `tip`, and drops those that a force-push left behind.
pub async fn take_in(service: &Service, tip: &Id) -> Result<()> {
    let (repo, mut tx) = (&service.repo, service.db.read().await?);
    if tx.tip().await?.is_some_and(|known| known.id == *tip) {
        return Ok(());
    }
    let known = tx.commit_ids().await?.into_iter();
    let known: HashMap<Id, _> = known.map(|(id, position)| (Id(id), position)).collect();
    drop(tx);
    let (base, new) = if known.is_empty() {
        (0, first_commits(service, tip).await?)
    } else {
        match repo.line_from(known.keys().cloned().collect(), tip).await? {
            Some(line) => (known[&line[0]], line[1..].to_vec()),
            None => (0, vec![tip.clone()]),
        }
    };
    let commits = repo.describe_all(&new).await?;
    let dropped_culprits = regressions::culprits_not_in(service, tip).await?;
    let mut tx = service.db.write().await?;
    let dropped = tx.extend_branch(base, &commits).await?;
    regressions::forget_findings(&mut tx, &dropped_culprits).await?;
    tx.commit().await?;
    tracing::info!(
        tip = tip.0,
        new = commits.len(),
        dropped,
        "The branch moved"
    );
    Ok(())
}

async fn first_commits(service: &Service, tip: &Id) -> Result<Vec<Id>> {
    let Some(since) = &service.settings.since else {
        return Ok(vec![tip.clone()]);
    };
    let first = service.repo.resolve(since).await?;
    let line = service.repo.line_from([first].into(), tip).await?;
    line.ok_or_else(|| {
        let cause = format!(
            "`{since}` is not among the first parents of {}",
            service.branch
        );
        advise(cause, "give --since a commit from `git log --first-parent`")
    })
}

/// Records how the poll went, and logs that when it changes.
async fn beat(service: &Service, polled: Result<()>) -> Result<()> {
    let mut tx = service.db.write().await?;
    let last = (tx.heartbeat().await?).unwrap_or_else(|| service.heartbeat());
    let poll_error = polled.err().map(|error| format!("{error:#}"));
    match &poll_error {
        _ if poll_error == last.poll_error => {}
        Some(error) => tracing::warn!(error, "The poll failed, and will be tried again"),
        None => {
            tracing::info!("Polls succeed again");
            tx.hasten_jobs().await?;
        }
    }
    let heartbeat = match poll_error {
        None => service.heartbeat(),
        Some(_) => Heartbeat {
            poll_error,
            // It may be far ahead, if the clock was set back.
            poll_due: last.poll_due.min(now()),
            ..last
        },
    };
    tx.date_no_arrival_ahead().await?;
    tx.set_heartbeat(&heartbeat).await?;
    tx.commit().await
}

/// Queues each suite once, however many of its times have passed. Returns when the next is due.
async fn queue_due_suites(service: &Service) -> Result<Timestamp> {
    let (now, zone) = (Timestamp::now(), &service.settings.time_zone);
    let mut next = Timestamp::MAX;
    for (name, suite) in &service.settings.suites {
        let mut tx = service.db.write().await?;
        let known = tx
            .last_due(name)
            .await?
            .map(Timestamp::from_second)
            .transpose()?;
        let mut last = known.map_or(now, |known| known.min(now));
        if suite.schedule.after(last, zone) <= now {
            tx.enqueue(&Work::Suite(name.clone()), Priority::Scheduled)
                .await?;
            last = now;
        }
        tx.set_last_due(name, last.as_second()).await?;
        tx.commit().await?;
        next = next.min(suite.schedule.after(last, zone));
    }
    Ok(next)
}

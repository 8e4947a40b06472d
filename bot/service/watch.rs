//! Follows the branch, the corpus and the clock, and queues the work that they call for.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::corpus::{self, MAIN};
use super::{Service, regressions};
use crate::db::{Heartbeat, Priority, Work};
use crate::error::advise;
use crate::repo::Id;

/// The clock is read at least this often, since it may jump and the machine may sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

pub async fn run(service: Arc<Service>) -> Result<Infallible> {
    let mut last_seen = None;
    let mut polled = Timestamp::MIN;
    let settings = &service.settings;
    loop {
        let now = Timestamp::now();
        if polled == Timestamp::MIN
            || polled > now
            || settings.poll.after(polled, &settings.time_zone) <= now
        {
            polled = now;
            let result = poll(&service, &mut last_seen).await;
            beat(&service, result).await?;
        }
        let next_poll = settings.poll.after(polled, &settings.time_zone);
        let next = queue_due_suites(&service).await?.min(next_poll);
        let wait = Duration::try_from(next.duration_since(Timestamp::now())).unwrap_or_default();
        let pushed = tokio::time::timeout(wait.min(LONGEST_SLEEP), service.pushed.notified());
        if pushed.await.is_ok() {
            polled = Timestamp::MIN;
        }
    }
}

/// `last_seen` is the tip and the corpus for which a test was last queued.
async fn poll(service: &Service, last_seen: &mut Option<(Id, String)>) -> Result<()> {
    service.repo.refresh().await?;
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

async fn beat(service: &Service, polled: Result<()>) -> Result<()> {
    let mut tx = service.db.write().await?;
    let heartbeat = match (polled, tx.heartbeat().await?) {
        (Err(error), Some(last)) => {
            tracing::warn!(error = format!("{error:#}"), "The poll failed");
            Heartbeat {
                poll_error: Some(format!("{error:#}")),
                ..last
            }
        }
        _ => service.heartbeat(),
    };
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

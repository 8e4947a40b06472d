//! `firstbad serve`, less its pages: a watcher that queues work, and a worker that does it.
//!
//! Everything that matters is in the database before it is acted on, so the process may die at any
//! moment. The `watch`er follows the branch and the clock. The `worker` runs one job at a time
//! through [`Triage`]: a `routine` test of a commit, whose verdicts open and close `regressions`,
//! or a `bisection`, whose reports are their `answers`.

pub mod actions;
mod answers;
mod bisection;
pub mod corpus;
pub mod presence;
mod regressions;
mod routine;
mod setbacks;
pub mod status;
mod upkeep;
mod watch;
mod worker;

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Notify;
use tokio::sync::watch::{Receiver, Sender};
use tokio::task::JoinSet;

use crate::config::{Config, ServeConfig};
use crate::db::{Db, Heartbeat, now};
use crate::repo::Repo;
use crate::triage::{Observer, Triage};
use presence::Presence;

/// What the watcher, the worker and the pages share.
pub struct Service {
    pub config: Config,
    pub settings: ServeConfig,
    pub branch: String,
    /// Where the dashboard is.
    pub url: String,
    pub db: Db,
    pub repo: Repo,
    /// Also hears every job's events.
    observer: Observer,
    pushed: Notify,
    queued: Notify,
    changed: Sender<()>,
    _presence: Presence,
}

impl Service {
    /// Opens the state that `presence` has claimed, and puts back the job that was cut short.
    pub async fn open(
        presence: Presence,
        config: Config,
        settings: ServeConfig,
        url: String,
        observer: Observer,
    ) -> Result<(Arc<Self>, Triage)> {
        let triage = Triage::open_as_it_is(config, &observer).await?;
        let (config, repo, db) = triage.parts();
        let before = db.read().await?.heartbeat().await?;
        let is_same = |before: &Heartbeat| settings.branch.iter().all(|b| *b == before.branch);
        let before = before.filter(is_same);
        if before.is_none() {
            // With no branch to go on with, there is nothing to do or to show without the remote.
            repo.catch_up().await?;
        }
        let branch = (before.as_ref().map(|b| &b.branch)).or(settings.branch.as_ref());
        let branch = match branch {
            Some(branch) => branch.clone(),
            None => repo.default_branch().await?,
        };
        let service = Self {
            config: config.clone(),
            settings,
            branch,
            url,
            db: db.clone(),
            repo: repo.clone(),
            observer,
            pushed: Notify::new(),
            queued: Notify::new(),
            changed: Sender::new(()),
            _presence: presence,
        };
        let tip = service.repo.resolve(&service.branch).await?;
        corpus::check(&service)?;
        watch::take_in(&service, &tip).await?;

        let mut tx = service.db.write().await?;
        tx.requeue_running_jobs().await?;
        tx.keep_only_suites(&corpus::suites(&service)).await?;
        let mut heartbeat = service.heartbeat();
        if let Some(before) = before {
            // Nothing has been fetched yet, and a restart must not hide that fetches fail.
            let due = before
                .poll_error
                .as_ref()
                .map_or(now(), |_| before.poll_due);
            (heartbeat.polled, heartbeat.poll_due) = (before.polled, due);
            heartbeat.poll_error = before.poll_error;
        }
        tx.set_heartbeat(&heartbeat).await?;
        tx.commit().await?;
        Ok((Arc::new(service), triage))
    }

    /// Ends only if the watcher panics. Dropping it stops all work, and loses none.
    pub async fn run(self: &Arc<Self>, triage: Triage) -> Result<Infallible> {
        // In a task of its own, since the worker may hold its thread for a while.
        let mut watcher = JoinSet::new();
        watcher.spawn(watch::run(Arc::clone(self)));
        tokio::select! {
            Some(ended) = watcher.join_next() => Ok(ended?),
            never = worker::run(self, triage) => Ok(never),
        }
    }

    /// Looks at the branch now, rather than at the next poll.
    pub fn poll_now(&self) {
        self.pushed.notify_one();
    }

    /// Spares a job that was just queued or cancelled the wait for the worker's next look.
    pub fn wake_worker(&self) {
        self.queued.notify_one();
        self.note_change();
    }

    /// Tells those who follow the database that it is worth another look.
    pub fn note_change(&self) {
        self.changed.send_replace(());
    }

    pub fn changes(&self) -> Receiver<()> {
        self.changed.subscribe()
    }

    /// As of a poll that has just succeeded.
    fn heartbeat(&self) -> Heartbeat {
        let ServeConfig {
            poll,
            time_zone,
            stale_after,
            ..
        } = &self.settings;
        Heartbeat {
            repository: self.config.origin.to_string(),
            branch: self.branch.clone(),
            url: self.url.clone(),
            build: self.config.build.clone(),
            artifacts: self.config.artifacts.clone(),
            stale_after: stale_after.as_secs().try_into().unwrap_or(i64::MAX),
            polled: now(),
            poll_due: poll.after(jiff::Timestamp::now(), time_zone).as_second(),
            poll_error: None,
        }
    }
}

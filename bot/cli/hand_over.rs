//! A command that is aimed at a running service's state has the service do its work.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::config::Config;
use crate::corpus::Reproducer;
use crate::db::{Db, JobState, Order, Priority, Work};
use crate::error::advise;
use crate::report::{Replay, Report};
use crate::service::presence::Presence;
use crate::triage::{Bisection, Event, Observer, Triage};

/// How often the job is looked at.
const GLANCE: Duration = Duration::from_millis(100);

pub async fn bisect(
    config: Config,
    request: Bisection,
    observer: &Observer,
) -> Result<Vec<Report>> {
    let Some(service) = Running::on(&config).await? else {
        return Triage::open(config, observer)
            .await?
            .bisect(request, observer)
            .await;
    };
    let order = Order {
        goal: request.goal,
        good: request.good,
        bad: request.bad,
        names: Vec::new(),
        one_offs: request.reproducers,
        most_probes: request.most_probes,
        redo: request.redo,
    };
    let job = service.finish(&Work::Bisect(order), observer).await?;
    let reports = service.db.read().await?.reports_of(job).await?;
    Ok(reports.into_iter().map(|stored| stored.report).collect())
}

pub async fn replay(
    config: Config,
    revision: String,
    reproducers: Vec<Reproducer>,
    observer: &Observer,
) -> Result<Replay> {
    let Some(service) = Running::on(&config).await? else {
        let mut triage = Triage::open(config, observer).await?;
        return triage.replay(&revision, reproducers, observer).await;
    };
    let job = service
        .finish(
            &Work::Replay {
                revision,
                reproducers,
            },
            observer,
        )
        .await?;
    service.db.read().await?.job_result(job).await
}

struct Running {
    state: PathBuf,
    db: Db,
    url: String,
}

impl Running {
    /// The service builds in its own way, so a command that asks for another is refused.
    async fn on(config: &Config) -> Result<Option<Self>> {
        while Presence::is_claimed(&config.state) {
            if let Some(db) = Presence::database(&config.state).await?
                && let Some(theirs) = db.read().await?.heartbeat().await?
            {
                if config.build.is_some() && config.build != theirs.build
                    || !config.artifacts.is_empty() && config.artifacts != theirs.artifacts
                {
                    return Err(advise(
                        format!(
                            "a service with another --build or --artifact is using {}",
                            config.state.display()
                        ),
                        "leave those out to use the service's builds, or name another folder with --state",
                    ));
                }
                let state = config.state.clone();
                return Ok(Some(Self {
                    state,
                    db,
                    url: theirs.url,
                }));
            }
            // It is starting for the first time.
            tokio::time::sleep(GLANCE).await;
        }
        Ok(None)
    }

    /// Queues the work, and passes on its events until it is done. Returns its job.
    async fn finish(&self, work: &Work, observer: &Observer) -> Result<i64> {
        let mut tx = self.db.write().await?;
        let id = tx.enqueue(work, Priority::Person).await?;
        tx.commit().await?;
        let note = format!(
            "Handed to the running service as job {id}: {}/jobs/{id}",
            self.url
        );
        observer(Event::Note(note));
        let mut seen = 0;
        loop {
            let mut tx = self.db.read().await?;
            let job = tx.job(id).await?.context("the service dropped the job")?;
            for logged in tx.job_events(id, seen, u32::MAX).await? {
                seen = logged.id;
                observer(logged.event);
            }
            drop(tx);
            let (cause, next_step) = match job.state {
                JobState::Done => return Ok(id),
                JobState::Failed => (job.error.unwrap_or_default(), job.hint),
                JobState::Cancelled => (format!("job {id} was cancelled"), None),
                _ if !Presence::is_claimed(&self.state) => (
                    format!("the service stopped, and goes on with job {id} when it starts again"),
                    None,
                ),
                JobState::Queued | JobState::Running => {
                    tokio::time::sleep(GLANCE).await;
                    continue;
                }
            };
            let again = || "run the same command again; finished work is kept".to_owned();
            return Err(advise(cause, next_step.unwrap_or_else(again)));
        }
    }
}

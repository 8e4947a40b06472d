//! How things stand: what is broken, and whether the service can be believed about it.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::corpus::BUILD;
use crate::db::{Heartbeat, Job, JobState, Regression, State, Tx, Watched, now};
use crate::text::ago;

pub struct Status {
    pub heartbeat: Heartbeat,
    pub is_running: bool,
    pub tip: Option<Watched>,
    pub last_tested: Option<Watched>,
    /// Whole sentences, each a reason not to trust a lack of regressions.
    pub alarms: Vec<String>,
    /// Commits that are yet to be tested, gaps included.
    pub untested: u32,
    pub counts: Counts,
    /// Those that still fail, whether or not they alarm. Newest first.
    pub regressions: Vec<Regression>,
    pub jobs: Vec<Job>,
}

/// Of reproducers, by their newest verdicts.
#[derive(Clone, Copy, serde::Serialize)]
pub struct Counts {
    pub passes: u32,
    pub fails: u32,
    pub flaky: u32,
    pub untestable: u32,
}

impl Counts {
    pub fn total(self) -> u32 {
        self.passes + self.fails + self.flaky + self.untestable
    }
}

impl Status {
    /// `None` if no service has ever run on this state.
    pub async fn read(tx: &mut Tx, is_running: bool) -> Result<Option<Self>> {
        let Some(heartbeat) = tx.heartbeat().await? else {
            return Ok(None);
        };
        let counts = tx.count_states(BUILD).await?;
        let count = |state| counts.get(&state).copied().unwrap_or(0);
        let mut status = Self {
            heartbeat,
            is_running,
            tip: tx.tip().await?,
            last_tested: tx.newest_tested().await?,
            alarms: Vec::new(),
            untested: tx.count_untested().await?,
            counts: Counts {
                passes: count(State::Passes),
                fails: count(State::Fails),
                flaky: count(State::Flaky),
                untestable: count(State::Untestable),
            },
            regressions: tx.live_regressions().await?.into_iter().rev().collect(),
            jobs: tx.unfinished_jobs().await?,
        };
        status.alarms = status.find_alarms(tx).await?;
        Ok(Some(status))
    }

    /// A quiet branch is no alarm, however long ago its tip was tested.
    async fn find_alarms(&self, tx: &mut Tx) -> Result<Vec<String>> {
        let Heartbeat {
            branch,
            polled,
            poll_due,
            poll_error,
            stale_after,
            ..
        } = &self.heartbeat;
        let is_stale = |time: i64| now() - time > *stale_after;
        let mut alarms = Vec::new();
        if !self.is_running {
            alarms.push(format!(
                "The service is not running. It last looked at {branch} {}.",
                ago(*polled)
            ));
        } else if is_stale(*poll_due) {
            let why = poll_error
                .as_ref()
                .map(|error| format!(": {error}"))
                .unwrap_or_default();
            alarms.push(format!("{branch} was last fetched {}{why}.", ago(*polled)));
        }
        if tx.is_disk_full().await? {
            alarms.push("The disk of the state folder is full. Work waits for room.".to_owned());
        }
        let last = self
            .last_tested
            .as_ref()
            .map_or(0, |commit| commit.position);
        if let Some(waiting) = tx
            .commit_at(last + 1)
            .await?
            .filter(|c| is_stale(c.arrived))
        {
            let (id, when) = (waiting.id.short(), ago(waiting.arrived));
            alarms.push(format!(
                "Nothing has been tested from {id} on, which arrived {when}."
            ));
        }
        if let Some(why) = self.tip.as_ref().and_then(|tip| tip.trouble.as_ref()) {
            alarms.push(format!("The tip could not be tested: {why}"));
        }
        for Job { title, error, .. } in tx.failed_suites().await? {
            alarms.push(format!("{title}: {}", error.unwrap_or_default()));
        }
        if self.counts.untestable == self.counts.total().max(1) {
            alarms.push("None of the reproducers can be tested.".to_owned());
        }
        Ok(alarms)
    }

    pub fn alarming(&self) -> impl Iterator<Item = &Regression> {
        self.regressions
            .iter()
            .filter(|regression| regression.alarms())
    }

    pub fn running_job(&self) -> Option<&Job> {
        (self.jobs.iter()).find(|job| job.state == JobState::Running && self.is_running)
    }

    /// `regressions` holds the open ones, and `quiet` those that are flaky, accepted or snoozed.
    pub async fn json(&self, tx: &mut Tx) -> Result<Value> {
        let (mut open, mut quiet) = (Vec::new(), Vec::new());
        for regression in &self.regressions {
            let list = if regression.alarms() {
                &mut open
            } else {
                &mut quiet
            };
            list.push(regression_json(tx, regression).await?);
        }
        Ok(json!({
            "regressions": open,
            "quiet": quiet,
            "running": self.is_running,
            "stalled": !self.alarms.is_empty(),
            "alarms": self.alarms,
            "repository": self.heartbeat.repository,
            "branch": self.heartbeat.branch,
            "url": self.heartbeat.url,
            "polled": time(self.heartbeat.polled),
            "poll_error": self.heartbeat.poll_error,
            "tip": self.tip.as_ref().map(|tip| &tip.id),
            "last_tested": self.last_tested.as_ref().map(|commit| {
                json!({ "commit": commit.id, "time": commit.tested.map(time) })
            }),
            "untested": self.untested,
            "reproducers": self.counts,
            "jobs": self.jobs,
        }))
    }
}

/// What `bisect --json` gives, once there is a report, with the regression's own facts added.
pub async fn regression_json(tx: &mut Tx, regression: &Regression) -> Result<Value> {
    let symptoms = tx.symptoms_of(regression.id).await?;
    let stored = tx.report_on(regression).await?;
    let is_ours = |name: &String| symptoms.iter().any(|symptom| symptom.reproducer == *name);
    let mut result = match stored.as_ref().map(|stored| &stored.report) {
        Some(report) => {
            let ours = report
                .failures
                .iter()
                .find(|failure| is_ours(&failure.reproducer));
            report.json(ours.unwrap_or(&report.failures[0]))
        }
        None => json!({
            "outcome": null,
            "culprit": null,
            "suspects": [],
            "signature": symptoms.first().map(|symptom| &symptom.signature),
            "revert": { "status": "not-tried" },
        }),
    };
    let shown = symptoms
        .iter()
        .filter(|s| !s.is_cured || !regression.is_live());
    let own = json!({
        "id": regression.id,
        "state": regression.state,
        "title": regression.title,
        "reproducers": shown.map(|symptom| &symptom.reproducer).collect::<Vec<_>>(),
        "opened": time(regression.opened),
        "closed": regression.closed.map(time),
        "times_reopened": regression.times_reopened,
        "first_failing": regression.first_failing,
        "last_good": regression.last_good,
        "fixed_by": regression.fixed_by.as_ref().map(|commit| &commit.id),
        "merged_into": regression.merged_into,
        "snoozed_until": regression.snoozed_until.map(time),
        "job": regression.job,
        "held_back": regression.held_back,
    });
    for (key, value) in own.as_object().into_iter().flatten() {
        result[key] = value.clone();
    }
    Ok(result)
}

fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or_default()
}

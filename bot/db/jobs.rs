//! The job queue, and what jobs leave behind: their events and reports.
//!
//! Any process that can open the database may queue, follow or cancel a job. One worker runs them.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::{LONGEST_PAUSE, Regression, Slice, Tx, now};
use crate::corpus::Reproducer;
use crate::files;
use crate::repo::Id;
use crate::report::Report;
use crate::search::Goal;
use crate::text::counted;
use crate::triage::Event;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Work {
    /// Test the newest commit, whichever that is when the job starts.
    Tip,
    /// Test a commit that was passed over.
    Fill(Id),
    /// Run a scheduled suite on the newest commit that builds.
    Suite(String),
    Bisect(Order),
    /// Run reproducers on a revision, and keep the result with the job.
    Replay {
        revision: String,
        reproducers: Vec<Reproducer>,
    },
}

/// A bisection that has yet to meet the corpus.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Order {
    pub goal: Goal,
    pub good: Option<String>,
    /// The watched branch if not given.
    pub bad: Option<String>,
    /// Reproducers of the corpus and the suites, by name.
    pub names: Vec<String>,
    /// Reproducers from elsewhere. Their files must outlast the job.
    pub one_offs: Vec<Reproducer>,
    pub most_probes: Option<usize>,
    pub redo: Vec<String>,
}

/// Lowest first. Work that comes to an end outranks the tip, which on a busy branch never does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, sqlx::Type)]
#[serde(rename_all = "kebab-case")]
#[repr(i32)]
pub enum Priority {
    Background = 0,
    Tip = 10,
    Scheduled = 20,
    Regression = 30,
    Person = 40,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, sqlx::Type)]
#[serde(rename_all = "kebab-case")]
#[sqlx(rename_all = "kebab-case")]
pub enum JobState {
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
}

/// Without its [`Work`], which may be large.
#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct Job {
    pub id: i64,
    pub kind: String,
    pub title: String,
    pub priority: Priority,
    pub state: JobState,
    /// How many tries have ended in an error.
    pub failures: u32,
    pub created: i64,
    pub started: Option<i64>,
    pub ended: Option<i64>,
    /// What it is doing now.
    pub activity: Option<String>,
    pub error: Option<String>,
    pub hint: Option<String>,
}

/// Why a job is put off, and for how long.
pub struct JobSetback<'a> {
    pub error: &'a str,
    pub hint: Option<&'a str>,
    pub seconds: i64,
    /// It counts against the job, as an outage does not.
    pub is_failure: bool,
}

#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct JobEvent {
    pub id: i64,
    pub time: i64,
    #[sqlx(json)]
    pub event: Event,
    /// For a probe: how many commits it is from the new end.
    pub behind: Option<u32>,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct StoredReport {
    pub id: i64,
    pub job: i64,
    #[sqlx(json, rename = "body")]
    pub report: Report,
}

macro_rules! select_jobs {
    ($rest:literal) => {
        sqlx::query_as(concat!(
            "SELECT id, kind, title, priority, state, failures, created, started, ended, activity, \
             error, hint FROM jobs ",
            $rest
        ))
    };
}

impl Tx {
    /// Returns the id of the new job, or of an unfinished one with the same work, which then has
    /// the higher of the two priorities.
    pub async fn enqueue(&mut self, work: &Work, priority: Priority) -> Result<i64> {
        let json = serde_json::to_string(work)?;
        let key = files::key_of(&json);
        // What "the newest commit" means was settled when a running job started.
        let joins_running = !matches!(work, Work::Tip | Work::Suite(_));
        let joined = sqlx::query_scalar(
            "UPDATE jobs SET priority = max(priority, ?)
             WHERE (state = 'queued' OR state = 'running' AND ?) AND key = ? RETURNING id",
        );
        let joined = joined.bind(priority).bind(joins_running).bind(&key);
        if let Some(&id) = joined.fetch_all(&mut *self.0).await?.first() {
            return Ok(id);
        }
        let added = sqlx::query(
            "INSERT INTO jobs (key, kind, title, priority, state, created, work)
             VALUES (?, ?, ?, ?, 'queued', ?, ?)",
        );
        let (kind, title) = work.describe();
        let added = added.bind(key).bind(kind).bind(title).bind(priority);
        let added = added.bind(now()).bind(json);
        Ok(added.execute(&mut *self.0).await?.last_insert_rowid())
    }

    /// The queued job that should run first, of those that are not waiting to be tried again.
    pub async fn next_job(&mut self) -> Result<Option<Job>> {
        let query = select_jobs!(
            "WHERE state = 'queued' AND not_before - ? NOT BETWEEN 1 AND ?
             ORDER BY priority DESC, id LIMIT 1"
        );
        let query = query.bind(now()).bind(LONGEST_PAUSE);
        Ok(query.fetch_optional(&mut *self.0).await?)
    }

    pub async fn job(&mut self, id: i64) -> Result<Option<Job>> {
        let query = select_jobs!("WHERE id = ?").bind(id);
        Ok(query.fetch_optional(&mut *self.0).await?)
    }

    pub async fn work(&mut self, job: i64) -> Result<Work> {
        let query = sqlx::query_scalar("SELECT work FROM jobs WHERE id = ?").bind(job);
        let Json(work) = query.fetch_one(&mut *self.0).await?;
        Ok(work)
    }

    /// In the order in which they will end.
    pub async fn unfinished_jobs(&mut self) -> Result<Vec<Job>> {
        let query = select_jobs!(
            "WHERE state IN ('running', 'queued') ORDER BY state DESC, priority DESC, id"
        );
        Ok(query.fetch_all(&mut *self.0).await?)
    }

    /// The suites whose latest run, within the last week, ended in an error.
    pub async fn failed_suites(&mut self) -> Result<Vec<Job>> {
        let query =
            select_jobs!("WHERE state = 'failed' AND kind = 'suite' AND ended > ? - 7 * 86400");
        Ok(query.bind(now()).fetch_all(&mut *self.0).await?)
    }

    /// Newest first.
    pub async fn bisections(&mut self, slice: Slice) -> Result<Vec<Job>> {
        let query = select_jobs!("WHERE kind = 'bisect' ORDER BY id DESC LIMIT ? OFFSET ?");
        Ok(query
            .bind(slice.most)
            .bind(slice.skip)
            .fetch_all(&mut *self.0)
            .await?)
    }

    pub async fn start_job(&mut self, id: i64) -> Result<()> {
        let query = sqlx::query(
            "UPDATE jobs SET state = 'running', started = coalesce(started, ?) WHERE id = ?",
        );
        query.bind(now()).bind(id).execute(&mut *self.0).await?;
        Ok(())
    }

    /// Puts back whatever was running, which is no fault of the job's.
    pub async fn requeue_running_jobs(&mut self) -> Result<()> {
        let query = sqlx::query(
            "UPDATE jobs SET state = 'queued', activity = NULL WHERE state = 'running'",
        );
        query.execute(&mut *self.0).await?;
        Ok(())
    }

    /// Queues a running job again, to be tried after a pause.
    pub async fn put_off_job(&mut self, id: i64, setback: &JobSetback<'_>) -> Result<()> {
        let query = sqlx::query(
            "UPDATE jobs SET state = 'queued', failures = failures + ?, error = ?, hint = ?,
             not_before = ?, activity = NULL WHERE id = ? AND state = 'running'",
        );
        let query = query.bind(setback.is_failure).bind(setback.error);
        let query = query.bind(setback.hint).bind(now() + setback.seconds);
        query.bind(id).execute(&mut *self.0).await?;
        Ok(())
    }

    /// Ends the pauses of the jobs that were put off.
    pub async fn hasten_jobs(&mut self) -> Result<()> {
        let query = sqlx::query("UPDATE jobs SET not_before = 0 WHERE state = 'queued'");
        query.execute(&mut *self.0).await?;
        Ok(())
    }

    /// `false` if it had ended already. The worker notices a cancelled job, and stops it.
    pub async fn end_job(&mut self, id: i64, state: JobState) -> Result<bool> {
        let query = sqlx::query(
            "UPDATE jobs SET state = ?1, ended = ?2, activity = NULL,
             error = iif(?1 = 'failed', error, NULL), hint = iif(?1 = 'failed', hint, NULL)
             WHERE id = ?3 AND state IN ('queued', 'running')",
        );
        let query = query.bind(state).bind(now()).bind(id);
        Ok(query.execute(&mut *self.0).await?.rows_affected() > 0)
    }

    /// Drops ended jobs that nobody looks at again: their results are with the commits.
    pub async fn forget_routine_jobs(&mut self) -> Result<()> {
        let query = sqlx::query(
            "DELETE FROM jobs WHERE state IN ('done', 'failed', 'cancelled')
             AND (kind IN ('tip', 'fill') OR kind = 'replay' AND ended < ? - 7 * 86400
                  OR kind = 'suite' AND EXISTS (SELECT 1 FROM jobs later
                      WHERE later.key = jobs.key AND later.id > jobs.id AND later.ended))",
        );
        query.bind(now()).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn set_activity(&mut self, job: i64, activity: &str) -> Result<()> {
        let query = sqlx::query("UPDATE jobs SET activity = ? WHERE id = ? AND state = 'running'");
        query.bind(activity).bind(job).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn set_job_result(
        &mut self,
        job: i64,
        result: &(impl Serialize + Sync),
    ) -> Result<()> {
        let query = sqlx::query("UPDATE jobs SET result = ? WHERE id = ?");
        query
            .bind(Json(result))
            .bind(job)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }

    pub async fn job_result<T: serde::de::DeserializeOwned>(&mut self, job: i64) -> Result<T> {
        let query = sqlx::query_scalar("SELECT result FROM jobs WHERE id = ?").bind(job);
        let json: String = query.fetch_one(&mut *self.0).await?;
        Ok(serde_json::from_str(&json)?)
    }

    pub async fn add_job_event(
        &mut self,
        job: i64,
        event: &Event,
        behind: Option<u32>,
    ) -> Result<()> {
        let query = sqlx::query("INSERT INTO job_events VALUES (NULL, ?, ?, ?, ?)");
        let query = query.bind(job).bind(now()).bind(Json(event)).bind(behind);
        query.execute(&mut *self.0).await?;
        Ok(())
    }

    /// Those with ids above `after`, oldest first.
    pub async fn job_events(&mut self, job: i64, after: i64, most: u32) -> Result<Vec<JobEvent>> {
        let query =
            sqlx::query_as("SELECT * FROM job_events WHERE job = ? AND id > ? ORDER BY id LIMIT ?");
        Ok(query
            .bind(job)
            .bind(after)
            .bind(most)
            .fetch_all(&mut *self.0)
            .await?)
    }

    /// Replaces the job's earlier report with the same `answer`, and keeps its id.
    pub async fn save_report(&mut self, job: i64, answer: &str, report: &Report) -> Result<i64> {
        let query = sqlx::query_scalar(
            "INSERT INTO reports VALUES (NULL, ?, ?, ?, ?) ON CONFLICT (job, answer)
             DO UPDATE SET headline = excluded.headline, body = excluded.body RETURNING id",
        );
        let query = query.bind(job).bind(answer).bind(report.headline());
        Ok(query.bind(Json(report)).fetch_one(&mut *self.0).await?)
    }

    pub async fn report(&mut self, id: i64) -> Result<Option<StoredReport>> {
        let query = sqlx::query_as("SELECT * FROM reports WHERE id = ?").bind(id);
        Ok(query.fetch_optional(&mut *self.0).await?)
    }

    pub async fn report_on(&mut self, regression: &Regression) -> Result<Option<StoredReport>> {
        match &regression.finding {
            Some(finding) => self.report(finding.report).await,
            None => Ok(None),
        }
    }

    pub async fn reports_of(&mut self, job: i64) -> Result<Vec<StoredReport>> {
        let query = sqlx::query_as("SELECT * FROM reports WHERE job = ? ORDER BY id").bind(job);
        Ok(query.fetch_all(&mut *self.0).await?)
    }

    /// The id and headline of each of a job's reports.
    pub async fn headlines(&mut self, job: i64) -> Result<Vec<(i64, String)>> {
        let query = sqlx::query_as("SELECT id, headline FROM reports WHERE job = ? ORDER BY id");
        Ok(query.bind(job).fetch_all(&mut *self.0).await?)
    }
}

impl JobState {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

impl Work {
    /// Its kind, and a title for people.
    fn describe(&self) -> (&'static str, String) {
        match self {
            Self::Tip => ("tip", "Test the tip".to_owned()),
            Self::Fill(commit) => ("fill", format!("Fill in {}", commit.short())),
            Self::Suite(name) => ("suite", format!("Run the suite {name}")),
            Self::Replay { revision, .. } => ("replay", format!("Replay on {revision}")),
            Self::Bisect(order) => {
                let one_offs = order.one_offs.iter().map(|reproducer| &reproducer.name);
                let what = match order.names.iter().chain(one_offs).collect::<Vec<_>>()[..] {
                    [only] => only.clone(),
                    ref several => counted(several.len(), "reproducer"),
                };
                match order.goal {
                    Goal::Break => ("bisect", format!("Bisect {what}")),
                    Goal::Fix => ("bisect", format!("Find the fix for {what}")),
                }
            }
        }
    }
}

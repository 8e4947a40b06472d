//! The job queue.
//!
//! Any process that can open the database may queue, follow or cancel a job. One worker runs them.

use anyhow::Result;
use serde::Serialize;
use sqlx::types::Json;

use super::{LONGEST_PAUSE, Slice, Tx, Work, now};
use crate::files;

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
}

impl JobState {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

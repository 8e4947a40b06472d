//! Each `/bisect`, from its arrival until its job has ended.

use anyhow::Result;
use sqlx::types::Json;

use super::{LONGEST_PAUSE, Tx, now};
use crate::chat::Request;

/// A request that has yet to be dealt with.
#[derive(Debug, sqlx::FromRow)]
pub struct Received {
    pub id: i64,
    pub tries: u32,
    #[sqlx(json, rename = "body")]
    pub request: Request,
}

#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[sqlx(rename_all = "kebab-case")]
pub enum Dealt {
    Answered,
    /// Its sender may not give commands.
    Refused,
    /// It made work, and counts against its sender's limit.
    Started,
}

/// A job, and a channel in which somebody has asked for it.
#[derive(Debug, sqlx::FromRow)]
pub struct Following {
    pub job: i64,
    pub channel: String,
    pub user: String,
    /// The input came from there, so it and its logs may go back there.
    pub may_quote: bool,
}

impl Tx {
    /// `false` if it has been here before.
    pub async fn add_request(&mut self, scope: &str, request: &Request) -> Result<bool> {
        let query = sqlx::query(
            "INSERT INTO requests (key, scope, channel, user, received, body)
             VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        );
        // What a dry run has seen is still new to a real one.
        let key = format!("{scope}: {}", request.key);
        let query = query.bind(key).bind(scope).bind(&request.channel);
        let query = query.bind(&request.user).bind(now()).bind(Json(request));
        Ok(query.execute(&mut *self.0).await?.rows_affected() > 0)
    }

    pub async fn next_request(&mut self, scope: &str) -> Result<Option<Received>> {
        let query = sqlx::query_as(
            "SELECT * FROM requests INDEXED BY new_requests
             WHERE outcome IS NULL AND scope = ? AND not_before - ? NOT BETWEEN 1 AND ? ORDER BY id LIMIT 1",
        );
        let query = query.bind(scope).bind(now()).bind(LONGEST_PAUSE);
        Ok(query.fetch_optional(&mut *self.0).await?)
    }

    pub async fn put_off_request(&mut self, id: i64, seconds: i64) -> Result<()> {
        let query =
            sqlx::query("UPDATE requests SET tries = tries + 1, not_before = ? WHERE id = ?");
        let query = query.bind(now() + seconds).bind(id);
        query.execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn settle_request(&mut self, id: i64, outcome: Dealt) -> Result<()> {
        let query = sqlx::query("UPDATE requests SET outcome = ?, body = NULL WHERE id = ?");
        query.bind(outcome).bind(id).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn follow_job(&mut self, request: i64, job: i64, may_quote: bool) -> Result<()> {
        let query =
            sqlx::query("UPDATE requests SET job = ?, may_quote = ?, is_waiting = 1 WHERE id = ?");
        let query = query.bind(job).bind(may_quote).bind(request);
        query.execute(&mut *self.0).await?;
        Ok(())
    }

    /// One for each job that has yet to be seen to end, and each channel that waits for it.
    pub async fn followings(&mut self, scope: &str) -> Result<Vec<Following>> {
        let query = sqlx::query_as(
            "SELECT job, channel, min(user) AS user, max(may_quote) AS may_quote
             FROM requests INDEXED BY waiting_requests
             WHERE is_waiting AND scope = ? GROUP BY job, channel ORDER BY job",
        );
        Ok(query.bind(scope).fetch_all(&mut *self.0).await?)
    }

    pub async fn stop_following(&mut self, scope: &str, following: &Following) -> Result<()> {
        let query = sqlx::query(
            "UPDATE requests SET is_waiting = 0 WHERE job = ? AND scope = ? AND channel = ?",
        );
        let query = query.bind(following.job).bind(scope);
        query.bind(&following.channel).execute(&mut *self.0).await?;
        Ok(())
    }

    /// The latest jobs that were asked for in a channel, newest first.
    pub async fn asked_in(&mut self, scope: &str, channel: &str) -> Result<Vec<Following>> {
        let query = sqlx::query_as(
            "SELECT job, channel, user, may_quote FROM requests
             WHERE scope = ? AND channel = ? AND job IS NOT NULL ORDER BY id DESC LIMIT 100",
        );
        let query = query.bind(scope).bind(channel);
        Ok(query.fetch_all(&mut *self.0).await?)
    }

    /// How many of a user's requests of the last hour had this outcome.
    pub async fn count_requests(&mut self, scope: &str, user: &str, outcome: Dealt) -> Result<u32> {
        let query = sqlx::query_scalar(
            "SELECT count(*) FROM requests
             WHERE scope = ?1 AND user = ?2 AND received BETWEEN ?3 - 3599 AND ?3 AND outcome = ?4",
        );
        let query = query.bind(scope).bind(user).bind(now()).bind(outcome);
        Ok(query.fetch_one(&mut *self.0).await?)
    }

    /// How many unfinished jobs this user has started, and how many everybody has.
    pub async fn count_queued(&mut self, scope: &str, user: &str) -> Result<(u32, u32)> {
        let query = sqlx::query_as(
            "SELECT count(*) FILTER (WHERE scope = ? AND user = ?), count(*)
             FROM jobs JOIN requests ON job = jobs.id
             WHERE state IN ('queued', 'running') AND outcome = 'started'",
        );
        Ok(query.bind(scope).bind(user).fetch_one(&mut *self.0).await?)
    }
}

//! What the service last said of itself, and when its schedules last came due.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::Tx;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    pub repository: String,
    pub branch: String,
    /// The dashboard's address.
    pub url: String,
    pub build: Option<String>,
    pub artifacts: Vec<String>,
    /// In seconds: how far behind the branch it may be before that is an alarm.
    pub stale_after: i64,
    /// When the branch was last looked at with success.
    pub polled: i64,
    /// When the next look was due, as of that one.
    pub poll_due: i64,
    pub poll_error: Option<String>,
}

impl Tx {
    pub async fn heartbeat(&mut self) -> Result<Option<Heartbeat>> {
        let query = sqlx::query_scalar("SELECT body FROM heartbeat");
        Ok(query
            .fetch_optional(&mut *self.0)
            .await?
            .map(|Json(body)| body))
    }

    pub async fn set_heartbeat(&mut self, heartbeat: &Heartbeat) -> Result<()> {
        let query = sqlx::query("INSERT OR REPLACE INTO heartbeat VALUES (1, ?)");
        query.bind(Json(heartbeat)).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn last_due(&mut self, schedule: &str) -> Result<Option<i64>> {
        let query = sqlx::query_scalar("SELECT last_due FROM schedules WHERE name = ?");
        Ok(query.bind(schedule).fetch_optional(&mut *self.0).await?)
    }

    pub async fn set_last_due(&mut self, schedule: &str, time: i64) -> Result<()> {
        let query = sqlx::query("INSERT OR REPLACE INTO schedules VALUES (?, ?)");
        query
            .bind(schedule)
            .bind(time)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }
}

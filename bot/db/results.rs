//! What jobs leave behind: their results, events and reports.

use anyhow::Result;
use serde::Serialize;
use sqlx::types::Json;

use super::{Regression, Tx, now};
use crate::report::Report;
use crate::triage::Event;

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

impl Tx {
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

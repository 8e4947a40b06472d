//! The culprits that have been taken up on GitHub.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::{Fix, Tx, now};
use crate::repo::Id;

#[derive(Debug, sqlx::FromRow)]
pub struct Tracked {
    #[sqlx(try_from = "String")]
    pub culprit: Id,
    pub regression: i64,
    pub report: i64,
    #[sqlx(json(nullable))]
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Fixed(Option<Fix>),
    Accepted,
    /// The commit is no longer blamed, or no longer on the branch.
    Withdrawn,
}

impl Tx {
    /// Takes a culprit up, or up again. `false` if it is new and `daily_cap` others were within a day.
    pub async fn track(&mut self, scope: &str, tracked: &Tracked, daily_cap: u32) -> Result<bool> {
        let query = sqlx::query(
            "INSERT INTO tracked (scope, culprit, regression, report, admitted)
             SELECT ?1, ?2, ?3, ?4, ?5
             WHERE EXISTS (SELECT 1 FROM tracked WHERE scope = ?1 AND culprit = ?2)
             OR (SELECT count(*) FROM tracked WHERE scope = ?1 AND ?5 - admitted BETWEEN 0 AND 86399) < ?6
             ON CONFLICT DO UPDATE SET regression = ?3, report = ?4, ending = NULL, ended = NULL",
        );
        let query = query.bind(scope).bind(&tracked.culprit.0);
        let query = query.bind(tracked.regression).bind(tracked.report);
        let query = query.bind(now()).bind(daily_cap);
        Ok(query.execute(&mut *self.0).await?.rows_affected() > 0)
    }

    /// Those that are open, or ended so lately that their fix may yet be found.
    pub async fn tracked(&mut self, scope: &str) -> Result<Vec<Tracked>> {
        let query = sqlx::query_as(
            "SELECT * FROM tracked WHERE scope = ? AND (ended IS NULL OR ended > ? - 2 * 86400)
             ORDER BY admitted",
        );
        let query = query.bind(scope).bind(now());
        Ok(query.fetch_all(&mut *self.0).await?)
    }

    /// The regressions that have closed within a minute, with a culprit that was never taken up.
    pub async fn fixed_before_tracked(&mut self, scope: &str) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar(
            "SELECT id FROM regressions WHERE state = 'closed' AND culprit IS NOT NULL
             AND culprit NOT IN (SELECT culprit FROM tracked WHERE scope = ?)
             AND body ->> 'closed' > ? - 60",
        );
        let query = query.bind(scope).bind(now());
        Ok(query.fetch_all(&mut *self.0).await?)
    }

    pub async fn end_tracking(&mut self, scope: &str, culprit: &Id, ending: &Ending) -> Result<()> {
        let query = sqlx::query(
            "UPDATE tracked SET ending = ?, ended = coalesce(ended, ?)
             WHERE scope = ? AND culprit = ?",
        );
        let query = query.bind(Json(ending)).bind(now()).bind(scope);
        query.bind(&culprit.0).execute(&mut *self.0).await?;
        Ok(())
    }
}

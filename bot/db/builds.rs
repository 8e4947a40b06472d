//! Builds, and the runs made on them.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::Row;
use sqlx::sqlite::SqliteRow;
use sqlx::types::Json;

use super::Db;
use crate::probe::{Build, BuildFailure, Run, Survey};
use crate::search::{BuildId, Visit};

#[derive(Clone, Debug)]
pub struct BuildRecord {
    pub build: Build,
    pub visit: Visit,
}

#[derive(Clone, Debug)]
pub struct RunRecord {
    pub test: String,
    pub build: BuildId,
    pub visit: Visit,
    pub run: Run,
}

impl Db {
    /// Whether `folder` is where this database's first builds were made, or are about to be.
    ///
    /// A digest of that path is kept in the file's header, and so in every copy and backup.
    pub async fn began_at(&self, folder: &Path) -> Result<bool> {
        let digest = blake3::hash(folder.as_os_str().as_encoded_bytes());
        let [a, b, c, d, ..] = *digest.as_bytes();
        let here = i32::from_le_bytes([a, b, c, d]) | 1;
        let query = sqlx::query_scalar("PRAGMA user_version");
        let first: i32 = query.fetch_one(&self.0).await?;
        if first == 0 {
            let set = sqlx::AssertSqlSafe(format!("PRAGMA user_version = {here}"));
            sqlx::query(set).execute(&self.0).await?;
        }
        Ok(first == 0 || first == here)
    }

    /// Oldest first.
    pub async fn builds(&self, recipe: &str) -> Result<Vec<BuildRecord>> {
        let record = |row: SqliteRow| {
            let log: Option<String> = row.try_get("failure_log")?;
            let reason: Option<String> = row.try_get("failure_reason")?;
            let build = Build {
                id: row.try_get("id")?,
                source: row.try_get("source")?,
                slot: row.try_get::<u32, _>("slot")? as usize,
                clean: row.try_get("clean")?,
                after: row.try_get("after")?,
                failure: (reason.zip(log)).map(|(reason, log)| BuildFailure {
                    reason,
                    log,
                    is_lasting: true,
                }),
                artifacts: row.try_get("artifacts")?,
                duration: Duration::from_micros(row.try_get("micros")?),
            };
            let visit = row.try_get("visit")?;
            Ok(BuildRecord { build, visit })
        };
        let query = sqlx::query("SELECT * FROM builds WHERE recipe = ? ORDER BY position");
        Ok(query
            .bind(recipe)
            .try_map(record)
            .fetch_all(&self.0)
            .await?)
    }

    pub async fn add_build(&self, recipe: &str, record: &BuildRecord) -> Result<()> {
        let BuildRecord { build, visit } = record;
        sqlx::query("INSERT INTO builds VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
            .bind(build.id)
            .bind(recipe)
            .bind(&build.source)
            .bind(visit)
            .bind(build.clean)
            .bind(&build.after)
            .bind(build.failure.as_ref().map(|failure| &failure.reason))
            .bind(build.failure.as_ref().map(|failure| &failure.log))
            .bind(&build.artifacts)
            .bind(micros(build.duration))
            .bind(build.slot as i64)
            .execute(&self.0)
            .await?;
        Ok(())
    }

    /// Their runs go with them.
    pub async fn remove_builds(&self, ids: &[BuildId]) -> Result<()> {
        let query = sqlx::query("DELETE FROM builds WHERE id IN (SELECT value FROM json_each(?))");
        query.bind(Json(ids)).execute(&self.0).await?;
        Ok(())
    }

    /// Oldest first.
    pub async fn runs(&self, tests: &[&str]) -> Result<Vec<RunRecord>> {
        let record = |row: SqliteRow| {
            Ok(RunRecord {
                test: row.try_get("test")?,
                build: row.try_get("build")?,
                visit: row.try_get("visit")?,
                run: Run {
                    verdict: row.try_get::<Json<_>, _>("verdict")?.0,
                    duration: Duration::from_micros(row.try_get("micros")?),
                    limit: Duration::from_micros(row.try_get("limit_micros")?),
                },
            })
        };
        let query = sqlx::query(
            "SELECT * FROM runs WHERE test IN (SELECT value FROM json_each(?)) ORDER BY position",
        );
        Ok(query
            .bind(Json(tests))
            .try_map(record)
            .fetch_all(&self.0)
            .await?)
    }

    pub async fn add_runs(&self, records: &[&RunRecord]) -> Result<()> {
        let mut transaction = self.begin().await?;
        for record in records {
            sqlx::query("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?)")
                .bind(record.build)
                .bind(&record.test)
                .bind(record.visit)
                .bind(Json(&record.run.verdict))
                .bind(micros(record.run.duration))
                .bind(micros(record.run.limit))
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn remove_runs(&self, test: &str) -> Result<()> {
        sqlx::query("DELETE FROM runs WHERE test = ?")
            .bind(test)
            .execute(&self.0)
            .await?;
        Ok(())
    }

    pub async fn survey(&self, recipe: &str, source: &str) -> Result<Survey> {
        let query = sqlx::query_scalar("SELECT found FROM surveys WHERE recipe = ? AND source = ?");
        let found: Option<Json<Survey>> = query
            .bind(recipe)
            .bind(source)
            .fetch_optional(&self.0)
            .await?;
        Ok(found.map(|json| json.0).unwrap_or_default())
    }

    pub async fn surroundings<T: DeserializeOwned + Send + Unpin + 'static>(
        &self,
        test: &str,
    ) -> Result<Option<T>> {
        let query = sqlx::query_scalar("SELECT found FROM surroundings WHERE test = ?");
        let found: Option<Json<T>> = query.bind(test).fetch_optional(&self.0).await?;
        Ok(found.map(|json| json.0))
    }

    pub async fn set_surroundings(
        &self,
        test: &str,
        found: &(impl Serialize + Sync),
    ) -> Result<()> {
        let query = sqlx::query("INSERT OR REPLACE INTO surroundings VALUES (?, ?)");
        query.bind(test).bind(Json(found)).execute(&self.0).await?;
        Ok(())
    }

    pub async fn set_survey(&self, recipe: &str, source: &str, survey: &Survey) -> Result<()> {
        let query = sqlx::query("INSERT OR REPLACE INTO surveys VALUES (?, ?, ?)");
        query
            .bind(recipe)
            .bind(source)
            .bind(Json(survey))
            .execute(&self.0)
            .await?;
        Ok(())
    }
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

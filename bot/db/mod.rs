//! The state that outlives a command, in SQLite. A file for each group of tables.

mod branches;
mod builds;

use std::path::Path;

use anyhow::{Context, Result};
use sqlx::SqlitePool;
use sqlx::migrate::MigrateError;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

use crate::error::advise;
pub use branches::BranchTip;
pub use builds::{BuildRecord, RunRecord};

#[derive(Clone)]
pub struct Db(SqlitePool);

impl Db {
    /// Opens or creates the database in a state folder, and brings its tables up to date.
    pub async fn open(state: &Path) -> Result<Self> {
        let path = state.join("firstbad.db");
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Normal);
        let pool = SqlitePoolOptions::new()
            .max_connections(4)
            .connect_with(options)
            .await;
        let pool = pool.with_context(|| format!("cannot open {}", path.display()))?;
        match sqlx::migrate!().run(&pool).await {
            Err(MigrateError::VersionMissing(_)) => Err(advise(
                format!("{} was written by a newer firstbad", path.display()),
                "upgrade firstbad, or use another folder with --state",
            )),
            migrated => Ok(migrated.map(|()| Self(pool))?),
        }
    }

    /// Takes the write lock at once: a transaction that reads first can fail on its first write.
    async fn begin(&self) -> Result<sqlx::Transaction<'static, sqlx::Sqlite>> {
        Ok(self.0.begin_with("BEGIN IMMEDIATE").await?)
    }
}

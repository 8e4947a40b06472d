//! The state that outlives a command, in SQLite. A file for each group of tables.

mod branches;
mod browse;
mod builds;
mod commits;
mod heartbeat;
mod jobs;
mod outbox;
mod regressions;
mod requests;
mod results;
mod tracked;
mod verdicts;
mod version;
mod work;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

pub use branches::BranchTip;
pub use browse::{BuildRow, Change, Listed, Slice, Summarized};
pub use builds::{BuildRecord, RunRecord};
pub use commits::{Position, Replayed, Watched};
pub use heartbeat::Heartbeat;
pub use jobs::{Job, JobSetback, JobState, Priority};
pub use outbox::Letter;
pub use regressions::{Finding, Fix, Happened, Milestone, Regression, Stage, Symptom};
pub use requests::{Dealt, Following, Received};
pub use results::{JobEvent, StoredReport};
pub use tracked::{Ending, Tracked};
pub use verdicts::{Mark, Observed, Standing, State};
pub use work::{Order, Work};

const FILE_NAME: &str = "firstbad.db";

/// In seconds. Nothing is put off for longer, so a `not_before` that is further ahead was set before
/// the clock went back, and is due.
pub const LONGEST_PAUSE: i64 = 900;

#[derive(Clone)]
pub struct Db(SqlitePool);

/// A transaction, through which the service's tables are read and written. Dropping it undoes it.
pub struct Tx(sqlx::Transaction<'static, sqlx::Sqlite>);

impl Db {
    /// Opens or creates the database in a state folder, and brings its tables up to date.
    pub async fn open(state: &Path) -> Result<Self> {
        Self::refuse_if_newer(state).await?;
        let path = state.join(FILE_NAME);
        let options = options(&path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Normal)
            // After a large transaction the log would otherwise stay as large.
            .pragma("journal_size_limit", (8 << 20).to_string());
        let pool = SqlitePoolOptions::new()
            .max_connections(6)
            .connect_with(options)
            .await;
        let pool = pool.with_context(|| format!("cannot open {}", path.display()))?;
        version::MIGRATOR.run(&pool).await?;
        Ok(Self(pool))
    }

    /// Opens the database of a state folder that has one.
    pub async fn join(state: &Path) -> Result<Option<Self>> {
        match state.join(FILE_NAME).exists() {
            true => Self::open(state).await.map(Some),
            false => Ok(None),
        }
    }

    /// Sees the tables as they stand at its first query, and holds up no writer.
    pub async fn read(&self) -> Result<Tx> {
        Ok(Tx(self.0.begin().await?))
    }

    pub async fn write(&self) -> Result<Tx> {
        self.begin().await.map(Tx)
    }

    /// Takes the write lock at once: a transaction that reads first can fail on its first write.
    async fn begin(&self) -> Result<sqlx::Transaction<'static, sqlx::Sqlite>> {
        Ok(self.0.begin_with("BEGIN IMMEDIATE").await?)
    }
}

impl Tx {
    pub async fn is_disk_full(&mut self) -> Result<bool> {
        let query = sqlx::query_scalar("SELECT CAST(file AS BLOB) FROM pragma_database_list");
        let file: Vec<u8> = query.fetch_one(&mut *self.0).await?;
        Ok(crate::files::is_disk_full(
            OsStr::from_bytes(&file).as_ref(),
        ))
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.0.commit().await?)
    }
}

fn options(path: &Path) -> SqliteConnectOptions {
    let options = SqliteConnectOptions::new().filename(path);
    options.busy_timeout(std::time::Duration::from_secs(60))
}

/// The time as the tables hold it: in seconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

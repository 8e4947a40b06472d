//! Which firstbad a database belongs to, found without writing to it.

use std::path::Path;

use anyhow::{Context, Result};
use sqlx::migrate::Migrator;
use sqlx::{ConnectOptions, Connection};

use super::{Db, FILE_NAME, options};
use crate::error::advise;

pub(super) static MIGRATOR: Migrator = sqlx::migrate!();

impl Db {
    /// Whether opening the state's database would change its tables. One from a newer firstbad is
    /// an error.
    pub async fn is_outdated(state: &Path) -> Result<bool> {
        let path = state.join(FILE_NAME);
        if !path.exists() {
            return Ok(false);
        }
        let applied = applied_migrations(&path).await;
        let applied = applied.with_context(|| format!("cannot open {}", path.display()))?;
        let is_ours = |(version, checksum): &(i64, Vec<u8>)| {
            (MIGRATOR.iter()).any(|ours| ours.version == *version && *ours.checksum == **checksum)
        };
        if !applied.iter().all(is_ours) {
            return Err(advise(
                format!("{} was written by a newer firstbad", path.display()),
                "upgrade firstbad, restore an older backup, or use another folder with --state",
            ));
        }
        Ok(applied.len() < MIGRATOR.iter().len())
    }

    pub(super) async fn refuse_if_newer(state: &Path) -> Result<()> {
        Self::is_outdated(state).await.map(drop)
    }
}

/// A connection that could write would fold the write-ahead log into the file as it closed.
async fn applied_migrations(path: &Path) -> sqlx::Result<Vec<(i64, Vec<u8>)>> {
    let mut connection = options(path).read_only(true).connect().await?;
    let table = sqlx::query("SELECT 1 FROM sqlite_schema WHERE name = '_sqlx_migrations'");
    let mut applied = Vec::new();
    if table.fetch_optional(&mut connection).await?.is_some() {
        let query = sqlx::query_as("SELECT version, checksum FROM _sqlx_migrations");
        applied = query.fetch_all(&mut connection).await?;
    }
    connection.close().await?;
    Ok(applied)
}

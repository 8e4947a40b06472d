//! The watched branch, commit by commit, and which suites have run on each.

use anyhow::Result;
use serde::Serialize;

use super::{Tx, now};
use crate::repo::{Commit, Id};

/// A commit's place on the watched branch's first-parent line. Later commits have higher ones.
pub type Position = i64;

#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct Watched {
    pub position: Position,
    #[sqlx(try_from = "String")]
    pub id: Id,
    pub subject: String,
    pub author: String,
    pub committed: i64,
    pub arrived: i64,
    /// When it was built and replayed, or found not to build.
    pub tested: Option<i64>,
    /// Why testing it was given up.
    pub trouble: Option<String>,
}

/// One suite's run on one commit.
#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct Replayed {
    pub suite: String,
    pub position: Position,
    /// Equal for equal artifacts and reproducers. Missing where builds are not stored.
    pub fingerprint: Option<String>,
    /// Nothing was run, since a neighbour has the same fingerprint.
    pub was_spared: bool,
    /// How many of its reproducers fail there.
    pub failing: u32,
}

impl From<String> for Id {
    fn from(id: String) -> Self {
        Self(id)
    }
}

impl Tx {
    /// Makes `commits` follow `base`, in place of whatever did. Returns how many were dropped.
    pub async fn extend_branch(&mut self, base: Position, commits: &[Commit]) -> Result<u64> {
        let dropped = sqlx::query("DELETE FROM commits WHERE position > ?").bind(base);
        let dropped = dropped.execute(&mut *self.0).await?.rows_affected();
        // The old tip is no longer tried at each poll, so it gets its turn as a gap.
        let forgiven = sqlx::query("UPDATE commits SET trouble = NULL WHERE position = ?");
        forgiven.bind(base).execute(&mut *self.0).await?;
        for (position, commit) in (base + 1..).zip(commits) {
            sqlx::query("INSERT INTO commits VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)")
                .bind(position)
                .bind(&commit.id.0)
                .bind(&commit.subject)
                .bind(&commit.author)
                .bind(commit.time.as_second())
                .bind(now())
                .execute(&mut *self.0)
                .await?;
        }
        Ok(dropped)
    }

    pub async fn commit_ids(&mut self) -> Result<Vec<(String, Position)>> {
        let query = sqlx::query_as("SELECT id, position FROM commits");
        Ok(query.fetch_all(&mut *self.0).await?)
    }

    pub async fn watched(&mut self, id: &Id) -> Result<Option<Watched>> {
        let query = sqlx::query_as("SELECT * FROM commits WHERE id = ?").bind(&id.0);
        Ok(query.fetch_optional(&mut *self.0).await?)
    }

    /// Up to `most` commits, from `last` backwards.
    pub async fn commits_up_to(&mut self, last: Position, most: u32) -> Result<Vec<Watched>> {
        let query = sqlx::query_as(
            "SELECT * FROM commits WHERE position <= ? ORDER BY position DESC LIMIT ?",
        );
        Ok(query.bind(last).bind(most).fetch_all(&mut *self.0).await?)
    }

    pub async fn commit_at(&mut self, position: Position) -> Result<Option<Watched>> {
        let query = sqlx::query_as("SELECT * FROM commits WHERE position = ?").bind(position);
        Ok(query.fetch_optional(&mut *self.0).await?)
    }

    pub async fn tip(&mut self) -> Result<Option<Watched>> {
        Ok(self.commits_up_to(Position::MAX, 1).await?.pop())
    }

    pub async fn newest_tested(&mut self) -> Result<Option<Watched>> {
        let query = sqlx::query_as(
            "SELECT * FROM commits WHERE tested IS NOT NULL ORDER BY position DESC LIMIT 1",
        );
        Ok(query.fetch_optional(&mut *self.0).await?)
    }

    /// The newest commit that was passed over, and has not been given up.
    pub async fn newest_gap(&mut self) -> Result<Option<Watched>> {
        let before = self.newest_tested().await?.map_or(0, |last| last.position);
        let query = sqlx::query_as(
            "SELECT * FROM commits WHERE tested IS NULL AND trouble IS NULL AND position < ?
             ORDER BY position DESC LIMIT 1",
        );
        Ok(query.bind(before).fetch_optional(&mut *self.0).await?)
    }

    pub async fn count_untested(&mut self) -> Result<u32> {
        let query = sqlx::query_scalar("SELECT count(*) FROM commits WHERE tested IS NULL");
        Ok(query.fetch_one(&mut *self.0).await?)
    }

    /// After the clock was set back, a commit would otherwise wait that much longer for its alarm.
    pub async fn date_no_arrival_ahead(&mut self) -> Result<()> {
        let query = "UPDATE commits SET arrived = ?1 WHERE tested IS NULL AND arrived > ?1";
        sqlx::query(query).bind(now()).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn mark_tested(&mut self, position: Position) -> Result<()> {
        let query = sqlx::query("UPDATE commits SET tested = ?, trouble = NULL WHERE position = ?");
        query
            .bind(now())
            .bind(position)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }

    pub async fn give_up_on(&mut self, commit: &Id, why: &str) -> Result<()> {
        let query = sqlx::query("UPDATE commits SET trouble = ? WHERE id = ?");
        query
            .bind(why)
            .bind(&commit.0)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }

    pub async fn add_replay(&mut self, replay: &Replayed) -> Result<()> {
        sqlx::query("INSERT OR REPLACE INTO replays VALUES (?, ?, ?, ?, ?)")
            .bind(&replay.suite)
            .bind(replay.position)
            .bind(&replay.fingerprint)
            .bind(replay.was_spared)
            .bind(replay.failing)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }

    /// The suite's last run at or before `position`.
    pub async fn replay_up_to(
        &mut self,
        suite: &str,
        position: Position,
    ) -> Result<Option<Replayed>> {
        let query = sqlx::query_as(
            "SELECT * FROM replays WHERE suite = ? AND position <= ? ORDER BY position DESC LIMIT 1",
        );
        let query = query.bind(suite).bind(position);
        Ok(query.fetch_optional(&mut *self.0).await?)
    }

    pub async fn replay_after(
        &mut self,
        suite: &str,
        position: Position,
    ) -> Result<Option<Replayed>> {
        let query = sqlx::query_as(
            "SELECT * FROM replays WHERE suite = ? AND position > ? ORDER BY position LIMIT 1",
        );
        let query = query.bind(suite).bind(position);
        Ok(query.fetch_optional(&mut *self.0).await?)
    }

    pub async fn replays_between(
        &mut self,
        first: Position,
        last: Position,
    ) -> Result<Vec<Replayed>> {
        let query = sqlx::query_as("SELECT * FROM replays WHERE position BETWEEN ? AND ?");
        Ok(query.bind(first).bind(last).fetch_all(&mut *self.0).await?)
    }

    /// The newest commit on which `suite` has run.
    pub async fn head_of(&mut self, suite: &str) -> Result<Option<Watched>> {
        match self.replay_up_to(suite, Position::MAX).await? {
            Some(replay) => self.commit_at(replay.position).await,
            None => Ok(None),
        }
    }
}

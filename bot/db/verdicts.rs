//! What each reproducer does along the watched branch, kept as its changes of verdict.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use sqlx::types::Json;

use super::{Position, Tx};
use crate::signature::Signature;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, serde::Deserialize, sqlx::Type)]
#[serde(rename_all = "kebab-case")]
#[sqlx(rename_all = "kebab-case")]
pub enum State {
    Passes,
    Fails,
    /// It both passed and failed on one build.
    Flaky,
    Untestable,
}

/// All the runs of one reproducer on one commit, summed up.
#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct Mark {
    pub state: State,
    /// The failure's title, or why it cannot be tested.
    pub title: String,
    #[sqlx(json(nullable))]
    pub signature: Option<Signature>,
}

/// A reproducer, and what it did on the commit being recorded.
pub struct Observed {
    pub name: String,
    pub path: Option<String>,
    /// Changes when the reproducer is edited.
    pub version: String,
    pub mark: Mark,
}

/// A reproducer, and its mark as of some position.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Standing {
    pub id: i64,
    pub name: String,
    pub path: Option<String>,
    pub version: String,
    /// Where this version was first run. Older marks are those of other versions.
    pub since: Position,
    #[sqlx(flatten)]
    pub mark: Mark,
}

impl Mark {
    pub fn is_like(&self, other: &Self) -> bool {
        let key = |mark: &Self| mark.signature.as_ref().map(|found| found.key.clone());
        self.state == other.state && key(self) == key(other)
    }
}

impl Standing {
    pub fn into_observed(self) -> Observed {
        Observed {
            name: self.name,
            path: self.path,
            version: self.version,
            mark: self.mark,
        }
    }
}

impl Tx {
    /// The suite's reproducers that had been run by `position`, by name.
    pub async fn standings(
        &mut self,
        suite: &str,
        position: Position,
    ) -> Result<HashMap<String, Standing>> {
        let query = sqlx::query_as(
            "SELECT id, name, path, version, since, c.* FROM reproducers JOIN changes c ON reproducer = id
             AND position = (SELECT max(position) FROM changes WHERE reproducer = id AND position <= ?)
             WHERE suite = ?",
        );
        let all: Vec<Standing> = query
            .bind(position)
            .bind(suite)
            .fetch_all(&mut *self.0)
            .await?;
        Ok(all.into_iter().map(|one| (one.name.clone(), one)).collect())
    }

    /// Records a suite's run at `position`, which may lie between two earlier runs. At the suite's
    /// newest position `observed` is the whole suite, and reproducers that it lacks are dropped.
    pub async fn record(
        &mut self,
        suite: &str,
        position: Position,
        observed: &[Observed],
    ) -> Result<()> {
        let next = self.replay_after(suite, position).await?;
        let mut standings = self.standings(suite, position).await?;
        let later = match &next {
            Some(next) => self.standings(suite, next.position).await?,
            None => HashMap::new(),
        };
        for new in observed {
            let old = standings.remove(&new.name);
            let is_same_version = |old: &&Standing| old.version == new.version;
            let id = match (old.as_ref().filter(is_same_version), &next) {
                (Some(old), _) if old.since <= position => old.id,
                (_, None) => self.add_version(suite, position, new).await?,
                // The past is not rewritten with what today's version does there.
                (_, Some(_)) => continue,
            };
            if old.is_some_and(|old| old.mark.is_like(&new.mark)) {
                continue;
            }
            self.set_mark(id, position, &new.mark).await?;
            if let Some((next, later)) = next.as_ref().zip(later.get(&new.name)) {
                self.set_mark(id, next.position, &later.mark).await?;
            }
        }
        if next.is_none() {
            let names: Vec<&str> = observed.iter().map(|new| new.name.as_str()).collect();
            let query = sqlx::query(
                "DELETE FROM reproducers WHERE suite = ? AND name NOT IN (SELECT value FROM json_each(?))",
            );
            query
                .bind(suite)
                .bind(Json(names))
                .execute(&mut *self.0)
                .await?;
        }
        Ok(())
    }

    async fn add_version(&mut self, suite: &str, since: Position, new: &Observed) -> Result<i64> {
        let query = sqlx::query_scalar(
            "INSERT INTO reproducers (name, suite, path, version, since) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT (name) DO UPDATE SET (suite, path, version, since) = (?2, ?3, ?4, ?5)
             RETURNING id",
        );
        let query = query.bind(&new.name).bind(suite).bind(&new.path);
        let query = query.bind(&new.version).bind(since);
        Ok(query.fetch_one(&mut *self.0).await?)
    }

    /// Leaves a row at `position` only if the mark differs from the one before.
    async fn set_mark(&mut self, reproducer: i64, position: Position, mark: &Mark) -> Result<()> {
        let before = sqlx::query_as(
            "SELECT * FROM changes WHERE reproducer = ? AND position < ? ORDER BY position DESC LIMIT 1",
        );
        let before = before.bind(reproducer).bind(position);
        let before: Option<Mark> = before.fetch_optional(&mut *self.0).await?;
        let query = if before.is_some_and(|before| before.is_like(mark)) {
            sqlx::query("DELETE FROM changes WHERE reproducer = ? AND position = ?")
                .bind(reproducer)
                .bind(position)
        } else {
            sqlx::query("INSERT OR REPLACE INTO changes VALUES (?, ?, ?, ?, ?)")
                .bind(reproducer)
                .bind(position)
                .bind(mark.state)
                .bind(&mark.title)
                .bind(mark.signature.as_ref().map(Json))
        };
        query.execute(&mut *self.0).await?;
        Ok(())
    }

    /// Marks as flaky a reproducer that was thought to fail always.
    pub async fn mark_flaky(&mut self, name: &str) -> Result<()> {
        let query = sqlx::query(
            "INSERT OR REPLACE INTO changes SELECT id, position, 'flaky', c.title, signature
             FROM reproducers JOIN changes c ON reproducer = id AND position = changed
             WHERE name = ? AND c.state = 'fails'",
        );
        query.bind(name).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn keep_only_suites(&mut self, suites: &[&str]) -> Result<()> {
        let query = sqlx::query(
            "DELETE FROM reproducers WHERE suite NOT IN (SELECT value FROM json_each(?))",
        );
        query.bind(Json(suites)).execute(&mut *self.0).await?;
        Ok(())
    }

    /// How many reproducers are in each state now, leaving out those of `but_suite`.
    pub async fn count_states(&mut self, but_suite: &str) -> Result<HashMap<State, u32>> {
        let query = sqlx::query_as(
            "SELECT state, count(*) FROM reproducers WHERE state IS NOT NULL AND suite != ? GROUP BY state",
        );
        let counts = query.bind(but_suite).fetch_all(&mut *self.0).await?;
        Ok(counts.into_iter().collect())
    }

    /// Drops the ledger's rows that only routine replays and revert checks made, but for those on
    /// `source` and each test's first pass, which sets its time limit.
    pub async fn forget_routine_runs(&mut self, source: &str) -> Result<()> {
        let runs = sqlx::query(
            r#"DELETE FROM runs
               WHERE build NOT IN (SELECT id FROM builds WHERE source = ?)
               AND (visit < 0 OR test NOT IN (SELECT test FROM runs WHERE verdict != '"passes"'))
               AND position NOT IN (SELECT min(position) FROM runs WHERE verdict = '"passes"' GROUP BY test)"#,
        );
        runs.bind(source).execute(&mut *self.0).await?;
        let surveys = sqlx::query("DELETE FROM surveys WHERE source != ?");
        surveys.bind(source).execute(&mut *self.0).await?;
        Ok(())
    }
}

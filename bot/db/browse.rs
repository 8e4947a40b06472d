//! What the dashboard asks: a page's worth of rows at a time, however long the history is.

use anyhow::Result;
use serde::Serialize;

use super::regressions::{Milestone, regression};
use super::{Mark, Position, Regression, State, Tx, Watched, now};
use crate::repo::Id;

/// Which part of a long list is wanted.
#[derive(Clone, Copy)]
pub struct Slice {
    pub skip: u32,
    pub most: u32,
}

/// A reproducer, with its newest verdict.
#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct Listed {
    #[serde(skip)]
    pub id: i64,
    pub name: String,
    pub suite: String,
    pub path: Option<String>,
    pub state: State,
    pub title: String,
}

/// A commit, with the gist of its test.
#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct Summarized {
    #[sqlx(flatten)]
    #[serde(flatten)]
    pub commit: Watched,
    /// How many reproducers of the corpus fail there. Missing if they were not run.
    pub failing: Option<u32>,
    pub was_spared: Option<bool>,
    pub is_culprit: bool,
    pub is_fix: bool,
}

/// A reproducer's change of verdict.
#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct Change {
    pub name: String,
    #[sqlx(try_from = "String")]
    pub commit: Id,
    pub subject: String,
    pub committed: i64,
    #[sqlx(flatten)]
    #[serde(flatten)]
    pub mark: Mark,
}

#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct BuildRow {
    #[serde(serialize_with = "as_text")]
    pub id: i64,
    pub clean: bool,
    pub failure_reason: Option<String>,
    #[serde(skip)]
    pub failure_log: Option<String>,
    pub artifacts: Option<String>,
    pub micros: i64,
}

/// Build ids are too large for JavaScript's numbers.
fn as_text<S: serde::Serializer>(id: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

macro_rules! select_changes {
    ($rest:literal) => {
        sqlx::query_as(concat!(
            r#"SELECT name, commits.id AS "commit", subject, committed, c.* FROM changes c
               JOIN reproducers ON reproducers.id = reproducer JOIN commits USING (position) "#,
            $rest
        ))
    };
}

impl Tx {
    /// `show` is `open`, `quiet`, `closed` or `all`. `text` is looked for in titles, culprits and
    /// reproducers' names. Newest first.
    pub async fn search_regressions(
        &mut self,
        show: &str,
        kind: &str,
        text: &str,
        slice: Slice,
    ) -> Result<Vec<Regression>> {
        let query = sqlx::query_as(
            "SELECT id, body FROM regressions
             WHERE state != 'merged'
             AND ?1 IN ('all', CASE WHEN state = 'closed' THEN 'closed'
                 WHEN state = 'open' AND coalesce(body ->> 'snoozed_until', 0) <= ?2 THEN 'open'
                 ELSE 'quiet' END)
             AND (?3 = '' OR body ->> 'kind' = ?3)
             AND (?4 = '' OR instr(lower(concat_ws(' ', '#' || id, body ->> 'title', culprit,
                     body ->> '$.finding.culprit.subject', body ->> '$.finding.culprit.author')), lower(?4))
                 OR EXISTS (SELECT 1 FROM symptoms WHERE regression = regressions.id
                     AND instr(lower(reproducer), lower(?4))))
             ORDER BY id DESC LIMIT ?5 OFFSET ?6",
        );
        let query = query.bind(show).bind(now()).bind(kind).bind(text);
        let rows = query
            .bind(slice.most)
            .bind(slice.skip)
            .fetch_all(&mut *self.0)
            .await?;
        Ok(rows.into_iter().map(regression).collect())
    }

    pub async fn count_closed(&mut self) -> Result<u32> {
        let query = sqlx::query_scalar("SELECT count(*) FROM regressions WHERE state = 'closed'");
        Ok(query.fetch_one(&mut *self.0).await?)
    }

    /// Those that `commit` caused or fixed.
    pub async fn regressions_of_commit(&mut self, commit: &Id) -> Result<Vec<Regression>> {
        let query = sqlx::query_as(
            "SELECT id, body FROM regressions WHERE (culprit = ?1 OR fixed_by = ?1) AND state != 'merged'",
        );
        let rows = query.bind(&commit.0).fetch_all(&mut *self.0).await?;
        Ok(rows.into_iter().map(regression).collect())
    }

    /// The first few names, and how many there are. Of a live regression, only those that still fail.
    pub async fn reproducers_of(
        &mut self,
        regression: &Regression,
        most: u32,
    ) -> Result<(Vec<String>, u32)> {
        let is_cured = !regression.is_live();
        let names = sqlx::query_scalar(
            "SELECT reproducer FROM symptoms WHERE regression = ? AND is_cured = ? ORDER BY reproducer LIMIT ?",
        );
        let names = names.bind(regression.id).bind(is_cured).bind(most);
        let count = sqlx::query_scalar(
            "SELECT count(*) FROM symptoms WHERE regression = ? AND is_cured = ?",
        );
        let count = count.bind(regression.id).bind(is_cured);
        Ok((
            names.fetch_all(&mut *self.0).await?,
            count.fetch_one(&mut *self.0).await?,
        ))
    }

    /// Newest first.
    pub async fn recent_milestones(&mut self, most: u32) -> Result<Vec<Milestone>> {
        let query = sqlx::query_as("SELECT * FROM milestones ORDER BY id DESC LIMIT ?");
        Ok(query.bind(most).fetch_all(&mut *self.0).await?)
    }

    /// Those that do not pass come first, and then those that changed last.
    pub async fn search_reproducers(
        &mut self,
        state: &str,
        text: &str,
        slice: Slice,
    ) -> Result<Vec<Listed>> {
        let query = sqlx::query_as(
            "SELECT * FROM reproducers
             WHERE state = coalesce(nullif(?1, ''), state)
             AND (?2 = '' OR instr(lower(name || ' ' || title), lower(?2)))
             ORDER BY path IS NOT NULL, state != 'fails', state = 'passes', changed DESC, name
             LIMIT ?3 OFFSET ?4",
        );
        let query = query
            .bind(state)
            .bind(text)
            .bind(slice.most)
            .bind(slice.skip);
        Ok(query.fetch_all(&mut *self.0).await?)
    }

    pub async fn reproducer(&mut self, name: &str) -> Result<Option<Listed>> {
        let query =
            sqlx::query_as("SELECT * FROM reproducers WHERE name = ? AND state IS NOT NULL");
        Ok(query.bind(name).fetch_optional(&mut *self.0).await?)
    }

    /// The changes that decide these reproducers' states from `first` to `last`, newest first.
    pub async fn states_between(
        &mut self,
        reproducers: &[i64],
        first: Position,
        last: Position,
    ) -> Result<Vec<(i64, Position, State)>> {
        let query = sqlx::query_as(
            "SELECT reproducer, position, state FROM json_each(?1) CROSS JOIN changes ON reproducer = value
             AND position BETWEEN coalesce(
                 (SELECT max(position) FROM changes WHERE reproducer = value AND position <= ?2), ?2) AND ?3
             ORDER BY position DESC",
        );
        let query = query
            .bind(sqlx::types::Json(reproducers))
            .bind(first)
            .bind(last);
        Ok(query.fetch_all(&mut *self.0).await?)
    }

    /// Newest first.
    pub async fn changes_of(&mut self, reproducer: i64, most: u32) -> Result<Vec<Change>> {
        let query = select_changes!("WHERE reproducer = ? ORDER BY position DESC LIMIT ?");
        Ok(query
            .bind(reproducer)
            .bind(most)
            .fetch_all(&mut *self.0)
            .await?)
    }

    /// Leaves out reproducers that pass the first time that they are run.
    pub async fn changes_at(&mut self, position: Position, most: u32) -> Result<Vec<Change>> {
        let query = select_changes!(
            "WHERE position = ?1 AND (c.state != 'passes'
                 OR EXISTS (SELECT 1 FROM changes WHERE reproducer = c.reproducer AND position < ?1))
             LIMIT ?2"
        );
        Ok(query
            .bind(position)
            .bind(most)
            .fetch_all(&mut *self.0)
            .await?)
    }

    /// Up to `most` commits, from `last` backwards.
    pub async fn summaries(&mut self, last: Position, most: u32) -> Result<Vec<Summarized>> {
        let query = sqlx::query_as(
            "SELECT c.*, failing, was_spared,
                 EXISTS (SELECT 1 FROM regressions WHERE culprit = c.id) AS is_culprit,
                 EXISTS (SELECT 1 FROM regressions WHERE fixed_by = c.id) AS is_fix
             FROM commits c LEFT JOIN replays r ON r.position = c.position AND suite = ''
             WHERE c.position <= ? ORDER BY c.position DESC LIMIT ?",
        );
        Ok(query.bind(last).bind(most).fetch_all(&mut *self.0).await?)
    }

    /// Newest first.
    pub async fn builds_of_tree(&mut self, tree: &Id) -> Result<Vec<BuildRow>> {
        let query = sqlx::query_as("SELECT * FROM builds WHERE source = ? ORDER BY position DESC");
        Ok(query.bind(&tree.0).fetch_all(&mut *self.0).await?)
    }
}

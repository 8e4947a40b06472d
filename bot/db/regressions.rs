//! Regressions, the failures that make them up, and the log of what happened to them.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::{Tx, now};
use crate::repo::{Commit, Id};
use crate::report::RevertStatus;
use crate::signature::{Kind, Signature};

/// Keeps its id from its first failure on, through closing and reopening.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Regression {
    #[serde(skip)]
    pub id: i64,
    pub state: Stage,
    pub title: String,
    pub kind: Kind,
    /// When it last opened.
    pub opened: i64,
    pub closed: Option<i64>,
    pub times_reopened: u32,
    /// The first commit tested that showed it, and the last before that on which all was well.
    pub first_failing: Id,
    pub last_good: Option<Id>,
    /// The bisection that is to explain it, or that did.
    pub job: Option<i64>,
    pub finding: Option<Finding>,
    /// The bisection that looks for its fix.
    pub fix_job: Option<i64>,
    pub fixed_by: Option<Fix>,
    pub merged_into: Option<i64>,
    pub snoozed_until: Option<i64>,
    /// Why less is done about it on GitHub than is switched on.
    #[serde(default)]
    pub held_back: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "kebab-case")]
#[sqlx(rename_all = "kebab-case")]
pub enum Stage {
    Open,
    /// It comes and goes, and no commit is known to have made it so.
    Flaky,
    /// A person said that it is intended.
    Accepted,
    Closed,
    /// It shares its culprit with another, which took its symptoms.
    Merged,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fix {
    pub id: Id,
    pub subject: String,
}

/// The gist of a report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub report: i64,
    pub job: i64,
    /// Equal for reports that say the same.
    pub answer: String,
    pub headline: String,
    pub culprit: Option<Commit>,
    pub suspects: usize,
    pub revert: RevertStatus,
}

/// How one reproducer of a regression fails, or last failed.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Symptom {
    pub id: i64,
    pub regression: i64,
    pub reproducer: String,
    /// Missing once the reproducer is removed.
    pub suite: Option<String>,
    pub is_cured: bool,
    #[sqlx(json)]
    pub signature: Signature,
}

#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct Milestone {
    pub id: i64,
    pub regression: i64,
    pub time: i64,
    pub kind: Happened,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, sqlx::Type)]
#[serde(rename_all = "kebab-case")]
#[sqlx(rename_all = "kebab-case")]
pub enum Happened {
    Opened,
    /// It has a new answer. Once for each, however often the search is resumed or repeated.
    Reported,
    Merged,
    Closed,
    FixFound,
    Reopened,
    Accepted,
    Snoozed,
    /// A person took back their accepting or snoozing.
    Restored,
    HeldBack,
}

type Row = (i64, Json<Regression>);

pub(super) fn regression((id, Json(body)): Row) -> Regression {
    Regression { id, ..body }
}

macro_rules! select_symptoms {
    ($rest:literal) => {
        sqlx::query_as(concat!(
            "SELECT s.*, suite FROM symptoms s LEFT JOIN reproducers ON name = reproducer ",
            $rest
        ))
    };
}

impl Regression {
    /// One that opens now. It has no id until it is saved.
    pub fn new(signature: &Signature, first_failing: Id, last_good: Option<Id>) -> Self {
        Self {
            id: 0,
            state: Stage::Open,
            title: signature.title.clone(),
            kind: signature.kind,
            opened: now(),
            closed: None,
            times_reopened: 0,
            first_failing,
            last_good,
            job: None,
            finding: None,
            fix_job: None,
            fixed_by: None,
            merged_into: None,
            snoozed_until: None,
            held_back: None,
        }
    }

    /// Its reproducers still fail.
    pub fn is_live(&self) -> bool {
        !matches!(self.state, Stage::Closed | Stage::Merged)
    }

    pub fn is_snoozed(&self) -> bool {
        self.state == Stage::Open && self.snoozed_until.is_some_and(|until| until > now())
    }

    /// Whether people should hear of it.
    pub fn alarms(&self) -> bool {
        self.state == Stage::Open && !self.is_snoozed()
    }

    pub fn culprit(&self) -> Option<&Commit> {
        self.finding.as_ref()?.culprit.as_ref()
    }
}

impl Tx {
    /// Gives it an id if its id is 0.
    pub async fn save_regression(&mut self, regression: &mut Regression) -> Result<()> {
        let query = sqlx::query_scalar(
            "INSERT INTO regressions (id, body) VALUES (nullif(?, 0), ?)
             ON CONFLICT (id) DO UPDATE SET body = excluded.body RETURNING id",
        );
        let query = query.bind(regression.id).bind(Json(&*regression));
        regression.id = query.fetch_one(&mut *self.0).await?;
        Ok(())
    }

    pub async fn regression(&mut self, id: i64) -> Result<Option<Regression>> {
        let query = sqlx::query_as("SELECT id, body FROM regressions WHERE id = ?").bind(id);
        Ok(query.fetch_optional(&mut *self.0).await?.map(regression))
    }

    /// The regression, or the one that it was merged into.
    pub async fn regression_or_heir(&mut self, id: i64) -> Result<Option<Regression>> {
        let mut found = self.regression(id).await?;
        while let Some(heir) = found.as_ref().and_then(|found| found.merged_into) {
            found = self.regression(heir).await?;
        }
        Ok(found)
    }

    /// Oldest first.
    pub async fn live_regressions(&mut self) -> Result<Vec<Regression>> {
        let query = sqlx::query_as(
            "SELECT id, body FROM regressions WHERE state IN ('open', 'flaky', 'accepted') ORDER BY id",
        );
        Ok(query
            .fetch_all(&mut *self.0)
            .await?
            .into_iter()
            .map(regression)
            .collect())
    }

    /// Those that `job` is to explain, or to find the fix of.
    pub async fn regressions_of_job(&mut self, job: i64) -> Result<Vec<Regression>> {
        let query = sqlx::query_as(
            "SELECT id, body FROM regressions
             WHERE ? IN (body ->> 'job', body ->> 'fix_job') AND state != 'merged' ORDER BY id",
        );
        let rows = query.bind(job).fetch_all(&mut *self.0).await?;
        Ok(rows.into_iter().map(regression).collect())
    }

    pub async fn add_symptom(
        &mut self,
        regression: i64,
        reproducer: &str,
        signature: &Signature,
    ) -> Result<()> {
        let query = sqlx::query("INSERT INTO symptoms VALUES (NULL, ?, ?, 0, ?)");
        let query = query
            .bind(regression)
            .bind(reproducer)
            .bind(Json(signature));
        query.execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn update_symptom(&mut self, id: i64, regression: i64, is_cured: bool) -> Result<()> {
        let query = sqlx::query("UPDATE symptoms SET regression = ?, is_cured = ? WHERE id = ?");
        let query = query.bind(regression).bind(is_cured).bind(id);
        query.execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn symptoms_of(&mut self, regression: i64) -> Result<Vec<Symptom>> {
        let query = select_symptoms!("WHERE regression = ? ORDER BY is_cured, reproducer");
        Ok(query.bind(regression).fetch_all(&mut *self.0).await?)
    }

    /// Those of the newest regression first.
    pub async fn symptoms_in(&mut self, reproducer: &str) -> Result<Vec<Symptom>> {
        let query = select_symptoms!("WHERE reproducer = ? ORDER BY regression DESC");
        Ok(query.bind(reproducer).fetch_all(&mut *self.0).await?)
    }

    /// Saves the regression, and logs what happened to it.
    pub async fn log(
        &mut self,
        regression: &mut Regression,
        kind: Happened,
        text: &str,
    ) -> Result<()> {
        self.save_regression(regression).await?;
        let query = sqlx::query("INSERT INTO milestones VALUES (NULL, ?, ?, ?, ?)");
        let query = query.bind(regression.id).bind(now()).bind(kind).bind(text);
        query.execute(&mut *self.0).await?;
        tracing::info!(regression = regression.id, happened = ?kind, "{text}");
        Ok(())
    }

    /// Oldest first.
    pub async fn milestones_after(&mut self, id: i64) -> Result<Vec<Milestone>> {
        let query = sqlx::query_as("SELECT * FROM milestones WHERE id > ? ORDER BY id");
        Ok(query.bind(id).fetch_all(&mut *self.0).await?)
    }

    /// Oldest first.
    pub async fn milestones_of(&mut self, regression: i64) -> Result<Vec<Milestone>> {
        let query = sqlx::query_as("SELECT * FROM milestones WHERE regression = ? ORDER BY id");
        Ok(query.bind(regression).fetch_all(&mut *self.0).await?)
    }
}

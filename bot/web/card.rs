//! A regression at a glance, with what to do about it.

use anyhow::Result;
use serde::Serialize;

use super::words;
use crate::db::{Job, JobState, Regression, Stage, Tx};
use crate::report::RevertStatus;
use crate::text::counted;

#[derive(Serialize)]
pub struct Card {
    #[serde(flatten)]
    pub regression: Regression,
    pub id: i64,
    /// The first few.
    pub reproducers: Vec<String>,
    pub more_reproducers: usize,
    #[serde(skip)]
    pub job: Option<Job>,
    pub next_step: String,
}

impl Card {
    pub async fn of_all(tx: &mut Tx, regressions: Vec<Regression>) -> Result<Vec<Self>> {
        let mut cards = Vec::new();
        for regression in regressions {
            cards.push(Self::of(tx, regression, 3).await?);
        }
        Ok(cards)
    }

    pub async fn of(tx: &mut Tx, regression: Regression, most_names: u32) -> Result<Self> {
        let (reproducers, count) = tx.reproducers_of(&regression, most_names).await?;
        let job = match regression.fix_job.or(regression.job) {
            Some(job) => tx.job(job).await?,
            None => None,
        };
        Ok(Self {
            id: regression.id,
            more_reproducers: count as usize - reproducers.len(),
            reproducers,
            next_step: next_step(&regression, job.as_ref()),
            job,
            regression,
        })
    }

    pub fn is_being_bisected(&self) -> bool {
        self.job.as_ref().is_some_and(|job| !job.state.has_ended())
    }

    /// The report whose revert is worth applying.
    pub fn verified_report(&self) -> Option<i64> {
        let finding = self
            .regression
            .finding
            .as_ref()
            .filter(|_| self.regression.is_live())?;
        (finding.revert == RevertStatus::Verified).then_some(finding.report)
    }
}

fn next_step(regression: &Regression, job: Option<&Job>) -> String {
    let is_searching = job.is_some_and(|job| !job.state.has_ended());
    let text = match (regression.state, &regression.finding, job) {
        (Stage::Merged, ..) => {
            "It shares its culprit with another regression, which stands for both."
        }
        (Stage::Closed, ..) if is_searching => {
            "It passes again. Looking for the commit that fixed it."
        }
        (Stage::Closed, ..) => "Nothing to do: it no longer fails.",
        (Stage::Accepted, ..) => {
            "Accepted as intended. A different failure would still raise an alarm."
        }
        _ if regression.is_snoozed() => {
            return format!(
                "Snoozed until {}.",
                words::day(&regression.snoozed_until.unwrap_or_default())
            );
        }
        (Stage::Flaky, ..) if !is_searching => {
            "It comes and goes, and no commit is known to have made it so. It raises no alarm."
        }
        (_, Some(finding), _) if finding.culprit.is_some() => match finding.revert {
            RevertStatus::Verified => {
                "Revert it. The revert builds, cures the failure and breaks nothing else."
            }
            RevertStatus::Conflicts => "Fix it forward: the revert conflicts with later commits.",
            RevertStatus::DoesNotBuild => "Fix it forward: the revert does not build.",
            RevertStatus::DoesNotFix => {
                "A revert is not enough: something later fails the same way."
            }
            RevertStatus::BreaksOthers => {
                "Weigh it up: the revert cures this, but breaks other reproducers."
            }
            RevertStatus::NotTried => "Tell its author. No revert was tried.",
        },
        (_, Some(finding), _) if finding.suspects > 0 => {
            return format!(
                "Look through the {}: no single commit can be blamed.",
                counted(finding.suspects, "suspect")
            );
        }
        (_, Some(_), _) => {
            "No commit is to blame: it fails as far back as it can be tested. Fix it, or accept it."
        }
        (_, None, Some(job)) => match job.state {
            JobState::Queued => "Wait: its bisection is queued.",
            JobState::Running => {
                return format!(
                    "Bisecting now: {}.",
                    job.activity.as_deref().unwrap_or("starting")
                );
            }
            JobState::Failed => "Its bisection ended in an error. See why, and start it again.",
            JobState::Cancelled => {
                "Its bisection was cancelled. Start it again to find the culprit."
            }
            JobState::Done => {
                "Its bisection could not test it. Start it again to find the culprit."
            }
        },
        (_, None, None) => "It is bisected when the tip has been tested.",
    };
    text.to_owned()
}

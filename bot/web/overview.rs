//! The front page: what is broken, since when, by which commit, and what to do about it.

use std::collections::BTreeSet;

use anyhow::Result;
use askama::Template;
use axum::extract::Query;
use serde::Serialize;

use super::visit::{Answer, Filter, Frame, Mood, Visit, cut_to_page};
use super::words::{self, HasBadge};
use crate::db::{Job, JobState, Milestone, Position, Regression, Stage, Summarized, Tx};
use crate::report::RevertStatus;
use crate::text::counted;

const CARDS_PER_PAGE: u32 = 20;
const COMMITS_IN_STRIP: u32 = 40;

#[derive(Template, Serialize)]
#[template(path = "overview.html")]
struct Overview<'a> {
    #[serde(skip)]
    frame: &'a Frame,
    filter: Filter,
    regressions: Vec<Card>,
    has_more: bool,
    /// The value of `show`, its label and its count.
    #[serde(skip)]
    tabs: [(&'static str, &'static str, usize); 4],
    #[serde(skip)]
    kinds: BTreeSet<String>,
    /// Oldest first.
    #[serde(skip)]
    strip: Vec<Summarized>,
    recent: Vec<Milestone>,
}

/// A regression at a glance.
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

pub async fn show(Visit { mut tx, frame, .. }: Visit, Query(mut filter): Query<Filter>) -> Answer {
    if filter.show.is_empty() {
        filter.show = "open".to_owned();
    }
    let slice = filter.slice(CARDS_PER_PAGE);
    let mut found = tx
        .search_regressions(&filter.show, &filter.kind, filter.q.trim(), slice)
        .await?;
    let has_more = cut_to_page(&mut found, CARDS_PER_PAGE);
    let (live, closed) = (
        frame.status.regressions.len(),
        tx.count_closed().await? as usize,
    );
    let kinds = frame
        .status
        .regressions
        .iter()
        .chain(&found)
        .map(|r| r.kind.to_string());
    let kinds = kinds
        .chain([filter.kind.clone()])
        .filter(|kind| !kind.is_empty())
        .collect();
    let mut strip = tx.summaries(Position::MAX, COMMITS_IN_STRIP).await?;
    strip.reverse();
    frame.send(&Overview {
        frame: &frame,
        regressions: Card::of_all(&mut tx, found).await?,
        has_more,
        tabs: [
            ("open", "Open", frame.open()),
            ("quiet", "Quiet", live - frame.open()),
            ("closed", "Closed", closed),
            ("all", "All", live + closed),
        ],
        kinds,
        strip,
        recent: tx.recent_milestones(8).await?,
        filter,
    })
}

impl Overview<'_> {
    fn headline(&self) -> String {
        let branch = &self.frame.status.heartbeat.branch;
        match self.frame.mood() {
            Mood::Stalled => "Testing has stalled".to_owned(),
            Mood::Broken => format!(
                "{} on {branch}",
                counted(self.frame.open(), "open regression")
            ),
            Mood::Starting => format!("Testing the first commit of {branch}"),
            Mood::Well => format!("No open regressions on {branch}"),
        }
    }

    fn lag(&self) -> String {
        let status = &self.frame.status;
        match status.tip.as_ref().zip(status.last_tested.as_ref()) {
            Some((tip, last)) if tip.position > last.position => {
                format!(
                    "{} behind the tip",
                    counted((tip.position - last.position) as usize, "commit")
                )
            }
            _ => "the tip".to_owned(),
        }
    }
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

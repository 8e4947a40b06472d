//! Stores a job's report, and gives it to the regressions that wait for that job.
//!
//! Regressions start out grouped by signature, and end up grouped by culprit: a report may merge
//! two or split one. A report may come again, after a restart or with more in it, and is then
//! stored in the place of the first and not announced twice.

use std::collections::HashSet;

use anyhow::Result;

use super::regressions::uncured;
use crate::db::{Finding, Fix, Happened, Regression, Stage, Symptom, Tx};
use crate::files;
use crate::repo::Commit;
use crate::report::{Outcome, Report};
use crate::search::Goal;

pub async fn take(tx: &mut Tx, job: i64, report: &Report) -> Result<()> {
    let answer = answer_of(report);
    let finding = Finding {
        report: tx.save_report(job, &answer, report).await?,
        job,
        answer,
        headline: report.headline(),
        culprit: report.culprit().map(|culprit| culprit.commit.clone()),
        suspects: match &report.outcome {
            Outcome::Suspects(suspects) => suspects.len(),
            _ => 0,
        },
        revert: report
            .culprit()
            .map(|c| c.revert.status)
            .unwrap_or_default(),
    };
    for waiting in tx.regressions_of_job(job).await? {
        // As it is now, since an earlier round of this loop may have changed it.
        let Some(mut regression) = tx.regression(waiting.id).await? else {
            continue;
        };
        match report.goal {
            Goal::Break if regression.is_live() => {
                explain(tx, regression, report, &finding).await?
            }
            Goal::Fix if regression.fixed_by.is_none() && finding.culprit.is_some() => {
                regression.fixed_by = finding
                    .culprit
                    .clone()
                    .map(|Commit { id, subject, .. }| Fix { id, subject });
                tx.log(&mut regression, Happened::FixFound, &finding.headline)
                    .await?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Tells a job's reports apart.
fn answer_of(report: &Report) -> String {
    match &report.outcome {
        Outcome::Culprit(culprit) => culprit.commit.id.to_string(),
        Outcome::Suspects(suspects) => format!("suspects {}", files::key_of(suspects)),
        Outcome::Flaky => "flaky".to_owned(),
        Outcome::Passes => "passes".to_owned(),
        Outcome::NoGoodCommit => "no-good-commit".to_owned(),
    }
}

async fn explain(
    tx: &mut Tx,
    mut regression: Regression,
    report: &Report,
    finding: &Finding,
) -> Result<()> {
    let named: HashSet<&String> = report.failures.iter().map(|f| &f.reproducer).collect();
    let (explained, others): (Vec<Symptom>, Vec<Symptom>) =
        (uncured(tx, regression.id).await?.into_iter())
            .partition(|symptom| named.contains(&symptom.reproducer));
    if explained.is_empty() {
        return Ok(());
    }
    let mut home = match with_same_culprit(tx, &regression, finding).await? {
        Some(other) => other,
        None if has_another_answer(&regression, finding) && !others.is_empty() => {
            let (first_failing, last_good) = (
                regression.first_failing.clone(),
                regression.last_good.clone(),
            );
            let mut split = Regression {
                job: regression.job,
                ..Regression::new(&explained[0].signature, first_failing, last_good)
            };
            let text = format!(
                "Split from regression {}, which has another cause.",
                regression.id
            );
            tx.log(&mut split, Happened::Opened, &text).await?;
            split
        }
        None => regression.clone(),
    };
    for symptom in &explained {
        tx.update_symptom(symptom.id, home.id, false).await?;
    }
    if home.id != regression.id && others.is_empty() {
        (regression.state, regression.merged_into) = (Stage::Merged, Some(home.id));
        let text = format!(
            "Merged into regression {}, which has the same culprit.",
            home.id
        );
        tx.log(&mut regression, Happened::Merged, &text).await?;
    }

    // A failure that a search cannot bring back is as flaky as one that comes and goes.
    let is_flaky = matches!(report.outcome, Outcome::Flaky | Outcome::Passes);
    if is_flaky {
        for symptom in &explained {
            tx.mark_flaky(&symptom.reproducer).await?;
        }
    }
    home.state = match home.state {
        Stage::Open if is_flaky => Stage::Flaky,
        Stage::Flaky if finding.culprit.is_some() => Stage::Open,
        state => state,
    };
    let old = home.finding.replace(finding.clone());
    match old.is_some_and(|old| old.answer == finding.answer) {
        true => tx.save_regression(&mut home).await,
        false => {
            tx.log(&mut home, Happened::Reported, &finding.headline)
                .await
        }
    }
}

/// One that a person has silenced takes in no other, since a new signature must still alarm.
async fn with_same_culprit(
    tx: &mut Tx,
    regression: &Regression,
    finding: &Finding,
) -> Result<Option<Regression>> {
    let mut live = tx.live_regressions().await?.into_iter();
    Ok(live.find(|other| {
        finding.culprit.is_some()
            && other.culprit() == finding.culprit.as_ref()
            && (other.id == regression.id || other.alarms() && regression.state != Stage::Accepted)
    }))
}

fn has_another_answer(regression: &Regression, finding: &Finding) -> bool {
    (regression.finding.as_ref())
        .is_some_and(|old| old.job == finding.job && old.answer != finding.answer)
}

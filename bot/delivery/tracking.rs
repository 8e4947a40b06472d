//! Takes up the culprits of automatic triages on GitHub, and keeps each one's `case` up to date.

use std::collections::HashSet;

use anyhow::Result;

use super::case::Case;
use super::restraint::{self, Hold};
use super::{Courier, endings};
use crate::config::GitHubOptions;
use crate::db::{Regression, Tracked};
use crate::remote::Door;

pub async fn update(courier: &Courier) -> Result<()> {
    let is_on = |o: &&GitHubOptions| o.issues || o.commit_status || o.pr_comment || o.revert_pr;
    let Some(options) = courier.github().filter(is_on) else {
        return Ok(());
    };
    let (db, scope) = (&courier.db, courier.scope(Door::GitHub));
    let live = db.read().await?.live_regressions().await?;
    admit(courier, &scope, &live, options.daily_cap).await?;
    let missed = db.read().await?.fixed_before_tracked(&scope).await?;
    for regression in missed {
        restraint::explain(courier, regression, Some(Hold::TipFixed.to_string())).await?;
    }
    for tracked in endings::review(courier, &scope).await? {
        let case = Case::open(courier, options, &scope, tracked).await?;
        case.update().await?;
    }
    Ok(())
}

async fn admit(courier: &Courier, scope: &str, live: &[Regression], cap: u32) -> Result<()> {
    let db = &courier.db;
    let known = db.read().await?.tracked(scope).await?;
    let mut seen = HashSet::new();
    for regression in live.iter().filter(|regression| regression.alarms()) {
        let Some(finding) = &regression.finding else {
            continue;
        };
        let is_known = |tracked: &Tracked| {
            (tracked.regression, tracked.report) == (regression.id, finding.report)
                && tracked.ending.is_none()
        };
        let hold = match &finding.culprit {
            None => Hold::NoCulprit,
            Some(culprit) if !seen.insert(&culprit.id) || known.iter().any(is_known) => continue,
            Some(culprit) => {
                let tracked = Tracked {
                    culprit: culprit.id.clone(),
                    regression: regression.id,
                    report: finding.report,
                    ending: None,
                };
                let mut tx = db.write().await?;
                if tx.track(scope, &tracked, cap).await? {
                    tx.commit().await?;
                    continue;
                }
                Hold::DailyCap(cap)
            }
        };
        restraint::explain(courier, regression.id, Some(hold.to_string())).await?;
    }
    Ok(())
}

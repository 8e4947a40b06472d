//! What has become of the culprits that a destination was told of.

use anyhow::Result;

use super::Courier;
use crate::db::{Ending, Regression, Stage, Tracked};

/// Those that are open or have lately ended, with an ending for each that is no longer blamed.
pub async fn review(courier: &Courier, scope: &str) -> Result<Vec<Tracked>> {
    let mut tx = courier.db.read().await?;
    let (mut all, live) = (tx.tracked(scope).await?, tx.live_regressions().await?);
    drop(tx);
    for tracked in &mut all {
        let is_blamed = |regression: &Regression| {
            regression.state == Stage::Open
                && (regression.culprit()).is_some_and(|commit| commit.id == tracked.culprit)
        };
        if !live.iter().any(is_blamed) {
            tracked.ending = Some(end(courier, scope, tracked).await?);
        }
    }
    Ok(all)
}

/// An ending stands, even if the regression reopens for another culprit. Only its fix may be added.
async fn end(courier: &Courier, scope: &str, tracked: &Tracked) -> Result<Ending> {
    let db = &courier.db;
    let regression = db
        .read()
        .await?
        .regression_or_heir(tracked.regression)
        .await?;
    let regression = regression.filter(|r| r.culprit().is_some_and(|c| c.id == tracked.culprit));
    let ending = match (&tracked.ending, regression.map(|r| (r.state, r.fixed_by))) {
        (Some(Ending::Fixed(None)), Some((Stage::Closed, fix @ Some(_)))) => Ending::Fixed(fix),
        (Some(ending), _) => return Ok(ending.clone()),
        (None, Some((Stage::Closed, fix))) => Ending::Fixed(fix),
        (None, Some((Stage::Accepted, _))) => Ending::Accepted,
        (None, _) => Ending::Withdrawn,
    };
    let mut tx = db.write().await?;
    tx.end_tracking(scope, &tracked.culprit, &ending).await?;
    tx.commit().await.map(|()| ending)
}

pub fn in_words(ending: &Ending) -> String {
    match ending {
        Ending::Fixed(Some(fix)) => format!("Fixed by {} {}", fix.id.short(), fix.subject),
        Ending::Fixed(None) => "It no longer fails.".to_owned(),
        Ending::Accepted => "Accepted as intended.".to_owned(),
        Ending::Withdrawn => "This commit is no longer blamed, or has left the branch.".to_owned(),
    }
}

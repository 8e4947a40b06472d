//! When firstbad holds back from pointing at a commit, and how it says why.

use std::time::Duration;

use anyhow::Result;

use super::Courier;
use crate::db::{Happened, now};
use crate::repo::{Commit, Id};
use crate::report::{Failure, Report};
use crate::service::corpus::BUILD;
use crate::signature::Kind;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Hold {
    #[error("there is no single confident culprit")]
    NoCulprit,
    #[error("the daily cap of {0} is spent")]
    DailyCap(u32),
    #[error("the failure is only changed text or a new diagnostic, which may be intended")]
    OnlyText,
    #[error("the culprit is older than {}", humantime::format_duration(*.0))]
    TooOld(Duration),
    #[error("a revert already exists, in {}", .0.short())]
    Reverted(Id),
    #[error("newer commits may have fixed it, and are being tested first")]
    TipUntested,
    #[error("the tip is already fixed")]
    TipFixed,
}

/// What speaks against a status, a comment or a revert for a culprit that still fails.
pub async fn hold(
    courier: &Courier,
    regression: i64,
    report: &Report,
    culprit: &Commit,
    max_age: Duration,
) -> Result<Option<Hold>> {
    if report.failures.iter().all(is_only_text) {
        return Ok(Some(Hold::OnlyText));
    }
    if u64::try_from(now() - culprit.time.as_second()).is_ok_and(|age| age > max_age.as_secs()) {
        return Ok(Some(Hold::TooOld(max_age)));
    }
    let mut tx = courier.db.read().await?;
    // With the tests, since the one that has just ended may have closed it.
    if !(tx.regression(regression).await?).is_some_and(|found| found.is_live()) {
        return Ok(Some(Hold::TipFixed));
    }
    let (tip, tested) = (tx.tip().await?, tx.newest_tested().await?);
    let next = tx.commit_at(tested.map_or(0, |c| c.position) + 1).await?;
    drop(tx);
    if let Some(tip) = &tip {
        let repo = courier.service.repo.reader()?;
        if let Some(revert) = repo.revert_of(&culprit.id, &tip.id).await? {
            return Ok(Some(Hold::Reverted(revert)));
        }
    }
    // Only for what arrived before the report: on a busy branch the tip is never tested for long.
    let is_awaited = next.is_some_and(|next| next.arrived <= report.time.as_second());
    let can_be_tested = tip.is_some_and(|tip| tip.trouble.is_none());
    Ok((is_awaited && can_be_tested).then_some(Hold::TipUntested))
}

/// An error in the compiler's own build is a diagnostic too, but never an intended one.
fn is_only_text(failure: &Failure) -> bool {
    let kinds = [Kind::CheckMismatch, Kind::Rejected, Kind::UnexpectedPass];
    failure.reproducer != BUILD
        && (failure.signature.as_ref()).is_some_and(|found| kinds.contains(&found.kind))
}

/// Puts the reason in the regression's history and in the log, when it changes.
pub async fn explain(courier: &Courier, regression: i64, why: Option<String>) -> Result<()> {
    let db = &courier.db;
    let known = db.read().await?.regression(regression).await?;
    if known.is_none_or(|known| known.held_back == why) {
        return Ok(());
    }
    let mut tx = db.write().await?;
    if let Some(mut regression) = tx.regression(regression).await? {
        regression.held_back.clone_from(&why);
        match why {
            Some(why) => {
                let text = format!("Held back on GitHub: {why}.");
                tx.log(&mut regression, Happened::HeldBack, &text).await?;
            }
            None => tx.save_regression(&mut regression).await?,
        }
    }
    tx.commit().await
}

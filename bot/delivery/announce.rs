//! Tells a Slack or Discord channel of new regressions, their answers and fixes, and of stalls.

use anyhow::Result;

use super::{Courier, Post};
use crate::db::{Happened, Milestone, Regression, Stage, Tx, now};
use crate::remote::Door;
use crate::report::Block;
use crate::service::status::Status;
use crate::text::first_line;

/// The memo with the id of the last milestone that was dealt with.
const ANNOUNCED: &str = "announced";

/// The memo that says since when the service has been stalled.
const STALLED: &str = "stalled";

/// One commit can open hundreds of regressions.
const MOST_LINES: usize = 10;

/// A channel hears nothing of what happened before it was named.
pub async fn begin(courier: &Courier) -> Result<()> {
    let mut tx = courier.db.write().await?;
    let latest = tx.recent_milestones(1).await?.first().map_or(0, |m| m.id);
    for door in [Door::Slack, Door::Discord] {
        let scope = courier.scope(door);
        let known = tx.memo(&scope, ANNOUNCED).await?;
        let start = channel(courier, door).map(|_| known.unwrap_or(latest));
        tx.set_memo(&scope, ANNOUNCED, start).await?;
    }
    tx.commit().await
}

pub async fn update(courier: &Courier, door: Door) -> Result<()> {
    let Some(channel) = channel(courier, door) else {
        return Ok(());
    };
    let scope = courier.scope(door);
    let mut tx = courier.db.read().await?;
    let announced = tx.memo(&scope, ANNOUNCED).await?.unwrap_or(0);
    let milestones = tx.milestones_after(announced).await?;
    let mut news = news_in(courier, door, &mut tx, &milestones).await?;
    let alarms = Status::read(&mut tx, true)
        .await?
        .map(|status| status.alarms);
    let alarms = alarms.unwrap_or_default();
    let was_stalled = tx.memo(&scope, STALLED).await?;
    drop(tx);

    let stalled = (!alarms.is_empty()).then(|| was_stalled.unwrap_or_else(now));
    let render = |blocks: &[Block]| courier.render(door, blocks, "/");
    match (was_stalled, stalled) {
        (None, Some(since)) => {
            // What follows the first line of an error is a log.
            let alarms = alarms.iter().map(|alarm| first_line(alarm).to_owned());
            let title = Block::Title("firstbad has stalled".to_owned());
            let text = render(&[title, Block::List(alarms.collect())]);
            news.push((format!("stall at {since}"), text));
        }
        (Some(since), None) => {
            let text = render(&[Block::Paragraph("firstbad is at work again.".to_owned())]);
            news.push((format!("end of the stall at {since}"), text));
        }
        _ if milestones.is_empty() => return Ok(()),
        _ => {}
    }
    let mut tx = courier.db.write().await?;
    for (key, text) in news {
        let (channel, user) = (channel.to_owned(), None);
        let post = Post::Message {
            channel,
            user,
            text,
        };
        tx.post(&scope, &key, &post).await?;
    }
    let last = milestones.last().map_or(announced, |last| last.id);
    tx.set_memo(&scope, ANNOUNCED, Some(last)).await?;
    tx.set_memo(&scope, STALLED, stalled).await?;
    tx.commit().await
}

fn channel(courier: &Courier, door: Door) -> Option<&str> {
    courier.channels(door)?.announce.as_deref()
}

/// The key and the text of each message: one for all openings and closings, and one for each report.
async fn news_in(
    courier: &Courier,
    door: Door,
    tx: &mut Tx,
    milestones: &[Milestone],
) -> Result<Vec<(String, String)>> {
    let (mut lines, mut news) = (Vec::new(), Vec::new());
    for milestone in milestones {
        let Some(regression) = tx.regression(milestone.regression).await? else {
            continue;
        };
        let Regression { id, state, .. } = regression;
        let is_quiet = matches!(state, Stage::Flaky | Stage::Accepted) || regression.is_snoozed();
        let was_flaky = (regression.finding.as_ref()).is_some_and(|found| found.answer == "flaky");
        match milestone.kind {
            _ if is_quiet || was_flaky => {}
            Happened::Opened | Happened::Reopened => {
                let what = describe(courier, door, tx, &regression).await?;
                lines.push(format!("Regression {id} is open: {what}"));
            }
            Happened::Closed | Happened::FixFound => {
                lines.push(format!("Regression {id} is closed. {}", milestone.text));
            }
            Happened::Reported => {
                if let Some(stored) = tx.report_on(&regression).await? {
                    let report = courier.censor(tx, door, &stored.report, false).await?;
                    let text =
                        courier.render(door, &report.in_brief(), &format!("/regressions/{id}"));
                    news.push((format!("news of report {}", stored.id), text));
                }
            }
            _ => {}
        }
    }
    if lines.len() > MOST_LINES {
        let more = lines.split_off(MOST_LINES).len();
        lines.push(format!("and {more} more"));
    }
    if !lines.is_empty() {
        let text = courier.render(door, &[Block::List(lines)], "/");
        news.insert(0, (format!("news from {}", milestones[0].id), text));
    }
    Ok(news)
}

async fn describe(
    courier: &Courier,
    door: Door,
    tx: &mut Tx,
    regression: &Regression,
) -> Result<String> {
    let symptoms = tx.symptoms_of(regression.id).await?;
    let name = symptoms.first().map_or("a reproducer", |s| &s.reproducer);
    let delivery = &courier.service.config.delivery;
    let may_show = courier.is_private(tx, door).await?
        || (symptoms.first()).is_some_and(|first| {
            first.signature.title == regression.title && delivery.is_publishable(name)
        });
    let what = match may_show {
        true => regression.title.clone(),
        false => regression.kind.to_string(),
    };
    Ok(format!(
        "{name} fails at {} ({what})",
        regression.first_failing.short()
    ))
}

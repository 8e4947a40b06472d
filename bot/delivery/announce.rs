//! Tells a Slack or Discord channel of new regressions, their answers and fixes, and of stalls.

use anyhow::Result;

use super::{Courier, Disclosure, Post, endings};
use crate::db::{Ending, Happened, Milestone, Regression, Stage, Tracked, Tx, now};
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

/// A channel, and what is about to be said there.
struct Bulletin<'a> {
    courier: &'a Courier,
    door: Door,
    channel: &'a str,
    disclosure: Disclosure<'a>,
    /// With their keys.
    posts: Vec<(String, Post)>,
    /// The culprits that they name.
    blamed: Vec<Tracked>,
}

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
    let told_of = endings::review(courier, &scope).await?;
    let mut tx = courier.db.read().await?;
    let mut bulletin = Bulletin {
        courier,
        door,
        channel,
        disclosure: courier.disclosure(&mut tx, door).await?,
        posts: Vec::new(),
        blamed: Vec::new(),
    };
    bulletin.add_corrections(&mut tx, &told_of).await?;
    let announced = tx.memo(&scope, ANNOUNCED).await?.unwrap_or(0);
    let milestones = tx.milestones_after(announced).await?;
    bulletin.add_news(&mut tx, &milestones).await?;
    let stalled = bulletin.add_stall(&mut tx).await?;
    drop(tx);
    if bulletin.posts.is_empty() && milestones.is_empty() {
        return Ok(());
    }

    let mut tx = courier.db.write().await?;
    for (key, post) in &bulletin.posts {
        tx.post(&scope, key, post).await?;
    }
    for tracked in &bulletin.blamed {
        tx.track(&scope, tracked, u32::MAX).await?;
    }
    let last = milestones.last().map_or(announced, |last| last.id);
    tx.set_memo(&scope, ANNOUNCED, Some(last)).await?;
    tx.set_memo(&scope, STALLED, stalled).await?;
    tx.commit().await
}

fn channel(courier: &Courier, door: Door) -> Option<&str> {
    courier.channels(door)?.announce.as_deref()
}

fn key_of_report(id: i64) -> String {
    format!("news of report {id}")
}

impl Bulletin<'_> {
    /// One message for all openings and closings, and one for each report.
    async fn add_news(&mut self, tx: &mut Tx, milestones: &[Milestone]) -> Result<()> {
        let mut lines = Vec::new();
        for milestone in milestones {
            let Some(regression) = tx.regression(milestone.regression).await? else {
                continue;
            };
            let Regression { id, state, .. } = regression;
            let is_quiet = matches!(state, Stage::Flaky | Stage::Accepted)
                || regression.is_snoozed()
                || (regression.finding.as_ref()).is_some_and(|found| found.answer == "flaky");
            match milestone.kind {
                _ if is_quiet => {}
                Happened::Opened | Happened::Reopened => {
                    let what = self.describe(tx, &regression).await?;
                    lines.push(format!("Regression {id} is open: {what}"));
                }
                Happened::Closed | Happened::FixFound => {
                    lines.push(format!("Regression {id} is closed. {}", milestone.text));
                }
                Happened::Reported => self.add_report(tx, &regression).await?,
                _ => {}
            }
        }
        if lines.len() > MOST_LINES {
            let more = lines.split_off(MOST_LINES).len();
            lines.push(format!("and {more} more"));
        }
        if !lines.is_empty() {
            let key = format!("news from {}", milestones[0].id);
            let post = self.message(&[Block::List(lines)], "/");
            self.posts.insert(0, (key, post));
        }
        Ok(())
    }

    async fn add_report(&mut self, tx: &mut Tx, regression: &Regression) -> Result<()> {
        let Some(stored) = tx.report_on(regression).await? else {
            return Ok(());
        };
        let blocks = self.disclosure.report(&stored.report).in_brief();
        let post = self.message(&blocks, &format!("/regressions/{}", regression.id));
        self.posts.push((key_of_report(stored.id), post));
        self.blamed
            .extend(regression.culprit().map(|commit| Tracked {
                culprit: commit.id.clone(),
                regression: regression.id,
                report: stored.id,
                ending: None,
            }));
        Ok(())
    }

    async fn add_corrections(&mut self, tx: &mut Tx, told_of: &[Tracked]) -> Result<()> {
        let scope = self.courier.scope(self.door);
        for tracked in told_of {
            let key = key_of_report(tracked.report);
            if let Some(ending @ Ending::Withdrawn) = &tracked.ending
                && (tx.letter(&scope, &key).await?).is_some_and(|l| !l.wanted.is_correction())
            {
                let text = format!("{}: {}", tracked.culprit.short(), endings::in_words(ending));
                let page = format!("/regressions/{}", tracked.regression);
                let post = self.message(&[Block::Paragraph(text)], &page);
                self.posts.push((key, post.into_correction()));
            }
        }
        Ok(())
    }

    /// Gives the time since which the service has been stalled, if it is.
    async fn add_stall(&mut self, tx: &mut Tx) -> Result<Option<i64>> {
        let status = Status::read(tx, true).await?;
        let alarms = status.map(|status| status.alarms).unwrap_or_default();
        let was_stalled = tx.memo(&self.courier.scope(self.door), STALLED).await?;
        let stalled = (!alarms.is_empty()).then(|| was_stalled.unwrap_or_else(now));
        let (key, blocks) = match (was_stalled, stalled) {
            (None, Some(since)) => {
                let shown = |alarm: &String| first_line(self.disclosure.error(alarm, &[])).into();
                let title = Block::Title("firstbad has stalled".to_owned());
                let list = Block::List(alarms.iter().map(shown).collect());
                (format!("stall at {since}"), vec![title, list])
            }
            (Some(since), None) => {
                let text = Block::Paragraph("firstbad is at work again.".to_owned());
                (format!("end of the stall at {since}"), vec![text])
            }
            _ => return Ok(stalled),
        };
        self.posts.push((key, self.message(&blocks, "/")));
        Ok(stalled)
    }

    async fn describe(&self, tx: &mut Tx, regression: &Regression) -> Result<String> {
        let symptoms = tx.symptoms_of(regression.id).await?;
        let first = symptoms.first();
        let name = first.map_or("a reproducer", |symptom| &symptom.reproducer);
        let is_its_title = first.is_some_and(|first| first.signature.title == regression.title);
        let what = match self.disclosure.is_private() || is_its_title && self.disclosure.shows(name)
        {
            true => regression.title.clone(),
            false => regression.kind.to_string(),
        };
        let commit = regression.first_failing.short();
        Ok(format!("{name} fails at {commit} ({what})"))
    }

    fn message(&self, blocks: &[Block], page: &str) -> Post {
        Post::Message {
            channel: self.channel.to_owned(),
            user: None,
            text: self.courier.render(self.door, blocks, page),
        }
    }
}

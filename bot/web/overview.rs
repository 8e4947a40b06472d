//! The front page: what is broken, since when, by which commit, and what to do about it.

use std::collections::BTreeSet;

use askama::Template;
use axum::extract::Query;
use serde::Serialize;

use super::card::Card;
use super::visit::{Answer, Filter, Frame, Mood, Visit, cut_to_page};
use super::words::{self, HasBadge};
use crate::db::{Milestone, Position, Summarized};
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

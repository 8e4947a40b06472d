//! The list of bisections, and a page for each.

use askama::Template;
use axum::extract::{Path, Query};
use serde::Serialize;

use super::card::Card;
use super::problem::Problem;
use super::searches::{Search, sort_out};
use super::visit::{Answer, Filter, Frame, Visit, cut_to_page};
use super::words::{self, HasBadge};
use crate::db::{Job, JobEvent, Slice, Work};
use crate::search::Goal;
use crate::triage::Event;

const JOBS_PER_PAGE: u32 = 25;

/// A job for a whole failing corpus has events without end, and its first tell the story.
const MOST_EVENTS: u32 = 600;

#[derive(Template, Serialize)]
#[template(path = "jobs.html")]
struct JobsPage<'a> {
    #[serde(skip)]
    frame: &'a Frame,
    filter: Filter,
    jobs: Vec<Job>,
    has_more: bool,
    /// Names to offer in the form.
    #[serde(skip)]
    names: Vec<String>,
}

#[derive(Template, Serialize)]
#[template(path = "job.html")]
struct JobPage<'a> {
    #[serde(skip)]
    frame: &'a Frame,
    job: Job,
    searches: Vec<Search>,
    notes: Vec<String>,
    provisional: Vec<String>,
    is_cut: bool,
    /// The id and headline of each.
    reports: Vec<(i64, String)>,
    regressions: Vec<Card>,
}

pub async fn list(Visit { mut tx, frame, .. }: Visit, Query(filter): Query<Filter>) -> Answer {
    let mut jobs = tx.bisections(filter.slice(JOBS_PER_PAGE)).await?;
    let has_more = cut_to_page(&mut jobs, JOBS_PER_PAGE);
    let listed = tx
        .search_reproducers("fails", "", Slice { skip: 0, most: 100 })
        .await?;
    let names = listed.into_iter().map(|listed| listed.name).collect();
    frame.send(&JobsPage {
        frame: &frame,
        filter,
        jobs,
        has_more,
        names,
    })
}

pub async fn job(Visit { mut tx, frame, .. }: Visit, Path(id): Path<i64>) -> Answer {
    let job = tx.job(id).await?.ok_or(Problem::not_found("job"))?;
    let goal = match tx.work(id).await? {
        Work::Bisect(order) => order.goal,
        _ => Goal::Break,
    };
    let mut events = tx.job_events(id, 0, MOST_EVENTS + 1).await?;
    let is_cut = cut_to_page(&mut events, MOST_EVENTS);
    let provisional = |event: &JobEvent| match &event.event {
        Event::Provisional(text) => Some(text.clone()),
        _ => None,
    };
    let mut provisional: Vec<String> = events.iter().filter_map(provisional).collect();
    provisional.dedup();
    let (searches, notes) = sort_out(events, goal);
    let mut regressions = tx.regressions_of_job(id).await?;
    regressions.truncate(20);
    frame.send(&JobPage {
        frame: &frame,
        job,
        searches,
        notes,
        provisional,
        is_cut,
        reports: tx.headlines(id).await?,
        regressions: Card::of_all(&mut tx, regressions).await?,
    })
}

impl JobPage<'_> {
    fn took(&self) -> Option<String> {
        let seconds = (self.job.ended? - self.job.started?).max(1).unsigned_abs();
        Some(humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string())
    }
}

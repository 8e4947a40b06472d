//! The list of bisections, and a page for each that draws its range narrowing.

use askama::Template;
use axum::extract::{Path, Query};
use serde::Serialize;

use super::overview::Card;
use super::problem::Problem;
use super::visit::{Answer, Filter, Frame, Visit, cut_to_page};
use super::words::{self, Badge, HasBadge, badge};
use crate::db::{Job, JobEvent, Slice, Work};
use crate::report::{Seen, Step};
use crate::search::{Goal, Purpose};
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

/// The probes for one reproducer.
#[derive(Serialize)]
struct Search {
    reproducer: String,
    trials: Vec<String>,
    probes: Vec<Probe>,
}

#[derive(Serialize)]
struct Probe {
    #[serde(flatten)]
    step: Step,
    subject: String,
    purpose: Purpose,
    /// How many commits it is from the new end.
    behind: Option<u32>,
    /// The same for the two commits between which the change lies, as far as is known after this
    /// probe. The older is missing until one is found.
    between: (Option<u32>, u32),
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

/// A search that was resumed is still one search, and repeated runs of a commit are one probe.
fn sort_out(events: Vec<JobEvent>, goal: Goal) -> (Vec<Search>, Vec<String>) {
    let (mut searches, mut notes, mut current) = (Vec::<Search>::new(), Vec::new(), 0);
    for JobEvent { event, behind, .. } in events {
        match event {
            Event::Searching { reproducer } => {
                let known = searches
                    .iter()
                    .position(|search| search.reproducer == reproducer);
                current = known.unwrap_or(searches.len());
                searches.extend(known.is_none().then_some(Search {
                    reproducer,
                    trials: Vec::new(),
                    probes: Vec::new(),
                }));
            }
            Event::Probed {
                step,
                subject,
                purpose,
            } if current < searches.len() => {
                let probes = &mut searches[current].probes;
                let repeated = probes.pop_if(|last| last.step.commit == step.commit);
                let purpose = repeated.map_or(purpose, |first| first.purpose);
                probes.push(Probe {
                    step,
                    subject,
                    purpose,
                    behind,
                    between: (None, 0),
                });
                let last = probes.len() - 1;
                probes[last].between = between(probes, goal);
            }
            Event::Tried(outcome) if current < searches.len() => {
                searches[current].trials.push(outcome);
            }
            Event::Note(note) if !notes.contains(&note) => notes.push(note),
            _ => {}
        }
    }
    (searches, notes)
}

/// The newest commit that behaves as the old end does, and the oldest after it that does not.
fn between(probes: &[Probe], goal: Goal) -> (Option<u32>, u32) {
    let (old, new) = match goal {
        Goal::Break => (Seen::Passes, Seen::Fails),
        Goal::Fix => (Seen::Fails, Seen::Passes),
    };
    let stands = |&(index, probe): &(usize, &Probe)| {
        !probes[index + 1..]
            .iter()
            .any(|later| later.step.commit == probe.step.commit)
    };
    let with = |seen: Seen| {
        let latest = probes
            .iter()
            .enumerate()
            .filter(stands)
            .map(|(_, probe)| probe);
        latest
            .filter(move |probe| probe.step.verdict == seen)
            .filter_map(|probe| probe.behind)
    };
    let older = with(old).min();
    let newer = with(new)
        .filter(|&behind| older.is_none_or(|older| behind < older))
        .max();
    (older, newer.unwrap_or(0))
}

impl JobPage<'_> {
    fn took(&self) -> Option<String> {
        let seconds = (self.job.ended? - self.job.started?).max(1).unsigned_abs();
        Some(humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string())
    }
}

impl Search {
    /// The place of a commit along the range, in percent from its old end.
    fn place(&self, behind: Option<u32>) -> f64 {
        let span = self
            .probes
            .iter()
            .filter_map(|probe| probe.behind)
            .max()
            .unwrap_or(0)
            .max(1);
        behind.map_or(0.0, |behind| {
            100.0 * f64::from(span - behind) / f64::from(span)
        })
    }

    /// Where the probe is, and where what is left of the range starts and ends.
    fn drawing(&self, probe: &Probe) -> (String, String, String) {
        let percent = |behind| format!("{:.2}%", self.place(behind));
        (
            percent(probe.behind),
            percent(probe.between.0),
            percent(Some(probe.between.1)),
        )
    }
}

impl Probe {
    /// Why it was made, unless to narrow the range, and how many commits it leaves.
    fn caption(&self) -> String {
        let why = match self.purpose {
            Purpose::End => Some("end"),
            Purpose::Narrow(_) => None,
            Purpose::Recheck => Some("recheck"),
            Purpose::Proof => Some("proof"),
            Purpose::Lasting => Some("later"),
        };
        let left = (self.between.0).map(|older| format!("{} left", older - self.between.1));
        Vec::from_iter(why.into_iter().chain(left.as_deref())).join(", ")
    }
}

impl HasBadge for Probe {
    fn badge(&self) -> Badge {
        match self.step.verdict {
            Seen::Passes => badge("passes", "Passes"),
            Seen::Fails => badge("fails", "Fails"),
            Seen::FailsOtherwise => badge("flaky", "Other failure"),
            Seen::Untestable => badge("untestable", "Skipped"),
        }
    }
}

//! A job's events as searches, each with its probes and the range that was left after them.

use serde::Serialize;

use super::words::{Badge, HasBadge, badge};
use crate::db::JobEvent;
use crate::report::{Seen, Step};
use crate::search::{Goal, Purpose};
use crate::triage::Event;

/// The probes for one reproducer.
#[derive(Serialize)]
pub struct Search {
    pub reproducer: String,
    pub trials: Vec<String>,
    pub probes: Vec<Probe>,
}

#[derive(Serialize)]
pub struct Probe {
    #[serde(flatten)]
    pub step: Step,
    pub subject: String,
    pub purpose: Purpose,
    /// How many commits it is from the new end.
    pub behind: Option<u32>,
    /// The same for the two commits between which the change lies, as far as is known after this
    /// probe. The older is missing until one is found.
    pub between: (Option<u32>, u32),
}

/// A search that was resumed is still one search, and repeated runs of a commit are one probe.
pub fn sort_out(events: Vec<JobEvent>, goal: Goal) -> (Vec<Search>, Vec<String>) {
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
    pub fn drawing(&self, probe: &Probe) -> (String, String, String) {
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
    pub fn caption(&self) -> String {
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

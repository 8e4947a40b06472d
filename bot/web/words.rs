//! Small things as the templates show them.

use std::time::Duration;

use crate::db::{BuildRow, Job, JobState, Regression, Stage, State, Summarized};

/// A sign and a colour, by class, and the word that goes with them.
#[derive(Clone, Copy)]
pub struct Badge {
    pub class: &'static str,
    pub word: &'static str,
}

pub const fn badge(class: &'static str, word: &'static str) -> Badge {
    Badge { class, word }
}

pub trait HasBadge {
    fn badge(&self) -> Badge;
}

impl HasBadge for State {
    fn badge(&self) -> Badge {
        match self {
            Self::Passes => badge("passes", "Passes"),
            Self::Fails => badge("fails", "Fails"),
            Self::Flaky => badge("flaky", "Flaky"),
            Self::Untestable => badge("untestable", "Cannot be tested"),
        }
    }
}

impl HasBadge for Regression {
    fn badge(&self) -> Badge {
        match self.state {
            Stage::Open if self.is_snoozed() => badge("quiet", "Snoozed"),
            Stage::Open if self.times_reopened > 0 => badge("fails", "Reopened"),
            Stage::Open => badge("fails", "Open"),
            Stage::Flaky => badge("flaky", "Flaky"),
            Stage::Accepted => badge("quiet", "Accepted"),
            Stage::Closed => badge("passes", "Closed"),
            Stage::Merged => badge("quiet", "Merged"),
        }
    }
}

impl HasBadge for Job {
    fn badge(&self) -> Badge {
        match self.state {
            JobState::Queued => badge("untested", "Queued"),
            JobState::Running => badge("running", "Running"),
            JobState::Done => badge("passes", "Done"),
            JobState::Failed => badge("fails", "Failed"),
            JobState::Cancelled => badge("quiet", "Cancelled"),
        }
    }
}

impl HasBadge for Summarized {
    fn badge(&self) -> Badge {
        match (self.failing, self.commit.tested) {
            (Some(0), _) => badge("passes", "Passes"),
            (Some(_), _) => badge("fails", "Fails"),
            (None, Some(_)) => badge("stalled", "Does not build"),
            _ if self.commit.trouble.is_some() => badge("untestable", "Could not be tested"),
            _ => badge("untested", "Not tested yet"),
        }
    }
}

impl HasBadge for BuildRow {
    fn badge(&self) -> Badge {
        match self.failure_reason {
            Some(_) => badge("fails", "Failed"),
            None => badge("passes", "Built"),
        }
    }
}

// Templates pass their arguments by reference.

pub fn ago(time: &i64) -> String {
    crate::text::ago(*time)
}

/// As `2027-01-02T15:04:05Z`.
pub fn moment(time: &i64) -> String {
    jiff::Timestamp::from_second(*time)
        .unwrap_or_default()
        .to_string()
}

pub fn day(time: &i64) -> String {
    moment(time)[..10].to_owned()
}

pub fn duration(micros: &i64) -> String {
    let exact = Duration::from_micros(micros.unsigned_abs());
    match exact.as_secs() {
        0..60 => format!("{:.1}s", exact.as_secs_f64()),
        seconds => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
    }
}

/// The class of a line of a diff.
pub fn diff_class(line: &str) -> &'static str {
    let kinds = [
        ("diff ", "file"),
        ("+++ ", "about"),
        ("--- ", "about"),
        ("index ", "about"),
        ("@@", "hunk"),
        ("+", "added"),
        ("-", "removed"),
    ];
    let kind = kinds.iter().find(|(start, _)| line.starts_with(start));
    kind.map_or("", |(_, class)| class)
}

//! Shows a triage as it runs, on standard error: a line for each result, and in a terminal a
//! spinner for the work in hand.

use std::sync::{Arc, Mutex, PoisonError};

use anstyle::{AnsiColor, Style};

use super::spinner::Spinner;
use crate::repo::Id;
use crate::report::{Seen, Step};
use crate::search::Purpose;
use crate::text::counted;
use crate::triage::{Event, Observer};

pub struct Progress(Arc<Display>);

struct Display {
    spinner: Spinner,
    /// The last result shown, so that repeated runs of one commit make one line.
    last: Mutex<Option<(Id, Seen)>>,
}

impl Progress {
    pub fn start() -> Self {
        Self(Arc::new(Display {
            spinner: Spinner::start(),
            last: Mutex::default(),
        }))
    }

    pub fn observer(&self) -> Observer {
        let display = Arc::clone(&self.0);
        Arc::new(move |event| display.show(event))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.spinner.stop();
    }
}

impl Display {
    fn show(&self, event: Event) {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            Event::Searching { reproducer } => {
                *last = None;
                let bold = Style::new().bold();
                self.spinner
                    .say(&format!("{bold}Bisecting {reproducer}{bold:#}"));
            }
            Event::Building { what, clean } => {
                let how = if clean { " from clean" } else { "" };
                self.spinner.doing(format!("building {what}{how}"));
            }
            Event::Running { what, tests } => {
                self.spinner.doing(format!(
                    "running {} on {what}",
                    counted(tests, "reproducer")
                ));
            }
            Event::Probed {
                step,
                subject,
                purpose,
            } => {
                let result = Some((step.commit.clone(), step.verdict));
                if std::mem::replace(&mut *last, result.clone()) != result {
                    self.spinner.say(&probe_line(&step, &subject, purpose));
                }
            }
            Event::Tried(outcome) => {
                let dim = Style::new().dimmed();
                self.spinner
                    .say(&format!("  {dim}{:>10}{dim:#}  {outcome}", "trial"));
            }
            Event::Note(note) | Event::Provisional(note) => self.spinner.say(&note),
            Event::Report(_) => self.spinner.say(""),
        }
    }
}

fn probe_line(step: &Step, subject: &str, purpose: Purpose) -> String {
    let (word, colour) = match step.verdict {
        Seen::Passes => ("passes", AnsiColor::Green),
        Seen::Fails => ("fails", AnsiColor::Red),
        Seen::FailsOtherwise => ("other", AnsiColor::Magenta),
        Seen::Untestable => ("skipped", AnsiColor::Yellow),
    };
    let why = match purpose {
        Purpose::End => "end".to_owned(),
        Purpose::Narrow(left) => format!("{left} left"),
        Purpose::Recheck => "recheck".to_owned(),
        Purpose::Proof => "proof".to_owned(),
        Purpose::Lasting => "later".to_owned(),
    };
    let detail = step
        .detail
        .as_deref()
        .filter(|_| step.verdict != Seen::Fails);
    let detail = detail
        .and_then(|text| text.lines().next())
        .map(|text| format!(" ({text})"));
    let (style, dim) = (colour.on_default(), Style::new().dimmed());
    let (commit, detail) = (step.commit.short(), detail.unwrap_or_default());
    format!(
        "  {dim}{why:>10}{dim:#}  {commit} {style}{word:7}{style:#} {subject:.60}{dim}{detail}{dim:#}"
    )
}

//! What a job is to do, as it is stored in the queue.

use serde::{Deserialize, Serialize};

use crate::corpus::Reproducer;
use crate::repo::Id;
use crate::search::Goal;
use crate::text::counted;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Work {
    /// Test the newest commit, whichever that is when the job starts.
    Tip,
    /// Test a commit that was passed over.
    Fill(Id),
    /// Run a scheduled suite on the newest commit that builds.
    Suite(String),
    Bisect(Order),
    /// Run reproducers on a revision, and keep the result with the job.
    Replay {
        revision: String,
        reproducers: Vec<Reproducer>,
    },
}

/// A bisection that has yet to meet the corpus.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Order {
    pub goal: Goal,
    pub good: Option<String>,
    /// The watched branch if not given.
    pub bad: Option<String>,
    /// Reproducers of the corpus and the suites, by name.
    pub names: Vec<String>,
    /// Reproducers from elsewhere. Their files must outlast the job.
    pub one_offs: Vec<Reproducer>,
    pub most_probes: Option<usize>,
    pub redo: Vec<String>,
}

impl Work {
    /// Its kind, and a title for people.
    pub(super) fn describe(&self) -> (&'static str, String) {
        match self {
            Self::Tip => ("tip", "Test the tip".to_owned()),
            Self::Fill(commit) => ("fill", format!("Fill in {}", commit.short())),
            Self::Suite(name) => ("suite", format!("Run the suite {name}")),
            Self::Replay { revision, .. } => ("replay", format!("Replay on {revision}")),
            Self::Bisect(order) => {
                let one_offs = order.one_offs.iter().map(|reproducer| &reproducer.name);
                let what = match order.names.iter().chain(one_offs).collect::<Vec<_>>()[..] {
                    [only] => only.clone(),
                    ref several => counted(several.len(), "reproducer"),
                };
                match order.goal {
                    Goal::Break => ("bisect", format!("Bisect {what}")),
                    Goal::Fix => ("bisect", format!("Find the fix for {what}")),
                }
            }
        }
    }
}

//! What firstbad has to say, as data. The files beside this one turn it into words and JSON.

mod document;
mod json;
mod message;
mod outline;
mod posted;
mod reduced;
mod replay;

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::repo::{Commit, FileChange, Id, Relanding};
use crate::search::Goal;
use crate::signature::Signature;
pub use document::{Block, JOINER, escaped, markdown};
pub use reduced::Reduced;
pub use replay::{Replay, Replayed};

/// One answer, and the failures that share it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub goal: Goal,
    pub repository: String,
    /// The ends of the range. `old` is missing if no search was needed and none was given.
    pub old: Option<Id>,
    pub new: Id,
    pub build_command: Option<String>,
    pub outcome: Outcome,
    /// Never empty.
    pub failures: Vec<Failure>,
    /// Whole sentences: why the outcome is what it is, and what else was seen.
    pub notes: Vec<String>,
    /// Empty when a report is first sent. If there are any, it is sent again with them.
    #[serde(default)]
    pub reductions: Vec<Reduced>,
    /// How many builds the request had made when this was written.
    pub builds: usize,
    pub time: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// With [`Goal::Fix`], the commit that fixed it.
    Culprit(Box<Culprit>),
    /// Oldest first.
    Suspects(Vec<Commit>),
    Flaky,
    Passes,
    NoGoodCommit,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Culprit {
    pub commit: Commit,
    pub files: Vec<FileChange>,
    /// The merge that brought it to the mainline, if it was made on a side branch.
    pub landed_through: Option<Commit>,
    pub relandings: Vec<Relanding>,
    pub inside: Option<Inside>,
    /// The longest run of later commits that were never tested.
    pub untested: usize,
    pub revert: Revert,
}

/// The search within a submodule that the culprit moves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inside {
    pub path: String,
    pub from: Id,
    pub to: Id,
    pub within: Within,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Within {
    Culprit(Commit),
    Suspects(Vec<Commit>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Revert {
    pub status: RevertStatus,
    /// Later commits that are reverted with it, oldest first.
    pub with: Vec<Commit>,
    /// The source files in which reverting it alone conflicts.
    pub conflicts: Vec<String>,
    /// Tests and docs that conflict, and are left as they are.
    pub left_alone: Vec<String>,
    /// Reproducers that pass at the tip and fail with the revert.
    pub breaks: Vec<String>,
    pub patch: Option<Patch>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RevertStatus {
    Verified,
    Conflicts,
    DoesNotBuild,
    DoesNotFix,
    BreaksOthers,
    #[default]
    NotTried,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Patch {
    pub message: String,
    /// For showing. The file has the exact bytes.
    pub text: String,
    pub path: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub reproducer: String,
    /// Its place among the reproducers of the request.
    pub position: usize,
    /// Missing if it never failed.
    pub signature: Option<Signature>,
    pub confidence: f64,
    /// To be typed at the top of a built checkout.
    pub commands: Vec<String>,
    pub expected_output: Option<String>,
    pub evidence: Vec<(Role, Step)>,
    /// Each commit tested, in the order first built.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Parent,
    Culprit,
    Tip,
    Revert,
}

/// What one reproducer did on one commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub commit: Id,
    pub verdict: Seen,
    pub passes: u32,
    /// Runs that showed the failure sought.
    pub failures: u32,
    /// The failure's title, or why it cannot be tested.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Seen {
    Passes,
    Fails,
    FailsOtherwise,
    Untestable,
}

impl Report {
    pub fn culprit(&self) -> Option<&Culprit> {
        match &self.outcome {
            Outcome::Culprit(culprit) => Some(culprit),
            _ => None,
        }
    }

    /// Each failure's search reached the outcome by itself, so the surest of them stands for it.
    pub fn confidence(&self) -> f64 {
        self.failures
            .iter()
            .map(|failure| failure.confidence)
            .fold(0.0, f64::max)
    }

    /// What it says, for a page to lay out.
    pub fn blocks(&self) -> Vec<Block> {
        outline::of(self)
    }

    /// For a terminal; it has colour codes.
    pub fn text(&self) -> String {
        document::text(&outline::of(self))
    }

    pub fn markdown(&self) -> String {
        document::markdown(&outline::of(self))
    }
}

impl Step {
    /// Such as `fails 3 of 3`.
    pub fn summary(&self) -> String {
        let runs = self.passes + self.failures;
        match self.verdict {
            Seen::Passes => format!("passes {runs} of {runs}"),
            Seen::Fails => format!("fails {} of {runs}", self.failures),
            Seen::FailsOtherwise => "fails otherwise".to_owned(),
            Seen::Untestable => "cannot be tested".to_owned(),
        }
    }
}

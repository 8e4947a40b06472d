//! The JSON that scripts rely on. It is spelt out here so that the model stays free to change.

use serde_json::{Value, json};

use super::{Failure, Outcome, Report, Revert, Within};
use crate::repo::{Commit, Id};

impl Report {
    /// The result for one of its failures.
    pub fn json(&self, failure: &Failure) -> Value {
        let (outcome, suspects) = match &self.outcome {
            Outcome::Culprit(_) => ("culprit", Vec::new()),
            Outcome::Suspects(suspects) => ("suspects", ids(suspects)),
            Outcome::Flaky => ("flaky", Vec::new()),
            Outcome::Passes => ("passes", Vec::new()),
            Outcome::NoGoodCommit => ("no-good-commit", Vec::new()),
        };
        let culprit = self.culprit();
        let evidence = failure.evidence.iter().map(|(role, step)| {
            let mut row = json!(step);
            row["role"] = json!(role);
            row
        });
        let sharing = self
            .failures
            .iter()
            .filter(|_| !matches!(self.outcome, Outcome::Passes));
        json!({
            "outcome": outcome,
            "culprit": culprit.map(|culprit| &culprit.commit.id),
            "suspects": suspects,
            "confidence": failure.confidence,
            "signature": failure.signature,
            "builds": self.builds,
            "steps": failure.steps,
            "revert": revert(&culprit.map(|culprit| culprit.revert.clone()).unwrap_or_default()),
            "goal": self.goal,
            "old": self.old,
            "new": self.new,
            "reproducer": failure.reproducer,
            "reproducers": sharing.map(|failure| &failure.reproducer).collect::<Vec<_>>(),
            "commands": failure.commands,
            "evidence": evidence.collect::<Vec<_>>(),
            "notes": self.notes,
            "reduced": self.reductions.iter().find(|each| each.reproducer == failure.reproducer),
            "reductions": self.reductions,
            "commit": culprit.map(|culprit| &culprit.commit),
            "files": culprit.map(|culprit| &culprit.files),
            "landed_through": culprit.and_then(|c| c.landed_through.as_ref()).map(|merge| &merge.id),
            "relandings": culprit.map(|culprit| &culprit.relandings),
            "longest_untested": culprit.map(|culprit| culprit.untested),
            "submodule": culprit.and_then(|culprit| culprit.inside.as_ref()).map(|inside| {
                let (culprit, suspects) = match &inside.within {
                    Within::Culprit(commit) => (Some(&commit.id), Vec::new()),
                    Within::Suspects(commits) => (None, ids(commits)),
                };
                json!({
                    "path": inside.path,
                    "from": inside.from,
                    "to": inside.to,
                    "culprit": culprit,
                    "suspects": suspects,
                })
            }),
        })
    }
}

fn revert(revert: &Revert) -> Value {
    let patch = revert.patch.as_ref();
    json!({
        "status": revert.status,
        "with": ids(&revert.with),
        "conflicts": revert.conflicts,
        "left_alone": revert.left_alone,
        "breaks": revert.breaks,
        "message": patch.map(|patch| &patch.message),
        "patch": patch.map(|patch| &patch.text),
        "patch_file": patch.map(|patch| patch.path.to_string_lossy()),
    })
}

fn ids(commits: &[Commit]) -> Vec<&Id> {
    commits.iter().map(|commit| &commit.id).collect()
}

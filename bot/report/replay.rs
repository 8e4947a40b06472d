//! The result of running a corpus on one commit.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::{self, Block};
use crate::repo::Commit;
use crate::signature::Signature;
use crate::verdict::Verdict;

#[derive(Serialize, Deserialize)]
pub struct Replay {
    pub commit: Commit,
    pub results: Vec<Replayed>,
    pub builds: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Replayed {
    pub reproducer: String,
    pub verdict: Verdict,
}

impl Replay {
    /// The names of the failing reproducers, by failure.
    pub fn groups(&self) -> Vec<(&Signature, Vec<&str>)> {
        let results = self.results.iter();
        group_by_signature(
            results.filter_map(|r| Some((r.verdict.signature()?, r.reproducer.as_str()))),
        )
    }

    /// For a terminal; it has colour codes.
    pub fn text(&self) -> String {
        let mut blocks = Vec::new();
        for (signature, names) in self.groups() {
            blocks.push(Block::Heading(format!("Failure: {}", signature.title)));
            blocks.push(Block::List(names.into_iter().map(str::to_owned).collect()));
            blocks.extend(
                (!signature.excerpt.is_empty()).then(|| Block::Code(signature.excerpt.clone())),
            );
        }
        let untested: Vec<String> = (self.results.iter())
            .filter_map(|result| {
                Some(format!(
                    "{}: {}",
                    result.reproducer,
                    result.why_untested()?.replace('\n', ": ")
                ))
            })
            .collect();
        let passed = self
            .results
            .iter()
            .filter(|r| r.verdict == Verdict::Passes)
            .count();
        let (skipped, commit) = (untested.len(), &self.commit);
        let failed = self.results.len() - passed - skipped;
        if skipped > 0 {
            blocks.extend([
                Block::Heading("Cannot be tested".to_owned()),
                Block::List(untested),
            ]);
        }
        blocks.push(Block::Title(format!(
            "{passed} pass, {failed} fail, {skipped} cannot be tested at {} {}",
            commit.id.short(),
            commit.subject
        )));
        document::text(&blocks)
    }

    pub fn json(&self) -> Value {
        let result = |result: &Replayed| {
            json!({
                "reproducer": result.reproducer,
                "verdict": match result.verdict {
                    Verdict::Passes => "passes",
                    Verdict::Fails(_) => "fails",
                    Verdict::Untestable(_) | Verdict::CannotRun(_) => "untestable",
                },
                "signature": result.verdict.signature(),
                "reason": result.why_untested(),
            })
        };
        let group = |(signature, names)| json!({ "signature": signature, "reproducers": names });
        json!({
            "commit": self.commit.id,
            "builds": self.builds,
            "results": self.results.iter().map(result).collect::<Vec<_>>(),
            "groups": self.groups().into_iter().map(group).collect::<Vec<_>>(),
        })
    }
}

impl Replayed {
    fn why_untested(&self) -> Option<&str> {
        match &self.verdict {
            Verdict::Untestable(why) | Verdict::CannotRun(why) => Some(why),
            Verdict::Passes | Verdict::Fails(_) => None,
        }
    }
}

/// Groups by key, which is stricter than a search's matching: here nothing else shows that two
/// similar failures are one.
pub fn group_by_signature<'a, T>(
    items: impl Iterator<Item = (&'a Signature, T)>,
) -> Vec<(&'a Signature, Vec<T>)> {
    let mut groups: Vec<(&Signature, Vec<T>)> = Vec::new();
    let mut indices = std::collections::HashMap::new();
    for (signature, item) in items {
        let index = *indices.entry(&signature.key).or_insert(groups.len());
        if index == groups.len() {
            groups.push((signature, Vec::new()));
        }
        groups[index].1.push(item);
    }
    groups
}

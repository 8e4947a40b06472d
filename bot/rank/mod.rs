//! Ranks commits by how likely each is to have caused a failure, without building anything.
//!
//! The `clues` are boiled down to a `vocabulary`. Each commit's diff is searched for it
//! (`overlap`, with `outline` naming the changed functions), `execution` compares those with a trace,
//! and the `model` weighs what was found. `docs/suspects.md` describes the whole.

mod clues;
mod execution;
mod model;
mod outline;
mod overlap;
mod targets;
#[cfg(test)]
mod tests;
mod vocabulary;
mod words;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::repo::{Id, Repo};
pub use clues::Clues;
use overlap::Overlap;
use vocabulary::Vocabulary;

#[derive(Clone, Debug, Serialize)]
pub struct Suspect {
    pub commit: Id,
    pub subject: String,
    /// That it is the culprit, given that one of the ranked commits is. Never zero.
    pub probability: f64,
    /// Short reasons for people, the most specific first.
    pub why: Vec<String>,
    /// What the model saw, for fitting its weights. Those that are zero are left out.
    pub features: BTreeMap<&'static str, f64>,
}

/// A suspect for each of `commits`, in the same order. Their probabilities sum to 1.
pub async fn rank(repo: &Repo, commits: &[Id], clues: &Clues) -> Result<Vec<Suspect>> {
    let vocabulary = Vocabulary::of(clues);
    let (words, executed) = (vocabulary.word_count(), clues.executed.clone());
    let digest = move |diff| Overlap::of(&diff, &vocabulary, executed.as_deref());
    let overlaps = repo.digest_diffs(commits, digest).await?;
    Ok(model::judge(commits, &overlaps, words))
}

//! Turns overlaps into probabilities: a conditional logit, mixed with an even floor.
//!
//! A commit's score is the weighted sum of its features, and its share is `exp(score)` over that
//! of all commits. `scripts/bench suspects` fits the weights.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Suspect;
use super::overlap::{Link, Overlap};
use super::words::{squashed, stem};
use crate::repo::Id;

/// The share of the probability that is spread evenly, in case the clues mislead.
const FLOOR: f64 = 0.05;

/// Each link with its name, its weight, and the reason that it gives, where `{}` is the terms.
/// Reasons are given in this order, since a file says more to a reader than a word.
#[rustfmt::skip]
const LINKS: [(Link, &str, f64, &str); 16] = [
    // This one is not fitted: the cases have too few passes.
    (Link::Pass, "pass", 1.0, "changes the guilty pass, {}"),
    (Link::Source, "source", 0.25, "changes {}, which the failure names"),
    (Link::Line, "line", 0.48, "changes {} near the line that the failure names"),
    (Link::Test, "test", 0.55, "changes the test {}"),
    (Link::Stem, "stem", 0.21, "changes a file named {}"),
    (Link::Function, "function", 0.11, "changes the body of {}"),
    (Link::Target, "target", 0.18, "changes the back end for {}"),
    (Link::Phrase, "phrase", 0.45, "adds the words {}"),
    (Link::Identifier, "identifier", 0.32, "changes lines that use {}"),
    (Link::LiteralInFile, "literal-in-file", 0.33, "changes a file that has {}"),
    (Link::SubjectWord, "subject-word", 0.13, "its subject mentions {}"),
    (Link::MessageWord, "message-word", 0.55, "its message mentions {}"),
    (Link::PathWord, "path-word", 0.21, "its paths mention {}"),
    (Link::ChangedWord, "changed-word", 0.49, "its diff mentions {}"),
    (Link::NearWord, "near-word", 0.35, "changes code near {}"),
    (Link::TestWord, "test-word", 0.37, "its tests or docs mention {}"),
];

type Measure = fn(&Overlap) -> f64;

/// What counts whatever the log says: name, weight, value and reason.
#[rustfmt::skip]
const TRAITS: [(&str, f64, Measure, &str); 6] = [
    ("size", 0.42, size, ""),
    ("no-source", -0.77, |commit| f64::from(!commit.has_sources), "changes only tests or docs"),
    ("tidying", -0.59, |commit| f64::from(commit.is_tidying), "its subject says that it only tidies"),
    ("enabling", 1.11, |commit| f64::from(commit.is_enabling), "its subject says that it turns something on"),
    ("revert", -0.92, |commit| f64::from(commit.subject.starts_with("Revert")), "it is a revert"),
    ("other-target", -0.83, |commit| f64::from(commit.is_for_other_targets), "changes only another back end"),
];

/// A large commit shares words with any log, so its size must not count twice.
const SIZE_BESIDE_WORDS: f64 = -0.38;

/// The words of a log with fewer count in part: they are strays in some output, not a message.
const WORDS_OF_A_FULL_LOG: f64 = 3.0;

/// A term counts for little until fewer than one in this many commits has it.
const COMMON: f64 = 4.0;

/// Smaller changes to a score are not given as reasons.
const LEAST_EFFECT_TOLD: f64 = 0.4;
const MOST_REASONS: usize = 3;
const MOST_TERMS_TOLD: usize = 2;

/// What a commit is measured against.
struct Field<'a> {
    commits: f64,
    /// For each link and term, how many commits have it.
    sharers: HashMap<Link, HashMap<&'a str, usize>>,
    /// From 0 to 1, how many words the failure has.
    wordiness: f64,
    /// Unless some commit's code ran, the trace may have missed the compiler.
    trusts_trace: bool,
}

#[derive(Default)]
struct Tally {
    score: f64,
    features: BTreeMap<&'static str, f64>,
    reasons: Vec<String>,
    /// A second reason about one term adds nothing for a reader.
    told: HashSet<String>,
}

/// `words` is how many the failure has.
pub fn judge(commits: &[Id], overlaps: &[Overlap], words: usize) -> Vec<Suspect> {
    let field = Field::of(overlaps, words);
    let tallies: Vec<Tally> = overlaps
        .iter()
        .map(|overlap| field.tally(overlap))
        .collect();
    let best = (tallies.iter().map(|tally| tally.score)).fold(f64::MIN, f64::max);
    let total: f64 = tallies.iter().map(|tally| (tally.score - best).exp()).sum();
    let all = commits.iter().zip(overlaps).zip(tallies);
    all.map(|((commit, overlap), tally)| Suspect {
        commit: commit.clone(),
        subject: overlap.subject.clone(),
        probability: (1.0 - FLOOR) * (tally.score - best).exp() / total + FLOOR / field.commits,
        why: tally.reasons,
        features: tally.features,
    })
    .collect()
}

impl<'a> Field<'a> {
    fn of(overlaps: &'a [Overlap], words: usize) -> Self {
        let mut sharers = HashMap::<Link, HashMap<&str, usize>>::new();
        for (&link, terms) in overlaps.iter().flat_map(|overlap| &overlap.terms) {
            for term in terms {
                *sharers.entry(link).or_default().entry(term).or_default() += 1;
            }
        }
        Self {
            commits: overlaps.len() as f64,
            sharers,
            wordiness: (words as f64 / WORDS_OF_A_FULL_LOG).min(1.0),
            trusts_trace: overlaps.iter().any(|overlap| overlap.reached.is_near()),
        }
    }

    fn tally(&self, overlap: &Overlap) -> Tally {
        let mut tally = Tally::default();
        if self.trusts_trace {
            tally.count("execution", 1.0, overlap.reached.odds().ln());
            tally.reasons.extend(overlap.reached.reason());
        }
        for (link, name, weight, reason) in LINKS {
            let Some(terms) = overlap.terms.get(&link) else {
                continue;
            };
            let sharers = &self.sharers[&link];
            let mut terms: Vec<_> = terms
                .iter()
                .map(|term| (sharers[term.as_str()], term))
                .collect();
            terms.sort();
            let rarity: f64 = terms
                .iter()
                .map(|&(count, _)| self.commits / count as f64)
                .sum();
            // Of a long log's many terms, some are bound to be rare.
            let value = (rarity / COMMON / (sharers.len() as f64).sqrt()).ln_1p();
            let value = value
                * if link.is_by_word() {
                    self.wordiness
                } else {
                    1.0
                };
            let rarest = terms.iter().take(MOST_TERMS_TOLD);
            let rarest: Vec<String> = rarest.map(|(_, term)| format!("`{term}`")).collect();
            let effect = tally.count(name, weight, value);
            tally.explain(
                effect,
                &reason.replace("{}", &rarest.join(" and ")),
                terms[0].1,
            );
        }
        for (name, weight, measure, reason) in TRAITS {
            let effect = tally.count(name, weight, measure(overlap));
            tally.explain(effect, reason, name);
        }
        tally.count(
            "size-beside-words",
            SIZE_BESIDE_WORDS,
            size(overlap) * self.wordiness,
        );
        tally
    }
}

fn size(commit: &Overlap) -> f64 {
    (commit.lines_added_to_sources.min(200) as f64).ln_1p()
}

impl Tally {
    /// Gives the change to the score.
    fn count(&mut self, feature: &'static str, weight: f64, value: f64) -> f64 {
        self.features
            .extend((value != 0.0).then_some((feature, value)));
        self.score += weight * value;
        weight * value
    }

    fn explain(&mut self, effect: f64, text: &str, about: &str) {
        if effect.abs() >= LEAST_EFFECT_TOLD
            && !text.is_empty()
            && self.reasons.len() < MOST_REASONS
            && self.told.insert(squashed(stem(about)))
        {
            self.reasons.push(text.to_owned());
        }
    }
}

//! Turns overlaps into probabilities: a conditional logit, mixed with an even floor.
//!
//! A commit's score is the weighted sum of its features, and its share is `exp(score)` over that
//! of all commits. `scripts/bench suspects` fits the weights.

use std::collections::{BTreeMap, HashMap};

use super::Suspect;
use super::overlap::{Link, Overlap};
use crate::repo::Id;

/// The share of the probability that is spread evenly, in case the clues mislead.
const FLOOR: f64 = 0.05;

/// Each link with its name, its weight, and the reason that it gives, where `{}` is the terms.
#[rustfmt::skip]
const LINKS: &[(Link, &str, f64, &str)] = &[
    (Link::Site, "site", 0.4, "changes {}, which raised the failure"),
    (Link::Frame, "frame", 0.4, "changes {}, on the failure's stack"),
    (Link::Pass, "pass", 0.7, "changes the guilty pass, {}"),
    (Link::Source, "source", 0.4, "changes {}, named in the log"),
    (Link::Test, "test", 0.6, "changes the test {}"),
    (Link::Stem, "stem", 0.2, "changes a file named after {}"),
    (Link::Added, "added", 0.3, "adds code that mentions {}"),
    (Link::Phrase, "phrase", 0.3, "adds the words {}"),
    (Link::SubjectWord, "subject-word", 0.2, "its subject mentions {}"),
    (Link::PathWord, "path-word", 0.2, "its paths mention {}"),
    (Link::Target, "target", 0.3, "changes the back end for {}"),
];

type Measure = fn(&Overlap) -> f64;

/// What counts whatever the log says: name, weight, value and reason.
#[rustfmt::skip]
const TRAITS: &[(&str, f64, Measure, &str)] = &[
    ("size", 0.3, |c| (c.added_lines as f64).ln_1p(), ""),
    ("no-source", -0.5, |c| f64::from(c.sources == 0), "changes only tests or docs"),
    ("tidying", -0.5, |c| f64::from(c.is_tidying), "its subject says that it only tidies"),
    ("other-target", -1.0, |c| f64::from(c.is_for_other_targets), "changes only another target"),
];

/// A reason is given if it at least doubles or nearly halves the odds.
const LEAST_EFFECT_TOLD: f64 = 0.5;
const MOST_REASONS: usize = 3;
const MOST_TERMS_TOLD: usize = 3;

/// How many commits share each term with the failure in each way.
type Counts<'a> = HashMap<(Link, &'a str), usize>;

#[derive(Default)]
struct Tally {
    score: f64,
    features: BTreeMap<&'static str, f64>,
    reasons: Vec<(f64, String)>,
}

pub fn judge(commits: &[Id], overlaps: Vec<Overlap>) -> Vec<Suspect> {
    let mut counts = Counts::new();
    for (&link, terms) in overlaps.iter().flat_map(|overlap| &overlap.terms) {
        for term in terms {
            *counts.entry((link, term)).or_default() += 1;
        }
    }
    let all = commits.len() as f64;
    let tallies: Vec<Tally> = overlaps
        .iter()
        .map(|overlap| Tally::of(overlap, &counts, all))
        .collect();
    let best = tallies
        .iter()
        .map(|tally| tally.score)
        .fold(f64::MIN, f64::max);
    let total: f64 = tallies.iter().map(|tally| (tally.score - best).exp()).sum();
    let suspects =
        (commits.iter().zip(overlaps).zip(tallies)).map(|((commit, overlap), tally)| Suspect {
            commit: commit.clone(),
            subject: overlap.subject,
            probability: (1.0 - FLOOR) * (tally.score - best).exp() / total + FLOOR / all,
            why: strongest(tally.reasons),
            features: tally.features,
        });
    suspects.collect()
}

impl Tally {
    fn of(overlap: &Overlap, counts: &Counts, all: f64) -> Self {
        let mut tally = Self::default();
        for &(link, name, weight, reason) in LINKS {
            let terms = overlap.terms.get(&link).into_iter().flatten();
            let mut terms: Vec<_> = terms
                .map(|term| (counts[&(link, term.as_str())], term))
                .collect();
            terms.sort();
            let odds: f64 = terms
                .iter()
                .map(|&(count, _)| all / count as f64 - 1.0)
                .sum();
            let rarest = terms
                .iter()
                .take(MOST_TERMS_TOLD)
                .map(|(_, term)| format!("`{term}`"));
            let reason = reason.replace("{}", &rarest.collect::<Vec<_>>().join(", "));
            tally.add(name, weight, odds.ln_1p(), reason);
        }
        for &(name, weight, measure, reason) in TRAITS {
            tally.add(name, weight, measure(overlap), reason.to_owned());
        }
        tally
    }

    fn add(&mut self, name: &'static str, weight: f64, value: f64, reason: String) {
        let effect = weight * value;
        self.score += effect;
        self.features
            .extend((value != 0.0).then_some((name, value)));
        if effect.abs() >= LEAST_EFFECT_TOLD && !reason.is_empty() {
            self.reasons.push((effect.abs(), reason));
        }
    }
}

fn strongest(mut reasons: Vec<(f64, String)>) -> Vec<String> {
    reasons.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let strongest = reasons.into_iter().take(MOST_REASONS);
    strongest.map(|(_, reason)| reason).collect()
}

//! How often the failure shows: on commits that have the bug, and on those that do not.
//!
//! Both rates are unknown, so they are weighed over a grid of plausible pairs.

use std::ops::{Add, Sub};
use std::sync::LazyLock;

/// Runs that showed the failure sought, and runs that did not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Count {
    pub hits: u32,
    pub misses: u32,
}

/// One guess at the two rates.
pub struct Guess {
    buggy: Rate,
    healthy: Rate,
    pub ln_prior: f64,
}

struct Rate {
    ln_hit: f64,
    ln_miss: f64,
}

/// Rates on a buggy commit, with their prior weights. Most compiler bugs show on every run.
const BUGGY: [(f64, f64); 15] = [
    (1.0, 0.8),
    (0.97, 0.012),
    (0.9, 0.018),
    (0.8, 0.018),
    (0.68, 0.02),
    (0.55, 0.02),
    (0.43, 0.02),
    (0.33, 0.018),
    (0.25, 0.016),
    (0.19, 0.015),
    (0.14, 0.014),
    (0.1, 0.013),
    (0.07, 0.008),
    (0.045, 0.005),
    (0.025, 0.003),
];

/// Rates of the same failure on a healthy commit.
const HEALTHY: [(f64, f64); 5] = [
    (0.0, 0.88),
    (0.005, 0.05),
    (0.02, 0.04),
    (0.06, 0.02),
    (0.15, 0.01),
];

/// A commit that does not multiply the rate by this much is not called a culprit.
const LEAST_INCREASE: f64 = 4.0;

pub static GUESSES: LazyLock<Vec<Guess>> = LazyLock::new(|| {
    let pairs =
        (BUGGY.iter()).flat_map(|buggy| HEALTHY.iter().map(move |healthy| (buggy, healthy)));
    pairs
        .filter(|(buggy, healthy)| buggy.0 >= healthy.0 * LEAST_INCREASE)
        .map(|(buggy, healthy)| Guess {
            buggy: Rate::new(buggy.0),
            healthy: Rate::new(healthy.0),
            ln_prior: (buggy.1 * healthy.1).ln(),
        })
        .collect()
});

impl Guess {
    pub fn ln_if_buggy(&self, count: Count) -> f64 {
        self.buggy.ln_likelihood(count)
    }

    pub fn ln_if_healthy(&self, count: Count) -> f64 {
        self.healthy.ln_likelihood(count)
    }
}

impl Rate {
    fn new(rate: f64) -> Self {
        // "Never" is a finite floor, so that no evidence can rule out everything.
        let ln = |chance: f64| chance.max(1e-12).ln();
        Self {
            ln_hit: ln(rate),
            ln_miss: ln(1.0 - rate),
        }
    }

    fn ln_likelihood(&self, count: Count) -> f64 {
        f64::from(count.hits) * self.ln_hit + f64::from(count.misses) * self.ln_miss
    }
}

/// The weight of each of [`GUESSES`], learnt without assuming anything about history: each sample
/// is from a buggy or a healthy build, as likely one as the other.
#[derive(Clone)]
pub struct Rates(Vec<f64>);

impl Rates {
    pub fn estimate(known_buggy: Count, samples: &[Count]) -> Self {
        let ln_weight = |guess: &Guess| {
            let either = |&count: &Count| {
                ln_sum([guess.ln_if_buggy(count), guess.ln_if_healthy(count)].into_iter())
            };
            guess.ln_prior
                + guess.ln_if_buggy(known_buggy)
                + samples.iter().map(either).sum::<f64>()
        };
        Self(normalise(GUESSES.iter().map(ln_weight).collect()))
    }

    /// The chance that runs with this count came from a buggy build, on their own evidence.
    pub fn chance_buggy(&self, count: Count) -> f64 {
        self.mean(|guess| {
            1.0 / (1.0 + (guess.ln_if_healthy(count) - guess.ln_if_buggy(count)).exp())
        })
    }

    /// How many runs it takes for a buggy build to pass them all with at most this chance.
    pub fn runs_to_miss_at_most(&self, chance: f64) -> u32 {
        const MOST_RUNS: u32 = 200;
        let missed = |misses| self.mean(|guess| guess.ln_if_buggy(Count { hits: 0, misses }).exp());
        std::iter::successors(Some(1), |runs| Some(runs + 1 + runs / 4))
            .find(|&runs| runs >= MOST_RUNS || missed(runs) <= chance)
            .expect("the sequence is endless")
    }

    fn mean(&self, value: impl Fn(&Guess) -> f64) -> f64 {
        let weighted = GUESSES.iter().zip(&self.0);
        let plausible = weighted.filter(|&(_, &weight)| weight > 1e-12);
        plausible.map(|(guess, weight)| weight * value(guess)).sum()
    }
}

/// The logarithm of a sum, from the logarithms of its terms.
pub fn ln_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    largest + terms.map(|term| (term - largest).exp()).sum::<f64>().ln()
}

/// Probabilities from the logarithms of weights.
pub fn normalise(ln_weights: Vec<f64>) -> Vec<f64> {
    let ln_total = ln_sum(ln_weights.iter().copied());
    let probabilities = ln_weights.into_iter().map(|ln| (ln - ln_total).exp());
    probabilities.collect()
}

impl Count {
    pub fn runs(self) -> u32 {
        self.hits + self.misses
    }

    pub fn is_empty(self) -> bool {
        self.runs() == 0
    }
}

impl Add for Count {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            hits: self.hits + other.hits,
            misses: self.misses + other.misses,
        }
    }
}

impl Sub for Count {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            hits: self.hits - other.hits,
            misses: self.misses - other.misses,
        }
    }
}

impl std::iter::Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), Add::add)
    }
}

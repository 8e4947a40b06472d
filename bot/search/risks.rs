//! The chance that the tip still builds with some commits undone.
//!
//! Undoing a commit that later code relies on breaks the build. How often that happens, and for
//! which commits, is learnt from the trials so far.

use super::{Cure, Node, Trial};

/// Before any trial, as if this many broken builds had come of undoing this many commits.
const EXPECTED: (f64, f64) = (0.4, 40.0);

pub struct Risks {
    /// For each commit, the chance that undoing it breaks the build in a way not yet seen.
    unseen: Vec<f64>,
    /// For each trial that told nothing, each commit's share of the blame.
    blames: Vec<Vec<f64>>,
}

impl Risks {
    pub fn learn(trials: &[Trial], nodes: usize) -> Self {
        let tried = trials.iter().filter(|trial| !trial.undone.is_empty());
        let (failed, built): (Vec<_>, Vec<_>) = tried.partition(|t| t.cure == Cure::Unknown);
        let mut is_safe = vec![false; nodes];
        (built.iter().flat_map(|trial| &trial.undone)).for_each(|&node| is_safe[node] = true);
        let blame = |trial: &&Trial| {
            let mut shares = vec![0.0; nodes];
            for (index, &node) in trial.undone.iter().enumerate() {
                // It may have built only because what relies on it was undone too.
                let excuse = if is_safe[node] { 0.01 } else { 1.0 };
                shares[node] = trial.blame.get(index).unwrap_or(&1.0) * excuse;
            }
            let total: f64 = shares.iter().sum();
            shares.into_iter().map(|share| share / total).collect()
        };
        let (broken, safe) = (failed.len(), is_safe.iter().filter(|&&safe| safe).count());
        let usual = (EXPECTED.0 + broken as f64) / (EXPECTED.1 + (safe + broken) as f64);
        Self {
            unseen: (is_safe.iter().map(|&safe| usual * f64::from(!safe))).collect(),
            blames: failed.iter().map(blame).collect(),
        }
    }

    /// Roughly what undoing `node` too adds to the chance of a broken build.
    pub fn of(&self, node: Node) -> f64 {
        self.unseen[node] + self.blames.iter().map(|shares| shares[node]).sum::<f64>()
    }

    pub fn chance_builds(&self, undone: &[bool]) -> f64 {
        let nodes = || (0..undone.len()).filter(|&node| undone[node]);
        let spared = |shares: &Vec<f64>| 1.0 - nodes().map(|node| shares[node]).sum::<f64>();
        let seen = self.blames.iter().map(|shares| spared(shares).max(0.0));
        seen.chain(nodes().map(|node| 1.0 - self.unseen[node]))
            .product()
    }
}

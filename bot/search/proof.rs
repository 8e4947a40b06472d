//! The proof: the change is seen between a commit and each parent, on builds that can be trusted.
//!
//! A build can be trusted if it is clean, or was made in the worktree right after the other one.
//! Both must be so, which for incremental builds is a round trip: a stale object can flip the
//! verdict in one direction, but rebuilding it on the way back gives it away.

use super::choose::MOST_RUNS_OF_A_COMMIT;
use super::rates::Count;
use super::view::View;
use super::{Node, On, Probe, Purpose, Sample, Staged, Step, Visit, ask};

/// How many runs must disagree with earlier ones before that is more than a stray result.
const RUNS_TO_CONTRADICT: u32 = 5;

impl View<'_> {
    /// `false` if any number of runs would leave doubt.
    pub fn prove(&self, node: Node) -> Staged<bool> {
        for &parent in self.search.graph.parents(node) {
            if !self.prove_pair(node, parent)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn prove_pair(&self, node: Node, parent: Node) -> Staged<bool> {
        let sides = [
            Side {
                node,
                other: parent,
                is_new: true,
            },
            Side {
                node: parent,
                other: node,
                is_new: false,
            },
        ];
        // Both builds must come from one visit: the machine may have changed between two.
        let usable = |side: &Side, visit| {
            self.is_shown(side, visit) || self.trusted(side, visit).any(|s| s.at_hand)
        };
        let visits = self.search.samples(node).rev().map(|s| s.built_in);
        let visit = (visits.into_iter())
            .find(|&visit| sides.iter().all(|side| usable(side, visit)))
            .unwrap_or(self.search.evidence.now);
        let missing: Vec<&Side> = (sides.iter())
            .filter(|side| !self.is_shown(side, visit))
            .collect();
        if (missing.iter()).any(|side| self.count(side.node).runs() >= MOST_RUNS_OF_A_COMMIT) {
            return Ok(false);
        }
        let request = |node, on| ask(node, on, self.runs_to_settle(), Purpose::Proof);
        for side in &missing {
            if let Some(sample) = self.trusted(side, visit).rfind(|s| s.at_hand) {
                return request(side.node, On::Existing(sample.build));
            }
        }
        let rebuild = |node| Probe::new(node, On::Rebuild, self.runs_to_settle(), Purpose::Proof);
        let follow = |side: &&Side| {
            let mut slots = 0..self.search.evidence.warm.len();
            let slot = slots.find(|&slot| self.search.holds(slot, side.other));
            (slot.is_some() || self.search.settings.builds_are_clean).then(|| Probe {
                slot,
                ..rebuild(side.node)
            })
        };
        let probes: Vec<Probe> = missing.iter().filter_map(follow).collect();
        match (probes.is_empty(), missing.first()) {
            (false, _) => Err(Step::Probe(probes)),
            (true, Some(side)) => request(side.other, On::Rebuild),
            (true, None) => Ok(true),
        }
    }

    fn trusted(&self, side: &Side, visit: Visit) -> impl DoubleEndedIterator<Item = &Sample> {
        let follows = move |after| self.search.are_twins(after, side.other);
        (self.search.samples(side.node))
            .filter(move |s| s.built_in == visit && (s.clean || s.after.is_some_and(follows)))
    }

    fn is_shown(&self, side: &Side, visit: Visit) -> bool {
        // Runs from an earlier visit stand only where repeating them would take a build.
        let current = self
            .trusted(side, visit)
            .filter(|s| s.ran_now || !s.at_hand);
        let count: Count = current.map(|sample| self.count_of(&sample.tally)).sum();
        let chance_new = self.chance_new(count);
        let doubt = if side.is_new {
            1.0 - chance_new
        } else {
            chance_new
        };
        doubt <= self.tolerance()
    }

    /// A flaky failure varies within one build. Results that instead vary between two builds of
    /// one commit, or two visits, mean a stale build or a changed machine.
    pub fn check_samples_agree(&self) -> Staged<()> {
        let side_of = |sample: &Sample| match self.chance_new(self.count_of(&sample.tally)) {
            chance if chance > 0.98 => Some(true),
            chance if chance < 0.02 => Some(false),
            _ => None,
        };
        for &node in self.counts.keys() {
            let mut samples = self
                .search
                .samples(node)
                .rev()
                .filter(|s| s.tally.decided() > 0);
            let Some(latest) = samples.next() else {
                continue;
            };
            let disagrees = |earlier: &Sample| matches!((side_of(earlier), side_of(latest)), (Some(a), Some(b)) if a != b);
            if !samples.any(disagrees) {
                continue;
            }
            if latest.tally.decided() >= RUNS_TO_CONTRADICT || !latest.at_hand {
                return Err(Step::Contradiction(node));
            }
            let on = On::Existing(latest.build);
            return ask(node, on, self.runs_to_settle(), Purpose::Recheck);
        }
        Ok(())
    }
}

/// One of the two commits of a proof.
struct Side {
    node: Node,
    other: Node,
    is_new: bool,
}

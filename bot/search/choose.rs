//! Picks the probe that teaches the most for its cost.

use std::collections::BTreeSet;

use super::posterior::Posterior;
use super::view::View;
use super::{Node, On, Probe, Purpose, Runs};

/// The cost of running on a build at hand, where building costs 1.
const COST_AT_HAND: f64 = 0.1;

/// Side branches build less reliably, and their merge often answers for all of them.
const SIDE_BRANCH_DISCOUNT: f64 = 0.6;

/// How many untestable suspects to try before taking the commits among them to be so too.
const MOST_BLIND_TRIES: usize = 32;

/// More runs of one commit than this will not settle anything.
pub const MOST_RUNS_OF_A_COMMIT: u32 = 2000;

impl View<'_> {
    /// `None` once no testable commit is in enough doubt to be worth a probe.
    pub fn most_informative(&self, posterior: &Posterior) -> Option<Probe> {
        let graph = self.search.graph;
        let chances = posterior.chances_new(self);
        let likely = posterior.likely_nodes();
        let blind_suspects = likely.iter().filter(|n| self.blind.contains(n)).count();
        let at_hand: BTreeSet<Node> = (self.search.evidence.samples.iter())
            .filter(|sample| sample.at_hand)
            .map(|sample| graph.twin(sample.node))
            .collect();
        let leads = self.search.settings.leads.iter();
        let leads: BTreeSet<Node> = (leads.filter(|lead| likely.contains(lead)))
            .flat_map(|&lead| graph.parents(lead).iter().copied().chain([lead]))
            .collect();
        let score = |node: Node| {
            let chance = chances[node];
            let runs = self.counts.get(&node).map_or(0, |count| count.runs());
            if chance.min(1.0 - chance) < self.tolerance() || runs >= MOST_RUNS_OF_A_COMMIT {
                return 0.0;
            }
            let mut worth = entropy(chance) * self.chance_testable(node, blind_suspects);
            if runs == 0 && leads.contains(&node) {
                worth += 1.0;
            } else if !graph.on_mainline(node) {
                worth *= SIDE_BRANCH_DISCOUNT;
            }
            if at_hand.contains(&graph.twin(node)) {
                worth /= COST_AT_HAND;
            }
            worth
        };
        let (node, _) = (graph.nodes())
            .filter(|&node| self.in_range[node] && !graph.is_inert(node))
            .filter(|node| !self.blind.contains(node))
            .map(|node| (node, score(node)))
            .filter(|&(_, score)| score > 0.0)
            .max_by(|a, b| a.1.total_cmp(&b.1))?;
        let (runs, purpose) = match self.counts.contains_key(&node) {
            true => (self.runs_to_settle(), Purpose::Recheck),
            false => (self.runs_for_first_look(), Purpose::Narrow(likely.len())),
        };
        Some(Probe {
            node,
            on: On::Any,
            runs,
            purpose,
        })
    }

    pub fn runs_for_first_look(&self) -> Runs {
        Runs {
            at_most: self.rates.runs_to_miss_at_most(0.05),
            enough_failures: 1,
        }
    }

    pub fn runs_to_settle(&self) -> Runs {
        Runs {
            at_most: self.rates.runs_to_miss_at_most(0.002).max(4),
            enough_failures: 2,
        }
    }

    /// Commits break in stretches, so stay about as far from one as it is known to be long.
    fn chance_testable(&self, node: Node, blind_suspects: usize) -> f64 {
        if self.blind.is_empty() || self.counts.contains_key(&node) {
            return 1.0;
        }
        let seen_before = self.counts.range(..node).next_back().map_or(0, |(&n, _)| n);
        let seen_after = self
            .counts
            .range(node..)
            .next()
            .map_or(Node::MAX, |(&n, _)| n);
        let mut before = self.blind.range(seen_before..node);
        let mut after = self.blind.range(node..seen_after);
        let (distance, far_edge) = match (before.next_back(), after.next()) {
            (None, None) => return 1.0,
            (Some(_), Some(_)) if blind_suspects >= MOST_BLIND_TRIES => return 0.0,
            (Some(&left), Some(&right)) => {
                return 0.02 * (node - left).min(right - node) as f64 / self.tip as f64;
            }
            (Some(&edge), None) => (node - edge, *before.next().unwrap_or(&edge)),
            (None, Some(&edge)) => (edge - node, *after.next_back().unwrap_or(&edge)),
        };
        distance as f64 / (node.abs_diff(far_edge) + 2) as f64
    }
}

fn entropy(chance: f64) -> f64 {
    -(chance * chance.log2() + (1.0 - chance) * (1.0 - chance).log2())
}

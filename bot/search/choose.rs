//! Picks what to try next: whatever teaches the most for its cost.

use std::collections::BTreeSet;

use super::hunch::{FAVOURITE, Hunch, bits, worth};
use super::posterior::Posterior;
use super::trials::Planner;
use super::view::View;
use super::{Guide, Node, On, Probe, Purpose, Runs, Staged, Step, Undo, ask};

/// The cost of a first run on a build at hand, and of more runs, where the cheapest build costs 1.
const COST_OF_A_LOOK: f64 = 0.03;
const COST_OF_A_RECHECK: f64 = 0.1;

/// Side branches build less reliably, and their merge often answers for all of them.
const SIDE_BRANCH_DISCOUNT: f64 = 0.6;

/// How many untestable suspects to try before taking the commits among them to be so too.
const MOST_BLIND_TRIES: usize = 32;

/// More runs of one commit than this will not settle anything.
pub const MOST_RUNS_OF_A_COMMIT: u32 = 2000;

/// A round of several probes spreads this share of them as if there were no hunch, which bounds
/// the number of rounds however wrong the hunch is.
const SPREAD_EVENLY: f64 = 0.3;

/// From this chance on, more runs now are cheaper than building a commit again for its proof.
const WORTH_MORE_RUNS: f64 = 0.2;

/// A commit that is worth a probe.
struct Candidate {
    node: Node,
    /// The chance that it is new.
    chance: f64,
    /// The chance that it can be tested.
    promise: f64,
    cost: f64,
    is_at_hand: bool,
}

impl View<'_> {
    /// Asks for the next probes or trial, unless no testable commit is in enough doubt.
    pub fn look_further(&self, posterior: &Posterior) -> Staged<()> {
        let guide = self.search.guide;
        let hunch = Hunch::new(self, posterior, guide);
        let candidates = self.candidates(posterior, &hunch, guide);
        let score = |c: &Candidate| {
            let taught = if c.is_at_hand { bits } else { worth };
            taught(c.chance) * c.promise / c.cost
        };
        let Some(best) = (candidates.iter()).max_by(|a, b| score(a).total_cmp(&score(b))) else {
            return Ok(());
        };
        let left = posterior.likely_nodes().len();
        if !best.is_at_hand {
            self.search.study(posterior)?;
        }
        let (favourite, chance) = hunch.belief.likeliest();
        if chance >= FAVOURITE && !(best.is_at_hand && self.count(best.node).is_empty()) {
            self.revert_early(favourite, posterior)?;
            self.look_around(favourite, &hunch, left)?;
        }
        let (width, cost) = match best.is_at_hand {
            true => (self.search.evidence.slots, best.cost),
            false => self.search.best_width(best.node),
        };
        let round = self.round(best, width, &candidates, posterior);
        let pace = match round.len() {
            1 => bits(best.chance) * best.promise / best.cost,
            width => (width as f64 + 1.0).log2() / cost,
        };
        let trial = Planner::new(self, guide, &hunch).and_then(|planner| planner.best());
        if let Some(trial) = trial.filter(|trial| trial.pace * self.worth_of_a_trial() > pace) {
            return Err(self.trial(trial.undo, trial.slot));
        }
        if !best.is_at_hand {
            self.build_cleanly_if_it_pays(best.node, &hunch, left)?;
        }
        Err(self.looks(round.iter().map(|c| c.node), left))
    }

    /// Beside a probe that teaches as much. A commit's stored build serves its proof and later
    /// searches too, which outweighs what a trial saves unless builds are nearly all compiling.
    fn worth_of_a_trial(&self) -> f64 {
        match self.search.settings.builds_are_stored {
            true => (1.0 - 3.0 * self.search.guide.overhead).max(0.25),
            false => 1.0,
        }
    }

    /// Reverts a likely culprit before its proof, where that is on the way or other slots keep
    /// the proof's builds warm meanwhile.
    pub fn revert_early(&self, node: Node, posterior: &Posterior) -> Staged<()> {
        let guide = self.search.guide;
        let hunch = Hunch::new(self, posterior, guide);
        let alone = Planner::new(self, guide, &hunch).and_then(|planner| planner.cost_alone(node));
        let Some((slot, cost)) = alone else {
            return Ok(());
        };
        let parents = self.search.graph.parents(node);
        let pair = || parents.iter().copied().chain([node]);
        let is_seen = pair().all(|node| self.counts.contains_key(&node));
        let costs = self.search.cheapest_builds();
        let to_pair = pair().map(|node| costs[node]).fold(f64::MAX, f64::min);
        let warm = &self.search.evidence.warm;
        let is_spare = |slot: &usize| !pair().any(|node| self.search.holds(*slot, node));
        match (0..warm.len()).find(is_spare) {
            _ if cost < to_pair * self.worth_of_a_trial() => {
                Err(self.trial(Undo::Alone(node), slot))
            }
            Some(spare) if is_seen && self.search.evidence.slots > 2 => {
                let slot = Some(slot).filter(is_spare).unwrap_or(spare);
                Err(self.trial(Undo::Alone(node), slot))
            }
            _ => Ok(()),
        }
    }

    /// A hunch counts for nothing in the end, so the runs on a likely culprit and its parent must
    /// alone rule out every other commit. Makes them while those builds are at hand.
    pub fn exhaust_builds_at_hand(&self, posterior: &Posterior) -> Staged<()> {
        let (node, chance) = Hunch::new(self, posterior, self.search.guide)
            .belief
            .likeliest();
        let &[parent] = self.search.graph.parents(node) else {
            return Ok(());
        };
        let chances = posterior.chances_new(self);
        let rivals = [(parent, chances[parent]), (node, 1.0 - chances[node])];
        for (side, rivals) in rivals.into_iter().filter(|_| chance >= WORTH_MORE_RUNS) {
            let runs = self.counts.get(&side).map_or(0, |count| count.runs());
            let at_hand = self.search.samples(side).rfind(|sample| sample.at_hand);
            if let Some(sample) = at_hand
                && (1..MOST_RUNS_OF_A_COMMIT).contains(&runs)
                && rivals > posterior.of_node[node] * self.tolerance() / 3.0
            {
                let on = On::Existing(sample.build);
                return ask(side, on, self.runs_to_settle(), Purpose::Recheck);
            }
        }
        Ok(())
    }

    /// Asks for whichever of `node` and its parents have not been tried, the cheapest first.
    fn look_around(&self, node: Node, hunch: &Hunch, left: usize) -> Staged<()> {
        let mut nodes = [self.search.graph.parents(node), &[node]].concat();
        if nodes.iter().any(|node| self.blind.contains(node)) {
            return Ok(());
        }
        nodes.retain(|&node| self.count(node).is_empty());
        let costs = self.search.cheapest_builds();
        nodes.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
        let Some(&first) = nodes.first() else {
            return Ok(());
        };
        self.build_cleanly_if_it_pays(first, hunch, left)?;
        Err(self.looks(nodes.into_iter(), left))
    }

    /// If `node` turns out to be the culprit or its parent, a clean build spares the proof its
    /// way back. Only for a single slot.
    fn build_cleanly_if_it_pays(&self, node: Node, hunch: &Hunch, left: usize) -> Staged<()> {
        let (graph, guide) = (self.search.graph, self.search.guide);
        let is_new = self.search.samples(node).next().is_none() && node != self.search.other_end();
        if self.search.evidence.slots != 1 || !is_new {
            return Ok(());
        }
        let is_beside = |&other: &Node| other == node || graph.parents(other).contains(&node);
        let way_back = |culprit: Node| {
            hunch.belief.of_node[culprit] * guide.cost(guide.hint(culprit).rebuilds)
        };
        let is_next_door = |&culprit: &Node| {
            let mut pair = graph.parents(culprit).iter().copied().chain([culprit]);
            pair.any(|side| self.search.holds(0, side))
        };
        let culprits = graph.nodes().filter(is_beside).filter(|c| !is_next_door(c));
        let spared: f64 = culprits.map(way_back).sum();
        let incremental = self.search.cheapest_builds()[node] + spared;
        match guide.clean.is_some_and(|clean| clean < incremental) {
            true => ask(
                node,
                On::Clean,
                self.runs_to_settle(),
                Purpose::Narrow(left),
            ),
            false => Ok(()),
        }
    }

    fn candidates(&self, posterior: &Posterior, hunch: &Hunch, guide: &Guide) -> Vec<Candidate> {
        let graph = self.search.graph;
        let (doubts, chances) = (posterior.chances_new(self), hunch.belief.chances_new(self));
        let likely = posterior.likely_nodes();
        let blind_suspects = likely.iter().filter(|n| self.blind.contains(n)).count();
        let at_hand: BTreeSet<Node> = (self.search.evidence.samples.iter())
            .filter(|sample| sample.at_hand)
            .map(|sample| graph.twin(sample.node))
            .collect();
        // The culprit and its parents have to be built anyway.
        let mut needed = hunch.belief.of_node.clone();
        for node in graph.nodes() {
            (graph.parents(node).iter()).for_each(|&p| needed[p] += hunch.belief.of_node[node]);
        }
        let builds = self.search.cheapest_builds();
        let candidate = |node: Node| {
            let runs = self.counts.get(&node).map_or(0, |count| count.runs());
            let is_at_hand = at_hand.contains(&graph.twin(node));
            let mut promise = self.chance_testable(node, blind_suspects);
            if !graph.on_mainline(node) {
                promise *= SIDE_BRANCH_DISCOUNT;
            }
            let is_in_doubt = doubts[node].min(1.0 - doubts[node]) >= self.tolerance();
            (is_in_doubt && runs < MOST_RUNS_OF_A_COMMIT && promise > 0.0).then(|| Candidate {
                node,
                chance: chances[node],
                promise,
                cost: match (is_at_hand, runs) {
                    (true, 0) => COST_OF_A_LOOK * guide.overhead,
                    (true, _) => COST_OF_A_RECHECK * builds.iter().copied().fold(0.0, f64::max),
                    (false, 0) => builds[node] * (1.0 - 0.7 * needed[node].min(1.0)),
                    (false, _) => builds[node],
                },
                is_at_hand,
            })
        };
        (graph.nodes())
            .filter(|&node| self.in_range[node] && !graph.is_inert(node))
            .filter(|node| !self.blind.contains(node))
            .filter_map(candidate)
            .collect()
    }

    /// A probe for each of so many slots, which between them cut the suspects into equal parts.
    fn round<'c>(
        &self,
        best: &'c Candidate,
        slots: usize,
        candidates: &'c [Candidate],
        posterior: &Posterior,
    ) -> Vec<&'c Candidate> {
        if slots < 2 || self.counts.contains_key(&best.node) {
            return vec![best];
        }
        let even = self.search.graph.sum_over_ancestors(&posterior.of_node);
        let all = (1.0 - posterior.everywhere).max(f64::MIN_POSITIVE);
        let place =
            |c: &Candidate| (1.0 - SPREAD_EVENLY) * c.chance + SPREAD_EVENLY * even[c.node] / all;
        let mut unseen: Vec<&Candidate> = (candidates.iter())
            .filter(|c| c.is_at_hand == best.is_at_hand && !self.counts.contains_key(&c.node))
            .filter(|c| c.node == best.node || !self.is_implied(c.node))
            .collect();
        let mut round = Vec::new();
        for part in 1..=slots.min(unseen.len()) {
            let cut = part as f64 / (slots + 1) as f64;
            let miss = |c: &Candidate| (place(c) - cut).abs() + (1.0 - c.promise) / slots as f64;
            let misses = unseen.iter().map(|c| miss(c)).enumerate();
            let nearest = misses.min_by(|a, b| a.1.total_cmp(&b.1));
            round.extend(nearest.map(|(index, _)| unseen.swap_remove(index)));
        }
        round
    }

    fn looks(&self, nodes: impl Iterator<Item = Node>, left: usize) -> Step {
        let probe = |node| {
            let (runs, purpose) = match self.counts.contains_key(&node) {
                true => (self.runs_to_settle(), Purpose::Recheck),
                false if node == self.search.other_end() => (Runs::ONCE, Purpose::End),
                false => (self.runs_for_first_look(), Purpose::Narrow(left)),
            };
            Probe::new(node, On::Any, runs, purpose)
        };
        Step::Probe(nodes.map(probe).collect())
    }

    fn trial(&self, undo: Undo, slot: usize) -> Step {
        Step::Try {
            undo,
            slot,
            runs: self.runs_for_first_look(),
        }
    }

    /// Whether a later commit looks old, or an earlier one new, so that `node` is too.
    pub fn is_implied(&self, node: Node) -> bool {
        let graph = self.search.graph;
        let mut seen = self.counts.iter().map(|(&n, &c)| (n, self.chance_new(c)));
        seen.any(|(other, chance)| match other < node {
            true => chance > 0.9 && graph.contains(node, other),
            false => chance < 0.1 && graph.contains(other, node),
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

//! Which warm worktree each probe is built in.

use super::{Node, Probe, Search, Warm};

impl Search<'_> {
    /// The first probes, as many as there are slots, each in the free slot that is nearest to it.
    pub(super) fn give_slots(self, wanted: Vec<Probe>) -> Vec<Probe> {
        let warm = &self.evidence.warm;
        let mut probes: Vec<Probe> = Vec::new();
        for probe in wanted {
            let is_repeat = (probes.iter()).any(|other| self.are_twins(other.node, probe.node));
            if !is_repeat && probes.len() < self.evidence.slots.max(1) {
                probes.push(probe);
            }
        }
        let is_free = |slot: &usize| probes.iter().all(|probe| probe.slot != Some(*slot));
        let mut free: Vec<(usize, Vec<f64>)> = ((0..warm.len()).filter(is_free))
            .map(|slot| (slot, self.checkout_costs(&warm[slot])))
            .collect();
        for probe in probes.iter_mut().filter(|probe| probe.slot.is_none()) {
            // Among equals a cold slot goes first: its build is clean, and overwrites nothing.
            let price = |(slot, costs): &(usize, Vec<f64>)| {
                (costs[probe.node], self.distance(*slot, probe.node))
            };
            let prices = free.iter().map(price).enumerate();
            let nearest = prices.min_by(|a, b| a.1.partial_cmp(&b.1).expect("costs are numbers"));
            probe.slot = nearest.map(|(index, _)| free.swap_remove(index).0);
        }
        probes
    }

    /// For each commit, what building it costs in the nearest slot.
    pub(super) fn cheapest_builds(self) -> Vec<f64> {
        let mut cheapest = self.checkout_costs(&Warm::Cold);
        for warm in &self.evidence.warm {
            for (least, cost) in cheapest.iter_mut().zip(self.checkout_costs(warm)) {
                *least = least.min(cost);
            }
        }
        cheapest
    }

    /// Whether coming back to `node` is known to rebuild most of the code.
    pub(super) fn has_left(self, node: Node) -> bool {
        self.guide.is_priced() && self.cheapest_builds()[node] > self.guide.overhead + 0.5
    }

    /// How many slots make the quickest progress around `node`, and what a round of them costs. A
    /// round lasts as long as its slowest build, so a slot that is far away may be better left idle.
    pub(super) fn best_width(self, node: Node) -> (usize, f64) {
        let warm = self.evidence.warm.iter();
        let mut costs: Vec<f64> = warm.map(|warm| self.checkout_costs(warm)[node]).collect();
        costs.sort_by(f64::total_cmp);
        let pace = |&(width, cost): &(usize, f64)| (width as f64 + 1.0).log2() / cost;
        let widths = (1..=self.evidence.slots).zip(costs);
        (widths.max_by(|a, b| pace(a).total_cmp(&pace(b)))).unwrap_or((1, 1.0))
    }

    fn checkout_costs(self, warm: &Warm) -> Vec<f64> {
        self.guide.checkout_costs(warm, self.graph.nodes().len())
    }

    pub(super) fn holds(self, slot: usize, node: Node) -> bool {
        matches!(self.evidence.warm[slot], Warm::Commit(warm) if self.are_twins(warm, node))
    }

    fn distance(self, slot: usize, node: Node) -> usize {
        match self.evidence.warm[slot] {
            Warm::Cold => 0,
            Warm::Commit(warm) => warm.abs_diff(node),
            Warm::Without(_) => self.graph.tip() - node,
        }
    }
}

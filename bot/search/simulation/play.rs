//! Plays the part of the triage for a search over a [`World`], and of `git bisect run` beside it.

use fastrand::Rng;

use super::world::World;
use crate::search::{
    Closeness, Conclusion, Cure, Evidence, Goal, Guide, Node, On, Probe, Related, Runs, Sample,
    Settings, Step, Trial, Undo, Warm, next_step,
};

pub struct Player<'a> {
    world: &'a World,
    rng: &'a mut Rng,
    evidence: Evidence,
    settings: Settings,
    /// The build in each slot.
    slots: Vec<Option<i64>>,
    pub builds: usize,
    pub runs: usize,
    /// The rounds of builds side by side, in all and before the first revert.
    pub rounds: usize,
    pub rounds_to_revert: Option<usize>,
}

impl<'a> Player<'a> {
    pub fn new(world: &'a World, rng: &'a mut Rng) -> Self {
        Self {
            world,
            rng,
            evidence: Evidence {
                slots: world.slots,
                warm: vec![Warm::Cold; world.slots],
                ..Evidence::default()
            },
            slots: vec![None; world.slots],
            rounds: 0,
            rounds_to_revert: None,
            settings: Settings {
                goal: Goal::Break,
                confidence: 0.999,
                patience: 66,
                can_widen: false,
                can_undo: true,
                other_end_can_wait: true,
                builds_are_stored: world.stores_builds,
                builds_are_clean: false,
                out_of_budget: false,
                leads: Vec::new(),
            },
            builds: 0,
            runs: 0,
        }
    }

    /// `None` if the evidence kept contradicting itself.
    pub fn search(&mut self) -> Option<Conclusion> {
        let mut contradictions = 0;
        for _ in 0..5_000 {
            let builds = self.builds;
            match next_step(&self.world.graph, &self.evidence, &self.settings) {
                Step::Probe(probes) => self.probe_all(&probes),
                Step::Study(_) => {
                    self.evidence.guide = Some(self.world.guide.clone().unwrap_or(Guide::FLAT));
                }
                Step::Try { undo, slot, runs } => self.try_without(undo, slot, runs),
                Step::Revert(node, _) => {
                    let cure = self.revert(node, 0);
                    self.evidence.cures.insert(node, cure);
                }
                Step::Relate(nodes) => self.relate(nodes),
                Step::Widen => panic!("asked to widen a fixed range"),
                Step::Contradiction(_) if contradictions == 2 => return None,
                Step::Contradiction(_) => {
                    contradictions += 1;
                    self.evidence = Evidence {
                        slots: self.evidence.slots,
                        warm: self.evidence.warm.clone(),
                        ..Evidence::default()
                    };
                    self.settings.builds_are_clean = true;
                }
                Step::Done(conclusion) => return Some(conclusion),
            }
            self.rounds += usize::from(self.builds > builds);
        }
        let step = next_step(&self.world.graph, &self.evidence, &self.settings);
        panic!("the search does not end: {step:?}");
    }

    fn probe_all(&mut self, probes: &[Probe]) {
        assert!((1..=self.world.slots).contains(&probes.len()));
        let existing = |probe: &Probe| {
            self.evidence.samples.iter().rposition(|s| match probe.on {
                On::Any => s.node == probe.node && s.at_hand,
                On::Existing(build) => s.build == build && s.at_hand,
                On::Rebuild | On::Clean => false,
            })
        };
        let existing: Vec<_> = probes.iter().map(existing).collect();
        for (probe, existing) in probes.iter().zip(existing) {
            assert!(existing.is_some() || !matches!(probe.on, On::Existing(_)));
            let index = existing.unwrap_or_else(|| self.build(probe));
            self.run(probe, index);
        }
    }

    fn run(&mut self, probe: &Probe, index: usize) {
        let sample = &mut self.evidence.samples[index];
        let mut failures = 0;
        for _ in 0..probe.runs.at_most {
            if sample.does_not_build || failures == probe.runs.enough_failures {
                break;
            }
            self.runs += 1;
            match self.world.run(probe.node, self.rng) {
                None => sample.tally.passes += 1,
                Some(class) => {
                    failures += 1;
                    *sample.tally.failures.entry(class).or_default() += 1;
                }
            }
        }
    }

    fn build(&mut self, probe: &Probe) -> usize {
        let slot = probe.slot.expect("each probe has a slot");
        let before = self.build_in(slot, Warm::Commit(probe.node));
        let does_not_build = self.world.unbuildable[probe.node];
        self.evidence.samples.push(Sample {
            node: probe.node,
            build: self.builds as i64,
            clean: before == Warm::Cold || self.settings.builds_are_clean || probe.on == On::Clean,
            after: match before {
                Warm::Commit(node) => Some(node),
                _ => None,
            },
            does_not_build,
            at_hand: !does_not_build,
            ran_now: true,
            ..Sample::default()
        });
        self.evidence.samples.len() - 1
    }

    /// Returns what the slot held before.
    fn build_in(&mut self, slot: usize, warm: Warm) -> Warm {
        self.builds += 1;
        let overwritten = self.slots[slot].replace(self.builds as i64);
        for sample in &mut self.evidence.samples {
            sample.at_hand &= self.world.stores_builds || Some(sample.build) != overwritten;
        }
        std::mem::replace(&mut self.evidence.warm[slot], warm)
    }

    fn try_without(&mut self, undo: Undo, slot: usize, runs: Runs) {
        let (cure, undone, alone) = match undo {
            Undo::Alone(node) => (self.revert(node, slot), vec![node], Some(node)),
            Undo::Group(undone) => {
                let cure = self.world.without(&undone, runs.at_most, self.rng);
                (cure, undone, None)
            }
            Undo::Graft { undone, kept } => (self.world.grafting(&kept, self.rng), undone, None),
        };
        if alone.is_none() {
            self.build_in(slot, Warm::Without(undone.clone()));
            self.runs += runs.at_most as usize;
        }
        self.evidence.trials.push(Trial {
            undone,
            alone,
            cure,
            blame: Vec::new(),
        });
    }

    fn revert(&mut self, node: Node, slot: usize) -> Cure {
        self.rounds_to_revert.get_or_insert(self.rounds);
        let cure = match self.world.gap {
            _ if Some(node) == self.world.culprit && self.world.culprit_reverts => Cure::Cures,
            Some(gap) if node == gap.broke && gap.break_reverts && gap.relanded => Cure::Cures,
            Some(gap) if node == gap.broke && gap.break_reverts => Cure::StillFails,
            _ => Cure::Unknown,
        };
        if cure != Cure::Unknown && !self.evidence.warm.contains(&Warm::Without(vec![node])) {
            self.build_in(slot, Warm::Without(vec![node]));
        }
        cure
    }

    fn relate(&mut self, nodes: Vec<Node>) {
        let mut related = Vec::new();
        if self.evidence.cures.get(&nodes[0]) == Some(&Cure::StillFails) {
            related.extend(self.parents_of_second_cause());
        }
        let bystanders = self.world.bystanders.iter().copied();
        related.extend(bystanders.map(|node| (node, node % 3 == 0)));
        if let Some(gap) = self.world.gap
            && nodes.contains(&gap.broke)
            && gap.fix_touches_same_code
        {
            related.push((gap.fixed, gap.relanded));
        }
        let related = related.into_iter().map(|(node, is_close)| Related {
            node,
            closeness: if is_close {
                Closeness::Close
            } else {
                Closeness::Far
            },
        });
        self.evidence.related.insert(nodes, related.collect());
    }

    fn parents_of_second_cause(&mut self) -> Vec<(Node, bool)> {
        let world = self.world.without_gap();
        let mut player = Player::new(&world, self.rng);
        player.settings.can_undo = false;
        let first = match player.search() {
            Some(Conclusion::Culprit { node, .. }) => Some(node),
            Some(Conclusion::Suspects { nodes, .. }) => Some(nodes[0]),
            _ => None,
        };
        self.builds += player.builds;
        self.runs += player.runs;
        let parents = first.iter().flat_map(|&node| world.graph.parents(node));
        parents.map(|&parent| (parent, false)).collect()
    }
}

/// One run at each halving, any failure is bad, unbuildable commits are skipped.
/// Returns the commit it names, if it names one, and its count of builds.
pub fn plain_bisection(world: &World, rng: &mut Rng) -> (Option<Node>, usize) {
    let graph = &world.graph;
    let mut bad = graph.tip();
    let mut suspect: Vec<f64> = graph.nodes().map(|n| f64::from(n != 0)).collect();
    let mut skipped = vec![false; suspect.len()];
    for builds in 0.. {
        let reach = graph.sum_over_ancestors(&suspect);
        let imbalance = |&node: &Node| (2.0 * reach[node] - reach[bad]).abs() as usize;
        let untried = (graph.nodes()).filter(|&n| suspect[n] > 0.0 && n != bad && !skipped[n]);
        let Some(node) = untried.min_by_key(imbalance) else {
            return ((reach[bad] == 1.0).then_some(bad), builds);
        };
        if world.unbuildable[node] {
            skipped[node] = true;
            continue;
        }
        let failed = world.run(node, rng).is_some();
        let before = graph.ancestors(node);
        for other in graph.nodes().filter(|&other| before[other] != failed) {
            suspect[other] = 0.0;
        }
        if failed {
            bad = node;
        }
    }
    unreachable!("each round drops or skips a suspect")
}

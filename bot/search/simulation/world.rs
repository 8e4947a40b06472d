//! Random histories with known answers.

use fastrand::Rng;

use crate::search::{Class, Cure, Graph, Guide, Hint, Node, Work};

pub const SOUGHT: Class = Class {
    id: 0,
    is_rejection: false,
};
const OTHER: Class = Class {
    id: 1,
    is_rejection: false,
};

#[derive(Clone)]
pub struct World {
    pub graph: Graph,
    /// `None` if the failure was always there.
    pub culprit: Option<Node>,
    pub culprit_reverts: bool,
    pub gap: Option<Gap>,
    /// Later commits that touch the same code as any commit, for no reason.
    pub bystanders: Vec<Node>,
    pub stores_builds: bool,
    pub slots: usize,
    /// Made up with no regard to the truth, so it misleads more often than not.
    pub guide: Option<Guide>,
    pub buggy: Vec<bool>,
    pub unbuildable: Vec<bool>,
    /// Where a second bug fails in its own way, and hides the first.
    pub masked: Vec<bool>,
    rate: f64,
    /// The share of the trials that give any answer at all.
    lies: f64,
    background: Option<(Class, f64)>,
}

/// An earlier break of the same kind, which was fixed before the culprit.
#[derive(Clone, Copy)]
pub struct Gap {
    pub broke: Node,
    pub fixed: Node,
    /// The fix is a revert and the culprit its reland, so reverting the first landing cures too.
    pub relanded: bool,
    pub fix_touches_same_code: bool,
    pub break_reverts: bool,
}

impl World {
    pub fn random(rng: &mut Rng) -> Self {
        let graph = random_graph(rng);
        let size = graph.nodes().len();
        let mainline: Vec<Node> = graph.nodes().filter(|&n| graph.on_mainline(n)).collect();
        let culprit = (rng.f64() > 0.1).then(|| rng.usize(1..size));
        let mut buggy = graph.descendants(culprit.unwrap_or(0));
        let gap = culprit.filter(|_| rng.f64() < 0.25).and_then(|culprit| {
            let before = graph.ancestors(culprit);
            let earlier = (mainline.iter().copied()).filter(|&n| n > 0 && n < culprit && before[n]);
            let mut pair = rng.choose_multiple(earlier, 2);
            pair.sort_unstable();
            let relanded = rng.bool();
            (pair.len() == 2).then(|| Gap {
                broke: pair[0],
                fixed: pair[1],
                relanded,
                fix_touches_same_code: relanded || rng.f64() < 0.7,
                break_reverts: rng.bool(),
            })
        });
        if let Some(gap) = gap {
            let broken = between(&graph, gap.broke, gap.fixed);
            graph.nodes().for_each(|n| buggy[n] |= broken[n]);
        }
        let mut stretch = |chance: f64, longest: usize| {
            let start = rng.usize(1..mainline.len() - 1);
            let end = (start + rng.usize(1..=longest)).min(mainline.len() - 1);
            match rng.f64() < chance {
                true => between(&graph, mainline[start], mainline[end]),
                false => vec![false; size],
            }
        };
        let (unbuildable, masked) = (stretch(0.4, 15), stretch(0.3, 30));
        let is_flaky = culprit.is_none() || rng.bool();
        Self {
            culprit,
            culprit_reverts: rng.f64() < 0.6,
            gap,
            bystanders: (0..rng.usize(..6)).map(|_| rng.usize(1..size)).collect(),
            stores_builds: rng.bool(),
            buggy,
            unbuildable,
            masked,
            rate: if is_flaky { 0.1 + 0.9 * rng.f64() } else { 1.0 },
            lies: 0.2,
            background: (rng.f64() < 0.25)
                .then(|| (if rng.bool() { SOUGHT } else { OTHER }, 0.02 * rng.f64())),
            slots: if rng.f64() < 0.2 { rng.usize(2..8) } else { 1 },
            guide: rng.bool().then(|| random_guide(size, rng)),
            graph,
        }
    }

    /// A line of commits in which nothing is wrong but the culprit.
    pub fn plain(commits: usize, culprit: Node, slots: usize) -> Self {
        let line = (0..=commits).map(|node| (Vec::from_iter(node.checked_sub(1)), node));
        let graph = Graph::new(line, 0);
        Self {
            culprit: Some(culprit),
            culprit_reverts: true,
            gap: None,
            bystanders: Vec::new(),
            stores_builds: false,
            slots,
            guide: None,
            buggy: graph.descendants(culprit),
            unbuildable: vec![false; commits + 1],
            masked: vec![false; commits + 1],
            rate: 1.0,
            lies: 0.0,
            background: None,
            graph,
        }
    }

    /// What some runs make of the tip without `undone`.
    pub fn without(&self, undone: &[Node], runs: u32, rng: &mut Rng) -> Cure {
        if rng.f64() < self.lies {
            return [Cure::Cures, Cure::StillFails, Cure::Unknown][rng.usize(..3)];
        }
        let is_undone = |culprit| undone.contains(&self.graph.landing(culprit));
        let mut verdicts = (0..runs).map(|_| self.run(self.graph.tip(), rng));
        match self.culprit.is_some_and(is_undone) || verdicts.all(|run| run.is_none()) {
            true => Cure::Cures,
            false => Cure::StillFails,
        }
    }

    /// What grafting `kept` onto an earlier commit does. A fix works there too, if it builds.
    pub fn grafting(&self, kept: &[Node], rng: &mut Rng) -> Cure {
        let is_kept = |node: Node| kept.contains(&node);
        let mends = self.gap.is_some_and(|gap| is_kept(gap.fixed));
        match mends && !self.culprit.is_some_and(is_kept) {
            _ if rng.f64() < self.lies => Cure::Unknown,
            true => Cure::Cures,
            false => Cure::StillFails,
        }
    }

    /// One run: the way it failed, if it did.
    pub fn run(&self, node: Node, rng: &mut Rng) -> Option<Class> {
        match self.background {
            _ if self.masked[node] => Some(OTHER),
            Some((class, rate)) if rng.f64() < rate => Some(class),
            _ => (self.buggy[node] && rng.f64() < self.rate).then_some(SOUGHT),
        }
    }

    /// The same history with the earlier break reverted in every commit.
    pub fn without_gap(&self) -> Self {
        Self {
            buggy: self.graph.descendants(self.culprit.unwrap_or(0)),
            gap: None,
            ..self.clone()
        }
    }

    /// Whether the culprit can be seen to fail, and its parents to pass.
    pub fn testing_can_tell(&self) -> bool {
        let is_visible = |&node: &Node| !self.unbuildable[node] && !self.masked[node];
        self.culprit.is_some_and(|culprit| {
            is_visible(&culprit) && self.graph.parents(culprit).iter().all(is_visible)
        })
    }
}

/// The commits that contain `from` but not `until`.
fn between(graph: &Graph, from: Node, until: Node) -> Vec<bool> {
    let (from, until) = (graph.descendants(from), graph.descendants(until));
    graph.nodes().map(|n| from[n] && !until[n]).collect()
}

fn random_guide(size: usize, rng: &mut Rng) -> Guide {
    let hint = |node: Node| {
        let from = rng.f64();
        let dependents = (node + 1..size.min(node + 4)).filter(|_| rng.f64() < 0.05);
        Hint {
            dependents: Some(dependents.collect()),
            weight: 0.01 + rng.f64().powi(20) * 10.0,
            rebuilds: Work::between(from, from + rng.f64().powi(12)),
        }
    };
    Guide {
        hints: (0..size).map(hint).collect(),
        first: 0,
        overhead: 0.02,
        clean: Some(1.05),
        older: Some(0.03),
    }
}

fn random_graph(rng: &mut Rng) -> Graph {
    let merge_chance = if rng.bool() { 0.0 } else { 0.1 };
    let mut parents: Vec<Vec<Node>> = vec![vec![]];
    let mut mainline = vec![0];
    for _ in 0..rng.usize(16..256) {
        let mut of_next = vec![mainline[mainline.len() - 1]];
        if rng.f64() < merge_chance {
            let mut side = mainline[mainline.len() - 1 - rng.usize(..mainline.len().min(12))];
            for _ in 0..rng.usize(1..8) {
                parents.push(vec![side]);
                side = parents.len() - 1;
            }
            of_next.push(side);
        }
        mainline.push(parents.len());
        parents.push(of_next);
    }
    Graph::new(parents.into_iter().zip(0..), 0)
}

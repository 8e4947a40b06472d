//! Random histories with known answers.

use fastrand::Rng;

use crate::search::{Class, Graph, Node};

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
    pub buggy: Vec<bool>,
    pub unbuildable: Vec<bool>,
    /// Where a second bug fails in its own way, and hides the first.
    pub masked: Vec<bool>,
    rate: f64,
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
            background: (rng.f64() < 0.25)
                .then(|| (if rng.bool() { SOUGHT } else { OTHER }, 0.02 * rng.f64())),
            graph,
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

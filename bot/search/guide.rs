//! Advice on where to look and what looking costs. None of it is evidence: a wrong guide wastes
//! builds, and changes no conclusion.

use std::ops::{BitOr, BitOrAssign};

use super::Node;

#[derive(Clone, Debug)]
pub struct Guide {
    /// For the nodes from `first` on. Of the others nothing is known.
    pub hints: Vec<Hint>,
    pub first: Node,
    /// What every build costs beside compiling, such as linking. Compiling everything costs 1.
    pub overhead: f64,
    /// What a build from clean costs, where that is known.
    pub clean: Option<f64>,
    /// The chance that the old end has the failure too. Without one, that end is tested first.
    pub older: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Hint {
    /// How likely the commit is to be the culprit, beside the others.
    pub weight: f64,
    /// What making or undoing its change compiles again.
    pub rebuilds: Work,
    /// The later commits that must be undone with it, if it can be undone in a group at all.
    pub dependents: Option<Vec<Node>>,
}

/// Part of a full build, which is cut into slices of equal cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work([u64; WORDS]);

const WORDS: usize = 32;
const SLICES: usize = WORDS * 64;

/// What a worktree has built, and so what its next build starts from.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Warm {
    /// Nothing, or something from other history.
    #[default]
    Cold,
    Commit(Node),
    /// The tip with these commits undone.
    Without(Vec<Node>),
}

impl Hint {
    pub const UNKNOWN: Self = Self {
        weight: 1.0,
        rebuilds: Work::ALL,
        dependents: None,
    };

    /// Whether `later` builds on this commit.
    pub(super) fn carries(&self, later: Node) -> bool {
        self.dependents
            .as_ref()
            .is_some_and(|all| all.contains(&later))
    }
}

impl Warm {
    /// Marks the commits whose changes it lacks. Side branches are taken to lie in line.
    pub(super) fn absent(&self, nodes: usize) -> Option<Vec<bool>> {
        let mut absent = vec![false; nodes];
        match self {
            Self::Cold => return None,
            Self::Commit(node) => absent[node + 1..].fill(true),
            Self::Without(undone) => undone.iter().for_each(|&node| absent[node] = true),
        }
        Some(absent)
    }
}

impl Guide {
    /// Every commit is as likely as the next, and every build costs the same.
    pub const FLAT: Self = Self {
        hints: Vec::new(),
        first: 0,
        overhead: 1.0,
        clean: None,
        older: None,
    };

    pub(super) fn hint(&self, node: Node) -> &Hint {
        static UNKNOWN: Hint = Hint::UNKNOWN;
        let index = node.checked_sub(self.first);
        (index.and_then(|index| self.hints.get(index))).unwrap_or(&UNKNOWN)
    }

    /// Whether some builds are known to cost far less than others.
    pub(super) fn is_priced(&self) -> bool {
        self.overhead < Self::FLAT.overhead
    }

    pub fn cost(&self, work: Work) -> f64 {
        self.overhead + work.share()
    }

    /// The cost of building each of so many commits in a worktree.
    pub(super) fn checkout_costs(&self, warm: &Warm, nodes: usize) -> Vec<f64> {
        let mut costs = vec![self.cost(Work::ALL); nodes];
        let Some(absent) = warm.absent(nodes) else {
            return costs;
        };
        let known = self.first.saturating_sub(1)..self.first + self.hints.len();
        let mut later = self.rebuilds((known.end..nodes).filter(|&node| !absent[node]).take(1));
        let mut to_undo = Vec::new();
        for node in known.clone().rev() {
            to_undo.push(later);
            later |= self.rebuilds((!absent[node]).then_some(node));
        }
        let mut to_redo = self.rebuilds((0..known.start).filter(|&node| absent[node]).take(1));
        for (node, to_undo) in known.zip(to_undo.into_iter().rev()) {
            to_redo |= self.rebuilds(absent[node].then_some(node));
            costs[node] = self.cost(to_redo | to_undo);
        }
        costs
    }

    /// What going from one set of absent commits to another compiles again.
    pub(super) fn rebuilds_between(&self, from: &[bool], to: &[bool]) -> Work {
        self.rebuilds((0..from.len()).filter(|&node| from[node] != to[node]))
    }

    /// What changing these commits compiles again.
    pub(super) fn rebuilds(&self, nodes: impl IntoIterator<Item = Node>) -> Work {
        let each = nodes.into_iter().map(|node| self.hint(node).rebuilds);
        each.fold(Work::default(), BitOr::bitor)
    }
}

impl Work {
    pub const ALL: Self = Self([u64::MAX; WORDS]);

    /// The stretch of a full build between two shares of it. Never empty.
    pub fn between(from: f64, to: f64) -> Self {
        let slice = |share: f64| (share * SLICES as f64).round() as usize;
        let first = slice(from).min(SLICES - 1);
        let mut work = Self::default();
        for slice in first..slice(to).clamp(first + 1, SLICES) {
            work.0[slice / 64] |= 1 << (slice % 64);
        }
        work
    }

    /// From 0 to 1.
    pub fn share(self) -> f64 {
        let slices: u32 = self.0.iter().map(|word| word.count_ones()).sum();
        f64::from(slices) / SLICES as f64
    }
}

impl BitOrAssign for Work {
    fn bitor_assign(&mut self, other: Self) {
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            *ours |= theirs;
        }
    }
}

impl BitOr for Work {
    type Output = Self;

    fn bitor(mut self, other: Self) -> Self {
        self |= other;
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkout_costs_what_the_commits_that_differ_rebuild() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let hint = |_| {
                let from = rng.f64();
                Hint {
                    rebuilds: Work::between(from, from + rng.f64() / 8.0),
                    ..Hint::UNKNOWN
                }
            };
            let guide = Guide {
                hints: (0..17).map(hint).collect(),
                first: rng.usize(..=3),
                ..Guide::FLAT
            };
            let undone: Vec<Node> = (1..20).filter(|_| rng.bool()).collect();
            let costs = guide.checkout_costs(&Warm::Without(undone.clone()), 20);
            for (node, cost) in costs.into_iter().enumerate() {
                let differ = (1..20).filter(|other| undone.contains(other) != (*other > node));
                let work = guide.rebuilds(differ);
                let is_known = (guide.first..=guide.first + 17).contains(&(node + 1));
                assert_eq!(cost, guide.cost(if is_known { work } else { Work::ALL }));
            }
        }
    }
}

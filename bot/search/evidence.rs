//! All that a search is told.

use std::collections::BTreeMap;

use super::{Guide, Node, Warm};

pub type BuildId = i64;

/// One sitting of work, short enough that the machine is taken not to change during it.
pub type Visit = i64;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Oldest first.
    pub samples: Vec<Sample>,
    /// How many builds can be made side by side.
    pub slots: usize,
    /// What a build can start from: each slot's last build, and any that was saved.
    pub warm: Vec<Warm>,
    /// `None` until [`super::Step::Study`] has been answered.
    pub guide: Option<Guide>,
    pub trials: Vec<Trial>,
    pub now: Visit,
    pub cures: BTreeMap<Node, Cure>,
    /// For a commit whose revert cured only with later commits taken along, those commits.
    pub taken_along: BTreeMap<Node, Vec<Node>>,
    /// By the nodes that [`super::Step::Relate`] named; most closely related first.
    pub related: BTreeMap<Vec<Node>, Vec<Related>>,
}

/// The runs that one visit made on one build.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub node: Node,
    pub build: BuildId,
    pub built_in: Visit,
    pub clean: bool,
    /// The commit that the worktree had built just before.
    pub after: Option<Node>,
    pub does_not_build: bool,
    /// Whether it can be run again without building.
    pub at_hand: bool,
    /// Whether the runs were made in this visit.
    pub ran_now: bool,
    pub tally: Tally,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub passes: u32,
    pub failures: BTreeMap<Class, u32>,
    pub untestable: u32,
}

/// Failures that count as the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class {
    pub id: usize,
    /// The compiler refused the input, as old ones do with new syntax.
    pub is_rejection: bool,
}

/// What reverting a commit alone does to the failure at the tip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cure {
    Cures,
    StillFails,
    /// The revert conflicts or cannot be tested.
    Unknown,
}

/// What the failure did on the tip with some commits undone. A hint, never part of a proof.
#[derive(Clone, Debug)]
pub struct Trial {
    /// Oldest first.
    pub undone: Vec<Node>,
    /// The commit whose revert this was, if it was no mere group.
    pub alone: Option<Node>,
    pub cure: Cure,
    /// If it did not build, how much its errors point at each of `undone`. May be empty.
    pub blame: Vec<f64>,
}

/// A later commit that may have undone a change.
#[derive(Clone, Copy, Debug)]
pub struct Related {
    pub node: Node,
    pub closeness: Closeness,
}

/// When a related commit is tested although a revert has cured the failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closeness {
    /// Always.
    Close,
    /// Where its build is cheap.
    Near,
    /// Never.
    Far,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.passes += other.passes;
        self.untestable += other.untestable;
        for (&class, count) in &other.failures {
            *self.failures.entry(class).or_default() += count;
        }
    }

    pub fn failed(&self) -> u32 {
        self.failures.values().sum()
    }

    /// The runs that passed or failed.
    pub fn decided(&self) -> u32 {
        self.passes + self.failed()
    }

    pub fn commonest_failure(&self) -> Option<Class> {
        let first_wins_ties = self.failures.iter().rev();
        let commonest = first_wins_ties.max_by_key(|&(_, count)| count);
        commonest.map(|(&class, _)| class)
    }
}

impl Sample {
    pub(super) fn is_untestable(&self) -> bool {
        self.does_not_build || (self.tally.untestable > 0 && self.tally.decided() == 0)
    }
}

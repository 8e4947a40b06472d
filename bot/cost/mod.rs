//! What a change to each file costs to rebuild.
//!
//! A built tree tells which outputs were made from which files ([`records`]), and past builds
//! tell what that comes to in seconds ([`timing`]). Both are estimates, which only choose what to
//! build next.

mod includes;
mod ninja;
mod records;
mod timing;

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::repo::is_test_or_doc;
use crate::search::Work;
pub use timing::{Timed, Timing};

/// The files that a build reads.
pub struct Inputs {
    rebuilds: FxHashMap<PathBuf, Work>,
    /// For each folder, what the inputs directly in it rebuild.
    folders: FxHashMap<PathBuf, Work>,
    /// The sources and headers in the tree, read or not.
    code: FxHashSet<PathBuf>,
}

/// What a change to a file is likely to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Effect {
    /// The chance that it reaches the compiler at all.
    pub chance: f64,
    pub rebuilds: Work,
}

/// The chance that a change which the build does not read matters all the same.
const UNREAD: f64 = 0.01;

/// Tables become headers, and headers objects. Chains longer than this are not followed.
const MOST_GENERATIONS: usize = 3;

impl Inputs {
    /// Reads the records in `tree`, which was built at the path `built_at`. `None` if nothing
    /// there looks compiled.
    pub fn read(tree: &Path, built_at: &Path) -> Option<Self> {
        let records::Records { paths, rules, code } = records::read(tree, built_at);
        let total: f64 = rules.iter().map(|rule| rule.cost).sum();
        let mut rebuilds = vec![Work::default(); paths.len()];
        let mut done = 0.0;
        for rule in &rules {
            let own = Work::between(done / total, (done + rule.cost) / total);
            done += rule.cost;
            (rule.inputs.iter()).for_each(|&input| rebuilds[input] |= own);
        }
        for _ in 0..MOST_GENERATIONS {
            for rule in &rules {
                let further = rebuilds[rule.output];
                if further != Work::default() {
                    (rule.inputs.iter()).for_each(|&input| rebuilds[input] |= further);
                }
            }
        }
        let read = paths.into_iter().zip(rebuilds);
        let rebuilds: FxHashMap<PathBuf, Work> =
            read.filter(|(_, work)| *work != Work::default()).collect();
        let mut folders: FxHashMap<PathBuf, Work> = FxHashMap::default();
        for (path, &work) in &rebuilds {
            let folder = path.parent().unwrap_or(path).to_owned();
            *folders.entry(folder).or_default() |= work;
        }
        (!rebuilds.is_empty()).then_some(Self {
            rebuilds,
            folders,
            code: code.into_iter().collect(),
        })
    }

    pub fn is_read(&self, path: &Path) -> bool {
        self.rebuilds.contains_key(path)
    }

    /// Whether it is a source or header that nothing in the tree was made from.
    pub fn is_unread_code(&self, path: &Path) -> bool {
        self.code.contains(path) && !self.is_read(path)
    }

    pub fn effect(&self, path: &Path) -> Effect {
        let neighbours = || path.parent().and_then(|folder| self.folders.get(folder));
        let (chance, rebuilds) = match self.rebuilds.get(path) {
            Some(work) => (1.0, Some(work)),
            None if is_test_or_doc(path) => (UNREAD, None),
            // It belongs to another target or tool, or is read only when the compiler runs.
            None if self.code.contains(path) => (0.05, None),
            // A build rule, a table or a file since renamed rebuilds about what its neighbours do.
            None => (0.3, neighbours()),
        };
        Effect {
            chance,
            rebuilds: rebuilds.copied().unwrap_or_default(),
        }
    }
}

impl FromIterator<Effect> for Effect {
    fn from_iter<I: IntoIterator<Item = Self>>(effects: I) -> Self {
        let nothing = Self {
            chance: UNREAD,
            rebuilds: Work::default(),
        };
        (effects.into_iter()).fold(nothing, |all, one| Self {
            chance: all.chance.max(one.chance),
            rebuilds: all.rebuilds | one.rebuilds,
        })
    }
}

#[cfg(test)]
mod tests;

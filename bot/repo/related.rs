//! Finds the commits that touch the same code as a given one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use git2::{Commit, Repository};
use serde::{Deserialize, Serialize};

use super::revert::is_test_or_doc;
use super::{Id, Repo, changes};
use crate::text;

/// How many later commits are compared with each other.
const MOST_COMPARED: usize = 100;

/// A commit that may have undone another.
pub struct Overlap {
    pub commit: Id,
    /// It changes the very lines that the other changed, says that it mends that code, or was
    /// itself taken out again.
    pub is_close: bool,
}

/// An earlier time that the same change landed, and the commit that took it out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relanding {
    pub landed: Id,
    pub reverted: Id,
}

/// The lines that some commits added and removed, by source file.
#[derive(Default)]
struct Footprint(BTreeMap<PathBuf, [BTreeSet<String>; 2]>);

impl Repo {
    /// Those of `later` that touch the source files of `change`, likeliest to have undone it first.
    pub async fn overlapping(&self, change: Vec<Id>, later: Vec<Id>) -> Result<Vec<Overlap>> {
        self.with_git(move |git| {
            let footprint = Footprint::of(git, &change)?;
            let (mut scored, all) = (Vec::new(), later.len());
            for id in later {
                let commit = id.commit(git)?;
                let message = text::decode(commit.message_bytes());
                let names_it = change.iter().any(|id| message.contains(&id.0[..7]));
                let Some((undone, nearby)) = footprint.overlap(git, &commit)? else {
                    continue;
                };
                // A small commit about this code says more than a sweep over all of it.
                let says_fix = ["fix", "revert"]
                    .iter()
                    .any(|word| message.to_lowercase().contains(word));
                let rank = (names_it, undone + nearby > 0, says_fix, undone * 3 + nearby);
                scored.push((rank, undone > 0 || names_it || (nearby > 0 && says_fix), id));
            }
            // A guard that was added and then removed hid the failure for a while.
            let own = |(.., id): &(_, _, Id)| Footprint::of(git, std::slice::from_ref(id));
            let own: Vec<Footprint> = scored
                .iter()
                .take(MOST_COMPARED)
                .map(own)
                .collect::<Result<_>>()?;
            for (index, one) in own.iter().enumerate() {
                scored[index].1 |=
                    (own[index + 1..].iter()).any(|other| one.is_mostly_in(other, [1, 0]));
            }
            // Where most commits touch these files, doing so says nothing.
            if scored.len() > 4 && scored.len() * 2 > all {
                scored.retain(|(rank, is_close, _)| rank.1 || *is_close);
            }
            scored.sort_by_key(|(rank, ..)| std::cmp::Reverse(*rank));
            let overlap = |(_, is_close, commit)| Overlap { commit, is_close };
            Ok(scored.into_iter().map(overlap).collect())
        })
        .await
    }

    /// Where among `earlier`, oldest first, the change of `commit` was made and then undone.
    pub async fn relandings(&self, commit: Id, earlier: Vec<Id>) -> Result<Vec<Relanding>> {
        self.with_git(move |git| {
            let footprint = Footprint::of(git, &[commit])?;
            let (mut landed, mut found) = (None, Vec::new());
            for id in earlier {
                if footprint.overlap(git, &id.commit(git)?)?.is_none() {
                    continue;
                }
                let other = Footprint::of(git, std::slice::from_ref(&id))?;
                if footprint.is_mostly_in(&other, [0, 1]) {
                    landed.get_or_insert(id);
                } else if footprint.is_mostly_in(&other, [1, 0]) {
                    let reverted = id;
                    found.extend(landed.take().map(|landed| Relanding { landed, reverted }));
                }
            }
            Ok(found)
        })
        .await
    }
}

impl Footprint {
    fn of(git: &Repository, commits: &[Id]) -> Result<Self> {
        let mut footprint = Self::default();
        for id in commits {
            let mut changes = changes::of_commit(git, &id.commit(git)?)?;
            if !changes.iter().all(|change| is_test_or_doc(&change.path)) {
                changes.retain(|change| !is_test_or_doc(&change.path));
            }
            for change in changes {
                let lines = change.lines(git)?;
                let says_something = |line: &String| line.contains(char::is_alphanumeric);
                let [added, removed] = footprint.0.entry(change.path).or_default();
                added.extend(lines.added.into_iter().filter(says_something));
                removed.extend(lines.removed.into_iter().filter(says_something));
            }
        }
        Ok(footprint)
    }

    /// Whether `other` has most of these lines, on the sides given for added and removed ones.
    fn is_mostly_in(&self, other: &Self, sides: [usize; 2]) -> bool {
        let (mut all, mut shared) = (0, 0);
        for (path, lines) in &self.0 {
            for (ours, side) in lines.iter().zip(sides) {
                all += ours.len();
                shared += other
                    .0
                    .get(path)
                    .map_or(0, |theirs| ours.intersection(&theirs[side]).count());
            }
        }
        shared * 3 > all * 2
    }

    /// How many of these lines `commit` undoes, and how many it comes near. `None` if it touches
    /// none of the files.
    fn overlap(&self, git: &Repository, commit: &Commit) -> Result<Option<(usize, usize)>> {
        let mut overlap = None;
        for (path, [added, removed]) in &self.0 {
            let Some(change) = changes::at_path(git, commit, path)? else {
                continue;
            };
            let lines = change.lines(git)?;
            let among = |lines: &[String], ours: &BTreeSet<String>| {
                lines.iter().filter(|line| ours.contains(*line)).count()
            };
            let (undone, nearby) = overlap.get_or_insert((0, 0));
            *undone += among(&lines.removed, added) + among(&lines.added, removed);
            // With no lines to go by, as for a binary or an empty file, any change may undo it.
            *undone += usize::from(added.is_empty() && removed.is_empty());
            *nearby += among(&lines.nearby, added);
        }
        Ok(overlap)
    }
}

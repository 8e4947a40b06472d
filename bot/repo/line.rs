//! A branch as the service follows it: along first parents.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use git2::{DiffFormat, Repository};

use super::{Id, Origin, Repo};
use crate::text;

impl Repo {
    /// A handle of its own on the same mirror, which never waits for the users of this one.
    pub fn reader(&self) -> Result<Self> {
        Ok(Self {
            mirror: Arc::new(Mutex::new(Repository::open(self.path())?)),
            ..self.clone()
        })
    }

    /// The branch that the origin's `HEAD` names, or `HEAD` if it names none.
    pub async fn default_branch(&self) -> Result<String> {
        let origin = self.origin.clone();
        let named = |git: &Repository| Ok(text::decode(git.head()?.shorthand_bytes()));
        self.with_git(move |mirror| match origin {
            Origin::Local(theirs) => named(&Repository::open(theirs)?),
            Origin::Url(_) => named(mirror),
        })
        .await
    }

    /// The newest of `known` among `tip` and its first parents, and then the commits after it up
    /// to `tip`. `None` if the line meets none of them.
    pub async fn line_from(&self, known: HashSet<Id>, tip: &Id) -> Result<Option<Vec<Id>>> {
        let tip = tip.clone();
        self.with_git(move |git| {
            let mut line = Vec::new();
            for commit in std::iter::successors(Some(tip.commit(git)?), |c| c.parent(0).ok()) {
                line.push(Id::from(commit.id()));
                if known.contains(&line[line.len() - 1]) {
                    line.reverse();
                    return Ok(Some(line));
                }
            }
            Ok(None)
        })
        .await
    }

    /// How many commits `tip` has that `commit` lacks.
    pub async fn distance(&self, commit: &Id, tip: &Id) -> Result<usize> {
        let (commit, tip) = (commit.clone(), tip.clone());
        self.with_git(move |git| Ok(git.graph_ahead_behind(tip.oid(git)?, commit.oid(git)?)?.0))
            .await
    }

    /// A commit's message, and the first `most` lines of its diff against its first parent.
    pub async fn message_and_diff(&self, id: &Id, most: usize) -> Result<(String, String)> {
        let id = id.clone();
        self.with_git(move |git| {
            let commit = id.commit(git)?;
            let parent = commit.parent(0).ok().map(|p| p.tree()).transpose()?;
            let mut options = git2::DiffOptions::new();
            // Without the paths, libgit2 reads through every folder that did not change.
            options.disable_pathspec_match(true);
            let changes = super::changes::of_commit(git, &commit)?;
            for change in changes.iter().take(most) {
                options.pathspec(&change.path)?;
            }
            let diff =
                git.diff_tree_to_tree(parent.as_ref(), Some(&commit.tree()?), Some(&mut options))?;
            let (mut patch, mut lines) = (Vec::new(), 0);
            let printed = diff.print(DiffFormat::Patch, |_, _, line| {
                patch.extend(
                    u8::try_from(line.origin())
                        .ok()
                        .filter(|c| b"+- ".contains(c)),
                );
                patch.extend(line.content());
                lines += 1;
                lines < most
            });
            if lines < most {
                printed?;
            }
            Ok((text::plain(commit.message_bytes()), text::plain(&patch)))
        })
        .await
    }
}

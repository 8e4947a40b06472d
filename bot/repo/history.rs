//! Ancestry: which commits lie between two ends.

use std::collections::HashMap;

use anyhow::{Context, Result};
use git2::{ErrorCode, Oid, Repository, Sort};

use super::{Id, Repo};

/// The commits after a base up to a tip, with the base and their other parents before them.
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// Parents before children; the base is first and the tip last.
    pub commits: Vec<WindowCommit>,
}

#[derive(Clone, Debug)]
pub struct WindowCommit {
    pub id: Id,
    pub tree: Id,
    /// Indices into the window. Empty for the commits that only border on it.
    pub parents: Vec<usize>,
}

impl Repo {
    /// `base` must be an ancestor of `tip`. Afterwards each commit can be checked out offline.
    pub async fn window(&self, base: &Id, tip: &Id) -> Result<Window> {
        let walk = || {
            let (base, tip) = (base.clone(), tip.clone());
            self.with_git(move |git| walk(git, base.oid(git)?, tip.oid(git)?))
        };
        let (mut window, has_root) = walk().await?;
        if has_root && self.deepen().await? {
            (window, _) = walk().await?;
        }
        let border = window
            .commits
            .iter()
            .filter(|commit| commit.parents.is_empty());
        let border: Vec<String> = border.map(|commit| commit.id.to_string()).collect();
        self.fetch_files(&[&["--no-walk".to_owned()], border.as_slice()].concat())
            .await?;
        self.fetch_files(&[format!("{base}..{tip}")]).await?;
        Ok(window)
    }

    /// The newest commit that both descend from.
    pub async fn merge_base(&self, one: &Id, other: &Id) -> Result<Option<Id>> {
        let find = || {
            let (one, other) = (one.clone(), other.clone());
            self.with_git(
                move |git| match git.merge_base(one.oid(git)?, other.oid(git)?) {
                    Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
                    found => Ok(Some(Id::from(found?))),
                },
            )
        };
        match find().await? {
            None if self.deepen().await? => find().await,
            found => Ok(found),
        }
    }

    /// Whether `commit` is `tip` or one of its ancestors. `false` if either is gone.
    pub async fn contains(&self, tip: &Id, commit: &Id) -> Result<bool> {
        let (tip, commit) = (tip.clone(), commit.clone());
        self.with_git(move |git| {
            let (tip, commit) = (tip.oid(git)?, commit.oid(git)?);
            Ok(tip == commit || git.graph_descendant_of(tip, commit).unwrap_or(false))
        })
        .await
    }

    /// The commit that is `steps` first parents before `tip`, or the oldest if there are fewer,
    /// and whether it has a parent.
    pub async fn step_back(&self, tip: &Id, steps: usize) -> Result<(Id, bool)> {
        let walk = || {
            let tip = tip.clone();
            self.with_git(move |git| {
                let line = std::iter::successors(Some(tip.commit(git)?), |c| c.parent(0).ok());
                let oldest = line.take(steps + 1).last().expect("it starts with the tip");
                Ok((Id::from(oldest.id()), oldest.parent_count() > 0))
            })
        };
        match walk().await? {
            (_, false) if self.deepen().await? => walk().await,
            found => Ok(found),
        }
    }

    pub async fn tree_of(&self, commit: &Id) -> Result<Id> {
        let commit = commit.clone();
        self.with_git(move |git| Ok(commit.commit(git)?.tree_id().into()))
            .await
    }

    /// Fetches the history beyond a shallow clone's cut. `false` if there is no cut.
    async fn deepen(&self) -> Result<bool> {
        if !self.lock().is_shallow() {
            return Ok(false);
        }
        let missing = "this shallow clone lacks older commits that the search needs";
        self.fetch_everything().await.context(missing)?;
        Ok(true)
    }
}

/// Also says whether a commit in the range has no parent, as one at a shallow cut seems to.
fn walk(git: &Repository, base: Oid, tip: Oid) -> Result<(Window, bool)> {
    let mut walk = git.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
    walk.push(tip)?;
    walk.hide(base)?;
    let mut window = Window::default();
    let mut indices = HashMap::new();
    let mut add = |window: &mut Window, id: Oid, parents| -> Result<usize> {
        if let Some(&index) = indices.get(&id) {
            return Ok(index);
        }
        indices.insert(id, window.commits.len());
        window.commits.push(WindowCommit {
            id: id.into(),
            tree: git.find_commit(id)?.tree_id().into(),
            parents,
        });
        Ok(window.commits.len() - 1)
    };
    add(&mut window, base, Vec::new())?;
    let mut has_root = false;
    for id in walk {
        let commit = git.find_commit(id?)?;
        has_root |= commit.parent_count() == 0;
        let parents = commit
            .parent_ids()
            .map(|parent| add(&mut window, parent, Vec::new()));
        let parents = parents.collect::<Result<_>>()?;
        add(&mut window, commit.id(), parents)?;
    }
    Ok((window, has_root))
}

//! Reverts a commit in memory, with the later commits that must go with it.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{Commit, Oid, Repository, Signature, Sort, Time};

use super::{Id, Repo, changes, git, run_git};

/// A revert that takes more later commits with it than this is no longer a simple way out.
const MOST_DEPENDENTS: usize = 8;

/// The name on our commits in the mirror and on drafted patches.
const AUTHOR: (&str, &str) = ("firstbad", "firstbad@localhost");

#[derive(Clone, Debug, Default)]
pub struct Reverted {
    /// The tip's tree without the commit, and without `with`. `None` if there is no such tree.
    pub tree: Option<Id>,
    /// Later commits that build on it, oldest first.
    pub with: Vec<Id>,
    /// The source files in which reverting it alone conflicts.
    pub conflicts: Vec<String>,
    /// Tests and docs that conflict, and so stay as they are at the tip.
    pub left_alone: Vec<String>,
}

/// A tree, and the same tree without the unwanted commits.
#[derive(Clone, Copy)]
struct Undo {
    with: Oid,
    without: Oid,
}

impl Repo {
    /// A merge is reverted to its first parent.
    pub async fn revert(&self, commit: &Id, tip: &Id) -> Result<Reverted> {
        let (commit, tip) = (commit.clone(), tip.clone());
        self.with_git(move |git| {
            let (commit, tip) = (commit.commit(git)?, tip.commit(git)?);
            let mut reverted = Reverted::default();
            match Undo::of(&commit)?.carry_to(git, tip.tree_id(), &mut reverted.left_alone)? {
                Ok(undo) => reverted.tree = Some(undo.without.into()),
                Err(conflicts) => {
                    reverted.conflicts = conflicts;
                    reverted.left_alone.clear();
                    add_dependents(git, &commit, &tip, &mut reverted)?;
                }
            }
            reverted.left_alone.sort();
            reverted.left_alone.dedup();
            Ok(reverted)
        })
        .await
    }

    /// Commits `tree` on top of `parent`, in the mirror alone and on no branch.
    pub async fn commit_tree(&self, tree: &Id, parent: &Id, message: &str) -> Result<Id> {
        let (tree, parent, message) = (tree.clone(), parent.clone(), message.to_owned());
        self.with_git(move |git| {
            let author = Signature::new(
                AUTHOR.0,
                AUTHOR.1,
                &Time::new(jiff::Timestamp::now().as_second(), 0),
            )?;
            let (tree, parent) = (git.find_tree(tree.oid(git)?)?, parent.commit(git)?);
            Ok(git
                .commit(None, &author, &author, &message, &tree, &[&parent])?
                .into())
        })
        .await
    }

    /// Writes `commit` to `path` as the mail that `git am` takes.
    pub async fn write_patch(&self, commit: &Id, path: &Path) -> Result<()> {
        // Each option overrides a setting of the user's that would spoil the patch.
        let options = [
            "-1",
            "--binary",
            "--no-signature",
            "--no-cover-letter",
            "--no-base",
            "--src-prefix=a/",
            "--dst-prefix=b/",
        ];
        let mut command = git(&self.path(), &["format-patch", &commit.0]);
        command.args(options).arg("--output").arg(path);
        run_git(command).await.context("cannot write the patch")?;
        Ok(())
    }
}

/// Carries the undo forward commit by commit; each one that it conflicts with must go too.
fn add_dependents(
    git: &Repository,
    commit: &Commit,
    tip: &Commit,
    reverted: &mut Reverted,
) -> Result<()> {
    let sources = |commit: &Commit| -> Result<Vec<PathBuf>> {
        let paths = changes::of_commit(git, commit)?
            .into_iter()
            .map(|change| change.path);
        Ok(paths.filter(|path| !is_test_or_doc(path)).collect())
    };
    let mut touched = BTreeSet::from_iter(sources(commit)?);
    let mut undo = Undo::of(commit)?;
    for [previous, later] in path_between(git, commit, tip)?.array_windows() {
        let changed = sources(later)?;
        if !changed.iter().any(|path| touched.contains(path)) {
            continue;
        }
        let left_alone = &mut reverted.left_alone;
        if let Ok(carried) = undo.carry_to(git, later.tree_id(), left_alone)? {
            undo = carried;
            continue;
        }
        let before = undo.carry_to(git, previous.tree_id(), left_alone)?;
        // Dropping the merge that lands a side branch would drop the mainline's own work.
        let can_go = later.parent_id(0)? == previous.id() && reverted.with.len() < MOST_DEPENDENTS;
        let (Ok(before), true) = (before, can_go) else {
            return Ok(());
        };
        undo = Undo {
            with: later.tree_id(),
            without: before.without,
        };
        touched.extend(changed);
        reverted.with.push(later.id().into());
    }
    if let Ok(undo) = undo.carry_to(git, tip.tree_id(), &mut reverted.left_alone)? {
        reverted.tree = Some(undo.without.into());
    }
    Ok(())
}

/// The commits from `commit` to `tip`, leaving a side branch for the mainline as early as it can.
fn path_between<'git>(
    git: &'git Repository,
    commit: &Commit,
    tip: &Commit<'git>,
) -> Result<Vec<Commit<'git>>> {
    let mut walk = git.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
    walk.push(tip.id())?;
    walk.hide(commit.id())?;
    let mut contain_it = HashSet::from([commit.id()]);
    for later in walk {
        let later = git.find_commit(later?)?;
        if later
            .parent_ids()
            .any(|parent| contain_it.contains(&parent))
        {
            contain_it.insert(later.id());
        }
    }
    let towards_it = |later: &Commit<'git>| {
        let parent = later.parent_ids().find(|id| contain_it.contains(id))?;
        git.find_commit(parent).ok()
    };
    let mut path: Vec<_> = std::iter::successors(Some(tip.clone()), towards_it).collect();
    path.reverse();
    Ok(path)
}

impl Undo {
    fn of(commit: &Commit) -> Result<Self> {
        Ok(Self {
            with: commit.tree_id(),
            without: commit.parent(0)?.tree_id(),
        })
    }

    /// The same undo on a later tree, or the source files in which that conflicts.
    fn carry_to(
        self,
        git: &Repository,
        later: Oid,
        left_alone: &mut Vec<String>,
    ) -> Result<Result<Self, Vec<String>>> {
        const STAGE_BITS: u16 = 0x3000;
        let [with, kept, without] = [self.with, later, self.without].map(|id| git.find_tree(id));
        let mut index = git.merge_trees(&with?, &kept?, &without?, None)?;
        let conflicts: Vec<_> = index.conflicts()?.collect::<Result<_, _>>()?;
        let (mut in_sources, mut elsewhere) = (Vec::new(), Vec::new());
        for conflict in conflicts {
            let sides = [&conflict.our, &conflict.their, &conflict.ancestor];
            let named = sides
                .into_iter()
                .flatten()
                .next()
                .context("a conflict has no side")?;
            let path = PathBuf::from(OsStr::from_bytes(&named.path));
            if !is_test_or_doc(&path) {
                in_sources.push(path.display().to_string());
                continue;
            }
            elsewhere.push(path.display().to_string());
            index.conflict_remove(&path)?;
            if let Some(mut entry) = conflict.our {
                entry.flags &= !STAGE_BITS;
                index.add(&entry)?;
            }
        }
        if !in_sources.is_empty() {
            return Ok(Err(in_sources));
        }
        left_alone.extend(elsewhere);
        Ok(Ok(Self {
            with: later,
            without: index.write_tree_to(git)?,
        }))
    }
}

/// Goes by the path alone. A wrong guess is harmless, since the revert is built and tested.
pub fn is_test_or_doc(path: &Path) -> bool {
    const FOLDERS: [&str; 9] = [
        "test",
        "tests",
        "unittests",
        "testsuite",
        "testdata",
        "doc",
        "docs",
        "documentation",
        "examples",
    ];
    const EXTENSIONS: [&str; 6] = ["md", "rst", "adoc", "texi", "pod", "expect"];
    const NAMES: [&str; 7] = [
        "version",
        "datestamp",
        "readme",
        "changelog",
        "news",
        "todo",
        "releasenotes",
    ];
    let is_among =
        |names: &[&str], part: &OsStr| names.iter().any(|name| part.eq_ignore_ascii_case(name));
    (path.parent().into_iter().flatten()).any(|folder| is_among(&FOLDERS, folder))
        || path
            .extension()
            .is_some_and(|extension| is_among(&EXTENSIONS, extension))
        || (path.file_stem().is_some_and(|stem| is_among(&NAMES, stem))
            && path.extension().is_none_or(|extension| extension == "txt"))
}

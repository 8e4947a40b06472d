//! Puts a commit into a worktree, touching only the files that differ so that builds stay
//! incremental.
//!
//! All fetching is done first, where the user's credentials are. What is left needs only the
//! mirror, and may be done on another machine and in several worktrees at once.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use git2::Repository;
use serde::{Deserialize, Serialize};

use super::{Id, Repo, git, run_git};
use crate::error::advise;
use crate::{files, text};

/// The commit cannot be checked out however often it is tried, so it cannot be tested.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

/// A commit whose files are all in a mirror.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkout {
    /// The folder that holds the mirror.
    folder: PathBuf,
    commit: Id,
    /// By their paths. Those that are skipped stay empty.
    submodules: Vec<(PathBuf, Checkout)>,
}

impl Checkout {
    /// Leaves untracked files, such as build outputs, where they are.
    pub async fn apply(&self, tree: &Path) -> Result<()> {
        let repo = Repo::of_mirror(&self.folder)?;
        repo.check_out(&self.commit, tree).await?;
        for (path, inner) in &self.submodules {
            Box::pin(inner.apply(&tree.join(path))).await?;
        }
        Ok(())
    }

    /// The files of the commit in `tree` that this one lacks. None if it holds no commit.
    pub async fn deletes_from(&self, tree: &Path) -> Vec<PathBuf> {
        (differing_files(tree, &self.commit, "D").await).unwrap_or_default()
    }
}

/// The files that going from the commit in `tree` to `commit` changes in one of these `ways`, which
/// are letters of git's `--diff-filter`.
pub async fn differing_files(tree: &Path, commit: &Id, ways: &str) -> Result<Vec<PathBuf>> {
    let filter = format!("--diff-filter={ways}");
    let options = [
        "diff-tree",
        "-r",
        "-z",
        "--name-only",
        &filter,
        "HEAD",
        &commit.0,
        "--",
    ];
    let listed = run_git(git(tree, &options)).await?.stdout;
    let names = listed.split(|&byte| byte == 0).filter(|n| !n.is_empty());
    Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
}

impl Repo {
    pub async fn ready_checkout(&self, commit: &Id, skipped: &[PathBuf]) -> Result<Checkout> {
        self.fetch_files(&["--no-walk".to_owned(), commit.to_string()])
            .await?;
        self.refuse_missing_lfs(commit).await?;
        let mut submodules = Vec::new();
        for submodule in self.submodules(commit).await? {
            if skipped.contains(&submodule.path) {
                continue;
            }
            let inner = self.open_submodule(&submodule, &submodule.commit).await?;
            let within = |path: &PathBuf| Some(path.strip_prefix(&submodule.path).ok()?.to_owned());
            let skipped: Vec<_> = skipped.iter().filter_map(within).collect();
            let checkout = Box::pin(inner.ready_checkout(&submodule.commit, &skipped)).await?;
            submodules.push((submodule.path, checkout));
        }
        Ok(Checkout {
            folder: self.folder.clone(),
            commit: commit.clone(),
            submodules,
        })
    }

    async fn check_out(&self, commit: &Id, tree: &Path) -> Result<()> {
        let submodules = self.submodules(commit).await?;
        match self.commit_in(tree) {
            Some(previous) => {
                for old in self.submodules(&previous).await? {
                    if !submodules
                        .iter()
                        .any(|new| new.path == old.path && new.name == old.name)
                    {
                        files::remove(&tree.join(old.path))?;
                    }
                }
            }
            None => self.add_worktree(commit, tree).await?,
        }
        let options = [
            "checkout",
            "--quiet",
            "--force",
            "--no-recurse-submodules",
            "--detach",
            &commit.0,
        ];
        let complaints = text::plain(&run_git(git(tree, &options)).await?.stderr);
        // git goes on after these, and leaves files that are not the commit's.
        if complaints.lines().any(|line| line.starts_with("error:")) {
            bail!("git: {}", text::last_lines(&complaints, 6));
        }
        Ok(())
    }

    /// What `tree` has checked out, if it is a sound worktree of this mirror.
    fn commit_in(&self, tree: &Path) -> Option<Id> {
        let worktree = Repository::open(tree).ok()?;
        let is_ours =
            worktree.commondir().canonicalize().ok()? == self.path().canonicalize().ok()?;
        // A lock is left only by a checkout that was killed partway.
        let is_whole = !worktree.path().join("index.lock").exists();
        let commit = worktree.head().ok()?.peel_to_commit().ok()?.id();
        (is_ours && is_whole).then(|| commit.into())
    }

    /// Forcing replaces git's record of an earlier worktree at this path. Pruning would also drop
    /// those of other slots' worktrees, while they are moved aside.
    async fn add_worktree(&self, commit: &Id, tree: &Path) -> Result<()> {
        files::remove(tree)?;
        let _turn = self.take_turn().await?;
        let options = [
            "worktree",
            "add",
            "--quiet",
            "--force",
            "--force",
            "--detach",
            "--no-checkout",
        ];
        let mut add = git(&self.path(), &options);
        add.arg(tree).arg(&commit.0);
        run_git(add).await?;
        Ok(())
    }

    async fn refuse_missing_lfs(&self, commit: &Id) -> Result<()> {
        let attributes = self
            .read_file(commit, ".gitattributes")
            .await?
            .unwrap_or_default();
        let uses_lfs = |line: &str| !line.starts_with('#') && line.contains("filter=lfs");
        if text::decode(&attributes).lines().any(uses_lfs)
            && run_git(git(&self.path(), &["config", "filter.lfs.smudge"]))
                .await
                .is_err()
        {
            return Err(advise(
                "this repository keeps files in Git LFS, which is not set up",
                "install git-lfs and run `git lfs install`",
            ));
        }
        Ok(())
    }

    pub(super) async fn read_file(
        &self,
        commit: &Id,
        path: &'static str,
    ) -> Result<Option<Vec<u8>>> {
        let commit = commit.clone();
        self.with_git(move |git| {
            let Ok(entry) = commit.commit(git)?.tree()?.get_path(Path::new(path)) else {
                return Ok(None);
            };
            Ok(Some(git.find_blob(entry.id())?.content().to_vec()))
        })
        .await
    }
}

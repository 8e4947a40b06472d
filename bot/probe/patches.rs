//! Carries the user's patches from one checkout to the next.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use crate::error::advise;
use crate::repo::{Unavailable, git, run_git};
use crate::{files, text};

/// The files that the patches touch, as they were before a checkout.
pub struct Patched<'a> {
    patches: &'a [PathBuf],
    tree: &'a Path,
    before: Vec<(PathBuf, blake3::Hash, SystemTime)>,
}

impl<'a> Patched<'a> {
    /// Removes the patched files. The checkout then brings back those that are tracked.
    pub async fn take_out(patches: &'a [PathBuf], tree: &'a Path) -> Result<Self> {
        let mut before = Vec::new();
        for patch in patches {
            for path in paths_in(patch).await?.iter().map(|path| tree.join(path)) {
                if path.is_file() {
                    before.push((
                        path.clone(),
                        files::digest(&path)?,
                        path.metadata()?.modified()?,
                    ));
                    files::remove(&path)?;
                }
            }
        }
        Ok(Self {
            patches,
            tree,
            before,
        })
    }

    pub async fn apply(self) -> Result<()> {
        for patch in self.patches {
            let applied = run_git(git_apply(self.tree, &[], patch)).await;
            let name = patch.display();
            applied.map_err(|error| Unavailable(format!("{name} does not apply: {error}")))?;
        }
        // A file that ends up as it was must not look new, or every probe would rebuild it.
        for (path, digest, modified) in self.before {
            if files::digest(&path).is_ok_and(|now| now == digest) {
                File::open(path)?.set_modified(modified)?;
            }
        }
        Ok(())
    }
}

async fn paths_in(patch: &Path) -> Result<Vec<String>> {
    let listed = run_git(git_apply(Path::new("/"), &["--numstat", "-z"], patch)).await;
    let listed = listed.map_err(|error| {
        let cause = format!("{} is not a patch: {error}", patch.display());
        advise(cause, "make it with `git diff` or `git format-patch`")
    })?;
    let rows = text::decode(&listed.stdout);
    let paths = rows
        .split('\0')
        .filter_map(|row| row.splitn(3, '\t').nth(2));
    Ok(paths.map(str::to_owned).collect())
}

/// As if outside any repository, so that a patch may reach into submodules.
fn git_apply(folder: &Path, options: &[&str], patch: &Path) -> tokio::process::Command {
    let mut command = git(folder, &["apply", "--ignore-whitespace"]);
    command
        .env("GIT_DIR", "/nonexistent")
        .args(options)
        .arg(patch);
    command
}

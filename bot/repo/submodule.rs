//! Submodules, each of which gets a mirror of its own.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::build::TreeUpdateBuilder;
use git2::{Config, FileMode, Oid, Repository};

use super::{Id, Origin, Repo, Unavailable, changes};
use crate::files;

pub struct Submodule {
    pub name: String,
    pub path: PathBuf,
    pub commit: Id,
    url: String,
}

/// A commit's move of a submodule from one of its commits to another.
pub struct Bump {
    pub path: PathBuf,
    pub from: Id,
    pub to: Id,
    pub repo: Repo,
}

impl Repo {
    /// The submodules that `commit` moves.
    pub async fn bumps(&self, commit: &Id, parent: &Id) -> Result<Vec<Bump>> {
        let before = self.submodules(parent).await?;
        let mut bumps = Vec::new();
        for new in self.submodules(commit).await? {
            let moved = |old: &&Submodule| old.path == new.path && old.commit != new.commit;
            if let Some(old) = before.iter().find(moved)
                && self.open_submodule(&new, &old.commit).await.is_ok()
            {
                bumps.push(Bump {
                    repo: self.open_submodule(&new, &new.commit).await?,
                    from: old.commit.clone(),
                    to: new.commit,
                    path: new.path,
                });
            }
        }
        Ok(bumps)
    }

    /// The tree of `commit` with the submodule at `path` moved to `inner`.
    pub async fn pin(&self, commit: &Id, path: &Path, inner: &Id) -> Result<Id> {
        let (commit, path, inner) = (commit.clone(), path.to_owned(), inner.clone());
        self.with_git(move |git| {
            let mut update = TreeUpdateBuilder::new();
            update.upsert(path, inner.oid(git)?, FileMode::Commit)?;
            Ok(update
                .create_updated(git, &commit.commit(git)?.tree()?)?
                .into())
        })
        .await
    }

    /// Those that `git submodule update` would check out.
    pub(super) async fn submodules(&self, commit: &Id) -> Result<Vec<Submodule>> {
        let Some(declared) = self.read_file(commit, ".gitmodules").await? else {
            return Ok(Vec::new());
        };
        let commit = commit.clone();
        self.with_git(move |git| {
            let mut file = tempfile::NamedTempFile::new()?;
            file.write_all(&declared)?;
            let malformed =
                |error: git2::Error| Unavailable(format!(".gitmodules: {}", error.message()));
            let declared = Config::open(file.path()).map_err(malformed)?;
            let (tree, own) = (commit.commit(git)?.tree()?, git.config()?);
            let mut submodules = Vec::new();
            let mut entries = declared.entries(Some(r"^submodule\..*\.path$"))?;
            while let Some(entry) = entries.next() {
                let entry = entry?;
                let section = entry.name()?.trim_end_matches(".path");
                let setting = |key| {
                    let key = format!("{section}.{key}");
                    own.get_string(&key).or_else(|_| declared.get_string(&key))
                };
                let path = PathBuf::from(entry.value()?);
                if let Some(link) = changes::entry_at(&tree, &path).filter(|e| e.is_submodule())
                    && !setting("update").is_ok_and(|update| update == "none")
                {
                    submodules.push(Submodule {
                        name: section["submodule.".len()..].to_owned(),
                        url: beside(
                            &own.get_string("remote.origin.url")?,
                            &setting("url").unwrap_or_default(),
                        ),
                        commit: link.id.into(),
                        path,
                    });
                }
            }
            Ok(submodules)
        })
        .await
    }

    /// Opens its mirror, with `wanted` in it. Prefers the user's own copy to the network.
    pub(super) async fn open_submodule(&self, submodule: &Submodule, wanted: &Id) -> Result<Repo> {
        let own_copy = match &self.origin {
            Origin::Local(top) => {
                let absorbed = Repository::open(top)?
                    .path()
                    .join("modules")
                    .join(&submodule.name);
                let mut places = [absorbed, top.join(&submodule.path)].into_iter();
                places.find(|place| Repository::open(place).is_ok())
            }
            Origin::Url(_) => None,
        };
        let origin = own_copy.map_or_else(|| Origin::Url(submodule.url.clone()), Origin::Local);
        let folder = self.folder.join("modules").join(files::key_of(&origin));
        let path = submodule.path.display();
        let inner = Repo::attach(origin, &folder).await.map_err(|error| {
            Unavailable(format!(
                "submodule {path}: {error} (`skip-submodules` leaves one out)"
            ))
        })?;
        let has = |id: &Id| {
            let git = inner.lock();
            id.oid(&git)
                .is_ok_and(|id: Oid| git.find_commit(id).is_ok())
        };
        if !has(wanted) {
            inner.fetch_everything().await?;
        }
        // A commit on no branch can still be had by its id from most servers.
        if !has(wanted) && inner.fetch(&[&wanted.0], None).await.is_err() {
            return Err(Unavailable(format!("submodule {path} has no commit {wanted}")).into());
        }
        Ok(inner)
    }
}

/// Resolves a submodule's URL, which may be relative to its superproject's.
fn beside(superproject: &str, url: &str) -> String {
    let mut base = superproject.trim_end_matches('/');
    let mut rest = url;
    loop {
        if let Some(after) = rest.strip_prefix("../") {
            base = &base[..base
                .trim_end_matches('/')
                .rfind(['/', ':'])
                .map_or(0, |at| at + 1)];
            rest = after;
        } else if let Some(after) = rest.strip_prefix("./") {
            rest = after;
        } else if rest == url {
            return url.to_owned();
        } else {
            let separator = if base.ends_with(['/', ':']) { "" } else { "/" };
            return format!("{base}{separator}{rest}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::beside;

    #[test]
    fn resolves_relative_urls_as_git_does() {
        assert_eq!(beside("https://h/a/b.git", "../c.git"), "https://h/a/c.git");
        assert_eq!(beside("git@h:a/b", "../../d/c"), "git@h:d/c");
        assert_eq!(beside("/a/b/", "./c"), "/a/b/c");
        assert_eq!(beside("/a/b", "https://h/c"), "https://h/c");
    }
}

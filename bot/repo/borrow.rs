//! The mirror of a local repository, which borrows its objects and copies a little else.

use std::fs;
use std::path::Path;

use anyhow::Result;
use git2::{ConfigLevel, Repository, RepositoryInitOptions};

use super::Id;
use crate::{files, text};

/// The sections of the user's repository config that a checkout or a fetch needs.
const SHARED_SETTINGS: &str =
    r"^(filter|lfs|url|credential|http|submodule)\.|^core\.(autocrlf|eol|sshcommand)$";

pub fn borrow(theirs: &Repository, path: &Path) -> Result<Repository> {
    let mut options = RepositoryInitOptions::new();
    options
        .bare(true)
        .external_template(false)
        .object_format(theirs.object_format());
    Repository::init_opts(path, &options)?;
    let objects = theirs.commondir().join("objects");
    let alternates = path.join("objects/info/alternates");
    // A checkout in another slot may be reading it.
    files::replace(&alternates, objects.as_os_str().as_encoded_bytes())?;
    follow(theirs, &Repository::open(path)?)?;
    Ok(Repository::open(path)?)
}

/// Copies what a checkout or a build may ask about: settings, the shallow cut, and tags.
pub fn follow(theirs: &Repository, mirror: &Repository) -> Result<()> {
    let mut config = mirror.config()?.open_level(ConfigLevel::Local)?;
    let their_config = theirs.config()?.open_level(ConfigLevel::Local)?;
    let mut entries = their_config.entries(Some(SHARED_SETTINGS))?;
    while let Some(entry) = entries.next() {
        let entry = entry?;
        if entry.has_value() {
            config.set_str(entry.name()?, entry.value()?)?;
        }
    }
    let own_path = theirs.workdir().unwrap_or(theirs.path());
    let url = match remote_setting(theirs, "url") {
        Some(url) if url.contains(':') => url,
        Some(path) => own_path.join(path).display().to_string(),
        None => own_path.display().to_string(),
    };
    config.set_str("remote.origin.url", &url)?;
    copy_shallow_cut(theirs, mirror)?;

    for mut reference in mirror.references()?.flatten() {
        if reference.target().is_some() && reference.peel(git2::ObjectType::Any).is_err() {
            // The user pruned its commit, and a broken reference would fail every fetch.
            reference.delete()?;
        }
    }
    for tag in theirs.references_glob("refs/tags/*")?.flatten() {
        if let (Ok(name), Some(target)) = (tag.name(), tag.target())
            && mirror.refname_to_id(name).ok() != Some(target)
        {
            // Only `git describe` in a build wants tags, so one that cannot be copied is no loss.
            let _ = mirror.reference(name, target, true, "");
        }
    }
    Ok(())
}

/// Their cut is ours too, except where we have since fetched what lies beyond it.
fn copy_shallow_cut(theirs: &Repository, mirror: &Repository) -> Result<()> {
    let objects = mirror.odb()?;
    let is_present = |id: &str| {
        Id(id.to_owned())
            .oid(mirror)
            .is_ok_and(|id| objects.exists(id))
    };
    let mut cut = String::new();
    let their_cut = fs::read_to_string(theirs.commondir().join("shallow")).unwrap_or_default();
    for id in their_cut.lines() {
        let commit = text::decode(objects.read(Id(id.to_owned()).oid(mirror)?)?.data());
        let headers = commit.lines().take_while(|line| !line.is_empty());
        if !headers
            .filter_map(|line| line.strip_prefix("parent "))
            .all(is_present)
        {
            cut += &format!("{id}\n");
        }
    }
    let path = mirror.path().join("shallow");
    if !cut.is_empty() {
        files::replace(&path, cut.as_bytes())?;
    } else if path.exists() {
        fs::remove_file(path)?;
    }
    Ok(())
}

/// A setting of the remote that the user's clone came from.
pub fn remote_setting(theirs: &Repository, key: &str) -> Option<String> {
    let config = theirs.config().ok()?;
    let remotes = theirs.remotes().ok()?;
    let names = std::iter::once("origin").chain(remotes.iter().flatten());
    let mut names = names.filter(|name| config.get_string(&format!("remote.{name}.url")).is_ok());
    config
        .get_string(&format!("remote.{}.{key}", names.next()?))
        .ok()
}

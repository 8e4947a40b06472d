//! Creates the mirror, keeps it in step with the origin, and fetches what the origin lacks.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use git2::{ConfigLevel, Repository, RepositoryInitOptions};

use super::{Id, Origin, Repo, git, run_git};
use crate::error::{is_outage, outage};
use crate::{files, text};

/// The sections of the user's repository config that a checkout or a fetch needs.
const SHARED_SETTINGS: &str =
    r"^(filter|lfs|url|credential|http|submodule)\.|^core\.(autocrlf|eol|sshcommand)$";

/// How long to wait before each new try at a remote that does not answer.
const PAUSES: [Duration; 3] = [
    Duration::from_secs(1),
    Duration::from_secs(3),
    Duration::from_secs(9),
];

/// With more loose objects than this, or more files for its packs, the mirror is repacked.
const MOST_LOOSE: usize = 2000;
const MOST_PACK_FILES: usize = 150;

impl Repo {
    /// Opens or creates the mirror in `folder`, and brings it up to date. Nobody else may be using it.
    pub async fn open(origin: Origin, folder: &Path) -> Result<Self> {
        let repo = Self::open_as_it_is(origin, folder).await?;
        repo.catch_up().await?;
        Ok(repo)
    }

    /// The same, for those who can do without the origin once there is a mirror.
    pub async fn open_as_it_is(origin: Origin, folder: &Path) -> Result<Self> {
        remove_stale_locks(&mirror_in(folder))?;
        Self::attach(origin, folder).await
    }

    /// What is left to do after [`Self::open_as_it_is`]. A local origin is followed from the start.
    pub async fn catch_up(&self) -> Result<()> {
        match self.origin {
            Origin::Url(_) => self.refresh().await,
            Origin::Local(_) => Ok(()),
        }
    }

    /// Opens or creates the mirror, without fetching into one that exists.
    pub(super) async fn attach(origin: Origin, folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let path = mirror_in(folder);
        let mirror = match &origin {
            Origin::Local(theirs) => borrow(&Repository::open(theirs)?, &path)?,
            Origin::Url(url) => clone_once(url, &path).await?,
        };
        Ok(Self {
            origin,
            folder: folder.to_owned(),
            mirror: Arc::new(Mutex::new(mirror)),
        })
    }

    /// Opens a mirror that exists, for what needs nothing of the origin.
    pub(super) fn of_mirror(folder: &Path) -> Result<Self> {
        let path = mirror_in(folder);
        Ok(Self {
            mirror: Arc::new(Mutex::new(Repository::open(&path)?)),
            origin: Origin::Local(path),
            folder: folder.to_owned(),
        })
    }

    /// Fetching and adding a worktree each fail if they meet another half done, so whoever does
    /// either holds this, in any process.
    pub(super) async fn take_turn(&self) -> Result<fs::File> {
        let file = files::open_lock(&self.path().join("firstbad-turn"))?;
        loop {
            match file.try_lock() {
                Err(fs::TryLockError::WouldBlock) => {}
                locked => return Ok(locked.map(|()| file)?),
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Takes in what is new at the origin.
    pub async fn refresh(&self) -> Result<()> {
        patiently(|| self.try_to_refresh()).await
    }

    /// The same with one try, for those who will be back anyway.
    pub async fn try_to_refresh(&self) -> Result<()> {
        match &self.origin {
            Origin::Url(url) => {
                self.lock().config()?.set_str("remote.origin.url", url)?;
                self.try_to_fetch_everything().await
            }
            Origin::Local(theirs) => {
                follow(&Repository::open(theirs)?, &self.lock())?;
                self.reopen()
            }
        }
    }

    pub(super) fn path(&self) -> PathBuf {
        mirror_in(&self.folder)
    }

    pub(super) fn lock(&self) -> std::sync::MutexGuard<'_, Repository> {
        self.mirror.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// libgit2 reads the shallow cut only when it opens a repository, and not in `open_bare`.
    fn reopen(&self) -> Result<()> {
        *self.lock() = Repository::open(self.path())?;
        Ok(())
    }

    /// Whether the user's clone was made with less than all of its remote's commits.
    pub(super) fn lacks_history(&self) -> Result<bool> {
        let Origin::Local(theirs) = &self.origin else {
            return Ok(false);
        };
        let theirs = Repository::open(theirs)?;
        let branches = remote_setting(&theirs, "fetch");
        Ok(self.lock().is_shallow() || branches.is_some_and(|spec| !spec.contains('*')))
    }

    /// Fetches every branch and tag in full, into the mirror alone.
    pub(super) async fn fetch_everything(&self) -> Result<()> {
        patiently(|| self.try_to_fetch_everything()).await
    }

    async fn try_to_fetch_everything(&self) -> Result<()> {
        let mut arguments = vec![
            "--prune",
            "+refs/heads/*:refs/heads/*",
            "+refs/tags/*:refs/tags/*",
        ];
        if self.lock().is_shallow() {
            arguments.push("--unshallow");
        }
        self.fetch(&arguments, None).await
    }

    /// Fetches the files of these commits, where a partial clone left them out.
    pub(super) async fn fetch_files(&self, revisions: &[String]) -> Result<()> {
        let Origin::Local(theirs) = &self.origin else {
            return Ok(());
        };
        if remote_setting(&Repository::open(theirs)?, "promisor").is_none() {
            return Ok(());
        }
        // Missing trees come first, and only then show which files are missing.
        for _round in ["trees", "files"] {
            let mut missing = tempfile::tempfile()?;
            let mut list = git(
                &self.path(),
                &["rev-list", "--objects", "--quiet", "--missing=print"],
            );
            list.args(revisions);
            let listed = text::decode(&run_git(list).await?.stdout);
            let ids: Vec<_> = listed
                .lines()
                .filter_map(|line| line.strip_prefix('?'))
                .collect();
            if ids.is_empty() {
                break;
            }
            writeln!(missing, "{}", ids.join("\n"))?;
            let fetched =
                patiently(|| self.fetch(&["--filter=blob:none", "--stdin"], Some(&missing)));
            fetched
                .await
                .context("this partial clone lacks files that the search needs")?;
        }
        Ok(())
    }

    pub(super) async fn fetch(&self, arguments: &[&str], input: Option<&fs::File>) -> Result<()> {
        // Objects asked for by id must come even if commits that we have refer to them.
        let negotiation = format!(
            "fetch.negotiationAlgorithm={}",
            if input.is_some() { "noop" } else { "default" }
        );
        let start = [
            "-c",
            &negotiation,
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            "origin",
        ];
        let mut command = git(&self.path(), &[&start, arguments].concat());
        if let Some(mut input) = input {
            input.rewind()?;
            command.stdin(input.try_clone()?);
        }
        let _turn = self.take_turn().await?;
        if let Err(error) = run_git(command).await {
            remove_partial_packs(&self.path())?;
            let next_step = "run the same command when the remote answers; finished work is kept";
            return Err(outage(format!("cannot fetch: {error}"), next_step));
        }
        self.reopen()
    }

    /// Packs what many small fetches have left. Nothing is dropped, so a commit that a force-push
    /// took away can still be shown.
    pub async fn compact(&self) -> Result<()> {
        let count = |folder| fs::read_dir(self.path().join(folder)).map_or(0, Iterator::count);
        // As git estimates it, from one of the 256 folders.
        let is_untidy =
            count("objects/17") * 256 > MOST_LOOSE || count("objects/pack") > MOST_PACK_FILES;
        if is_untidy && matches!(self.origin, Origin::Url(_)) {
            let _turn = self.take_turn().await?;
            let repack = ["repack", "-d", "-n", "--quiet", "--geometric=2"];
            let repacked = run_git(git(&self.path(), &repack)).await;
            remove_partial_packs(&self.path())?;
            repacked?;
            self.reopen()?;
        }
        Ok(())
    }

    /// The origin's branches, by name.
    pub async fn branches(&self) -> Result<BTreeMap<String, Id>> {
        let origin = self.origin.clone();
        self.with_git(move |mirror| match origin {
            Origin::Local(theirs) => branches_of(&Repository::open(theirs)?),
            Origin::Url(_) => branches_of(mirror),
        })
        .await
    }
}

async fn patiently<F: Future<Output = Result<()>>>(fetch: impl Fn() -> F) -> Result<()> {
    for pause in PAUSES {
        match fetch().await {
            Err(error) if is_outage(&error) => tokio::time::sleep(pause).await,
            settled => return settled,
        }
    }
    fetch().await
}

/// git leaves what it had received of a pack when the line or the disk gave out.
fn remove_partial_packs(mirror: &Path) -> Result<()> {
    let entries = fs::read_dir(mirror.join("objects/pack")).into_iter();
    let is_partial = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with("tmp_");
    let mut partial = entries.flatten().flatten().filter(is_partial);
    partial.try_for_each(|entry| files::remove(&entry.path()))
}

fn branches_of(git: &Repository) -> Result<BTreeMap<String, Id>> {
    let named = |(branch, _): (git2::Branch, _)| {
        Some((
            text::decode(branch.name_bytes().ok()?),
            branch.get().target()?.into(),
        ))
    };
    Ok(git.branches(None)?.flatten().filter_map(named).collect())
}

fn mirror_in(folder: &Path) -> PathBuf {
    folder.join("mirror.git")
}

/// A process that is killed while it writes a ref or the config leaves a lock that fails every
/// later fetch.
fn remove_stale_locks(mirror: &Path) -> Result<()> {
    let walk = walkdir::WalkDir::new(mirror).into_iter();
    let is_own = |entry: &walkdir::DirEntry| {
        entry.depth() != 1 || entry.file_type().is_file() || entry.file_name() == "refs"
    };
    let mut paths = walk
        .filter_entry(is_own)
        .flatten()
        .map(|entry| entry.into_path());
    paths.try_for_each(|path| match path.extension() {
        Some(extension) if extension == "lock" => files::remove(&path),
        _ => Ok(()),
    })
}

async fn clone_once(url: &str, path: &Path) -> Result<Repository> {
    if !path.exists() {
        // Always the same, so that what a killed clone left is cleared.
        let partial = path.with_extension("partial");
        files::remove(&partial)?;
        fs::create_dir(&partial)?;
        let clone = git(&partial, &["clone", "--quiet", "--bare", "--", url, "."]);
        if let Err(error) = run_git(clone).await {
            let cause = format!("cannot clone: {error}");
            return Err(outage(cause, "check the address and your access"));
        }
        fs::rename(partial, path)?;
    }
    Ok(Repository::open(path)?)
}

fn borrow(theirs: &Repository, path: &Path) -> Result<Repository> {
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
fn follow(theirs: &Repository, mirror: &Repository) -> Result<()> {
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
fn remote_setting(theirs: &Repository, key: &str) -> Option<String> {
    let config = theirs.config().ok()?;
    let remotes = theirs.remotes().ok()?;
    let names = std::iter::once("origin").chain(remotes.iter().flatten());
    let mut names = names.filter(|name| config.get_string(&format!("remote.{name}.url")).is_ok());
    config
        .get_string(&format!("remote.{}.{key}", names.next()?))
        .ok()
}

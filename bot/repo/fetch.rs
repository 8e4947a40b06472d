//! Keeps the mirror in step with the origin, and fetches what the origin lacks.

use std::fs;
use std::io::{Seek, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use git2::Repository;

use super::borrow::{follow, remote_setting};
use super::mirror::remove_partial_files;
use super::{Origin, Repo, git, run_git};
use crate::error::{is_outage, outage};
use crate::text;

/// How long to wait before each new try at a remote that does not answer.
const PAUSES: [Duration; 3] = [
    Duration::from_secs(1),
    Duration::from_secs(3),
    Duration::from_secs(9),
];

impl Repo {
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
            remove_partial_files(&self.path())?;
            let next_step = "run the same command when the remote answers; finished work is kept";
            return Err(outage(format!("cannot fetch: {error}"), next_step));
        }
        self.reopen()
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

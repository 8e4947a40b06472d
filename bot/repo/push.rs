//! Pushes a revert to a branch of its own, and finds the reverts that others have made.

use std::io::Write;
use std::os::fd::AsRawFd;
use std::time::Duration;

use anyhow::{Result, bail};
use secrecy::{ExposeSecret, SecretString};

use super::{Id, Repo, git, without_credentials};
use crate::process::{self, Output};
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(600);

/// A repository to push to.
pub struct Remote {
    pub url: String,
    pub password: SecretString,
}

impl Repo {
    /// The inner error is the reason for a refusal. It never forces, and so may be repeated.
    ///
    /// The commit's parent must be on the remote's branch `base` already. Otherwise the push would
    /// publish history, perhaps all of a private repository's.
    pub async fn push(
        &self,
        remote: &Remote,
        commit: &Id,
        base: &str,
        branch: &str,
    ) -> Result<Result<(), String>> {
        let parents = self.describe(commit).await?.parents;
        if !self.is_on_remote(remote, &parents[0], base).await? {
            let parent = parents[0].short();
            return Ok(Err(format!("{base} there does not have {parent}")));
        }
        let refspec = format!("{commit}:refs/heads/{branch}");
        let arguments = ["push", "--porcelain", "--no-follow-tags"];
        let output = self.call(remote, &arguments, &refspec).await?;
        let outcomes = text::plain(&output.stdout);
        let Some(refusal) = outcomes.lines().find(|line| line.starts_with('!')) else {
            return succeeded(output).map(|_| Ok(()));
        };
        let said = text::plain(&output.stderr);
        let said = said.lines().filter_map(|line| line.strip_prefix("remote:"));
        let summary = refusal.rsplit('\t').next().into_iter();
        let words: Vec<&str> = summary
            .chain(said)
            .flat_map(str::split_whitespace)
            .collect();
        Ok(Err(text::clipped(&words.join(" "), 400)))
    }

    /// A commit between `commit` and `tip` whose message says that it reverts it.
    pub async fn revert_of(&self, commit: &Id, tip: &Id) -> Result<Option<Id>> {
        let (commit, tip) = (commit.clone(), tip.clone());
        self.with_git(move |git| {
            let mut walk = git.revwalk()?;
            walk.push(tip.oid(git)?)?;
            walk.hide(commit.oid(git)?)?;
            for later in walk {
                let later = git.find_commit(later?)?;
                if says_it_reverts(&text::decode(later.message_bytes()), &commit) {
                    return Ok(Some(later.id().into()));
                }
            }
            Ok(None)
        })
        .await
    }

    async fn is_on_remote(&self, remote: &Remote, commit: &Id, branch: &str) -> Result<bool> {
        let name = format!("refs/heads/{branch}");
        let listed = succeeded(self.call(remote, &["ls-remote"], &name).await?)?;
        let Some(tip) = listed.lines().find_map(|line| line.strip_suffix(&name)) else {
            return Ok(false);
        };
        let tip = Id(tip.trim().to_owned());
        if !self.contains(&tip, commit).await? {
            let arguments = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head"];
            succeeded(self.call(remote, &arguments, &name).await?)?;
        }
        self.contains(&tip, commit).await
    }

    /// git reads the password from a file that has no name, so it is in no environment, on no
    /// command line, and not left behind by a crash.
    async fn call(&self, remote: &Remote, arguments: &[&str], reference: &str) -> Result<Output> {
        let mut file = tempfile::tempfile()?;
        let password = remote.password.expose_secret();
        write!(file, "username=x-access-token\npassword={password}\n")?;
        let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        let helper = format!("credential.helper=!cat {path} #");
        let mut command = git(&self.path(), &["-c", "credential.helper=", "-c", &helper]);
        command.args(arguments).args(["--", &remote.url, reference]);
        Ok(process::run(command, TIME_LIMIT).await?)
    }
}

pub fn says_it_reverts(message: &str, commit: &Id) -> bool {
    let message = message.to_lowercase();
    let mut lines = message.lines();
    lines.any(|line| line.contains("revert") && line.contains(&commit.0[..7]))
}

fn succeeded(output: Output) -> Result<String> {
    if !output.succeeded() {
        let complaint = without_credentials(&text::plain(&output.stderr));
        bail!("git: {}", text::last_lines(&complaint, 1));
    }
    Ok(text::plain(&output.stdout))
}

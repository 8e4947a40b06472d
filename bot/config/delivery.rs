//! Where firstbad posts and who may command it: the `[github]`, `[slack]`, `[discord]` and `[chat]`
//! tables of `firstbad.toml`.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;

use super::Schedule;
use crate::error::advise;

#[derive(Clone, Debug, Default)]
pub struct Delivery {
    pub github: Option<GitHubOptions>,
    pub slack: ChannelOptions,
    pub discord: ChannelOptions,
    pub chat: ChatOptions,
    /// Patterns for the names of reproducers whose inputs and logs may be shown in public.
    pub publishable: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct GitHubOptions {
    /// The reporting repository, as `owner/name`.
    pub repository: String,
    pub api_url: Option<String>,
    /// Where reverts are pushed, if not to the address that the API gives.
    pub push_url: Option<String>,
    pub app_id: Option<u64>,
    /// Logins that may give commands without write permission.
    pub allow: Vec<String>,
    /// When to look for comments, if not at each poll of the branch.
    pub poll: Option<Schedule>,
    pub issues: bool,
    pub labels: Vec<String>,
    pub commit_status: bool,
    pub pr_comment: bool,
    pub revert_pr: bool,
    #[serde(with = "humantime_serde")]
    pub max_age: Duration,
    /// The most culprits to take up in 24 hours.
    pub daily_cap: u32,
}

/// For Slack, or for Discord.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ChannelOptions {
    pub api_url: Option<String>,
    /// The ids of users, or of Discord roles, that may give commands.
    pub allow: Vec<String>,
    /// The id of the channel for regressions, fixes and stalls.
    pub announce: Option<String>,
    /// Everybody there may see the corpus and its logs.
    pub private: bool,
}

/// Limits on `/bisect`, whichever way it comes in.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ChatOptions {
    pub hourly_per_user: u32,
    pub queued_per_user: u32,
    pub queued: u32,
}

impl Default for GitHubOptions {
    fn default() -> Self {
        Self {
            repository: String::new(),
            api_url: None,
            push_url: None,
            app_id: None,
            allow: Vec::new(),
            poll: None,
            issues: true,
            labels: Vec::new(),
            commit_status: false,
            pr_comment: false,
            revert_pr: false,
            max_age: Duration::from_secs(14 * 86_400),
            daily_cap: 10,
        }
    }
}

impl Default for ChatOptions {
    fn default() -> Self {
        Self {
            hourly_per_user: 20,
            queued_per_user: 5,
            queued: 25,
        }
    }
}

impl Delivery {
    pub fn is_publishable(&self, reproducer: &str) -> bool {
        let mut patterns = self.publishable.iter().flat_map(|p| glob::Pattern::new(p));
        patterns.any(|pattern| pattern.matches(reproducer))
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Some(GitHubOptions { repository, .. }) = &self.github
            && !is_repository_name(repository)
        {
            let cause = format!("`{repository}` is not a repository on GitHub");
            let next_step = "under [github], set `repository = \"OWNER/NAME\"`";
            return Err(advise(cause, next_step));
        }
        let tables = [&self.slack, &self.discord].into_iter();
        let mut ids = tables.flat_map(|table| table.allow.iter().chain(&table.announce));
        let is_id = |id: &str| !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric());
        if let Some(name) = ids.find(|id| !is_id(id)) {
            return Err(advise(
                format!("`{name}` is not the id of a user or a channel"),
                "names can change hands, so copy the id, such as U012AB3CD or 80351110224678912",
            ));
        }
        for pattern in &self.publishable {
            glob::Pattern::new(pattern).map_err(|error| {
                let cause = format!("`{pattern}` in `publishable` is no pattern: {}", error.msg);
                advise(cause, "give one such as corpus/public/*")
            })?;
        }
        Ok(())
    }
}

pub fn is_repository_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.contains(|c| c != '.')
            && (part.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    (name.split_once('/')).is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}

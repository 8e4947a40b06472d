//! All that the service says to the outside, and the one way by which it gets there.
//!
//! Nothing here sends at the moment when something happens. `tracking`, `announce` and the chat
//! work out from the database what should stand at each destination, and put that in the `outbox`,
//! which makes it so. Any of them may therefore be cut short and repeated.
//!
//! On its way a text passes through `disclosure`, for what may be shown, and `markup`.

mod announce;
mod case;
mod channels;
mod disclosure;
mod endings;
mod github;
pub mod markup;
mod outbox;
mod post;
mod restraint;
mod tracking;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use tokio::task::JoinSet;

use crate::config::{ChannelOptions, Config, GitHubOptions, secrets};
use crate::db::{Db, Tx, now};
use crate::error::advise;
use crate::remote::{Door, Remotes, Setback};
use crate::report::Block;
use crate::service::Service;
pub use disclosure::Disclosure;
pub use github::is_our_own;
pub use outbox::pause_before_retry;
pub use post::{Post, Receipt};

/// The service, with its ways out.
pub struct Courier {
    pub service: Arc<Service>,
    /// Connections of its own, so that no burst of requests can hold up the worker.
    pub db: Db,
    pub remotes: Remotes,
}

/// The memo that says until when a service is not to be called.
const LIMITED: &str = "limited until";

/// And since when, so that a clock that is set back does not prolong that.
const LIMITED_SINCE: &str = "limited since";

/// A burst of changes is dealt with at once.
const SETTLING: Duration = Duration::from_millis(100);

impl Courier {
    pub async fn open(service: Arc<Service>) -> Result<Arc<Self>> {
        let remotes = Remotes::open(&service.config)?;
        if !service.settings.is_dry_run {
            check_credentials(&service.config, &remotes)?;
        }
        let db = Db::open(&service.config.state).await?;
        let courier = Self {
            service,
            db,
            remotes,
        };
        announce::begin(&courier).await?;
        Ok(Arc::new(courier))
    }

    pub fn start(self: &Arc<Self>, tasks: &mut JoinSet<()>) {
        for door in Door::ALL.into_iter().filter(|&door| self.can_post(door)) {
            let courier = Arc::clone(self);
            tasks.spawn(async move {
                let send = || outbox::send_all(&courier, door);
                courier.repeat(Duration::from_millis(500), send).await
            });
            let courier = Arc::clone(self);
            tasks.spawn(async move {
                let update = || async {
                    match door {
                        Door::GitHub => tracking::update(&courier).await,
                        Door::Slack | Door::Discord => announce::update(&courier, door).await,
                    }
                };
                courier.repeat(Duration::from_secs(5), update).await
            });
        }
    }

    /// Does `work` after each change in the service, and at least this often.
    pub async fn repeat<F: Future<Output = Result<()>>>(
        &self,
        at_least_every: Duration,
        work: impl Fn() -> F,
    ) {
        let mut changes = self.service.changes();
        loop {
            if let Err(error) = outliving_panics(work()).await {
                tracing::warn!(error = format!("{error:#}"), "Delivery is held up");
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
            tokio::time::sleep(SETTLING).await;
            let _ = tokio::time::timeout(at_least_every, changes.changed()).await;
        }
    }

    pub fn can_post(&self, door: Door) -> bool {
        let is_dry = self.service.settings.is_dry_run;
        match door {
            Door::GitHub => self.remotes.github.is_some() || is_dry && self.github().is_some(),
            Door::Slack => self.remotes.slack.is_some() || is_dry,
            Door::Discord => self.remotes.discord.is_some() || is_dry,
        }
    }

    pub fn github(&self) -> Option<&GitHubOptions> {
        self.service.config.delivery.github.as_ref()
    }

    /// `None` for GitHub.
    pub fn channels(&self, door: Door) -> Option<&ChannelOptions> {
        let delivery = &self.service.config.delivery;
        match door {
            Door::GitHub => None,
            Door::Slack => Some(&delivery.slack),
            Door::Discord => Some(&delivery.discord),
        }
    }

    /// What the database files a destination's rows under. Issue 5 of another repository is another
    /// issue, and a dry run must leave the real rows alone.
    pub fn scope(&self, door: Door) -> String {
        let scope = match (door, self.github()) {
            (Door::GitHub, Some(options)) => format!("GitHub {}", options.repository),
            _ => format!("{door:?}"),
        };
        match self.service.settings.is_dry_run {
            true => format!("{} (dry run)", scope.to_lowercase()),
            false => scope.to_lowercase(),
        }
    }

    pub async fn is_limited(&self, door: Door) -> Result<bool> {
        let mut tx = self.db.read().await?;
        let since = tx.memo(&self.scope(door), LIMITED_SINCE).await?;
        let until = tx.memo(&self.scope(door), LIMITED).await?;
        Ok(until.is_some_and(|until| (since.unwrap_or(0)..=until).contains(&now())))
    }

    /// A rate limit holds for every caller, and past a restart.
    pub async fn heed(&self, tx: &mut Tx, door: Door, setback: &Setback) -> Result<()> {
        match setback {
            Setback::Limited(wait) => {
                let scope = self.scope(door);
                tx.set_memo(&scope, LIMITED_SINCE, Some(now())).await?;
                tx.set_memo(&scope, LIMITED, Some(now() + wait)).await
            }
            _ => Ok(()),
        }
    }

    /// `page` is a path on the dashboard, which is linked to if it has an address for others.
    pub fn render(&self, door: Door, blocks: &[Block], page: &str) -> String {
        let links = self.link("Details", page).into_iter().collect::<Vec<_>>();
        self.render_with(door, blocks, &links)
    }

    pub fn render_with(&self, door: Door, blocks: &[Block], links: &[markup::Link]) -> String {
        let shorten = |block: &Block| block.map(|text| self.without_local_paths(text));
        markup::render(door, &blocks.iter().map(shorten).collect::<Vec<_>>(), links)
    }

    /// Commands and logs name files by their whole paths, which mean nothing elsewhere.
    fn without_local_paths(&self, text: &str) -> String {
        let config = &self.service.config;
        let corpora = config.corpus.iter().flat_map(std::path::absolute);
        let homes = corpora.filter_map(|corpus| Some(corpus.parent()?.to_owned()));
        let folders = std::iter::once(config.state.clone()).chain(homes);
        let strip =
            |text: String, folder: PathBuf| text.replace(&format!("{}/", folder.display()), "");
        (folders.filter(|folder| folder.components().count() > 2)).fold(text.to_owned(), strip)
    }

    fn link(&self, label: &'static str, page: &str) -> Option<markup::Link> {
        let url = self.service.settings.public_url.as_ref()?;
        Some((label, format!("{}{page}", url.trim_end_matches('/'))))
    }
}

/// A panic would end its task in silence, while the service went on acknowledging requests. All
/// that the tasks share is in the database, so nothing is left half done.
pub async fn outliving_panics<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let ended = AssertUnwindSafe(work).catch_unwind().await;
    ended.unwrap_or_else(|_| Err(anyhow!("firstbad panicked, which is a bug")))
}

/// Refuses a destination that nothing could be posted to.
pub fn check_credentials(config: &Config, remotes: &Remotes) -> Result<()> {
    let delivery = &config.delivery;
    let (table, variable) = match &delivery.github {
        Some(options) if remotes.github.is_none() => match options.app_id {
            Some(_) => ("github", secrets::GITHUB_APP_KEY),
            None => ("github", secrets::GITHUB_TOKEN),
        },
        _ if delivery.slack.announce.is_some() && remotes.slack.is_none() => {
            ("slack", secrets::SLACK_BOT_TOKEN)
        }
        _ if delivery.discord.announce.is_some() && remotes.discord.is_none() => {
            ("discord", secrets::DISCORD_BOT_TOKEN)
        }
        _ => return Ok(()),
    };
    Err(advise(
        format!("[{table}] names a destination, but {variable} is missing or malformed"),
        format!("set it or {variable}_FILE, or serve with --dry-run"),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_becomes_an_error() {
        let ended: Result<()> = outliving_panics(async { panic!("on purpose") }).await;
        assert!(ended.unwrap_err().to_string().contains("panicked"));
    }
}

//! Comments on GitHub as requests, whether a webhook brings them or polling finds them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::typed::Typed;
use super::{Chat, Request};
use crate::db::now;
use crate::delivery::{Courier, is_our_own, outliving_panics};
use crate::remote::{Door, GitHub, Setback, id_in};

/// The memo that says when the repository was first served. Older comments were not meant for us.
const BEGAN: &str = "began";

/// The memo that says up to when comments have been read, by GitHub's clock.
const READ: &str = "comments read";

/// Each poll reads this many seconds again, since a comment may take a moment to be listed.
const OVERLAP: i64 = 60;

/// The seconds between looks at whether the repository is private.
const PRIVACY_LASTS: i64 = 300;

impl Chat {
    /// Takes the payload of an `issue_comment` event. `true` if it is a new command.
    pub async fn receive_event(&self, event: &Value) -> Result<bool> {
        let name = event["repository"]["full_name"]
            .as_str()
            .unwrap_or_default();
        let is_ours =
            (self.courier.github()).is_some_and(|o| o.repository.eq_ignore_ascii_case(name));
        let number = event["issue"]["number"].as_u64();
        let request = number.and_then(|n| request_in(&self.courier, &event["comment"], n));
        match request.filter(|_| is_ours && event["action"] == "created") {
            Some(request) => {
                let issue = event["issue"]["body"].as_str().map(str::to_owned);
                self.receive(&Request { issue, ..request }).await
            }
            None => Ok(false),
        }
    }
}

fn request_in(courier: &Courier, comment: &Value, number: u64) -> Option<Request> {
    let (body, user) = (
        comment["body"].as_str()?,
        comment["user"]["login"].as_str()?,
    );
    // Two bots could answer each other for ever.
    let is_bot = comment["user"]["type"] == "Bot" || user.ends_with("[bot]");
    if is_our_own(body) || is_bot && !is_listed(courier, user) {
        return None;
    }
    Some(Request {
        typed: Typed::in_comment(body)?,
        key: format!("github comment {}", id_in(&comment["id"]).ok()?),
        door: Door::GitHub,
        channel: number.to_string(),
        user: user.to_owned(),
        roles: Vec::new(),
        issue: None,
    })
}

pub(super) fn is_listed(courier: &Courier, login: &str) -> bool {
    let mut allowed = courier.github().into_iter().flat_map(|o| &o.allow);
    allowed.any(|name| name.trim_start_matches('@').eq_ignore_ascii_case(login))
}

pub(super) async fn begin(courier: &Courier) -> Result<()> {
    let (mut tx, scope) = (courier.db.write().await?, courier.scope(Door::GitHub));
    if courier.github().is_some() && tx.memo(&scope, BEGAN).await?.is_none() {
        tx.set_memo(&scope, BEGAN, Some(now() - OVERLAP)).await?;
    }
    tx.commit().await
}

pub(super) async fn poll(chat: Arc<Chat>) {
    let (courier, settings) = (&chat.courier, &chat.courier.service.settings);
    let (Some(github), Some(options)) = (&courier.remotes.github, courier.github()) else {
        return;
    };
    let schedule = options.poll.as_ref().unwrap_or(&settings.poll);
    let mut privacy_checked = 0;
    loop {
        let polled = poll_once(&chat, github, &mut privacy_checked);
        if let Err(error) = outliving_panics(polled).await {
            tracing::warn!(
                error = format!("{error:#}"),
                "Could not read comments on GitHub"
            );
        }
        let now = Timestamp::now();
        let wait = schedule.after(now, &settings.time_zone).duration_since(now);
        // Any faster would use up the hour's 5,000 requests.
        let wait = Duration::try_from(wait).unwrap_or_default();
        tokio::time::sleep(wait.max(Duration::from_secs(1))).await;
    }
}

async fn poll_once(chat: &Chat, github: &GitHub, privacy_checked: &mut i64) -> Result<()> {
    let courier = &chat.courier;
    if courier.is_limited(Door::GitHub).await? {
        return Ok(());
    }
    let mut result = read_comments(chat, github).await;
    if result.is_ok() && (now() - *privacy_checked).abs() > PRIVACY_LASTS {
        result = courier.check_privacy(github).await;
        *privacy_checked = now();
    }
    if let Some(setback) = result
        .as_ref()
        .err()
        .and_then(|e| e.downcast_ref::<Setback>())
    {
        let mut tx = courier.db.write().await?;
        courier.heed(&mut tx, Door::GitHub, setback).await?;
        tx.commit().await?;
    }
    result
}

async fn read_comments(chat: &Chat, github: &GitHub) -> Result<()> {
    let (db, scope) = (&chat.courier.db, chat.courier.scope(Door::GitHub));
    let mut tx = db.read().await?;
    let began = tx.memo(&scope, BEGAN).await?.unwrap_or_default();
    let read = tx.memo(&scope, READ).await?.unwrap_or(began);
    drop(tx);
    let since = Timestamp::from_second(began.max(read - OVERLAP))?;
    let path = format!("/issues/comments?sort=updated&direction=asc&since={since}");
    let mut latest = read;
    for comment in github.list(&github.path(&path)).await? {
        let time = |field: &str| comment[field].as_str()?.parse::<Timestamp>().ok();
        let Some((created, updated)) = time("created_at").zip(time("updated_at")) else {
            continue;
        };
        latest = latest.max(updated.as_second());
        // Whoever edited it, and that may be anybody with write permission, it has its author's name.
        if updated > created || created.as_second() < began {
            continue;
        }
        // Gitea has a field of its own for pull requests.
        let mut urls = ["issue_url", "pull_request_url"].into_iter();
        let number = urls.find_map(|url| comment[url].as_str()?.rsplit('/').next()?.parse().ok());
        if let Some(request) = number.and_then(|n| request_in(&chat.courier, &comment, n)) {
            chat.receive(&request).await?;
        }
    }
    if latest > read {
        let mut tx = db.write().await?;
        tx.set_memo(&scope, READ, Some(latest)).await?;
        tx.commit().await?;
    }
    Ok(())
}

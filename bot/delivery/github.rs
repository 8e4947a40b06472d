//! How each kind of post is made on GitHub, found there again, and changed.

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

use super::post::Revert;
use super::{Courier, Post, Receipt};
use crate::db::Letter;
use crate::remote::{CLOCK_SLACK, Called, GitHub, Setback, has_text, id_in, signed_in};
use crate::repo::{Id, Remote, says_it_reverts};
use crate::report::JOINER;

const MARKER_START: &str = "<!-- firstbad:";

/// The name of our commit status.
const CONTEXT: &str = "firstbad";

/// Not by its author: with a personal token, the bot writes under a person's name.
pub fn is_our_own(comment: &str) -> bool {
    comment.starts_with(MARKER_START)
}

pub(super) async fn create(courier: &Courier, post: &Post, marker: &str) -> Called<Receipt> {
    let github = signed_in(&courier.remotes.github)?;
    let comment = |number: &str, text: &str| {
        let body = json!({ "body": marked(text, marker) });
        (format!("/issues/{number}/comments"), body)
    };
    let (path, body) = match post {
        Post::Message { channel, text, .. } => comment(channel, text),
        Post::PullComment { commit, text } => match pull_request_of(github, commit).await? {
            Some(number) => comment(&number, text),
            None => return Ok(Receipt::default()),
        },
        Post::Issue { title, body, .. } => {
            let mut issue = json!({ "title": title, "body": marked(body, marker) });
            if let Some(options) = courier.github().filter(|o| !o.labels.is_empty()) {
                issue["labels"] = json!(options.labels);
            }
            ("/issues".to_owned(), issue)
        }
        Post::Status {
            commit,
            is_failure,
            description,
            url,
        } => {
            let status = json!({
                "state": if *is_failure { "failure" } else { "success" },
                "context": CONTEXT,
                "description": description,
                "target_url": url,
            });
            (format!("/statuses/{commit}"), status)
        }
        Post::Correction { .. } => return Ok(Receipt::default()),
        Post::Revert(revert) => {
            check_that_none_exists(github, revert).await?;
            push(courier, github, revert).await?;
            let pull = json!({
                "title": revert.title,
                "body": marked(&revert.body, marker),
                "head": revert.branch,
                "base": revert.base,
                "draft": true,
            });
            ("/pulls".to_owned(), pull)
        }
    };
    let created = github
        .send(Method::POST, &github.path(&path), &body)
        .await?;
    receipt_for(post, &created)
}

pub(super) async fn find(
    courier: &Courier,
    post: &Post,
    marker: &str,
    since: i64,
) -> Called<Option<Receipt>> {
    let github = signed_in(&courier.remotes.github)?;
    let since = Timestamp::from_second(since - CLOCK_SLACK).unwrap_or_default();
    let comments = |number: &str| format!("/issues/{number}/comments?since={since}");
    let path = match post {
        Post::Message { channel, .. } => comments(channel),
        Post::PullComment { commit, .. } => match pull_request_of(github, commit).await? {
            Some(number) => comments(&number),
            None => return Ok(None),
        },
        Post::Issue { .. } => format!("/issues?state=all&since={since}"),
        Post::Status { commit, .. } => format!("/commits/{commit}/statuses"),
        Post::Correction { .. } => return Ok(None),
        Post::Revert(Revert { branch, .. }) => {
            let owner = github.repository.split('/').next().unwrap_or_default();
            format!("/pulls?state=all&head={owner}:{branch}")
        }
    };
    let listed = github.list(&github.path(&path)).await?;
    let (listed, age) = (listed.iter(), |item: &&Value| item["id"].as_u64());
    let found = match post {
        // Only the latest status counts.
        Post::Status { description, .. } => (listed.filter(|item| item["context"] == CONTEXT))
            .max_by_key(age)
            .filter(|item| item["description"] == **description),
        // Another with the marker can only be a later copy.
        _ => (listed.filter(|item| has_text(&item["body"], marker))).min_by_key(age),
    };
    found.map(|item| receipt_for(post, item)).transpose()
}

pub(super) async fn edit(courier: &Courier, letter: &Letter, id: &str) -> Called<()> {
    let github = signed_in(&courier.remotes.github)?;
    let (path, change) = match letter.wanted.content() {
        Post::Message { text, .. } | Post::PullComment { text, .. } => {
            let change = json!({ "body": marked(text, &letter.marker) });
            (format!("/issues/comments/{id}"), change)
        }
        Post::Issue { body, is_open, .. } => {
            // The title and the state are people's to change, but for when the failure comes or goes.
            let mut change = json!({ "body": marked(body, &letter.marker) });
            if matches!(letter.sent.as_ref().map(Post::content), Some(Post::Issue { is_open: was, .. }) if was != is_open)
            {
                change["state"] = json!(if *is_open { "open" } else { "closed" });
            }
            (format!("/issues/{id}"), change)
        }
        Post::Revert(_) if letter.wanted.is_correction() => {
            let path = format!("/pulls/{id}");
            if github.get(&github.path(&path)).await?["state"] == "closed" {
                return Ok(());
            }
            (path, json!({ "state": "closed" }))
        }
        // A status cannot be changed, but only followed by another.
        status @ Post::Status { .. } => {
            let marker = &letter.marker;
            return match find(courier, status, marker, letter.created).await? {
                Some(_) => Ok(()),
                None => create(courier, status, marker).await.map(drop),
            };
        }
        Post::Revert(_) | Post::Correction { .. } => return Ok(()),
    };
    let path = github.path(&path);
    github.send(Method::PATCH, &path, &change).await.map(drop)
}

fn marked(text: &str, marker: &str) -> String {
    format!("{MARKER_START}{marker} -->\n{text}")
}

fn receipt_for(post: &Post, item: &Value) -> Called<Receipt> {
    let id = match post {
        Post::Issue { .. } | Post::Revert(_) => id_in(&item["number"])?,
        _ => id_in(&item["id"])?,
    };
    let url = item["html_url"].as_str().map(str::to_owned);
    Ok(Receipt { id, url })
}

/// The list also has open pull requests that merely contain the commit.
async fn pull_request_of(github: &GitHub, commit: &Id) -> Called<Option<String>> {
    let path = github.path(&format!("/commits/{commit}/pulls"));
    let pulls = match github.list(&path).await {
        Err(setback) if setback.is_lasting() => return Ok(None),
        listed => listed?,
    };
    let is_merged = |pull: &&Value| pull.get("merged_at") != Some(&Value::Null);
    let merged = pulls.iter().find(is_merged);
    merged.map(|pull| id_in(&pull["number"])).transpose()
}

/// GitHub's own Revert button leaves no commit id in a pull request, but does quote the title.
async fn check_that_none_exists(github: &GitHub, revert: &Revert) -> Called<()> {
    let path = github.path("/pulls?state=open&sort=created&direction=desc");
    let subject = without_number(&revert.title);
    let reverts_it = |pull: &&Value| {
        let text = |field: &str| pull[field].as_str().unwrap_or_default();
        without_number(text("title")) == subject
            || says_it_reverts(text("title"), &revert.culprit)
            || says_it_reverts(text("body"), &revert.culprit)
    };
    match github.list(&path).await?.iter().find(reverts_it) {
        Some(pull) => Err(Setback::Rejected(format!(
            "a revert already exists, in pull request {}",
            pull["number"]
        ))),
        None => Ok(()),
    }
}

/// A title without the ` (#12)` that squashing adds, and without what was done to defuse it.
fn without_number(title: &str) -> String {
    let title = title.replace(JOINER, "");
    let end = title.rfind(" (#").unwrap_or(title.len());
    title[..end].trim_end_matches('"').to_owned()
}

async fn push(courier: &Courier, github: &GitHub, revert: &Revert) -> Called<()> {
    let url = match courier.github().and_then(|o| o.push_url.clone()) {
        Some(url) => url,
        None => match github.get(&github.path("")).await?["clone_url"].as_str() {
            Some(url) => url.to_owned(),
            None => format!("{}{}.git", github.site, github.repository),
        },
    };
    let password = github.git_password().await?;
    let pushed = async {
        let (repo, remote) = (courier.service.repo.reader()?, Remote { url, password });
        (repo.push(&remote, &revert.commit, &revert.base, &revert.branch)).await
    };
    match pushed.await {
        Ok(Ok(())) => Ok(()),
        Ok(Err(why)) => Err(Setback::Rejected(format!(
            "the push of {} was rejected: {why}",
            revert.branch
        ))),
        Err(error) => Err(Setback::Forbidden(format!("the push failed: {error:#}"))),
    }
}

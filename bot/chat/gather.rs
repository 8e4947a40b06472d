//! Gathers the code blocks and files of a request, its attachments, or an issue.
//!
//! No address that a user gives is ever fetched as it stands. An issue is read through the API, and
//! a file only from the service's own hosts.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use reqwest::Url;

use super::Request;
use super::typed::Typed;
use crate::config::is_repository_name;
use crate::delivery::Courier;
use crate::error::advise;
use crate::intake::Piece;
use crate::remote::{Door, GitHub, Setback};
use crate::text::{self, clipped};

/// A source, a crash script and a few logs.
const MOST_ATTACHMENTS: usize = 5;

/// An issue or a pull request, or one comment under it.
#[derive(Debug, PartialEq)]
struct Reference {
    repository: String,
    /// In the API, below the repository.
    path: String,
}

pub fn is_link(word: &str) -> bool {
    word.contains("://") || word.contains('#')
}

/// Whether the request has an input of its own.
pub fn comes_with(courier: &Courier, request: &Request) -> bool {
    let Typed { pieces, links, .. } = &request.typed;
    let github = courier.remotes.github.as_ref();
    pieces.iter().any(Piece::may_be_input)
        || request.door == Door::Discord && !links.is_empty()
        || github.is_some_and(|github| !attachments(github, links).is_empty())
}

/// The request's own pieces, and then those of the issue that it names or stands under. Also whether
/// those who will read the verdict could see them all already.
pub async fn pieces(
    courier: &Courier,
    request: &Request,
    link: Option<&str>,
) -> Result<(Vec<Piece>, bool)> {
    let mut typed = request.typed.clone();
    if let (Door::Discord, Some(discord)) = (request.door, &courier.remotes.discord) {
        for url in std::mem::take(&mut typed.links)
            .iter()
            .take(MOST_ATTACHMENTS)
        {
            let bytes = discord.attachment(url).await?;
            typed.pieces.push(file_piece(&url.parse()?, &bytes)?);
        }
    }
    let Some(github) = &courier.remotes.github else {
        if link.is_some() {
            let cause = "the bot is not set up to read GitHub";
            return Err(advise(cause, "send the input itself, in a code block"));
        }
        let report = request
            .issue
            .as_deref()
            .filter(|_| !comes_with(courier, request));
        typed
            .pieces
            .extend(Typed::in_markdown(report.unwrap_or_default()).pieces);
        return Ok((typed.pieces, true));
    };
    let mut may_quote = true;
    let report = match link {
        Some(link) if link.parse().is_ok_and(|url| github.is_attachment(&url)) => {
            typed.links.push(link.to_owned());
            None
        }
        Some(_) if courier.is_limited(Door::GitHub).await? => {
            return Err(Setback::Unknown("GitHub's rate limit is spent".into()).into());
        }
        Some(link) => {
            let (body, is_public) = read_issue(github, link).await?;
            may_quote = is_public || request.door == Door::GitHub;
            Some(body)
        }
        None if request.door != Door::GitHub || comes_with(courier, request) => None,
        None => match &request.issue {
            Some(body) => Some(body.clone()),
            None => Some(
                body_at(
                    github,
                    &github.path(&format!("/issues/{}", request.channel)),
                )
                .await?,
            ),
        },
    };
    if let Some(report) = report.map(|body| Typed::in_markdown(&body)) {
        typed.pieces.extend(report.pieces);
        typed.links.extend(report.links);
    }
    for url in attachments(github, &typed.links) {
        // A report often has a large archive beside the few lines that matter.
        let piece = match github.attachment(&url).await {
            Err(setback) if !setback.is_lasting() => return Err(setback.into()),
            fetched => fetched
                .map_err(Into::into)
                .and_then(|bytes| file_piece(&url, &bytes)),
        };
        match piece {
            Err(_) if typed.pieces.iter().any(Piece::may_be_input) => {}
            piece => typed.pieces.push(piece?),
        }
    }
    Ok((typed.pieces, may_quote))
}

fn attachments(github: &GitHub, links: &[String]) -> Vec<Url> {
    let urls = links.iter().flat_map(|link| link.parse());
    let mut urls: Vec<Url> = urls.filter(|url| github.is_attachment(url)).collect();
    urls.dedup();
    urls.truncate(MOST_ATTACHMENTS);
    urls
}

fn file_piece(url: &Url, bytes: &[u8]) -> Result<Piece> {
    let name = url.path().rsplit('/').next().unwrap_or_default();
    let text = text::decode(bytes);
    if text.contains('\0') {
        let cause = format!("`{}` is not text", clipped(name, 60));
        return Err(advise(
            cause,
            "unpack archives, and turn bitcode into text with llvm-dis",
        ));
    }
    Ok(Piece::file(name, &text))
}

/// Its text, and whether it is public. The bot's token may be able to read repositories that the
/// user cannot, so of private ones only the reporting repository is read.
async fn read_issue(github: &GitHub, link: &str) -> Result<(String, bool)> {
    let next_step =
        "link to an issue in the bot's repository or a public one, or send the input itself";
    let refusal = || {
        advise(
            format!("`{}` is not an issue that can be read", clipped(link, 100)),
            next_step,
        )
    };
    let reference = Reference::of(link, &github.site, &github.repository).ok_or_else(refusal)?;
    let home = format!("/repos/{}", reference.repository);
    let is_public = match github.get(&home).await {
        Err(Setback::Gone(_)) => false,
        found => found?["private"] == false,
    };
    if !is_public
        && !reference
            .repository
            .eq_ignore_ascii_case(&github.repository)
    {
        return Err(refusal());
    }
    match body_at(github, &format!("{home}{}", reference.path)).await {
        Err(Setback::Gone(_)) => Err(refusal()),
        body => Ok((body?, is_public)),
    }
}

async fn body_at(github: &GitHub, path: &str) -> Result<String, Setback> {
    let found = github.get(path).await?;
    Ok(found["body"].as_str().unwrap_or_default().to_owned())
}

impl Reference {
    /// From an address, `owner/name#12` or `#12`.
    fn of(link: &str, site: &Url, own: &str) -> Option<Self> {
        static LINK: LazyLock<Regex> = LazyLock::new(|| {
            let address = r"https?://(?:www\.)?([^/]+)/([^/]+/[^/]+)/(?:issues|pull)/";
            let end = r"(?:[/?][^#]*)?(?:#issuecomment-([0-9]+)|#.*)?";
            Regex::new(&format!("^(?:{address}|([^#]*)#)([0-9]+){end}$")).expect("it is valid")
        });
        let found = LINK.captures(link)?;
        let part = |group| found.get(group).map(|part| part.as_str());
        if part(1).is_some_and(|host| host != site.authority()) {
            return None;
        }
        let repository = part(2).or(part(3)).filter(|name| !name.is_empty());
        let repository = repository.unwrap_or(own).to_owned();
        let path = match part(5) {
            Some(comment) => format!("/issues/comments/{comment}"),
            None => format!("/issues/{}", part(4)?),
        };
        is_repository_name(&repository).then_some(Self { repository, path })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_link_to_an_issue_on_the_site_is_followed() {
        let site = "https://github.com".parse().unwrap();
        for (link, expected) in [
            ("#12", Some("a/b/issues/12")),
            ("c/d#3", Some("c/d/issues/3")),
            (
                "https://github.com/c/d/pull/3/files?w=1",
                Some("c/d/issues/3"),
            ),
            (
                "https://github.com/c/d/issues/3#issuecomment-9",
                Some("c/d/issues/comments/9"),
            ),
            ("https://github.com.example.org/c/d/issues/3", None),
            ("https://github.com/../user/issues/3", None),
            ("https://example.org/crash.ll#1", None),
        ] {
            let found = Reference::of(link, &site, "a/b").map(|r| r.repository + &r.path);
            assert_eq!(found.as_deref(), expected, "{link}");
        }
    }
}

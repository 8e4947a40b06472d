//! Clients for GitHub, Slack and Discord. None of them ever repeats a request: whether that is safe
//! is for the outbox to work out, from the kind of [`Setback`].

pub mod discord;
mod download;
pub mod github;
pub mod slack;

use std::time::Duration;

use anyhow::Result;
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode, Url};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{Config, secrets};
use crate::db::now;
use crate::error::advise;
use crate::text;
pub use discord::Discord;
pub use github::GitHub;
pub use slack::Slack;

/// A way in and out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Door {
    GitHub,
    Slack,
    Discord,
}

/// Those that have their credentials.
pub struct Remotes {
    pub github: Option<GitHub>,
    pub slack: Option<Slack>,
    pub discord: Option<Discord>,
}

/// Why a call did not succeed. After all but `Unknown`, it is certain to have done nothing.
#[derive(Debug, thiserror::Error)]
pub enum Setback {
    /// Nothing may be asked of the service for this many seconds.
    #[error("rate limited for {0} s")]
    Limited(i64),
    /// For want of a right, which somebody may yet grant.
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Gone(String),
    /// The same call will never succeed.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    Unknown(String),
}

pub type Called<T> = Result<T, Setback>;

/// A successful response.
pub struct Reply {
    pub headers: HeaderMap,
    pub body: Value,
}

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// How far our clock may be ahead of a service's, in seconds.
pub const CLOCK_SLACK: i64 = 600;

impl Door {
    pub const ALL: [Self; 3] = [Self::GitHub, Self::Slack, Self::Discord];
}

impl Remotes {
    pub fn open(config: &Config) -> Result<Self> {
        Ok(Self {
            github: GitHub::open(config)?,
            slack: Slack::open(config)?,
            discord: Discord::open(config)?,
        })
    }
}

impl Setback {
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Gone(_) | Self::Rejected(_))
    }

    fn of_status(status: StatusCode, headers: &HeaderMap, body: &Value) -> Self {
        let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
        let until_reset = number("x-ratelimit-reset")
            .filter(|_| number("x-ratelimit-remaining") == Some(0.0))
            .map(|reset| reset - now() as f64);
        let asked = [body["retry_after"].as_f64(), number("retry-after")];
        let wait = (asked.into_iter().flatten().reduce(f64::max)).or(until_reset);
        let said = [&body["message"], &body["errors"][0]["message"]];
        let said: Vec<&str> = said.into_iter().filter_map(Value::as_str).collect();
        let said = text::plain(said.join(": ").as_bytes());
        let message = text::clipped(format!("{status} {said}").trim(), 300);
        let is_limit = wait.is_some() || said.to_lowercase().contains("rate limit");
        match status.as_u16() {
            code if code == 429 || code == 403 && is_limit => {
                Self::Limited(wait.unwrap_or(60.0).ceil().clamp(1.0, 86_400.0) as i64)
            }
            401 | 403 => Self::Forbidden(message),
            404 | 410 => Self::Gone(message),
            408 | 500.. => Self::Unknown(message),
            _ => Self::Rejected(message),
        }
    }

    /// Only the deepest cause is kept. Those around it repeat the address, or add a backtrace.
    fn of_error(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        let cause = anyhow::Error::new(error).root_cause().to_string();
        Self::Unknown(format!("no answer: {}", text::first_line(&cause)))
    }
}

impl Reply {
    fn of(status: StatusCode, headers: HeaderMap, body: &[u8]) -> Called<Self> {
        match serde_json::from_slice(body) {
            Ok(body) if status.is_success() => Ok(Self { headers, body }),
            Err(_) if status.is_success() => Err(Setback::Unknown("the answer is not JSON".into())),
            body => Err(Setback::of_status(
                status,
                &headers,
                &body.unwrap_or_default(),
            )),
        }
    }

    async fn to(request: RequestBuilder) -> Called<Self> {
        let response = request.send().await.map_err(Setback::of_error)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = response.bytes().await.map_err(Setback::of_error)?;
        Self::of(status, headers, &body)
    }
}

/// One of the [`Remotes`], if it has its credentials.
pub fn signed_in<T>(client: &Option<T>) -> Called<&T> {
    (client.as_ref()).ok_or_else(|| Setback::Forbidden("the bot has no token".into()))
}

/// A field that is an id, whether the service writes those as strings or as numbers.
pub fn id_in(value: &Value) -> Called<String> {
    match value {
        Value::String(id) => Ok(id.clone()),
        Value::Number(id) => Ok(id.to_string()),
        _ => Err(Setback::Unknown("the answer lacks an id".into())),
    }
}

/// The items of a field that should be a list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether a field is text that has `part` in it.
pub fn has_text(value: &Value, part: &str) -> bool {
    value.as_str().is_some_and(|text| text.contains(part))
}

/// The variable wins over the setting.
fn api_url(variable: &str, setting: Option<&String>, usual: &str) -> Result<Url> {
    let given = secrets::variable(variable).or(setting.cloned());
    let url = Url::parse(given.as_deref().unwrap_or(usual).trim()).ok();
    let is_plain = |url: &Url| url.scheme().starts_with("http") && url.username().is_empty();
    url.filter(is_plain).ok_or_else(|| {
        let cause = format!("{variable}, or `api-url`, is not the address of an API");
        advise(cause, format!("give one such as {usual}"))
    })
}

fn joined(base: &Url, path: &str) -> String {
    format!("{}{path}", base.as_str().trim_end_matches('/'))
}

/// A client that follows no redirect away from `base`.
fn api_client(base: &Url) -> Result<Client> {
    let origin = base.origin();
    Ok(client(base, move |url| url.origin() == origin).build()?)
}

fn client(base: &Url, may_follow: impl Fn(&Url) -> bool + Send + Sync + 'static) -> ClientBuilder {
    // It fails only if this has been done before.
    #[allow(deprecated, reason = "the other provider is a large C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let redirects = Policy::custom(move |attempt| {
        match attempt.previous().len() < 5 && may_follow(attempt.url()) {
            true => attempt.follow(),
            false => attempt.stop(),
        }
    });
    let mut builder = Client::builder().timeout(TIME_LIMIT).redirect(redirects);
    if base.scheme() == "http" {
        // Or it would read the system's certificates, and fail where there are none.
        builder = builder.tls_certs_only([]);
    }
    match base.host_str() {
        Some("localhost" | "127.0.0.1" | "[::1]") => builder.no_proxy(),
        _ => builder,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_services_way_of_saying_wait_is_understood() {
        let wait = |status: u16, headers: &[(&'static str, String)], body: Value| {
            let headers = headers.iter();
            let headers = headers.map(|(n, v)| (n.parse().unwrap(), v.parse().unwrap()));
            let status = StatusCode::from_u16(status).unwrap();
            match Setback::of_status(status, &headers.collect(), &body) {
                Setback::Limited(seconds) => Some(seconds),
                _ => None,
            }
        };
        let reset = ("x-ratelimit-reset", (now() + 1000).to_string());
        let left = |count: u8| [("x-ratelimit-remaining", count.to_string()), reset.clone()];
        assert_eq!(
            wait(403, &[("retry-after", "7".into())], json!({})),
            Some(7)
        );
        assert_eq!(wait(429, &[], json!({ "retry_after": 1.2 })), Some(2));
        assert_eq!(wait(429, &[], json!({})), Some(60));
        assert!(wait(403, &left(0), json!({})).unwrap() > 900);
        assert_eq!(wait(403, &left(9), json!({ "message": "No access" })), None);
        let secondary = json!({ "message": "You have exceeded a secondary rate limit" });
        assert_eq!(wait(403, &left(9), secondary), Some(60));
    }
}

//! Slack's Web API, with a bot token.

use anyhow::Result;
use reqwest::{Client, RequestBuilder, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::{CLOCK_SLACK, Called, Reply, Setback, has_text, id_in, items};
use crate::config::{Config, secrets};

pub struct Slack {
    client: Client,
    base: Url,
    token: SecretString,
}

/// What the manifest asks for. Reading is only for finding a message whose receipt was lost.
pub const SCOPES: [&str; 6] = [
    "commands",
    "chat:write",
    "channels:history",
    "groups:history",
    "im:history",
    "im:write",
];

impl Slack {
    pub fn open(config: &Config) -> Result<Option<Self>> {
        let Some(token) = config.secret(secrets::SLACK_BOT_TOKEN)? else {
            return Ok(None);
        };
        let setting = config.delivery.slack.api_url.as_ref();
        let base = super::api_url("FIRSTBAD_SLACK_API_URL", setting, "https://slack.com/api")?;
        Ok(Some(Self {
            client: super::api_client(&base)?,
            base,
            token,
        }))
    }

    /// Returns the message's id, which is its channel and its time. Where the bot has not been
    /// invited to the channel, it writes to `user` instead.
    pub async fn post(&self, channel: &str, user: Option<&str>, text: &str) -> Called<String> {
        let post = async |channel: &str| {
            let body = json!({
                "channel": channel,
                "text": text,
                "unfurl_links": false,
                "unfurl_media": false,
            });
            let reply = self.write("chat.postMessage", &body).await?.body;
            let channel = reply["channel"].as_str().unwrap_or(channel);
            Ok(format!("{channel} {}", id_in(&reply["ts"])?))
        };
        match (post(channel).await, user) {
            (Err(setback), Some(user)) if is_shut_out(&setback) => post(user).await,
            (posted, _) => posted,
        }
    }

    pub async fn edit(&self, id: &str, text: &str) -> Called<()> {
        let (channel, ts) = id.split_once(' ').unwrap_or_default();
        // Unlike a new message, an edit would have names in it turned into mentions.
        let body = json!({ "channel": channel, "ts": ts, "text": text, "parse": "none" });
        self.write("chat.update", &body).await.map(drop)
    }

    /// The message that [`Self::post`] made with `marker` in it, at `since` or later.
    pub async fn find(
        &self,
        channel: &str,
        user: Option<&str>,
        marker: &str,
        since: i64,
    ) -> Called<Option<String>> {
        match (self.find_in(channel, marker, since).await, user) {
            (Err(setback), Some(user)) if is_shut_out(&setback) => {
                let body = json!({ "users": user });
                let opened = self.write("conversations.open", &body).await?.body;
                let channel = id_in(&opened["channel"]["id"])?;
                self.find_in(&channel, marker, since).await
            }
            (found, _) => found,
        }
    }

    async fn find_in(&self, channel: &str, marker: &str, since: i64) -> Called<Option<String>> {
        let oldest = (since - CLOCK_SLACK).to_string();
        let mut cursor = None::<String>;
        loop {
            let mut query = vec![("channel", channel), ("oldest", &oldest), ("limit", "200")];
            query.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let request = self.client.get(self.url("conversations.history"));
            let page = self.call(request.query(&query)).await?.body;
            let mut messages = items(&page["messages"]).iter();
            if let Some(found) = messages.rfind(|message| has_text(&message["text"], marker)) {
                return Ok(Some(format!("{channel} {}", id_in(&found["ts"])?)));
            }
            match page["response_metadata"]["next_cursor"].as_str() {
                None | Some("") => return Ok(None),
                next => cursor = next.map(str::to_owned),
            }
        }
    }

    /// The workspace's name, and those of [`SCOPES`] that the token is known to lack.
    pub async fn identify(&self) -> Called<(String, Vec<&'static str>)> {
        let Reply { headers, body } = self.write("auth.test", &json!({})).await?;
        let granted = headers.get("x-oauth-scopes").and_then(|s| s.to_str().ok());
        let lacks = |scope: &&str| granted.is_some_and(|all| !all.contains(*scope));
        let team = body["team"].as_str().unwrap_or_default().to_owned();
        Ok((team, SCOPES.into_iter().filter(lacks).collect()))
    }

    fn url(&self, method: &str) -> String {
        super::joined(&self.base, &format!("/{method}"))
    }

    async fn write(&self, method: &str, body: &Value) -> Called<Reply> {
        let request = self.client.post(self.url(method));
        let request = request.header("content-type", "application/json; charset=utf-8");
        self.call(request.json(body)).await
    }

    /// Slack reports most errors with status 200.
    async fn call(&self, request: RequestBuilder) -> Called<Reply> {
        let reply = Reply::to(request.bearer_auth(self.token.expose_secret())).await?;
        if reply.body["ok"] == true {
            return Ok(reply);
        }
        let error = reply.body["error"].as_str().unwrap_or("unknown_error");
        let kind = match error {
            "ratelimited" | "rate_limited" => return Err(Setback::Limited(30)),
            "message_not_found" | "cant_update_message" | "edit_window_closed" => Setback::Gone,
            "not_in_channel" | "channel_not_found" | "not_authed" | "invalid_auth"
            | "token_expired" | "token_revoked" | "account_inactive" => Setback::Forbidden,
            "internal_error"
            | "fatal_error"
            | "service_unavailable"
            | "request_timeout"
            | "unknown_error" => Setback::Unknown,
            _ => Setback::Rejected,
        };
        Err(kind(error.to_owned()))
    }
}

fn is_shut_out(setback: &Setback) -> bool {
    matches!(setback, Setback::Forbidden(error) if error.contains("channel"))
}

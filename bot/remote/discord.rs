//! Discord's HTTP API, with a bot token. An interaction's own token is never used: it lasts 15 minutes.

use anyhow::Result;
use reqwest::{Client, Method, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::download::download;
use super::{CLOCK_SLACK, Called, Reply, Setback, has_text, id_in, items};
use crate::config::{Config, secrets};

pub struct Discord {
    client: Client,
    base: Url,
    token: SecretString,
}

const USUAL_API: &str = "https://discord.com/api/v10";
const FILE_HOSTS: [&str; 2] = ["cdn.discordapp.com", "media.discordapp.net"];
const USER_AGENT: &str = concat!("DiscordBot (firstbad, ", env!("CARGO_PKG_VERSION"), ")");

/// The start of 2015. An id holds the milliseconds since then, above its lowest 22 bits.
const EPOCH: i64 = 1_420_070_400;

const SUPPRESS_EMBEDS: u32 = 1 << 2;
const PAGE: usize = 100;

/// A message that mentions nobody, whatever is in it.
pub fn message(text: &str) -> Value {
    json!({ "content": text, "allowed_mentions": { "parse": [] }, "flags": SUPPRESS_EMBEDS })
}

impl Discord {
    pub fn open(config: &Config) -> Result<Option<Self>> {
        let Some(token) = config.secret(secrets::DISCORD_BOT_TOKEN)? else {
            return Ok(None);
        };
        let setting = config.delivery.discord.api_url.as_ref();
        let base = super::api_url("FIRSTBAD_DISCORD_API_URL", setting, USUAL_API)?;
        Ok(Some(Self {
            client: super::api_client(&base)?,
            base,
            token,
        }))
    }

    /// Returns the message's id. For a few minutes, Discord itself drops another with this `nonce`.
    pub async fn post(&self, channel: &str, text: &str, nonce: &str) -> Called<String> {
        let mut body = message(text);
        (body["nonce"], body["enforce_nonce"]) = (nonce.into(), true.into());
        let path = format!("/channels/{channel}/messages");
        id_in(&self.call(Method::POST, &path, Some(body)).await?["id"])
    }

    pub async fn edit(&self, channel: &str, id: &str, text: &str) -> Called<()> {
        let path = format!("/channels/{channel}/messages/{id}");
        let body = Some(message(text));
        self.call(Method::PATCH, &path, body).await.map(drop)
    }

    /// The first message with `marker` in it, at `since` or later.
    pub async fn find(&self, channel: &str, marker: &str, since: i64) -> Called<Option<String>> {
        let oldest = ((since - CLOCK_SLACK - EPOCH).unsigned_abs() * 1000) << 22;
        let mut before = String::new();
        loop {
            let path = format!("/channels/{channel}/messages?limit={PAGE}{before}");
            let page = self.get(&path).await?;
            let page = items(&page);
            if let Some(found) = page.iter().rfind(|m| has_text(&m["content"], marker)) {
                return id_in(&found["id"]).map(Some);
            }
            let ids = page.iter().filter_map(|m| m["id"].as_str()?.parse().ok());
            match ids.min().filter(|&id: &u64| id > oldest) {
                Some(id) if page.len() == PAGE => before = format!("&before={id}"),
                _ => return Ok(None),
            }
        }
    }

    /// With another API than Discord's own, its files must be at that address too.
    pub async fn attachment(&self, url: &str) -> Called<Vec<u8>> {
        let url = Url::parse(url).map_err(|error| Setback::Rejected(error.to_string()))?;
        let (origin, is_usual) = (
            self.base.origin(),
            self.base.domain() == Some("discord.com"),
        );
        let is_own = move |url: &Url| match is_usual {
            true => url.scheme() == "https" && FILE_HOSTS.contains(&url.authority()),
            false => url.origin() == origin,
        };
        download(&url, is_own).await
    }

    pub async fn get(&self, path: &str) -> Called<Value> {
        self.call(Method::GET, path, None).await
    }

    async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Called<Value> {
        let token = format!("Bot {}", self.token.expose_secret());
        let mut request = (self.client.request(method, super::joined(&self.base, path)))
            .header("authorization", token)
            .header("user-agent", USER_AGENT);
        if let Some(body) = body {
            request = request.json(&body);
        }
        Ok(Reply::to(request).await?.body)
    }
}

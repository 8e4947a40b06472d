//! `/hooks/discord`: the interactions endpoint.

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::{Json, Router, routing::post};
use ed25519_dalek::{Signature, VerifyingKey};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{App, header, is_fresh, is_id, malformed, unsigned};
use crate::chat::Request;
use crate::chat::typed::Typed;
use crate::config::{Config, secrets};
use crate::error::advise;
use crate::remote::{Door, discord, items};

/// Kinds of interaction, of response and of option.
const PING: u8 = 1;
const COMMAND: u8 = 2;
const MESSAGE: u8 = 4;
const ATTACHMENT: u8 = 11;

/// Only the caller sees the message.
const EPHEMERAL: u32 = 1 << 6;

pub fn public_key(config: &Config) -> Result<Option<VerifyingKey>> {
    let Some(text) = config.secret(secrets::DISCORD_PUBLIC_KEY)? else {
        return Ok(None);
    };
    let bytes = hex::decode(text.expose_secret()).unwrap_or_default();
    let key = VerifyingKey::try_from(bytes.as_slice()).map_err(|_| {
        let cause = format!("{} is not a public key", secrets::DISCORD_PUBLIC_KEY);
        advise(
            cause,
            "copy the 64 digits from the application's General Information page",
        )
    });
    key.map(Some)
}

pub fn route(key: VerifyingKey) -> Router<App> {
    let handler = async move |State(app): State<App>, headers: HeaderMap, body: Bytes| {
        let timestamp = header(&headers, "x-signature-timestamp");
        let signature = hex::decode(header(&headers, "x-signature-ed25519")).unwrap_or_default();
        let signed = [timestamp.as_bytes(), &body].concat();
        let signature = Signature::from_slice(&signature);
        if !signature.is_ok_and(|signature| key.verify_strict(&signed, &signature).is_ok()) {
            return unsigned();
        }
        let interaction: Value = serde_json::from_slice(&body).unwrap_or_default();
        match request_in(&interaction) {
            _ if !is_fresh(timestamp) => unsigned(),
            _ if interaction["type"] == PING => Json(json!({ "type": PING })).into_response(),
            Some(request) => {
                let mut data = discord::message(&app.chat.ask(request).await);
                data["flags"] = EPHEMERAL.into();
                Json(json!({ "type": MESSAGE, "data": data })).into_response()
            }
            None => malformed(),
        }
    };
    Router::new().route("/hooks/discord", post(handler))
}

fn request_in(interaction: &Value) -> Option<Request> {
    let id = |value: &Value| value.as_str().filter(|id| is_id(id)).map(str::to_owned);
    let (data, member) = (&interaction["data"], &interaction["member"]);
    let options = items(&data["options"]).iter();
    let (files, texts): (Vec<_>, Vec<_>) = options.partition(|option| option["type"] == ATTACHMENT);
    let texts: Vec<&str> = texts.iter().filter_map(|o| o["value"].as_str()).collect();
    let url = |option: &&Value| {
        let attachment = &data["resolved"]["attachments"][option["value"].as_str()?];
        attachment["url"].as_str().map(str::to_owned)
    };
    (interaction["type"] == COMMAND).then_some(Request {
        key: format!("discord {}", id(&interaction["id"])?),
        door: Door::Discord,
        channel: id(&interaction["channel_id"]).or(id(&interaction["channel"]["id"]))?,
        // The first in a server, and the second in a direct message.
        user: id(&member["user"]["id"]).or(id(&interaction["user"]["id"]))?,
        roles: items(&member["roles"]).iter().filter_map(id).collect(),
        typed: Typed {
            links: files.iter().filter_map(url).collect(),
            ..Typed::in_chat(&texts.join(" "))
        },
        issue: None,
    })
}

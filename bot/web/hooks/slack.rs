//! `/hooks/slack`: the slash command. Its `response_url` is never used, since it lasts half an hour.

use std::collections::HashMap;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing::post};
use secrecy::SecretString;
use serde_json::json;

use super::{App, header, is_fresh, is_hmac, is_id, malformed, unsigned};
use crate::chat::Request;
use crate::chat::typed::Typed;
use crate::remote::Door;

pub fn route(secret: SecretString) -> Router<App> {
    let handler = async move |State(app): State<App>, headers: HeaderMap, body: Bytes| {
        let timestamp = header(&headers, "x-slack-request-timestamp");
        let signature = header(&headers, "x-slack-signature").strip_prefix("v0=");
        let signed = [b"v0:", timestamp.as_bytes(), b":", &body];
        if !is_hmac(signature, &secret, &signed) || !is_fresh(timestamp) {
            return unsigned();
        }
        let key = format!("slack {}", blake3::hash(&signed.concat()));
        handle(&app, key, &body).await
    };
    Router::new().route("/hooks/slack", post(handler))
}

async fn handle(app: &App, key: String, body: &[u8]) -> Response {
    let form: HashMap<_, _> = form_urlencoded::parse(body).collect();
    let field = |name: &str| form.get(name).map_or("", |value| value);
    if form.contains_key("ssl_check") {
        return ().into_response();
    }
    let (channel, user) = (field("channel_id"), field("user_id"));
    if !is_id(channel) || !is_id(user) {
        return malformed();
    }
    let request = Request {
        key,
        door: Door::Slack,
        channel: channel.to_owned(),
        user: user.to_owned(),
        roles: Vec::new(),
        typed: Typed::in_slack(field("text")),
        issue: None,
    };
    let text = app.chat.ask(request).await;
    Json(json!({ "response_type": "ephemeral", "text": text })).into_response()
}

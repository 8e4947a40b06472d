//! `/hooks/github`: pushes and comments.
//!
//! Nothing in a push is believed, since deliveries come late, twice or not at all. It only makes
//! the service ask git what is new.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Router, routing::post};
use secrecy::SecretString;
use serde_json::Value;

use super::{App, header, is_hmac, malformed, unsigned};
use crate::web::problem::Problem;

/// GitHub sends nothing larger.
const LARGEST_PAYLOAD: usize = 25 << 20;

pub fn route(secret: SecretString) -> Router<App> {
    let handler = async move |State(app): State<App>, headers: HeaderMap, body: Bytes| {
        if !is_signed(&secret, &headers, &body) {
            return Ok(unsigned());
        }
        handle(&app, header(&headers, "x-github-event"), &body).await
    };
    let handler = post(handler).layer(DefaultBodyLimit::max(LARGEST_PAYLOAD));
    Router::new().route("/hooks/github", handler)
}

async fn handle(app: &App, event: &str, body: &[u8]) -> Result<Response, Problem> {
    let is_news = match event {
        "push" => {
            app.service.poll_now();
            true
        }
        "issue_comment" => match payload(body) {
            Some(payload) => app.chat.receive_event(&payload).await?,
            None => return Ok(malformed()),
        },
        _ => false,
    };
    Ok(match is_news {
        true => (StatusCode::ACCEPTED, "accepted\n").into_response(),
        false => "nothing to do\n".into_response(),
    })
}

/// A new webhook sends a form, unless it is told to send JSON.
fn payload(body: &[u8]) -> Option<Value> {
    serde_json::from_slice(body).ok().or_else(|| {
        let (_, json) = form_urlencoded::parse(body).find(|(name, _)| name == "payload")?;
        serde_json::from_str(&json).ok()
    })
}

fn is_signed(secret: &SecretString, headers: &HeaderMap, body: &[u8]) -> bool {
    let signature = header(headers, "x-hub-signature-256").strip_prefix("sha256=");
    is_hmac(signature, secret, &[body])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn githubs_own_example_verifies() {
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let mut headers = HeaderMap::new();
        headers.insert("x-hub-signature-256", signature.parse().unwrap());
        let secret = "It's a Secret to Everybody".into();
        assert!(is_signed(&secret, &headers, b"Hello, World!"));
        assert!(!is_signed(&secret, &headers, b"Hello, World?"));
    }
}

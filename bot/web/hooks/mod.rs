//! `/hooks/*`: a route for each service that has its secret. Each checks a signature before it
//! reads the body, and answers 401 without one.

mod discord;
mod github;
mod slack;

use anyhow::Result;
use axum::Router;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use super::{App, header};
use crate::config::{Config, secrets};
use crate::db::now;
pub use discord::public_key;

/// In seconds, either way. Within it, a replay is known by its key.
const FRESH: u64 = 300;

/// `None` if there is no hook.
pub fn routes(config: &Config) -> Result<Option<Router<App>>> {
    let routes = [
        (config.secret(secrets::GITHUB_WEBHOOK_SECRET)?).map(github::route),
        (config.secret(secrets::SLACK_SIGNING_SECRET)?).map(slack::route),
        public_key(config)?.map(discord::route),
    ];
    Ok(routes.into_iter().flatten().reduce(Router::merge))
}

/// `signature` is in hexadecimal.
fn is_hmac(signature: Option<&str>, secret: &SecretString, parts: &[&[u8]]) -> bool {
    let mac = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes());
    let mut mac = mac.expect("HMAC takes any key");
    parts.iter().for_each(|part| mac.update(part));
    let given = signature.and_then(|signature| hex::decode(signature).ok());
    given.is_some_and(|given| mac.verify_slice(&given).is_ok())
}

fn is_fresh(timestamp: &str) -> bool {
    (timestamp.parse::<i64>()).is_ok_and(|time| time.abs_diff(now()) <= FRESH)
}

/// It ends up in the path of a request.
fn is_id(id: &str) -> bool {
    !id.is_empty()
        && id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

fn unsigned() -> Response {
    tracing::warn!("Refused a webhook with a missing, wrong or stale signature");
    let why = "the signature is missing, wrong or stale\n";
    (StatusCode::UNAUTHORIZED, why).into_response()
}

fn malformed() -> Response {
    (StatusCode::BAD_REQUEST, "this is not a command\n").into_response()
}

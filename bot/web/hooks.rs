//! `/hooks/github`: a signed push makes the service look at its branch at once.
//!
//! Nothing in the payload is believed, since deliveries come late, twice or not at all. Git says
//! what is new.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::{Router, routing::post};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::App;

pub const GITHUB_SECRET: &str = "FIRSTBAD_GITHUB_WEBHOOK_SECRET";

/// GitHub sends nothing larger.
const LARGEST_PAYLOAD: usize = 25 << 20;

pub fn routes() -> Router<App> {
    let Some(secret) = super::secret(GITHUB_SECRET) else {
        return Router::new();
    };
    let handler = async move |State(app): State<App>, headers: HeaderMap, body: Bytes| {
        if !is_signed(&secret, &headers, &body) {
            tracing::warn!("Refused a webhook with a missing or wrong signature");
            return (
                StatusCode::UNAUTHORIZED,
                "the signature is missing or wrong\n",
            );
        }
        match headers.get("x-github-event").map(|event| event.as_bytes()) {
            Some(b"push") => {
                app.service.poll_now();
                (StatusCode::ACCEPTED, "fetching\n")
            }
            _ => (StatusCode::OK, "nothing to do\n"),
        }
    };
    Router::new().route(
        "/hooks/github",
        post(handler).layer(DefaultBodyLimit::max(LARGEST_PAYLOAD)),
    )
}

fn is_signed(secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    let header = headers.get("x-hub-signature-256");
    let given =
        header.and_then(|header| hex::decode(header.as_bytes().strip_prefix(b"sha256=")?).ok());
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes any key");
    given.is_some_and(|given| mac.chain_update(body).verify_slice(&given).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn githubs_own_example_verifies() {
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let mut headers = HeaderMap::new();
        headers.insert("x-hub-signature-256", signature.parse().unwrap());
        assert!(is_signed(
            "It's a Secret to Everybody",
            &headers,
            b"Hello, World!"
        ));
        assert!(!is_signed(
            "It's a Secret to Everybody",
            &headers,
            b"Hello, World?"
        ));
    }
}

//! The service over HTTP: the dashboard, its JSON API, health, metrics and webhooks.

mod hooks;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Router, routing::get};

use crate::service::Service;
use crate::service::status::Status;

/// What every handler is given.
#[derive(Clone)]
pub struct App {
    service: Arc<Service>,
}

pub fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/healthz", get(health))
        .merge(hooks::routes())
        .with_state(App { service })
}

/// A secret from the environment. An empty one is none.
fn secret(variable: &str) -> Option<String> {
    std::env::var(variable)
        .ok()
        .filter(|value| !value.is_empty())
}

/// Open to all, so it gives no reason.
async fn health(State(app): State<App>) -> (StatusCode, &'static str) {
    let status = async { Status::read(&mut app.service.db.read().await?, true).await };
    match status.await {
        Ok(Some(status)) if status.alarms.is_empty() => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "stalled\n"),
    }
}

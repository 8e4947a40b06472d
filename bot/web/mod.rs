//! The service over HTTP: the dashboard, its JSON API, health, metrics and webhooks.
//!
//! A page is a struct with a template in `templates/`. The same route under `/api` sends that
//! struct as JSON. Pages work without their script, which only keeps them fresh.

mod access;
mod actions;
mod assets;
mod card;
mod commits;
mod excerpts;
mod hooks;
mod jobs;
mod monitoring;
mod overview;
mod problem;
mod reports;
mod reproducers;
mod searches;
pub mod standby;
mod visit;
mod words;

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{get, post};

use crate::chat::Chat;
use crate::db::Db;
use crate::service::Service;
use access::Access;
pub use hooks::public_key as discord_key;
use problem::Problem;

/// What every handler is given.
#[derive(Clone)]
pub struct App {
    service: Arc<Service>,
    access: Arc<Access>,
    chat: Arc<Chat>,
    hooks: Option<Router<Self>>,
    /// Connections of the pages' own, so that no crowd of readers can hold up the worker.
    db: Db,
}

impl App {
    pub async fn open(service: Arc<Service>, chat: Arc<Chat>) -> Result<Self> {
        let hooks = hooks::routes(&service.config)?;
        Ok(Self {
            access: Arc::new(Access::open(&service, hooks.is_some())?),
            chat,
            hooks,
            db: Db::open(&service.config.state).await?,
            service,
        })
    }

    /// It holds the token, and so is for a terminal and never for a log.
    pub fn sign_in_link(&self) -> String {
        format!("{}{}", self.service.url, self.access.sign_in_path())
    }

    pub fn router(mut self) -> Router {
        let guarded = pages()
            .route("/", get(overview::show))
            .route("/logout", post(access::sign_out))
            .route("/metrics", get(monitoring::metrics))
            .nest("/api", pages().route("/status", get(monitoring::status)))
            .route_layer(from_fn_with_state(self.clone(), access::guard));
        guarded
            .route("/login", get(access::sign_in).post(access::sign_in))
            .route("/assets/{name}", get(assets::serve))
            .route("/healthz", get(monitoring::health))
            .merge(self.hooks.take().unwrap_or_default())
            .fallback(async || Problem::not_found("page"))
            .layer(from_fn(problem::as_page))
            .layer(map_response(harden))
            .with_state(self)
    }
}

fn pages() -> Router<App> {
    Router::new()
        .route("/regressions", get(overview::show))
        .route("/regressions/{id}", get(reports::regression))
        .route("/regressions/{id}/{action}", post(actions::on_regression))
        .route("/reports/{id}", get(reports::report))
        .route("/reports/{id}/{file}", get(reports::file))
        .route("/reproducers", get(reproducers::grid))
        .route("/reproducers/{*name}", get(reproducers::reproducer))
        .route("/commits", get(commits::list))
        .route("/commits/{id}", get(commits::commit))
        .route("/commits/{id}/builds/{build}", get(commits::build))
        .route("/jobs", get(jobs::list).post(actions::start))
        .route("/jobs/{id}", get(jobs::job))
        .route("/jobs/{id}/{action}", post(actions::on_job))
}

/// Empty if it is missing, or is not text.
fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.unwrap_or_default()
}

/// Should markup ever slip into a page, it can run nothing and load nothing.
async fn harden(mut response: Response) -> Response {
    let policy = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";
    for (name, value) in [
        ("content-security-policy", policy),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
